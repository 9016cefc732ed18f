"""Validates the text and times that people type on a page or a command line."""

import re
from datetime import datetime, timedelta

from pydantic import TypeAdapter, ValidationError

from monitor.core.errors import BadInput
from monitor.core.values import Timestamp, shown, storable

UNITS = {"m": timedelta(minutes=1), "h": timedelta(hours=1), "d": timedelta(days=1), "w": timedelta(weeks=1)}
_timestamp: TypeAdapter[datetime] = TypeAdapter(Timestamp)


def read_text(text: str, what: str, max_chars: int) -> str:
    """Strip and validate text. `what` names the field in the error, as in "The comment"."""
    try:
        return storable(text.strip(), max_chars)
    except ValueError as error:
        raise BadInput(f"{what} {error}") from None


def parse_timestamp(text: str) -> datetime:
    try:
        return _timestamp.validate_python(text)
    except ValidationError:
        raise BadInput(
            f"{shown(text)} is not a time like 2026-03-04T09:30. With no zone it is UTC."
        ) from None


def parse_end_time(text: str, now: datetime) -> datetime:
    """Parse an end time, given as a time or as a duration from now such as 4h."""
    if duration := re.fullmatch(r"([0-9]{1,4})([mhdw])", text.strip()):
        return now + int(duration[1]) * UNITS[duration[2]]
    try:
        return parse_timestamp(text)
    except BadInput:
        raise BadInput(f"{shown(text)} is not a time like 2026-03-04T09:30, or a duration like 4h.") from None
