"""Makes the stored settings match a file, in one transaction."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from django.db import transaction

from ingest.config import stored
from ingest.config.changes import Changes
from ingest.config.channels import apply_channels
from ingest.config.nodes import Node, read_document
from ingest.config.stored import Subject
from ingest.otlp import settings as otlp
from ingest.policies import change_policy
from monitor.accounts import projects, single_sign_on
from monitor.claims.policy_history import describe_change
from monitor.claims.policy_settings import parse_value
from monitor.core.current_project import DEFAULT_PROJECT, in_project
from monitor.core.errors import BadInput
from monitor.decisions import overrides
from monitor.models.access import Role
from monitor.models.projects import Project
from monitor.reporting.phrases import segment_name


def apply_config(path: Path, *, prune: bool = False, dry_run: bool = False) -> Changes:
    """Apply the file, or raise `BadInput` and change nothing. A dry run does the same, and rolls it back."""
    document, changes = read_document(path), Changes(prune)
    if not (wanted := document.fields("projects")["projects"].entries()):
        raise document.mistake("The file has no projects. `calibsite config export` shows the layout.")
    with overrides.editing():
        existing = {each.name: each for each in Project.objects.all()}
        for name, node in wanted.items():
            changes.project = name
            with node.blamed():
                project = existing.get(name) or _create(name, changes)
                with in_project(project.pk):
                    _apply_project(node, changes)
        for project in (each for name, each in existing.items() if name not in wanted):
            _prune_project(project, changes)
        transaction.set_rollback(dry_run)
    return changes


def _create(name: str, changes: Changes) -> Project:
    if projects.parse_name(name) != name:
        raise BadInput(f"Write the project's name in lower case: {name.lower()}.")
    changes.add("create the project")
    return projects.create(name, changes.actor)


def _apply_project(node: Node, changes: Changes) -> None:
    given = node.fields("policy", "agents", "channels", "groups", "opentelemetry")
    wanted, existing = dict(_policies_in(given)), stored.policies()
    for subject in sorted(wanted.keys() | existing.keys(), key=lambda each: (each[0] or "", each[1] or "")):
        with (policy := wanted.get(subject) or Node(None, node.file, node.line)).blamed():
            _apply_policy(subject, _parse_policy(policy), existing.get(subject, {}), changes)
    apply_channels(given["channels"].entries(), changes)
    _apply_groups(
        {name: each.choice(Role.values) for name, each in given["groups"].entries().items()}, changes
    )
    _apply_opentelemetry(given["opentelemetry"].fields(*otlp.SETTINGS), changes)


def _policies_in(project: dict[str, Node]) -> Iterator[tuple[Subject, Node]]:
    yield (None, None), project["policy"]
    for agent, node in project["agents"].entries().items():
        given = node.fields("policy", "classes")
        yield (agent, None), given["policy"]
        for class_name, each in given["classes"].entries().items():
            yield (agent, class_name), each.fields("policy")["policy"]


def _parse_policy(policy: Node) -> dict[str, Any]:
    values = {}
    for name, node in policy.entries().items():
        if name == "hold":
            raise node.mistake(
                "A hold is not kept in the file, so that no deploy can lift one. Use `policy set`."
            )
        given = (
            {word: each.text() for word, each in node.entries().items()} if node.is_mapping else node.text()
        )
        with node.blamed():
            values[name] = parse_value(name, given)
    return {name: value for name, value in values.items() if value is not None}


def _apply_policy(subject: Subject, wanted: dict[str, Any], own: dict[str, Any], changes: Changes) -> None:
    agent, class_name = subject
    label = f"policy of {segment_name(agent, class_name)}" if agent else "policy"
    dropped = {
        name: None for name in own if name not in wanted and changes.may_remove(f"{name} in the {label}")
    }
    if dropped or not wanted.items() <= own.items():
        change = change_policy(agent, class_name, wanted | dropped, changes.actor)
        for name, old, new in describe_change(change) if change else ():
            changes.add(f"{label}: {name}: {old} -> {new}")


def _apply_groups(wanted: dict[str, str], changes: Changes) -> None:
    existing = stored.groups()
    dropped = {name: "" for name in existing if name not in wanted and changes.may_remove(f"group {name}")}
    for name, role in (wanted | dropped).items():
        if role != existing.get(name):
            single_sign_on.set_group_role(name, role, changes.actor)
            changes.add(f"group {name}: {existing.get(name, 'no role')} -> {role or 'no role'}")


def _apply_opentelemetry(given: dict[str, Node], changes: Changes) -> None:
    wanted, existing = {}, otlp.read_settings()
    for name, node in given.items():
        with node.blamed():
            values = otlp.parse_setting(name, [each.text() for each in node.items()])
        if values or (name in existing and changes.may_remove(f"{name} in the OpenTelemetry settings")):
            wanted[name] = values
    for name, old, new in otlp.change_settings(wanted, changes.actor):
        changes.add(f"opentelemetry: {name}: {old or 'default'} -> {new or 'default'}")


def _prune_project(project: Project, changes: Changes) -> None:
    changes.project = project.name
    if project.pk == DEFAULT_PROJECT:
        return
    if not changes.prune:
        changes.note("the project is not in the file. --prune would delete it, unless it holds data.")
        return
    try:
        with transaction.atomic(), in_project(project.pk):
            # An agent that exists only for its policy goes with it.
            for (agent, class_name), values in reversed(stored.policies().items()):
                change_policy(agent, class_name, dict.fromkeys(values), changes.actor)
            projects.delete(project, changes.actor)
    except BadInput:
        changes.note("the project is not in the file, but it holds data, so it stays as it is.")
    else:
        changes.add("delete the project, with its keys, channels, policies and roles")
