"""Reads of the ledger, shared by the workers, the pages and the API."""

import re
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from django.db.models import Count, F, Func, QuerySet, TextField, Value
from django.db.models.lookups import Exact

from monitor.core.errors import NotFound
from monitor.models.ledger import Claim, Segment, Status
from monitor.reporting.shape import Counts

_TAG = re.compile(r"((?:\\[\\:]|[^:])++):(.*)", re.S)


class TagValue(Func):
    """One tag of a claim, as text. Django's own lookups read digits and dots in a key as a path."""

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


@dataclass(frozen=True)
class ClaimFilter:
    """`since` is included and `until` is not. A claim must have every tag."""

    since: datetime | None = None
    until: datetime | None = None
    tags: tuple[tuple[str, str], ...] = ()

    def apply(self, claims: QuerySet[Claim]) -> QuerySet[Claim]:
        if self.since:
            claims = claims.filter(claimed_at__gte=self.since)
        if self.until:
            claims = claims.filter(claimed_at__lt=self.until)
        return claims.filter(*(Exact(TagValue(key), value) for key, value in self.tags))


EVERYTHING = ClaimFilter()


def find_segment(agent: str, class_name: str | None = None) -> Segment:
    """With no class, the agent as a whole."""
    segments = Segment.objects.select_related("agent").filter(agent__name=agent)
    if found := segments.filter(class_name=class_name).first():
        return found
    if class_name is None or not segments.exists():
        raise NotFound(f"There is no agent named {agent!r}.")
    raise NotFound(f"The agent {agent!r} has no class named {class_name!r}.")


def class_ids(segment: Segment) -> list[int]:
    """The segments that hold this one's claims: itself, or each class of a whole."""
    if not segment.is_whole:
        return [segment.pk]
    return list(Segment.objects.classes().filter(agent_id=segment.agent_id).values_list("pk", flat=True))


def claims_of(segment: Segment, only: ClaimFilter = EVERYTHING) -> QuerySet[Claim]:
    # The statuses are spelled out so that a range of dates can use the index too.
    return only.apply(Claim.objects.filter(segment_id__in=class_ids(segment), status__in=Status.values))


def count_by_status(claims: QuerySet[Claim]) -> Counts:
    found = dict.fromkeys(Status.values, 0)
    # Grouping by segment as well follows the index, and spares a sort.
    for _, status, n in claims.order_by().values_list("segment_id", "status").annotate(n=Count("*")):
        found[status] += n
    return Counts(
        claims=sum(found.values()),
        resolved=found[Status.RESOLVED],
        pending=found[Status.PENDING],
        unchecked=found[Status.UNCHECKED],
        abstained=found[Status.ABSTAINED],
        excluded=found[Status.EXCLUDED],
    )


def write_tag(key: str, value: str) -> str:
    return re.sub(r"[\\:]", r"\\\g<0>", key) + f":{value}"


def read_tag(text: str) -> tuple[str, str] | None:
    found = _TAG.fullmatch(text)
    return (re.sub(r"\\([\\:])", r"\1", found[1]), found[2]) if found else None
