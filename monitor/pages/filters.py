"""Reads a page's filters from its address."""

from contextlib import suppress
from datetime import UTC, datetime, timedelta

from django.http import QueryDict
from django.utils import timezone

from monitor.claims.query import Schema, parse_query
from monitor.core import limits
from monitor.core.errors import BadInput
from monitor.reporting import phrases

# The values of `last`, which gives a period that moves with the clock.
PERIODS = {
    "24h": ("24 hours", timedelta(hours=24)),
    "7d": ("7 days", timedelta(days=7)),
    "30d": ("30 days", timedelta(days=30)),
    "90d": ("90 days", timedelta(days=90)),
}


def period_start(last: str) -> datetime:
    """Return when a period began. It is on the hour, so that a count and the list behind it agree."""
    if last not in PERIODS:
        raise BadInput(f"last: must be {phrases.listed(list(PERIODS), 'or')}.")
    return timezone.now().replace(minute=0, second=0, microsecond=0) - PERIODS[last][1]


def read_filters(schema: type[Schema], query: QueryDict) -> Schema:
    """Parse the parameters that `schema` knows. The others are the page's own, such as its page number."""
    given = {name: query.getlist(name)[None if name == "tag" else -1 :] for name in schema.model_fields}
    if (last := query.get("last")) and not query.get("since"):
        given["since"] = [period_start(last).isoformat()]
    # In a page's address, max_confidence is a bin's upper edge, which is left out unless it is 1.
    with suppress(LookupError, ValueError):
        if float(given["max_confidence"][0]) < 1:
            given["below_confidence"] = given.pop("max_confidence")
    return parse_query(schema, given.items())


def filters_or_problem(schema: type[Schema], query: QueryDict) -> tuple[Schema, str]:
    """Return the filters that are sound, and what is wrong with any others."""
    try:
        return read_filters(schema, query), ""
    except BadInput as error:
        return read_filters(schema, _sound_part(schema, query)), str(error)


def _sound_part(schema: type[Schema], query: QueryDict) -> QueryDict:
    sound = QueryDict(mutable=True)
    for name, values in query.lists():
        for value in values[: limits.MAP_ENTRIES]:
            sound.appendlist(name, value)
            try:
                read_filters(schema, sound)
            except BadInput:
                sound.setlist(name, sound.getlist(name)[:-1])
    return sound


def format_time(time: datetime | None) -> str:
    """Write a filter's time as a person would type it."""
    return f"{time.astimezone(UTC):%Y-%m-%d %H:%M}".removesuffix(" 00:00") if time else ""


def describe_span(since: datetime | None, until: datetime | None) -> str:
    start, end = format_time(since), format_time(until)
    if start and start == end:
        return f"at {start}"
    return f"{start} to {end}" if start and end else f"since {start}" if start else end and f"before {end}"
