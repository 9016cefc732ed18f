from datetime import datetime

from django.utils import timezone
from pydantic import Field
from rest_framework.request import Request
from rest_framework.response import Response

from monitor.api.auth import segment_asked
from monitor.api.base import Endpoint
from monitor.api.openapi import documented
from monitor.api.query import FilterQuery, read_query
from monitor.claims import freshness
from monitor.claims.query import EVERYTHING
from monitor.claims.reports import compute_report, large_read
from monitor.core.values import Line
from monitor.models.snapshots import Snapshot
from monitor.reporting.shape import Report
from monitor.stats.bins import parse_bins


class ReportQuery(FilterQuery):
    bins: Line = Field(
        "standard", description="`standard`, a count of equal-width bins, `q10` for equal counts, or edges."
    )


class ServedReport(Report):
    """`stale` is true until the workers have caught up with every write."""

    stale: bool
    computed_at: datetime


class ReportEndpoint(Endpoint):
    @documented(
        "An agent's curve, scores and verdicts", query=ReportQuery, answers={200: ServedReport}, errors=[404]
    )
    def get(self, request: Request) -> Response:
        """With no filter or bins this is the stored snapshot. Otherwise it is computed now."""
        query = read_query(request, ReportQuery)
        parse_bins(query.bins)
        segment = segment_asked(request, query.agent, query.class_name)
        only, stale = query.claim_filter(), False
        if only == EVERYTHING and query.bins == "standard":
            # Asked first: a refresh that lands between the two reads must not pass an old snapshot as fresh.
            stale = freshness.stale_since(segment) is not None
            if snapshot := Snapshot.objects.filter(segment=segment).first():
                return Response(snapshot.report | {"stale": stale, "computed_at": snapshot.computed_at})
        with large_read(segment):
            report = compute_report(segment, only, query.bins)
        return Response({**report, "stale": stale, "computed_at": timezone.now()})
