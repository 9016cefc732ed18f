"""Tags in queries: their KEY:VALUE spelling, and how SQL reads them from a claim.

Tags are compared as text. A number is written in plain decimals with no trailing zeros, so that 1e-05 equals
0.00001 and 3.0 equals 3, whichever database holds them.
"""

import json
import re
from decimal import Decimal
from typing import Any

from django.db.models import F, Func, TextField, Value

from monitor.core.values import as_text

_TAG = re.compile(r"((?>(?:\\[\\:]|[^:])+)):(.*)", re.S)
# Numbers as programs print them. 007, 1.10 and 123e456 are left out: those are codes, versions and hashes.
_NUMBER = re.compile(r"-?(?:(?:0|[1-9]\d*)(?:\.0|\.\d*[1-9])?|[1-9](?:\.\d+)?[eE][+-]?\d{1,3})", re.ASCII)
_QUOTED = re.compile(rf'"("*{_NUMBER.pattern}"*)"', re.ASCII)

_POSTGRESQL_TEXT = """CASE jsonb_typeof(value)
    WHEN 'number' THEN trim_scale(value::numeric)::text ELSE value #>> '{}' END"""
# SQLite prints a float to 15 digits, so Python reads those from the stored JSON.
_SQLITE_TEXT = """CASE WHEN type IN ('true', 'false') THEN type
    WHEN typeof(value) = 'real' THEN tag_text(%(tags)s, key) ELSE CAST(value AS TEXT) END"""


def format_tag(key: str, value: str) -> str:
    """Return KEY:VALUE, with a backslash before any colon or backslash in the key."""
    return re.sub(r"[\\:]", r"\\\g<0>", key) + f":{value}"


def parse_tag(text: str) -> tuple[str, str]:
    """Split KEY:VALUE into its key and value. Raises `ValueError`."""
    if not (found := _TAG.fullmatch(text)):
        raise ValueError("must be KEY:VALUE, like model:v2.")
    return re.sub(r"\\([\\:])", r"\1", found[1]), found[2]


def tag_text(value: str | float | bool) -> str:
    """Return a tag's value as the text that filters and slices use. `TagValue` does the same in SQL."""
    return _plain_number(repr(value)) if isinstance(value, float) else as_text(value)


def matching_texts(value: str) -> list[str]:
    """Return the texts that a filter's VALUE matches. In quotes, a number matches only as it is spelled."""
    if quoted := _QUOTED.fullmatch(value):
        return [quoted[1]]
    return sorted({value, _plain_number(value)}) if _NUMBER.fullmatch(value) else [value]


def exact_value(text: str) -> str:
    """Return the filter VALUE that matches this text and no other."""
    return text if matching_texts(text) == [text] else f'"{text}"'


def _plain_number(number: str) -> str:
    exact = Decimal(number)
    digits = f"{exact:f}" if exact else "0"
    return digits.rstrip("0").removesuffix(".") if "." in digits else digits


def register_sqlite_function(connection: Any, **_: Any) -> None:
    """Make `tag_text` available in SQL on a new connection."""
    if connection.vendor == "sqlite":
        connection.connection.create_function(
            "tag_text", 2, lambda tags, key: tag_text(json.loads(tags)[key]), deterministic=True
        )


class TagValue(Func):
    """One tag of a claim, as text. Django's own lookups would read digits and dots in a key as a path."""

    output_field = TextField()

    def __init__(self, key: str) -> None:
        super().__init__(F("tags"), Value(key))

    def as_postgresql(self, compiler: Any, connection: Any, **_: Any) -> tuple[str, Any]:
        template = f"(SELECT {_POSTGRESQL_TEXT} FROM (SELECT %(expressions)s::text AS value) tag)"
        return self.as_sql(compiler, connection, template=template, arg_joiner=" -> ")

    def as_sqlite(self, compiler: Any, connection: Any, **_: Any) -> tuple[str, Any]:
        tags = compiler.compile(self.source_expressions[0])[0]
        template = f"(SELECT {_SQLITE_TEXT} FROM json_each(%(expressions)s)"
        return self.as_sql(compiler, connection, template=template, arg_joiner=") WHERE key = ", tags=tags)


class TagLines(Func):
    """All tags of a claim as KEY:VALUE lines, for search. The stored JSON differs by database."""

    output_field = TextField()

    def __init__(self) -> None:
        super().__init__(F("tags"))

    def as_postgresql(self, compiler: Any, connection: Any, **_: Any) -> tuple[str, Any]:
        lines = f"string_agg(key || ':' || ({_POSTGRESQL_TEXT}) || chr(10), '')"
        return self.as_sql(
            compiler, connection, template=f"(SELECT {lines} FROM jsonb_each(%(expressions)s))"
        )

    def as_sqlite(self, compiler: Any, connection: Any, **_: Any) -> tuple[str, Any]:
        tags = compiler.compile(self.source_expressions[0])[0]
        lines = f"group_concat(key || ':' || ({_SQLITE_TEXT}) || char(10), '')"
        return f"(SELECT {lines} FROM json_each(%(tags)s))" % {"tags": tags}, []
