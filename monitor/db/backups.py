"""Backups. One is always a SQLite file, so it restores into either database, and migrates like any other."""

import os
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from itertools import islice
from pathlib import Path

from django.apps import apps
from django.contrib.sessions.models import Session
from django.core.management import call_command
from django.core.management.color import no_style
from django.db import connection, connections, models, transaction
from django.db.migrations.executor import MigrationExecutor

from monitor.core.errors import BadInput
from monitor.db import storage
from monitor.models.snapshots import Heartbeat

FILE = "backup"
ROWS_AT_A_TIME = 5_000
# These reach either database as they are.
PLAIN_FIELDS = (
    models.CharField,
    models.TextField,
    models.IntegerField,
    models.FloatField,
    models.BooleanField,
)


def back_up(target: Path) -> None:
    """Writes one consistent moment, while others go on writing. The file appears whole or not at all."""
    with tempfile.TemporaryDirectory(dir=target.parent) as folder:
        draft = Path(folder) / "backup"
        draft.touch(mode=0o600)  # it holds the channels' secrets
        if connection.vendor == "sqlite":
            connection.cursor().execute("VACUUM INTO %s", [str(draft)])
        else:
            with _opened(draft), transaction.atomic(), transaction.atomic(FILE):
                connection.cursor().execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
                _copy("default", FILE)
        with draft.open("rb+") as written:
            os.fsync(written.fileno())
        draft.replace(target)


def restore(source: Path, scratch: Path, replace: bool = False) -> None:
    """All or nothing. An older backup is migrated on a copy, so the file itself never changes."""
    if not replace and any(model._base_manager.exists() for model in _stored_models()):
        raise BadInput("The database is not empty. Use --replace to discard what it holds.")
    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        copy = Path(shutil.copyfile(source, Path(folder) / "backup"))
        # A database's own file, given in place of a backup, may have its latest writes in the log beside it.
        with suppress(FileNotFoundError):
            shutil.copyfile(f"{source.resolve()}-wal", f"{copy}-wal")
        _check(copy, source)
        with _opened(copy), transaction.atomic():
            # With recent heartbeats, every agent would seem to have been quiet since the backup was made.
            emptied: list[type[models.Model]] = [Session, Heartbeat, *_stored_models()]
            tables = [model._meta.db_table for model in emptied]
            connection.ops.execute_sql_flush(connection.ops.sql_flush(no_style(), tables, allow_cascade=True))
            _copy(FILE, "default")
            for statement in connection.ops.sequence_reset_sql(no_style(), _stored_models()):
                connection.cursor().execute(statement)


def refuse_if_newer(executor: MigrationExecutor) -> None:
    known = executor.loader.graph.nodes
    if any(key[0] == "monitor" and key not in known for key in executor.loader.applied_migrations):
        raise BadInput("This data was written by a newer Calibsite. Upgrade Calibsite to open it.")


def _check(copy: Path, source: Path) -> None:
    try:
        with closing(sqlite3.connect(copy)) as backup:
            backup.execute("SELECT 1 FROM monitor_claim LIMIT 1")
            verdict = backup.execute("PRAGMA quick_check(1)").fetchone()[0]
    except sqlite3.DatabaseError as error:
        verdict = str(error)
    if verdict != "ok":
        raise BadInput(f"{source} is not a whole Calibsite backup ({verdict}).")


@contextmanager
def _opened(path: Path) -> Iterator[None]:
    """Makes the file the database alias FILE, in today's format."""
    config = {"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": path}}
    connections.settings[FILE] = connections.configure_settings(config)["default"]
    try:
        refuse_if_newer(MigrationExecutor(connections[FILE]))
        call_command("migrate", database=FILE, verbosity=0, skip_checks=True)
        yield
    finally:
        connections[FILE].close()
        del connections[FILE], connections.settings[FILE]


def _stored_models() -> list[type[models.Model]]:
    """Sessions, sign-in attempts and heartbeats belong to a running site, not to its record."""
    ours = apps.get_app_config("monitor").get_models(include_auto_created=True)
    return [model for model in ours if model is not Heartbeat]


def _copy(source: str, target: str) -> None:
    database = connections[target]
    for model in _stored_models():
        fields = model._meta.concrete_fields
        converted = [(at, field) for at, field in enumerate(fields) if not isinstance(field, PLAIN_FIELDS)]
        stored = (
            model._base_manager.using(source).order_by("pk").values_list(*(each.attname for each in fields))
        )
        rows = map(list, stored.iterator(ROWS_AT_A_TIME))
        while batch := list(islice(rows, ROWS_AT_A_TIME)):
            for row in batch:
                for at, field in converted:
                    row[at] = field.get_db_prep_save(row[at], database)
            storage.insert_rows(model, [str(field.column) for field in fields], batch, using=target)
