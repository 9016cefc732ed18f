"""Django's `migrate`, under a lock, so that several processes can start at once."""

import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

from django.conf import settings
from django.core.management.commands import migrate
from django.db import DEFAULT_DB_ALIAS, connection, connections
from django.db.migrations.executor import MigrationExecutor

from calibsite import data_folder
from monitor.db.backups import refuse_if_newer

ADVISORY_LOCK_ID = 0xCA11B  # any number, so long as every process uses the same
LOCK_WAIT_SECONDS = 3600
LOCK_POLL_SECONDS = 0.2


class Command(migrate.Command):
    def handle(self, *args: Any, **options: Any) -> None:
        if options["plan"] or options["check_unapplied"] or options["database"] != DEFAULT_DB_ALIAS:
            super().handle(*args, **options)
            return
        with _lock_postgresql() if connection.vendor == "postgresql" else _lock_sqlite():
            refuse_if_newer(MigrationExecutor(connection))
            if connection.vendor == "sqlite":
                # Readers then never wait for the writer. The setting is stored in the file.
                connection.cursor().execute("PRAGMA journal_mode=WAL")
            super().handle(*args, **options)


@contextmanager
def _lock_postgresql() -> Iterator[None]:
    """Hold an advisory lock in an open transaction, on a connection of its own.

    Behind PgBouncer only a transaction keeps its server connection, so a session lock would not hold. For the
    same reason a waiting process polls: blocked waiters could use up the pool that the holder needs.
    """
    with closing(connections.create_connection(DEFAULT_DB_ALIAS)) as holder:
        holder.set_autocommit(False)
        with holder.cursor() as cursor:
            while not cursor.execute("SELECT pg_try_advisory_xact_lock(%s)", [ADVISORY_LOCK_ID]).fetchone()[
                0
            ]:
                holder.rollback()
                time.sleep(LOCK_POLL_SECONDS)
            cursor.execute("SET LOCAL idle_in_transaction_session_timeout = 0")
        yield
        holder.rollback()  # or PgBouncer would discard the server connection


@contextmanager
def _lock_sqlite() -> Iterator[None]:
    """Lock an empty database: a file lock that works on every system and ends with its process."""
    with closing(data_folder.connect_sqlite(settings.DATA_DIR / "migration.lock", LOCK_WAIT_SECONDS)) as lock:
        lock.execute("BEGIN EXCLUSIVE")
        yield
