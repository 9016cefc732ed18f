"""Prepares the data folder and the database before a command runs."""

import logging
import sys
import time
from argparse import Namespace
from collections.abc import Callable
from itertools import count

from django.core.management import call_command
from django.db import DatabaseError, connection
from django.db.migrations.executor import MigrationExecutor

from calibsite import data_folder
from monitor.accounts import projects
from monitor.core.current_project import DEFAULT_PROJECT, in_project
from monitor.db.backups import refuse_if_newer
from monitor.db.storage import is_outage

log = logging.getLogger(__name__)

LONGEST_WAIT_SECONDS = 10


def run_migrated(
    command: Callable[[Namespace], int | None],
    args: Namespace,
    wait: bool = False,
    project: str | None = None,
) -> int:
    """Apply any pending migrations, run the command in its project, and return its exit code.

    With `wait`, a database that is down is waited for, since a service may start before it does.
    """
    data_folder.prepare()
    try:
        _migrate(wait)
        with in_project(DEFAULT_PROJECT if project is None else projects.find(project).pk):
            return command(args) or 0
    except DatabaseError as error:
        if not is_outage(error):
            raise
        print(f"calibsite: The database cannot be used: {str(error).splitlines()[0]}", file=sys.stderr)
        return 1


def _migrate(wait: bool) -> None:
    for attempt in count():
        try:
            if _has_pending_migrations():
                call_command("migrate", verbosity=0, skip_checks=True)
            return
        except DatabaseError as error:
            if not (wait and is_outage(error)):
                raise
            log.warning("Waiting for the database: %s", str(error).partition("\n")[0])
            connection.close()
            time.sleep(min(2**attempt, LONGEST_WAIT_SECONDS))


def _has_pending_migrations() -> bool:
    executor = MigrationExecutor(connection)
    refuse_if_newer(executor)
    return bool(executor.migration_plan(executor.loader.graph.leaf_nodes()))
