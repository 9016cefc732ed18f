"""Writes and restores backups.

A backup is always a SQLite file, so it restores into either database and migrates like any other.
"""

import os
import shutil
import sqlite3
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import Any

from django.apps import apps
from django.contrib.contenttypes.models import ContentType
from django.core.management import call_command
from django.core.management.color import no_style
from django.db import connection, connections, models, transaction
from django.db.migrations.executor import MigrationExecutor

from monitor.core.errors import BadInput
from monitor.db import storage

Model = type[models.Model]

# The apps and models that describe a running site and not its data. Every other table is backed up.
EXCLUDED = {
    "sessions",  # a backup must not sign anyone in
    "axes",  # failed sign-in attempts
    "monitor.FormSubmission",  # only stops a browser from sending a form twice
    "monitor.Handout",  # which reviewer has which claim open
    "monitor.TraceArrival",  # what came in the last day
    "monitor.Heartbeat",  # with these, every agent would seem to have sent no data since the backup
    # Rebuilt from the claims. They rely on ids never being used twice, which a restore does not promise.
    "monitor.Rollup",
    "monitor.RollupMark",
    "monitor.ClaimChange",
    "monitor.RetentionMark",
}
FILE_ALIAS = "backup"
BATCH_ROWS = 5_000
# Their values need no conversion for either database.
PLAIN_FIELDS = (
    models.CharField,
    models.TextField,
    models.IntegerField,
    models.FloatField,
    models.BooleanField,
)


def back_up(target: Path) -> None:
    """Write a consistent snapshot to `target` while others go on writing. A failure leaves no file."""
    with tempfile.TemporaryDirectory(dir=target.parent) as folder:
        draft = Path(folder) / "backup"
        draft.touch(mode=0o600)  # it holds the channels' secrets
        if connection.vendor == "sqlite":
            connection.cursor().execute("VACUUM INTO %s", [str(draft)])
            with _open_file(draft):
                _empty_tables(FILE_ALIAS, filter(_is_excluded, _all_models()))
        else:
            with _open_file(draft), transaction.atomic(), transaction.atomic(FILE_ALIAS):
                connection.cursor().execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
                _replace_data("default", FILE_ALIAS)
        with draft.open("rb+") as written:
            os.fsync(written.fileno())
        draft.replace(target)


def restore(source: Path, scratch: Path, replace: bool = False) -> list[str]:
    """Load a backup in one transaction. Return the tables skipped because no installed app owns them.

    An older backup is migrated on a copy in `scratch`, so the file itself never changes.
    """
    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        if not replace and _has_data(Path(folder)):
            raise BadInput("The database is not empty. Use --replace to discard what it holds.")
        copy = Path(shutil.copyfile(source, Path(folder) / "backup"))
        # A database's own file, given in place of a backup, may have its latest writes in the log beside it.
        with suppress(FileNotFoundError):
            shutil.copyfile(f"{source.resolve()}-wal", f"{copy}-wal")
        _check_integrity(copy, source)
        with _open_file(copy), transaction.atomic():
            _replace_data(FILE_ALIAS, "default")
            known = {"django_migrations", *(model._meta.db_table for model in _all_models())}
            return sorted(set(connections[FILE_ALIAS].introspection.table_names()) - known)


def refuse_if_newer(executor: MigrationExecutor) -> None:
    known = executor.loader.graph.nodes
    if any(key[0] == "monitor" and key not in known for key in executor.loader.applied_migrations):
        raise BadInput("This data was written by a newer Calibsite. Upgrade Calibsite to open it.")


def _has_data(scratch: Path) -> bool:
    """Whether the database has more rows than a new one, which already has some, such as permissions."""
    with _open_file(scratch / "new"):
        return any(
            model._base_manager.count() > model._base_manager.using(FILE_ALIAS).count()
            for model in _backed_up_models()
        )


def _check_integrity(copy: Path, source: Path) -> None:
    try:
        with closing(sqlite3.connect(copy)) as backup:
            backup.execute("SELECT 1 FROM monitor_claim LIMIT 1")
            verdict = backup.execute("PRAGMA quick_check(1)").fetchone()[0]
    except sqlite3.DatabaseError as error:
        verdict = str(error)
    if verdict != "ok":
        raise BadInput(f"{source} is not a complete Calibsite backup ({verdict}).")


@contextmanager
def _open_file(path: Path) -> Iterator[None]:
    """Connect to a SQLite file as FILE_ALIAS, and migrate it to the current schema."""
    options = {"init_command": "PRAGMA secure_delete=ON"}  # or deleted sessions would stay in free pages
    config = {"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": path, "OPTIONS": options}}
    connections.settings[FILE_ALIAS] = connections.configure_settings(config)["default"]
    try:
        refuse_if_newer(MigrationExecutor(connections[FILE_ALIAS]))
        call_command("migrate", database=FILE_ALIAS, verbosity=0, skip_checks=True)
        yield
    finally:
        connections[FILE_ALIAS].close()
        del connections[FILE_ALIAS], connections.settings[FILE_ALIAS]
        ContentType.objects.clear_cache()  # it holds ids, which a restore replaces


def _all_models() -> list[Model]:
    """Every installed model that has a table of its own, many-to-many tables included."""
    installed = apps.get_models(include_auto_created=True)
    return [model for model in installed if model._meta.managed and not model._meta.proxy]


def _is_excluded(model: Model) -> bool:
    return model._meta.app_label in EXCLUDED or model._meta.label in EXCLUDED


def _backed_up_models() -> list[Model]:
    return [model for model in _all_models() if not _is_excluded(model)]


def _empty_tables(alias: str, emptied: Iterable[Model]) -> None:
    operations, tables = connections[alias].ops, [model._meta.db_table for model in emptied]
    operations.execute_sql_flush(operations.sql_flush(no_style(), tables, allow_cascade=True))


def _replace_data(source: str, target: str) -> None:
    """Empty the target, and copy every row with its id.

    Each database numbers its own content types and permissions. Replacing those too keeps every reference
    to them right, from any app.
    """
    _empty_tables(target, _all_models())
    for model in _backed_up_models():
        _copy_table(model, source, target)
    for statement in connections[target].ops.sequence_reset_sql(no_style(), _backed_up_models()):
        connections[target].cursor().execute(statement)


def _copy_table(model: Model, source: str, target: str) -> None:
    fields = [
        each for each in model._meta.local_concrete_fields if not isinstance(each, models.GeneratedField)
    ]
    converted = [(at, field) for at, field in enumerate(fields) if _needs_conversion(field)]
    stored = model._base_manager.using(source).order_by("pk").values_list(*(each.attname for each in fields))
    database, rows = connections[target], map(list, stored.iterator(BATCH_ROWS))
    while batch := list(islice(rows, BATCH_ROWS)):
        for row in batch:
            for at, field in converted:
                row[at] = field.get_db_prep_save(row[at], database)
        storage.insert_rows(model, [str(field.column) for field in fields], batch, using=target)


def _needs_conversion(field: "models.Field[Any, Any]") -> bool:
    return not isinstance(field, PLAIN_FIELDS) or hasattr(field, "from_db_value")
