"""Compiles a frequent query once, and reuses its SQL. The ORM takes longer to build one than to run it.

Only the SQL is kept. Every call reads the database, unless its caller has chosen to `ReadAhead`.
"""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import lru_cache, partial, wraps
from itertools import count
from typing import Any, Generic, ParamSpec, TypeVar

import numpy as np
from django.db import DEFAULT_DB_ALIAS, connection, connections
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.models import FloatField, QuerySet
from django.db.models.query import ModelIterable, get_related_populators  # type: ignore[attr-defined]
from numpy.typing import NDArray

from monitor.core.current_project import chosen_project

# A query is compiled for each length of list. Longer ones are rare, and are left to the ORM.
MAX_VALUES = 32
# Stand-ins count up from here, so that no constant in a query is taken for one.
FIRST_STAND_IN = -(2**31)

P = ParamSpec("P")
Row = TypeVar("Row")
# For each argument, its type or, for a list or set, the types of its items.
Shape = tuple[type | tuple[type, ...], ...]
Values = tuple[Any, ...]
Rows = list[Sequence[Any]]


def compiled(build: Callable[P, QuerySet[Any, Row]]) -> "Query[P, Row]":
    """Turn a function that builds a query into one that runs it, and returns its models or tuples.

    Positional arguments are text, numbers, None, or lists or sets of those. `build` is called with stand-ins
    for them, so it may test one for None, and must otherwise only compare columns with it. Keyword arguments
    reach it as they are, and the query is compiled once for each choice of them, in each project.
    """
    return Query(build)


class Query(Generic[P, Row]):
    """What `compiled` returns."""

    def __init__(self, build: Callable[P, QuerySet[Any, Row]]) -> None:
        self._build, self._compile_for = build, _compiler(build)

    def __call__(self, *arguments: P.args, **constants: P.kwargs) -> list[Row]:
        if (bound := self.bind(*arguments, **constants)) is None:
            return list(self._build(*arguments, **constants))
        statement, values = bound
        ahead = _reading_ahead.get()
        rows = ahead.rows_of(statement, values) if ahead else None
        return statement.read(statement.fetch(values) if rows is None else rows)

    def bind(self, *arguments: P.args, **constants: P.kwargs) -> "tuple[Statement, Values] | None":
        """Return the statement and the values for a call, or None if it is one for the ORM."""
        values = _flatten(arguments)
        if len(values) > MAX_VALUES or any("\0" in value for value in values if isinstance(value, str)):
            return None
        return self._compile_for(connection.vendor, chosen_project(), _shape(arguments), **constants), values


class ReadAhead:
    """Answers many calls of a query with one statement, since a small read's cost is nearly all planning.

    The first of the calls that were expected reads for them all, so the others' rows may be seconds old.
    PostgreSQL then plans without seeing the values: expect no query whose plan should depend on them. SQLite
    keeps its plans and makes no round trips, so there nothing is read ahead.
    """

    def __init__(self) -> None:
        self._calls: dict[Statement, dict[Values, Rows | None]] = {}

    def expect(self, query: Query[P, Any], *arguments: P.args, **constants: P.kwargs) -> None:
        """Note a call that may be made in the current project."""
        if connection.vendor == "postgresql" and (bound := query.bind(*arguments, **constants)):
            statement, values = bound
            self._calls.setdefault(statement, {})[values] = None

    @contextmanager
    def answering(self) -> Iterator[None]:
        """Answer the expected calls that are made inside. Any other reads the database, as usual."""
        token = _reading_ahead.set(self)
        try:
            yield
        finally:
            _reading_ahead.reset(token)

    def rows_of(self, statement: "Statement", values: Values) -> Rows | None:
        calls = self._calls.get(statement, {})
        if values in calls and calls[values] is None:
            calls.update(zip(calls, statement.fetch_for_each(list(calls)), strict=True))
        return calls.get(values)


_reading_ahead: ContextVar[ReadAhead | None] = ContextVar("reading_ahead", default=None)


def compiled_array(build: Callable[P, QuerySet[Any, Any]]) -> Callable[P, NDArray[np.void]]:
    """As `compiled`, for a limited number of rows of numbers. `build` has their `dtype` as a keyword."""
    compile_for = _compiler(build)

    @wraps(build)
    def run(*arguments: Any, **constants: Any) -> NDArray[np.void]:
        statement = compile_for(connection.vendor, chosen_project(), _shape(arguments), **constants)
        return statement.read_array(_flatten(arguments), constants["dtype"])

    return run


def _compiler(build: Callable[..., QuerySet[Any, Any]]) -> Callable[..., "Statement"]:
    @lru_cache(maxsize=2048)
    def compile_for(vendor: str, project: int | None, shape: Shape, **constants: Any) -> Statement:
        return Statement(partial(build, **constants), shape)

    return compile_for


def run_for_each(build: Callable[[int], QuerySet[Any, Any]], ids: Iterable[int]) -> Iterator[tuple[Any, ...]]:
    """Run one `values_list` query for each id, and yield the rows in the database's form.

    An index is in order only within one id, so the first rows of each cost far less than sorting them all.
    """
    sql, parameters = build(FIRST_STAND_IN).query.sql_with_params()
    with connection.cursor() as cursor:
        for pk in ids:
            cursor.execute(sql, [pk if each == FIRST_STAND_IN else each for each in parameters])
            yield from cursor.fetchall()


class Statement:
    """A query's SQL, and what the ORM would do with each row."""

    def __init__(self, build: Callable[..., QuerySet[Any, Any]], shape: Shape) -> None:
        numbers = count(FIRST_STAND_IN)
        arguments = [_stand_in(kind, numbers) for kind in shape]
        query = build(*arguments)
        compiler: Any = query.query.get_compiler(DEFAULT_DB_ALIAS, elide_empty=False)
        self._sql, parameters = compiler.as_sql()
        places = {value: place for place, value in enumerate(_flatten(arguments)) if value is not None}
        self._parameters = [(places.get(each), each) for each in parameters]
        columns = [column for column, *_ in compiler.select]
        self._array_sql, self._is_packed = self._sql, compiler.connection.vendor == "sqlite"
        if self._is_packed:
            # SQLite plans a query again on each run if a partial index may depend on a parameter.
            quote = compiler.connection.schema_editor().quote_value
            marks = [
                quote(fixed).replace("%", "%%") if at is None else "%s" for at, fixed in self._parameters
            ]
            sql = self._sql.replace("%%", "%%%%") % tuple(marks)
            self._parameters = [each for each in self._parameters if each[0] is not None]
            self._floats = [
                at for at, each in enumerate(columns) if isinstance(each.output_field, FloatField)
            ]
            self._sql, self._array_sql = (pack(sql, len(columns), self._floats) for pack in (_pack, _join))
        self._converters = compiler.get_converters(columns).items()
        self._model = query.model if query._iterable_class is ModelIterable else None
        if self._model:
            self._fields = [columns[place].target.attname for place in compiler.klass_info["select_fields"]]
            self._related = get_related_populators(compiler.klass_info, compiler.select, DEFAULT_DB_ALIAS)
            self._annotations = compiler.annotation_col_map.items()

    def fetch(self, values: Values) -> Rows:
        return _fetch(self._sql, self._fill(values))

    def fetch_for_each(self, calls: Sequence[Values]) -> list[Rows]:
        """As `fetch` for each call, with one statement. For PostgreSQL."""
        marks = tuple("%s" if at is None else f"calls.column{at + 2}" for at, _ in self._parameters)
        each = self._sql.replace("%%", "%%%%") % marks
        table = ", ".join([f"({', '.join(['%s'] * (len(calls[0]) + 1))})"] * len(calls))
        sql = f"SELECT calls.column1, found.* FROM (VALUES {table}) calls, LATERAL ({each}) found"
        numbered = [value for number, values in enumerate(calls) for value in (number, *values)]
        found: list[Rows] = [[] for _ in calls]
        for number, *row in _fetch(sql, numbered + [fixed for at, fixed in self._parameters if at is None]):
            found[number].append(row)
        return found

    def read(self, rows: Rows) -> list[Any]:
        database = connections[DEFAULT_DB_ALIAS]
        return [self._read(database, row) for row in map(self._unpack if self._is_packed else list, rows)]

    def read_array(self, values: Values, dtype: np.dtype[np.void]) -> NDArray[np.void]:
        rows = _fetch(self._array_sql, self._fill(values))
        if not self._is_packed:
            return np.fromiter(rows, dtype)
        return np.loadtxt(rows[0][0].split(";"), dtype, ndmin=1) if rows[0][0] else np.empty(0, dtype)

    def _fill(self, values: Values) -> list[Any]:
        return [fixed if at is None else values[at] for at, fixed in self._parameters]

    def _unpack(self, packed: Sequence[Any]) -> list[Any]:
        row: list[Any] = json.loads(packed[0])
        for place, value in zip(self._floats, packed[1:], strict=True):
            row[place] = value
        return row

    def _read(self, database: BaseDatabaseWrapper, row: list[Any]) -> Any:
        for place, (converters, column) in self._converters:
            if row[place] is not None:
                for convert in converters:
                    row[place] = convert(row[place], column, database)
        if self._model is None:
            return tuple(row)
        found = self._model.from_db(DEFAULT_DB_ALIAS, self._fields, row[: len(self._fields)])
        for related in self._related:
            related.populate(row, found)
        for name, place in self._annotations:
            setattr(found, name, row[place])
        return found


def _fetch(sql: str, parameters: Sequence[Any]) -> Rows:
    with connections[DEFAULT_DB_ALIAS].cursor() as cursor:
        cursor.execute(sql, parameters)
        return list(cursor.fetchall())


def _pack(sql: str, width: int, floats: Sequence[int]) -> str:
    """Select each row as one JSON array, and then its floats, which SQLite's JSON would round.

    Python's sqlite3 gives up the GIL for each column that it fetches, and a busy thread is slow to return it.
    """
    names = [f"c{place}" for place in range(width)]
    columns = [f"json_array({', '.join('NULL' if at in floats else one for at, one in enumerate(names))})"]
    columns += [names[place] for place in floats]
    return f"SELECT {', '.join(columns)} FROM (WITH found({', '.join(names)}) AS ({sql}) SELECT * FROM found)"


def _join(sql: str, width: int, floats: Sequence[int]) -> str:
    """Select all rows of numbers as one text, for the same reason. `quote` is exact, but slow."""
    names = [f"c{place}" for place in range(width)]
    exact = "CASE {0} WHEN 0 THEN 0 WHEN 1 THEN 1 ELSE quote({0}) END"
    row = " || ' ' || ".join(exact.format(name) if at in floats else name for at, name in enumerate(names))
    return f"WITH found({', '.join(names)}) AS ({sql}) SELECT group_concat({row}, ';') FROM found"


def _stand_in(kind: type | tuple[type, ...], numbers: Iterator[int]) -> Any:
    if isinstance(kind, tuple):
        return [_stand_in(each, numbers) for each in kind]
    number = next(numbers)
    return {type(None): None, int: number, float: float(number), str: str(number)}[kind]


def _shape(arguments: Sequence[Any]) -> Shape:
    return tuple(tuple(map(type, one)) if _is_many(one) else type(one) for one in arguments)


def _is_many(argument: Any) -> bool:
    return isinstance(argument, list | set)


def _flatten(arguments: Sequence[Any]) -> Values:
    return tuple(value for one in arguments for value in (one if _is_many(one) else [one]))
