"""GET /breakdown."""

from pydantic import Field, ValidationInfo, field_validator
from rest_framework.request import Request
from rest_framework.response import Response
from typing_extensions import TypedDict

from monitor.api.auth import resolve_segment
from monitor.api.base import Endpoint
from monitor.api.openapi import documented
from monitor.api.query import VersionQuery, read_query
from monitor.breakdowns.build import BY_FIELD, breakdown
from monitor.breakdowns.selection import Selection
from monitor.breakdowns.shape import Breakdown
from monitor.claims.query import ClaimFilter
from monitor.claims.slow_reads import slow_read
from monitor.core.values import Line
from monitor.db.storage import consistent_read

KINDS = "class, tag:KEY, verified, views, parts, signals or candidates"


class BreakdownQuery(ClaimFilter, VersionQuery):
    by: Line = Field(description=f"One of {KINDS}.")
    within: Line = Field("class", description="With `by=views`: class or tag:KEY, to slice accuracy by.")

    @field_validator("by")
    @classmethod
    def _check_by(cls, by: str) -> str:
        if by not in ("views", *BY_FIELD) and not _is_slice(by):
            raise ValueError(f"must be {KINDS}.")
        return by

    @field_validator("within")
    @classmethod
    def _check_within(cls, within: str, info: ValidationInfo) -> str:
        if info.data.get("by") != "views" or not _is_slice(within):
            raise ValueError("must be class or tag:KEY, and goes only with by=views.")
        return within


def _is_slice(by: str) -> bool:
    return by == "class" or (by.startswith("tag:") and by != "tag:")


_Subject = TypedDict("_Subject", {"agent": str, "class": str | None, "by": str})


class ServedBreakdown(_Subject, Breakdown):
    """Claims split into groups. `read` is below `scored` if only the latest were read."""


class BreakdownEndpoint(Endpoint):
    @documented(
        "Hold rates by class, tag, check, view, part, signal or candidate",
        query=BreakdownQuery,
        answers={200: ServedBreakdown},
        errors=[404],
    )
    def get(self, request: Request) -> Response:
        """Compute the breakdown from the scored claims. Its optional fields depend on `by`."""
        query = read_query(request, BreakdownQuery)
        segment = resolve_segment(request, query.agent, query.class_name, query.version)
        with slow_read(segment), consistent_read():
            found = breakdown(Selection.of(segment, query), query.by, query.within)
        return Response({"agent": segment.agent.name, "class": segment.class_name, "by": query.by, **found})
