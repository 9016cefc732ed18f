"""Creates, finds, renames and deletes projects."""

import re
from typing import Any

from django.core.management.color import no_style
from django.db import connections
from django.db.models import ProtectedError

from monitor.accounts import audit_log
from monitor.core import limits
from monitor.core.current_project import DEFAULT_NAME, DEFAULT_PROJECT
from monitor.core.errors import BadInput, NotFound
from monitor.core.values import shown
from monitor.db import storage
from monitor.models.projects import Project
from monitor.reporting import phrases

NAME = re.compile(rf"[a-z0-9][a-z0-9._-]{{0,{limits.PROJECT_NAME_CHARS - 1}}}")


def parse_name(text: str) -> str:
    if not NAME.fullmatch(name := text.strip().lower()):
        raise BadInput(
            f"{shown(text)} cannot name a project. Use up to {limits.PROJECT_NAME_CHARS} letters, digits and "
            ". _ -, such as billing-staging."
        )
    return name


def find(name: str) -> Project:
    if project := Project.objects.filter(name=parse_name(name)).first():
        return project
    raise NotFound(f"There is no project named {name!r}. `calibsite project list` shows them.")


def create(name: str, actor: object) -> Project:
    with storage.writing():
        name = _take_name(name)
        if Project.objects.count() >= limits.PROJECTS:
            raise BadInput(f"There are {limits.PROJECTS:,} projects already, which is the limit.")
        audit_log.record_for_site(actor, "project.created", name)
        return Project.objects.create(name=name)


def rename(project: Project, name: str, actor: object) -> None:
    _refuse_default(project, "renamed")
    with storage.writing():
        before, project.name = project.name, _take_name(name)
        project.save(update_fields=["name"])
        audit_log.record_for_site(
            actor, "project.renamed", project, name=audit_log.change(before, project.name)
        )


def delete(project: Project, actor: object) -> None:
    """Delete a project that has no agents, with its keys, channels, policies and roles."""
    _refuse_default(project, "deleted")
    try:
        with storage.writing():
            uploads = list(project.uploads.all())
            audit_log.record_for_site(actor, "project.deleted", project)
            project.delete()
    except ProtectedError as error:
        raise BadInput(
            f"The project {project} still has {phrases.count(len(error.protected_objects), 'agent')}. Delete "
            f"each first, with `calibsite agent delete NAME --project {project}`."
        ) from None
    for upload in uploads:
        upload.delete_files()


def restore_default(using: str, **_: Any) -> None:
    """Put the default project back after `manage.py flush`, which empties every table."""
    database = connections[using]
    if (
        Project._meta.db_table in database.introspection.table_names()
        and not Project.objects.using(using).exists()
    ):
        Project.objects.using(using).create(pk=DEFAULT_PROJECT, name=DEFAULT_NAME)
        for statement in database.ops.sequence_reset_sql(no_style(), [Project]):
            database.cursor().execute(statement)


def _take_name(text: str) -> str:
    storage.lock_name("projects")
    if Project.objects.filter(name=(name := parse_name(text))).exists():
        raise BadInput(f"There is already a project named {name!r}.")
    return name


def _refuse_default(project: Project, done: str) -> None:
    if project.is_default:
        raise BadInput(f"The default project cannot be {done}: commands and links that name none rely on it.")
