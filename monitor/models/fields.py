"""Custom model fields."""

import json
from datetime import datetime
from typing import TYPE_CHECKING, Any

from django.db import models

from monitor.core.times import from_microseconds, to_microseconds

if TYPE_CHECKING:
    _Field = models.Field[Any, Any]
else:
    _Field = models.Field


class InstantField(_Field):
    """A datetime stored as microseconds: SQLite's text times cost more to parse than all the statistics."""

    def get_internal_type(self) -> str:
        return "BigIntegerField"

    def from_db_value(self, value: int | None, *_: Any) -> datetime | None:
        return None if value is None else from_microseconds(value)

    def get_prep_value(self, value: datetime | int | None) -> int | None:
        return to_microseconds(value) if isinstance(value, datetime) else value


class OrderedJSONField(_Field):
    """JSON stored as text, for a map whose order matters: PostgreSQL's jsonb would sort its keys."""

    def get_internal_type(self) -> str:
        return "TextField"

    def from_db_value(self, value: str | None, *_: Any) -> Any:
        return None if value is None else json.loads(value)

    def get_prep_value(self, value: Any) -> str | None:
        return None if value is None else json.dumps(value, ensure_ascii=False)
