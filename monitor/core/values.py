"""The value types of the API and of files, each with an error that says how to fix the value."""

import math
import re
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, timedelta
from difflib import get_close_matches
from typing import Annotated, Any, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    PlainValidator,
    StringConstraints,
    ValidationError,
    WithJsonSchema,
)
from pydantic_core import ErrorDetails

from monitor.core import limits
from monitor.core.errors import Problem, Rejected

DEFAULT_CLASS = "default"
# Real files hold 0.7000000000000001, which must fall in the same bin as 0.7.
DECIMALS = 9
SCALE = 10.0**DECIMALS
YEARS = range(1900, 2200)
# Room for a wrong time zone. A claim dated further ahead would sit in every "latest" window indefinitely.
CLOCK_SLACK = timedelta(days=1)
# PostgreSQL cannot store a NUL, so neither database is given one.
NO_NUL = r"^[^\x00]*$"
NUMBER = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")
WORD = re.compile(r"[^\W\d_][\w '-]{0,39}")
NOT_WORDS = {"nan", "inf", "infinity", "null", "none", "true", "false"}


class Schema(BaseModel):
    """The base of input models. It refuses unknown fields and coerces no types."""

    model_config = ConfigDict(extra="forbid", strict=True)


S = TypeVar("S", bound=BaseModel)


def shown(value: object) -> str:
    """Format a user's value for an error message, in at most 60 characters."""
    text = repr(value) if isinstance(value, str | int | float | None) else type(value).__name__
    text = {"None": "null", "True": "true", "False": "false", "dict": "an object", "list": "a list"}.get(
        text, text
    )
    return text if len(text) <= 60 else text[:57] + "..."


def _validate_fraction(number: float) -> float:
    if 0 <= number <= 1:
        return round(number * SCALE) / SCALE
    if 1 < number <= 100:
        raise ValueError(
            f'{number:g} is above 1. If it is a percent, send {number / 100:g} or "{number:g}%".'
        )
    raise ValueError(f"must be from 0 to 1, not {shown(number)}.")


def _parse_probability(value: Any) -> float:
    if type(value) not in (float, int):
        raise ValueError(f"must be a number from 0 to 1, not {shown(value)}.")
    return _validate_fraction(value)


def _parse_score(value: Any) -> float:
    if type(value) is bool:
        return float(value)
    if type(value) in (float, int) and 0 <= value <= 1:
        return _validate_fraction(value)
    raise ValueError(f"must be true, false or a score from 0 to 1, not {shown(value)}.")


def _parse_confidence(value: Any) -> float | str:
    if type(value) in (float, int):
        return _validate_fraction(value)
    if isinstance(value, str) and len(value) <= limits.NAME_CHARS:
        text = " ".join(value.split()).lower()
        number = text.removesuffix("%").strip()
        if NUMBER.fullmatch(number):
            if number != text and not 0 <= float(number) <= 100:
                raise ValueError(f"a percent must be from 0% to 100%, not {shown(value)}.")
            return _validate_fraction(float(number) / (1 if number == text else 100))
        if WORD.fullmatch(text) and text not in NOT_WORDS:
            return text
    raise ValueError(
        f'must be a number from 0 to 1, a percent like "85%" or a word like "high", not {shown(value)}.'
    )


def _parse_timestamp(value: Any) -> datetime:
    try:
        time = value if isinstance(value, datetime) else datetime.fromisoformat(value.strip().upper())
    except (AttributeError, ValueError):
        raise ValueError(f"must be an ISO 8601 time like 2026-03-04T09:30:00Z, not {shown(value)}.") from None
    if time.year not in YEARS:
        raise ValueError(f"the year must be from {YEARS[0]} to {YEARS[-1]}, not {time.year}.")
    return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)


def _refuse_future_time(time: datetime) -> datetime:
    if time > datetime.now(UTC) + CLOCK_SLACK:
        raise ValueError(f"{time:%Y-%m-%d} is in the future. Check the sender's clock, or leave it out.")
    return time


def storable(text: str, max_chars: int) -> str:
    """Return the text, or raise ValueError if it is too long or a database could not store it."""
    if len(text) > max_chars:
        raise ValueError(f"is longer than the limit of {max_chars:,} characters.")
    if "\x00" in text:
        raise ValueError(MESSAGES["string_pattern_mismatch"])
    if not text.isascii() and text.encode(errors="replace").decode() != text:
        raise ValueError(MESSAGES["string_unicode"])
    return text


def _parse_identifier(value: Any) -> str:
    if type(value) not in (str, int) or not (text := str(value).strip()):
        raise ValueError(f"must be a whole number or a string that is not blank, not {shown(value)}.")
    return storable(text, limits.NAME_CHARS)


def _parse_scalar(value: Any) -> str | int | float | bool:
    if isinstance(value, str):
        return storable(value, limits.VALUE_CHARS)
    if isinstance(value, int) and abs(value) >= 2**63:
        return storable(str(value), limits.VALUE_CHARS)
    if isinstance(value, int) or (isinstance(value, float) and math.isfinite(value)):
        return value
    raise ValueError(f"must be a string, a number, true or false, not {shown(value)}.")


def as_text(value: str | int | float | bool) -> str:
    """Format a tag's value or an answer as JSON spells it, so that 3 and "3" are the same."""
    return str(value).lower() if isinstance(value, bool) else str(value)


def _json_schema(*types: str, **keywords: Any) -> WithJsonSchema:
    return WithJsonSchema({"type": types[0] if len(types) == 1 else list(types), **keywords})


Name = Annotated[
    str, StringConstraints(strip_whitespace=True, min_length=1, max_length=limits.NAME_CHARS, pattern=NO_NUL)
]
Line = Annotated[str, StringConstraints(max_length=limits.VALUE_CHARS, pattern=NO_NUL)]
Text = Annotated[str, StringConstraints(max_length=limits.TEXT_CHARS, pattern=NO_NUL)]
Identifier = Annotated[
    str,
    PlainValidator(_parse_identifier),
    _json_schema("string", "integer", minLength=1, maxLength=limits.NAME_CHARS),
]
Probability = Annotated[
    float, PlainValidator(_parse_probability), _json_schema("number", minimum=0, maximum=1)
]
Score = Annotated[
    float, PlainValidator(_parse_score), _json_schema("boolean", "number", minimum=0, maximum=1)
]
# A number, or a word in lower case that the segment's policy turns into one.
Confidence = Annotated[
    float | str,
    PlainValidator(_parse_confidence),
    _json_schema("number", "string", minimum=0, maximum=1, examples=[0.85, "85%", "high"]),
]
Timestamp = Annotated[
    datetime, PlainValidator(_parse_timestamp), _json_schema("string", examples=["2026-03-04T09:30:00Z"])
]
PastTimestamp = Annotated[Timestamp, AfterValidator(_refuse_future_time)]
Scalar = Annotated[
    str | int | float | bool,
    PlainValidator(_parse_scalar),
    _json_schema("string", "number", "boolean", maxLength=limits.VALUE_CHARS),
]
Answer = Annotated[
    str,
    PlainValidator(lambda value: as_text(_parse_scalar(value))),
    _json_schema("string", "number", "boolean", maxLength=limits.VALUE_CHARS),
]
Tags = Annotated[dict[Name, Scalar], Field(max_length=limits.MAP_ENTRIES)]
Views = Annotated[dict[Name, Answer], Field(max_length=limits.MAP_ENTRIES)]
Signals = Annotated[dict[Name, Probability], Field(max_length=limits.MAP_ENTRIES)]
Parts = Annotated[dict[Name, Score], Field(max_length=limits.MAP_ENTRIES)]
Candidates = Annotated[list[Answer], Field(max_length=limits.CANDIDATES)]

MESSAGES = {
    "missing": "is required.",
    "model_type": "must be a JSON object, not {got}.",
    "dict_type": "must be a JSON object, not {got}.",
    "list_type": "must be a list, not {got}.",
    "bool_type": "must be true or false, not {got}.",
    "string_type": "must be a string, not {got}.",
    "float_type": "must be a number, not {got}.",
    "float_parsing": "must be a number, not {got}.",
    "finite_number": "must be a number, not {got}.",
    "int_parsing": "must be a whole number, not {got}.",
    "greater_than": "must be above {gt:g}, not {got}.",
    "greater_than_equal": "must be {ge:g} or more, not {got}.",
    "less_than": "must be below {lt:g}, not {got}.",
    "less_than_equal": "must be {le:g} or less, not {got}.",
    "literal_error": "must be {expected}, not {got}.",
    "string_too_short": "must not be blank.",
    "string_too_long": "is longer than the limit of {max_length:,} characters.",
    "too_long": "has more than the limit of {max_length:,} entries.",
    "string_pattern_mismatch": "holds a NUL character, which cannot be stored. Remove it.",
    "string_unicode": "holds half of a surrogate pair, which is not valid Unicode. Remove it.",
    "value_error": "{error}",
}


def parse_rows(schema: type[S], rows: Iterable[Any]) -> list[S]:
    """Validate every row. Raises `Rejected`, listing the bad rows by their index."""
    parsed: list[S] = []
    problems: list[Problem] = []
    validate = schema.__pydantic_validator__.validate_python
    for index, row in enumerate(rows):
        try:
            parsed.append(validate(row))
        except ValidationError as error:
            problems += problems_in(error, schema, index)
            if len(problems) >= limits.LISTED_PROBLEMS:
                break
    if problems:
        raise Rejected(problems[: limits.LISTED_PROBLEMS])
    return parsed


def problems_in(error: ValidationError, schema: type[BaseModel], index: int | None) -> list[Problem]:
    """Convert pydantic's errors for one row into problems with our own messages."""
    known = [field.alias or name for name, field in schema.model_fields.items()]
    details = error.errors(include_url=False)[: limits.LISTED_PROBLEMS]
    return [Problem(index, _format_field_path(detail), _format_message(detail, known)) for detail in details]


def _format_field_path(detail: ErrorDetails) -> str | None:
    path = ".".join(str(step)[:60] for step in detail["loc"] if step != "[key]")
    return path or None


def _format_message(detail: ErrorDetails, known: Sequence[str]) -> str:
    if detail["type"] == "extra_forbidden":
        nearest = get_close_matches(str(detail["loc"][-1])[:60].lower(), known, n=1, cutoff=0.5)
        hint = f'Did you mean "{nearest[0]}"?' if nearest else f"The fields are {', '.join(known)}."
        return f"is not a known field. {hint}"
    template = MESSAGES.get(detail["type"])
    if template is None:
        return detail["msg"] + "."
    return template.format(got=shown(detail["input"]), **detail.get("ctx", {}))
