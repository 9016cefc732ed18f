"""GET /report."""

from datetime import datetime

from rest_framework.request import Request
from rest_framework.response import Response

from monitor.api.auth import may_see_draw, resolve_segment
from monitor.api.base import Endpoint
from monitor.api.openapi import documented
from monitor.api.query import VersionQuery, read_query
from monitor.claims.reports import ReportOptions, get_report, without_the_draw
from monitor.reporting.shape import Report


class ReportQuery(ReportOptions, VersionQuery):
    pass


class ServedReport(Report):
    """A report. `stale` is true until the workers have caught up with every write."""

    stale: bool
    computed_at: datetime


class ReportEndpoint(Endpoint):
    @documented(
        "An agent's curve, scores and verdicts", query=ReportQuery, answers={200: ServedReport}, errors=[404]
    )
    def get(self, request: Request) -> Response:
        """Return the stored report or, with a filter or other bins, compute one now."""
        query = read_query(request, ReportQuery)
        found = get_report(resolve_segment(request, query.agent, query.class_name, query.version), query)
        report = found.report if may_see_draw(request) else without_the_draw(found.report)
        return Response({**report, "stale": found.stale, "computed_at": found.computed_at})
