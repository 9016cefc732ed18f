"""Tags in queries: their KEY:VALUE spelling, and how SQL reads one from a claim."""

import re
from typing import Any

from django.db.models import F, Func, TextField, Value

_TAG = re.compile(r"((?:\\[\\:]|[^:])++):(.*)", re.S)


def format_tag(key: str, value: str) -> str:
    """Return KEY:VALUE, with a backslash before any colon or backslash in the key."""
    return re.sub(r"[\\:]", r"\\\g<0>", key) + f":{value}"


def parse_tag(text: str) -> tuple[str, str]:
    """Split KEY:VALUE into its key and value. Raises `ValueError`."""
    if not (found := _TAG.fullmatch(text)):
        raise ValueError("must be KEY:VALUE, like model:v2.")
    return re.sub(r"\\([\\:])", r"\1", found[1]), found[2]


class TagValue(Func):
    """One tag of a claim, as text. Django's own lookups would read digits and dots in a key as a path."""

    output_field = TextField()

    def __init__(self, key: str, column: str = "tags") -> None:
        super().__init__(F(column), Value(key))

    def as_postgresql(self, compiler: Any, connection: Any, **_: Any) -> tuple[str, Any]:
        return self.as_sql(
            compiler, connection, template="(%(expressions)s::text)", arg_joiner="::jsonb ->> "
        )

    def as_sqlite(self, compiler: Any, connection: Any, **_: Any) -> tuple[str, Any]:
        as_text = "CASE WHEN type IN ('true', 'false') THEN type ELSE CAST(value AS TEXT) END"
        template = f"(SELECT {as_text} FROM json_each(%(expressions)s)"
        return self.as_sql(compiler, connection, template=template, arg_joiner=") WHERE key = ")
