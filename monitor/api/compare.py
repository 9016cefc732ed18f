"""GET /compare."""

from pydantic import Field
from rest_framework.request import Request
from rest_framework.response import Response

from monitor.api.auth import resolve_segment
from monitor.api.base import Endpoint
from monitor.api.decisions import MAX_ERROR
from monitor.api.openapi import documented
from monitor.api.query import SegmentQuery, read_query
from monitor.claims.comparison import compare_segments, require_finished_imports
from monitor.core.values import Name
from monitor.reporting.comparison_shape import ComparisonReport
from monitor.stats.comparison import MARGIN, MAX_MARGIN


class CompareQuery(SegmentQuery):
    baseline: Name | None = Field(None, description="The version to compare against.")
    candidate: Name | None = Field(None, description="The version to judge.")
    candidate_agent: Name | None = Field(
        None, description="Judge this other agent against `agent`. Either version may then be left out."
    )
    margin: float = Field(
        MARGIN, ge=0, le=MAX_MARGIN, description="The change in hold rate or Brier that is still equivalent."
    )
    max_error: float | None = MAX_ERROR


class CompareEndpoint(Endpoint):
    @documented(
        "Whether a version or agent is better or worse than another",
        query=CompareQuery,
        answers={200: ComparisonReport},
        errors=[404, 409],
    )
    def get(self, request: Request) -> Response:
        """Compare the two now, paired on `case_id` or else on the id."""
        query = read_query(request, CompareQuery)
        baseline = resolve_segment(request, query.agent, query.class_name, query.baseline)
        candidate = resolve_segment(
            request, query.candidate_agent or query.agent, query.class_name, query.candidate
        )
        require_finished_imports(baseline, candidate)
        return Response(compare_segments(baseline, candidate, query.margin, query.max_error))
