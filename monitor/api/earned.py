"""GET /earned."""

from itertools import pairwise

from django.utils import timezone
from rest_framework.request import Request
from rest_framework.response import Response
from typing_extensions import TypedDict

from monitor.api.auth import required_agent
from monitor.api.base import Endpoint
from monitor.api.openapi import documented
from monitor.api.query import VersionQuery, read_query
from monitor.claims.policies import policy_for_new_class
from monitor.decisions.earned import earned_at, earned_table
from monitor.decisions.evidence import evidence_for, explain_unknown
from monitor.models.access import Scope
from monitor.stats.bins import STANDARD


class EarnedBin(TypedDict):
    """The `earned` that `decide` gives from `low` up to but not including `high`. The last bin includes 1.

    `value` and `lower`, a one-sided 95% bound, are null where nothing is known.
    """

    low: float
    high: float
    value: float | None
    lower: float | None
    n: int
    borrowed: bool


class EarnedResponse(TypedDict):
    """Every standard bin, the lowest first. `words` and `failed_check_cap` are the policy's."""

    bins: list[EarnedBin]
    words: dict[str, float]
    failed_check_cap: float
    message: str
    stale: bool


class EarnedEndpoint(Endpoint):
    scopes = {"GET": [Scope.CLAIMS, Scope.READ]}

    @documented("What each stated confidence has earned", query=VersionQuery, answers={200: EarnedResponse})
    def get(self, request: Request) -> Response:
        """An unknown agent, class or version has earned nothing."""
        query = read_query(request, VersionQuery)
        agent = required_agent(request, query.agent)
        evidence = evidence_for(agent, query.class_name, timezone.now(), query.version)
        policy = evidence.policy if evidence else policy_for_new_class(agent)
        if table := earned_table(evidence):
            message = table.sentence
        else:
            message = "It has no outcomes yet." if evidence else explain_unknown(agent, query.class_name)
        bins = [(low, high, earned_at(evidence, low)) for low, high in pairwise(STANDARD.edges)]
        return Response(
            EarnedResponse(
                bins=[
                    EarnedBin(
                        low=low, high=high, value=one.value, lower=one.lower, n=one.n, borrowed=one.borrowed
                    )
                    for low, high, one in bins
                ],
                words=dict(policy.words),
                failed_check_cap=policy.failed_check_cap,
                message=message,
                stale=bool(evidence and (evidence.behind or evidence.outage)),
            )
        )
