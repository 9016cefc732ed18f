from datetime import datetime
from typing import TYPE_CHECKING, Any

from django.db import models

from monitor.instants import from_microseconds, to_microseconds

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
