"""The lists of agents and of their classes."""

from datetime import datetime
from functools import partial
from typing import Any

from django.db.models import Count, Exists, OuterRef, QuerySet, Subquery
from rest_framework.request import Request
from rest_framework.response import Response
from typing_extensions import TypedDict

from monitor.api.auth import may_see_draw, resolve_agent
from monitor.api.base import Endpoint
from monitor.api.openapi import documented, list_of
from monitor.api.query import PageQuery, page_of, read_query
from monitor.claims.freshness import STALE
from monitor.claims.reports import without_the_draw
from monitor.core.values import Name
from monitor.models.ledger import Outcome, Segment
from monitor.models.visibility import visible, visible_segments
from monitor.reporting.shape import Counts, LevelVerdict, OrderingVerdict


class AgentsQuery(PageQuery):
    agent: Name | None = None


class Standing(TypedDict):
    """All-time verdicts, which are null until the first refresh. An open alert outranks them."""

    agent: str
    synthetic: bool
    archived: bool
    stale: bool
    computed_at: datetime | None
    counts: Counts | None
    ordering: OrderingVerdict | None
    level: LevelVerdict | None
    summary: str | None


class AgentItem(Standing):
    name: str
    waiting_outcomes: int


class SegmentItem(Standing, TypedDict("_Class", {"class": str})):
    failing: bool


class AgentsEndpoint(Endpoint):
    @documented("List agents", query=AgentsQuery, answers={200: list_of(AgentItem)})
    def get(self, request: Request) -> Response:
        query = read_query(request, AgentsQuery)
        behind = visible_segments(with_versions=True).filter(STALE, agent=OuterRef("agent"))
        waiting = visible(Outcome.objects).filter(agent=OuterRef("agent"), waiting=True).values("agent")
        aggregates = _visible_segments(request, query).filter(class_name=None)
        aggregates = aggregates.annotate(
            behind=Exists(behind), waiting=Subquery(waiting.annotate(n=Count("*")).values("n"))
        )
        return page_of(request, query, aggregates, partial(_agent_item, request))


class SegmentsEndpoint(Endpoint):
    @documented("List each agent's classes", query=AgentsQuery, answers={200: list_of(SegmentItem)})
    def get(self, request: Request) -> Response:
        query = read_query(request, AgentsQuery)
        behind = visible_segments().filter(STALE, pk=OuterRef("pk"))
        classes = _visible_segments(request, query).exclude(class_name=None).annotate(behind=Exists(behind))
        return page_of(request, query, classes, partial(_segment_item, request))


def _visible_segments(request: Request, query: AgentsQuery) -> QuerySet[Segment]:
    segments = visible_segments().select_related("agent", "snapshot")
    agent = resolve_agent(request, query.agent)
    return segments.filter(agent__name=agent) if agent else segments


def _agent_item(request: Request, aggregate: Any) -> AgentItem:
    standing = describe_standing(request, aggregate, stale=aggregate.behind)
    return {"name": aggregate.agent.name, **standing, "waiting_outcomes": aggregate.waiting or 0}


def _segment_item(request: Request, segment: Any) -> dict[str, Any]:
    return {
        "class": segment.class_name,
        **describe_standing(request, segment, segment.behind),
        "failing": bool(segment.failure or segment.report_failure),
    }


def describe_standing(request: Request, segment: Segment, stale: bool) -> Standing:
    snapshot = getattr(segment, "snapshot", None)
    report = snapshot and (snapshot.report if may_see_draw(request) else without_the_draw(snapshot.report))
    return Standing(
        agent=segment.agent.name,
        synthetic=segment.agent.synthetic,
        archived=segment.agent.archived_at is not None,
        stale=stale,
        computed_at=snapshot and snapshot.computed_at,
        counts=report and report["counts"],
        ordering=snapshot and snapshot.ordering_verdict,
        level=snapshot and snapshot.level_verdict,
        summary=report and report["summary"],
    )
