"""What differs between SQLite and PostgreSQL, and the bulk reads and writes that skip the ORM."""

import threading
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from itertools import chain, islice
from typing import Any

import numpy as np
from django.core.exceptions import EmptyResultSet
from django.db import (
    InterfaceError,
    InternalError,
    OperationalError,
    connection,
    connections,
    models,
    transaction,
)
from django.db.backends.utils import CursorWrapper
from numpy.typing import NDArray
from pydantic_core import to_json

# Below this, setting up a COPY costs more than it saves.
COPY_FROM_ROWS = 20
# SQLite gives up the GIL for each statement, and a busy neighbour is slow to give it back.
ROWS_PER_INSERT = 250
FETCH_ROWS = 5_000

Columns = Mapping[str, Sequence[Any]]

_sqlite_writer = threading.RLock()


def is_outage(error: BaseException) -> bool:
    """True if the database is away, busy or full, so that the same request may succeed later."""
    return isinstance(error, OperationalError | InterfaceError | InternalError)


@contextmanager
def writing() -> Iterator[None]:
    """A transaction that writes."""
    begins_on_sqlite = connection.vendor == "sqlite" and not connection.in_atomic_block
    with _as_sqlite_writer() if begins_on_sqlite else nullcontext(), transaction.atomic():
        yield


@contextmanager
def _as_sqlite_writer() -> Iterator[None]:
    connection.ensure_connection()
    driver = connection.connection
    # A statement of many rows copies each page that it changes, by default to a file: 10 MB for a batch.
    # Reads go back to files, since one may sort a million claims.
    driver.execute("PRAGMA temp_store=MEMORY")
    try:
        # SQLite makes rival writers poll, so this process's threads queue here instead.
        with _sqlite_writer:
            yield
    finally:
        if connection.connection is driver:  # a failed rollback closes it
            driver.execute("PRAGMA temp_store=FILE")


def as_json(value: object) -> str | None:
    """For a JSON column in a raw write. An empty map or list is stored as null."""
    return to_json(value).decode() if value else None


def insert_rows(
    model: type[models.Model], columns: Sequence[str], rows: Sequence[Sequence[Any]], using: str = "default"
) -> None:
    """Values are in the database's own form. Primary keys follow the order of the rows."""
    if rows:
        insert_columns(model, dict(zip(columns, zip(*rows, strict=True), strict=True)), using)


def insert_columns(model: type[models.Model], columns: Columns, using: str = "default") -> None:
    """As `insert_rows`. A column that is null throughout is left out, since binding a null is not free."""
    filled = {name: values for name, values in columns.items() if values.count(None) < len(values)}
    if not filled:
        return
    database = connections[using]
    with database.cursor() as cursor, database.wrap_database_errors:
        insert = _insert_on_postgresql if database.vendor == "postgresql" else _insert_on_sqlite
        insert(cursor, model._meta.db_table, filled)


def _insert_on_postgresql(cursor: CursorWrapper, table: str, columns: Columns) -> None:
    rows = list(zip(*columns.values(), strict=True))
    if len(rows) < COPY_FROM_ROWS:
        values = _placeholders(len(columns), len(rows))
        cursor.execute(f"INSERT INTO {_target(table, columns)} VALUES {values}", [*chain(*rows)])
        return
    with cursor.copy(f"COPY {_target(table, columns)} FROM STDIN") as copy:
        for row in rows:
            copy.write_row(row)


def _insert_on_sqlite(cursor: CursorWrapper, table: str, columns: Columns) -> None:
    """Most columns hold one value throughout a batch. Those are bound once for each statement."""
    first, *rest = columns  # one always stays in VALUES, to make the rows
    count = len(columns[first])
    same = {name: columns[name][0] for name in rest if columns[name].count(columns[name][0]) == count}
    varying = {name: values for name, values in columns.items() if name not in same}
    head = f"INSERT INTO {_target(table, [*same, *varying])} SELECT {'%s, ' * len(same)}* FROM"
    rows = zip(*varying.values(), strict=True)
    while group := list(islice(rows, ROWS_PER_INSERT)):
        values = _placeholders(len(varying), len(group))
        cursor.execute(f"{head} (VALUES {values})", [*same.values(), *chain(*group)])


def _target(table: str, columns: Iterable[str]) -> str:
    return f"{table} ({', '.join(map(connection.ops.quote_name, columns))})"


def _placeholders(width: int, height: int) -> str:
    return ", ".join([f"({', '.join(['%s'] * width)})"] * height)


def update_rows(model: type[models.Model], columns: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
    """Each row holds the new values, then the primary key."""
    if rows:
        changes = ", ".join(f"{connection.ops.quote_name(column)} = %s" for column in columns)
        with connection.cursor() as cursor:
            cursor.executemany(f"UPDATE {model._meta.db_table} SET {changes} WHERE id = %s", rows)


def find_rows(
    model: type[models.Model], columns: Sequence[str], keys: Collection[tuple[int, str]]
) -> list[tuple[Any, ...]]:
    """The rows with these (agent id, external id) keys, in one query and by index alone."""
    if not keys:
        return []
    by_agent = defaultdict(list)
    for agent_id, external_id in keys:
        by_agent[agent_id].append(external_id)
    table, fields = model._meta.db_table, ", ".join(f"t.{column}" for column in columns)
    if connection.vendor == "postgresql":
        # OFFSET 0 stops the planner from scanning a table whose statistics are behind.
        sql = f"""SELECT found.* FROM json_each(%s::json) a, json_array_elements_text(a.value) k, LATERAL (
            SELECT {fields} FROM {table} t WHERE t.agent_id = a.key::bigint AND t.external_id = k OFFSET 0
        ) found"""
    else:
        sql = f"""SELECT {fields} FROM json_each(%s) a CROSS JOIN json_each(a.value) k CROSS JOIN {table} t
            ON t.agent_id = CAST(a.key AS INTEGER) AND t.external_id = k.value"""
    with connection.cursor() as cursor:
        cursor.execute(sql, [as_json(by_agent)])
        return list(cursor.fetchall())


def read_array(rows: models.QuerySet[Any, Any], dtype: np.dtype[np.void]) -> NDArray[np.void]:
    """Reads a `values_list` of numbers into a record array, holding few Python objects at a time."""
    try:
        sql, params = rows.query.sql_with_params()
    except EmptyResultSet:  # as for an agent with no class yet
        return np.empty(0, dtype)
    with connection.chunked_cursor() as cursor, connection.wrap_database_errors:
        cursor.execute(sql, params)
        return np.fromiter(chain.from_iterable(iter(lambda: cursor.fetchmany(FETCH_ROWS), [])), dtype)
