"""Creates and migrates the database, safely when several commands start at once."""

import sqlite3
import sys
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager

from django.conf import settings
from django.core.management import call_command
from django.db import DatabaseError, connection
from django.db.migrations.executor import MigrationExecutor

from monitor.db.backups import refuse_if_newer
from monitor.db.storage import is_outage

MIGRATION_LOCK = 0xCA11B  # any number, so long as every process uses the same
LOCK_WAIT_SECONDS = 3600


def run_migrated(command: Callable[[Namespace], int | None], args: Namespace) -> int:
    try:
        migrate()
        return command(args) or 0
    except DatabaseError as error:
        if not is_outage(error):
            raise
        print(f"calibsite: The database cannot be used: {str(error).splitlines()[0]}", file=sys.stderr)
        return 1


def migrate() -> None:
    if not _is_behind():
        return
    with _one_process_at_a_time():
        if connection.vendor == "sqlite":
            # Readers then never wait for the writer. The file remembers it.
            connection.cursor().execute("PRAGMA journal_mode=WAL")
        call_command("migrate", verbosity=0, skip_checks=True)


def _is_behind() -> bool:
    executor = MigrationExecutor(connection)
    refuse_if_newer(executor)
    return bool(executor.migration_plan(executor.loader.graph.leaf_nodes()))


@contextmanager
def _one_process_at_a_time() -> Iterator[None]:
    if connection.vendor == "postgresql":
        connection.cursor().execute("SELECT pg_advisory_lock(%s)", [MIGRATION_LOCK])
        try:
            yield
        finally:
            connection.cursor().execute("SELECT pg_advisory_unlock(%s)", [MIGRATION_LOCK])
    else:
        # An empty database is a file lock that works on every system and dies with its process.
        with closing(sqlite3.connect(settings.DATA_DIR / "migration.lock", LOCK_WAIT_SECONDS)) as lock:
            lock.execute("BEGIN EXCLUSIVE")
            yield
