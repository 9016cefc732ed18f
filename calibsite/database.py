"""Prepares the data folder and the database before a command runs."""

import sys
from argparse import Namespace
from collections.abc import Callable

from django.core.management import call_command
from django.db import DatabaseError, connection
from django.db.migrations.executor import MigrationExecutor

from calibsite import data_folder
from monitor.db.backups import refuse_if_newer
from monitor.db.storage import is_outage


def run_migrated(command: Callable[[Namespace], int | None], args: Namespace) -> int:
    """Apply any pending migrations, run the command, and return its exit code."""
    data_folder.prepare()
    try:
        if _has_pending_migrations():
            call_command("migrate", verbosity=0, skip_checks=True)
        return command(args) or 0
    except DatabaseError as error:
        if not is_outage(error):
            raise
        print(f"calibsite: The database cannot be used: {str(error).splitlines()[0]}", file=sys.stderr)
        return 1


def _has_pending_migrations() -> bool:
    executor = MigrationExecutor(connection)
    refuse_if_newer(executor)
    return bool(executor.migration_plan(executor.loader.graph.leaf_nodes()))
