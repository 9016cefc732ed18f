"""What differs between SQLite and PostgreSQL, and the bulk reads and writes that skip the ORM."""

import sqlite3
import threading
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from itertools import chain
from typing import Any, TypeVar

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

# psycopg parses an INSERT anew each time once it has over 50 parameters, which costs more than a COPY.
COPY_FROM_ROWS = 2
# Its pipeline costs more than it saves for fewer statements, which can go as one message.
PIPELINE_FROM_ROWS = 10
# Rows in one INSERT. SQLite releases the GIL for each statement, and a busy thread is slow to return it.
ROWS_PER_PART = 250
FETCH_ROWS = 5_000

T = TypeVar("T")
Columns = Mapping[str, Sequence[Any]]

# Both hold up other writers: a vacuum for about a second at this size, and a checkpoint while it waits.
VACUUM_BYTES, CHECKPOINT_MILLISECONDS = 100 * 2**20, 2_000

_sqlite_write_lock = threading.RLock()


def is_outage(error: BaseException) -> bool:
    """Whether the database is unavailable, busy or full, so that a retry may succeed."""
    return isinstance(error, OperationalError | InterfaceError | InternalError)


@contextmanager
def writing() -> Iterator[None]:
    """Open a write transaction."""
    begins_on_sqlite = connection.vendor == "sqlite" and not connection.in_atomic_block
    with _lock_sqlite_writer() if begins_on_sqlite else nullcontext(), transaction.atomic():
        yield


@contextmanager
def _lock_sqlite_writer() -> Iterator[None]:
    connection.ensure_connection()
    driver = connection.connection
    # A multi-row statement journals each page that it changes, by default in a file: 10 MB for a batch.
    # The setting is restored afterwards, since a read may sort a million claims.
    driver.execute("PRAGMA temp_store=MEMORY")
    try:
        # SQLite makes competing writers poll, so this process's threads queue here instead.
        with _sqlite_write_lock:
            yield
    finally:
        if connection.connection is driver:  # a failed rollback closes it
            driver.execute("PRAGMA temp_store=FILE")


def lock_name(name: str) -> None:
    """Lock a name until the write transaction ends, where there may be no row to lock.

    SQLite has one writer at a time, and needs no lock.
    """
    if connection.vendor == "postgresql":
        connection.cursor().execute("SELECT pg_advisory_xact_lock(hashtext(%s))", [name])


def limit_lock_waits(seconds: float) -> None:
    """Make this write transaction fail if a row stays locked for so long. SQLite locks no rows."""
    if connection.vendor == "postgresql":
        connection.cursor().execute("SET LOCAL lock_timeout = %s", [round(seconds * 1000)])


def streaming() -> AbstractContextManager[None]:
    """Let `QuerySet.iterator()` fetch in chunks, which on PostgreSQL takes a transaction.

    SQLite needs none, and would take its write lock for one.
    """
    begins_on_postgresql = connection.vendor == "postgresql" and not connection.in_atomic_block
    return transaction.atomic() if begins_on_postgresql else nullcontext()


@contextmanager
def consistent_read() -> Iterator[None]:
    """Make the queries inside see one moment of the database, while others go on writing."""
    if connection.in_atomic_block:
        yield
    elif connection.vendor == "postgresql":
        with transaction.atomic():
            connection.cursor().execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
            yield
    else:
        # Not `atomic`, which takes the write lock here. A savepoint takes none, and can be nested.
        connection.cursor().execute("SAVEPOINT consistent_read")
        try:
            yield
        finally:
            if connection.connection and connection.connection.in_transaction:
                connection.cursor().execute("RELEASE consistent_read")


def purge_deleted() -> None:
    """After the commit, clear what was deleted out of SQLite's files. PostgreSQL's vacuum sees to its own."""
    if connection.vendor == "sqlite":
        transaction.on_commit(_purge_sqlite)


def _purge_sqlite() -> None:
    # A reader may keep the log from being emptied. It is overwritten soon enough, so that is no failure.
    with _sqlite_write_lock, connection.cursor() as cursor, suppress(OperationalError):
        size = cursor.execute(
            "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
        ).fetchone()
        if size[0] <= VACUUM_BYTES:
            # `secure_delete` misses the copies that moving a row between pages has left.
            cursor.execute("VACUUM")
        (patience,) = cursor.execute("PRAGMA busy_timeout").fetchone()
        cursor.execute(f"PRAGMA busy_timeout={CHECKPOINT_MILLISECONDS}")
        try:
            cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        finally:
            cursor.execute(f"PRAGMA busy_timeout={patience}")


def as_json(value: object) -> str | None:
    """Serialize a value for a JSON column in a raw write. An empty map or list is stored as null."""
    return to_json(value).decode() if value else None


def insert_rows(
    model: type[models.Model], columns: Sequence[str], rows: Sequence[Sequence[Any]], using: str = "default"
) -> None:
    """Insert rows whose values are already in the database's form. Primary keys follow their order."""
    insert(model, rows, lambda some: dict(zip(columns, zip(*some, strict=True), strict=True)), using)


def insert(
    model: type[models.Model],
    items: Sequence[T],
    columns_of: Callable[[Sequence[T]], Columns],
    using: str = "default",
) -> None:
    """Insert one row for each item. Rows go in parts, so PostgreSQL stores one while the next is built."""
    if not items:
        return
    database, table = connections[using], model._meta.db_table
    parts = (columns_of(items[at : at + ROWS_PER_PART]) for at in range(0, len(items), ROWS_PER_PART))
    with database.cursor() as cursor, database.wrap_database_errors:
        if database.vendor == "sqlite":
            for columns in parts:
                _insert_on_sqlite(database.connection, table, columns)
        elif len(items) < COPY_FROM_ROWS:
            columns = next(parts)
            cursor.execute(
                f"INSERT INTO {_format_target(table, columns)} {_format_values(columns, '%s')}",
                _flatten_by_row(columns),
            )
        else:
            _copy_to_postgresql(cursor, table, parts)


def insert_from(model: type[models.Model], columns: Sequence[str], rows: models.QuerySet[Any, Any]) -> None:
    """Insert the rows of a `values_list`, without fetching them."""
    sql, params = rows.query.sql_with_params()
    with connection.cursor() as cursor:
        cursor.execute(f"INSERT INTO {_format_target(model._meta.db_table, columns)} {sql}", params)


def _copy_to_postgresql(cursor: CursorWrapper, table: str, parts: Iterator[Columns]) -> None:
    first = next(parts)
    with cursor.copy(f"COPY {_format_target(table, first)} FROM STDIN") as copy:
        for columns in chain([first], parts):
            for row in zip(*columns.values(), strict=True):
                copy.write_row(row)


def _insert_on_sqlite(driver: sqlite3.Connection, table: str, columns: Columns) -> None:
    """Insert with one statement, binding a column once if all rows share its value, as most do.

    It uses the driver directly, since Django would rewrite each placeholder.
    """
    _, *rest = columns.items()  # one always stays in VALUES, to make the rows
    same = {name: values[0] for name, values in rest if values.count(values[0]) == len(values)}
    varying = {name: values for name, values in columns.items() if name not in same}
    rows = f"SELECT {'?, ' * len(same)}* FROM ({_format_values(varying, '?')})"
    driver.execute(
        f"INSERT INTO {_format_target(table, [*same, *varying])} {rows}",
        [*same.values(), *_flatten_by_row(varying)],
    )


def _format_target(table: str, columns: Iterable[str]) -> str:
    return f"{connection.ops.quote_name(table)} ({', '.join(map(connection.ops.quote_name, columns))})"


def _format_values(columns: Columns, placeholder: str) -> str:
    one_row, count = f"({', '.join([placeholder] * len(columns))})", len(next(iter(columns.values())))
    return f"VALUES {', '.join([one_row] * count)}"


def _flatten_by_row(columns: Columns) -> list[Any]:
    return list(chain.from_iterable(zip(*columns.values(), strict=True)))


def update_rows(model: type[models.Model], columns: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
    """Update rows by primary key. Each row holds the new values, then the key."""
    if rows:
        table, key = model._meta.db_table, model._meta.pk.column
        changes = ", ".join(f"{connection.ops.quote_name(column)} = %s" for column in columns)
        execute_for_each(f"UPDATE {table} SET {changes} WHERE {key} = %s", rows)


def execute_for_each(sql: str, rows: Sequence[Sequence[Any]]) -> None:
    """Run a statement for each row, in order."""
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql" and len(rows) < PIPELINE_FROM_ROWS:
            cursor.execute("; ".join([sql] * len(rows)), list(chain.from_iterable(rows)))
        else:
            cursor.executemany(sql, rows)


def save_fields(instances: Sequence[models.Model], names: Sequence[str]) -> None:
    """Save these fields of each instance. `bulk_update` takes far longer to build its statement."""
    if instances:
        model, database = type(instances[0]), connections["default"]
        fields = [each for each in model._meta.fields if each.name in names]
        rows = [
            [*(field.get_db_prep_save(getattr(each, field.attname), database) for field in fields), each.pk]
            for each in instances
        ]
        update_rows(model, [str(field.column) for field in fields], rows)


def find_rows(
    model: type[models.Model], columns: Sequence[str], keys: Collection[tuple[int, str]]
) -> list[tuple[Any, ...]]:
    """Fetch the rows with these (agent id, external id) keys, in one query that always uses the index."""
    if not keys:
        return []
    table, fields = model._meta.db_table, ", ".join(f"t.{column}" for column in columns)
    if connection.vendor == "postgresql":
        # OFFSET 0 stops the planner from scanning a table whose statistics are out of date.
        sql = f"""SELECT found.* FROM json_array_elements(%s::json) k, LATERAL (SELECT {fields} FROM {table} t
            WHERE t.agent_id = (k->>0)::bigint AND t.external_id = k->>1 OFFSET 0) found"""
        # Grouped by agent, the planner would estimate 10,000 rows, enough to start its JIT compiler.
        wanted = as_json(list(keys))
    else:
        sql = f"""SELECT {fields} FROM json_each(%s) a CROSS JOIN json_each(a.value) k CROSS JOIN {table} t
            ON t.agent_id = CAST(a.key AS INTEGER) AND t.external_id = k.value"""
        wanted = as_json(_group_by_agent(keys))
    with connection.cursor() as cursor:
        cursor.execute(sql, [wanted])
        return list(cursor.fetchall())


def _group_by_agent(keys: Iterable[tuple[int, str]]) -> dict[int, list[str]]:
    grouped = defaultdict(list)
    for agent_id, external_id in keys:
        grouped[agent_id].append(external_id)
    return grouped


def read_with_outcomes(
    model: type[models.Model], outcome_model: type[models.Model], columns: Sequence[str], ids: Sequence[int]
) -> list[tuple[Any, ...]]:
    """Fetch claims, `c`, by id and in no order, left-joined to their outcomes, `o`. It uses both indexes."""
    claims, outcomes, fields = model._meta.db_table, outcome_model._meta.db_table, ", ".join(columns)
    same_claim = "o.agent_id = c.agent_id AND o.external_id = c.external_id"
    if connection.vendor == "postgresql":
        sql = f"""SELECT {fields} FROM {claims} c
            LEFT JOIN LATERAL (SELECT * FROM {outcomes} o WHERE {same_claim} OFFSET 0) o ON true
            WHERE c.id = ANY(%s::bigint[])"""
        wanted = f"{{{','.join(map(str, ids))}}}"
    else:
        sql = f"""SELECT {fields} FROM json_each(%s) k CROSS JOIN {claims} c ON c.id = k.value
            LEFT JOIN {outcomes} o ON {same_claim}"""
        wanted = to_json(ids).decode()
    with connection.cursor() as cursor:
        cursor.execute(sql, [wanted])
        return list(cursor.fetchall())


def read_raw(rows: models.QuerySet[Any, Any]) -> list[tuple[Any, ...]]:
    """Read a `values_list`, leaving its values in the database's form."""
    with connection.cursor() as cursor:
        cursor.execute(*rows.query.sql_with_params())
        return list(cursor.fetchall())


def read_array(rows: models.QuerySet[Any, Any], dtype: np.dtype[np.void]) -> NDArray[np.void]:
    """Read a `values_list` of numbers into a record array, holding few Python objects at a time."""
    return np.fromiter(chain.from_iterable(_fetch_in_parts(rows)), dtype)


def ids_in_batches(rows: models.QuerySet[Any, Any], size: int) -> Iterator[list[int]]:
    """Read the rows' ids now, and return them in order, a batch at a time."""
    ids = np.sort(read_array(rows.order_by().values_list("pk"), np.dtype([("id", "i8")]))["id"])
    return (ids[start : start + size].tolist() for start in range(0, len(ids), size))


def read_chunks(rows: models.QuerySet[Any, Any], dtype: np.dtype[np.void]) -> Iterator[NDArray[np.void]]:
    """Read a `values_list` as record arrays of a bounded length. A null number is read as NaN."""
    for part in _fetch_in_parts(rows):
        yield np.array(part, dtype)


def _fetch_in_parts(rows: models.QuerySet[Any, Any]) -> Iterator[list[tuple[Any, ...]]]:
    try:
        sql, params = rows.query.sql_with_params()
    except EmptyResultSet:  # as for an agent with no class yet
        return
    with streaming(), connection.chunked_cursor() as cursor, connection.wrap_database_errors:
        cursor.execute(sql, params)
        while part := cursor.fetchmany(FETCH_ROWS):
            yield part
            if len(part) < FETCH_ROWS:
                return
