"""GET /versions."""

from datetime import datetime
from typing import Any

from django.db.models import Exists, OuterRef
from django.utils import timezone
from rest_framework.request import Request
from rest_framework.response import Response
from typing_extensions import TypedDict

from monitor.api.auth import resolve_segment
from monitor.api.base import Endpoint
from monitor.api.openapi import documented, list_of
from monitor.api.query import PageQuery, SegmentQuery, page_of, read_query
from monitor.api.segments import Standing, describe_standing
from monitor.claims.freshness import STALE
from monitor.db.storage import consistent_read
from monitor.decisions.permits import ThresholdState
from monitor.decisions.version_list import VersionFacts, read_versions
from monitor.models.visibility import visible_segments


class VersionsQuery(SegmentQuery, PageQuery):
    pass


class VersionThreshold(TypedDict("_InClass", {"class": str})):
    """A threshold at the policy's budget, as of the last refresh. An `inherited` one is not certified."""

    state: ThresholdState
    threshold: float | None
    max_error: float | None


class VersionItem(Standing, TypedDict("_OfClass", {"class": str | None})):
    """One version's own record. It is `retired` once its agent has made claims for a week without it."""

    version: str
    first_claim_at: datetime | None
    last_claim_at: datetime | None
    retired: bool
    hold_rate: float | None
    hold_rate_ci: list[float] | None
    open_alerts: list[int]
    thresholds: list[VersionThreshold]


class VersionsEndpoint(Endpoint):
    @documented(
        "List an agent's versions", query=VersionsQuery, answers={200: list_of(VersionItem)}, errors=[404]
    )
    def get(self, request: Request) -> Response:
        """List them in the order in which they reached the server."""
        query = read_query(request, VersionsQuery)
        pooled = resolve_segment(request, query.agent, query.class_name)
        behind = visible_segments(with_versions=True).filter(
            STALE, agent=pooled.agent_id, agent_version=OuterRef("agent_version")
        )
        behind = behind if pooled.is_whole else behind.filter(pooled=pooled)
        versions = pooled.versions.select_related("agent", "snapshot").annotate(behind=Exists(behind))
        with consistent_read():
            page = list(pooled.versions.filter(pk__gt=query.after).order_by("pk")[: query.limit])
            facts = {one.segment.pk: one for one in read_versions(pooled, page, timezone.now())}
            return page_of(request, query, versions, lambda one: _item(request, one, facts[one.pk]))


def _item(request: Request, segment: Any, facts: VersionFacts) -> dict[str, Any]:
    report = segment.snapshot.report if hasattr(segment, "snapshot") else {}
    return {
        "version": segment.agent_version,
        "class": segment.class_name,
        **describe_standing(request, segment, segment.behind),
        "first_claim_at": segment.first_claim_at,
        "last_claim_at": segment.last_claim_at,
        "retired": segment.retired,
        "hold_rate": report.get("hold_rate"),
        "hold_rate_ci": report.get("hold_rate_ci"),
        "open_alerts": [alert.pk for alert in facts.alerts],
        "thresholds": [
            {
                "class": one.class_name,
                "state": one.state,
                "threshold": one.threshold,
                "max_error": one.max_error,
            }
            for one in facts.thresholds
        ],
    }
