"""Writes the settings as YAML. A secret is written as the name of a variable."""

import re
from typing import Any

import yaml

from ingest.config import stored
from ingest.otlp import settings as otlp
from monitor.claims.policy_settings import SETTINGS
from monitor.core.current_project import in_project
from monitor.db import storage
from monitor.models.channels import Channel, ChannelKind
from monitor.models.projects import Project
from monitor.notifications.transports import pagerduty


def export_config() -> str:
    projects, variables = {}, set[str]()
    with storage.consistent_read():
        for project in Project.objects.order_by("name"):
            with in_project(project.pk):
                projects[project.name] = _project(project.name, variables)
    return yaml.safe_dump({"projects": projects}, sort_keys=False, allow_unicode=True)


def _project(name: str, variables: set[str]) -> dict[str, Any]:
    written: dict[str, Any] = {}
    for (agent, class_name), values in stored.policies().items():
        place = written.setdefault("agents", {}).setdefault(agent, {}) if agent else written
        place = place.setdefault("classes", {}).setdefault(class_name, {}) if class_name else place
        place["policy"] = {
            each: setting.plain(values[each]) for each, setting in SETTINGS.items() if each in values
        }
    channels = {
        key: _channel(channel, _variable(f"{name} {key}", channel, variables))
        for key, channel in stored.channels().items()
    }
    chosen = otlp.read_settings()
    mapping = {each: chosen[each][0] if len(chosen[each]) == 1 else chosen[each] for each in sorted(chosen)}
    sections = {"channels": channels, "groups": stored.groups(), "opentelemetry": mapping}
    return written | {key: each for key, each in sections.items() if each}


def _variable(name: str, channel: Channel, taken: set[str]) -> str:
    """Name a channel's secret. Two that shared a variable would get each other's messages."""
    variable = "_".join(["CHANNEL", *re.findall(r"[A-Z0-9]+", name.upper())])
    if {variable, f"{variable}_SECRET"} & taken:
        variable += f"__{channel.pk}"
    taken |= {variable, f"{variable}_SECRET"}
    return variable


def _channel(channel: Channel, variable: str) -> dict[str, Any]:
    is_elsewhere = channel.kind == ChannelKind.PAGERDUTY and channel.target != pagerduty.EVENTS_URL
    written = {
        "kind": channel.kind,
        "target": channel.target if channel.kind == ChannelKind.EMAIL else f"${{{variable}}}",
        "secret": channel.kind == ChannelKind.WEBHOOK and f"${{{variable}_SECRET}}",
        "url": is_elsewhere and channel.target,
        "agents": channel.agent_patterns,
        "kinds": channel.topics,
        "min_severity": channel.min_severity,
    }
    return {field: value for field, value in written.items() if value}
