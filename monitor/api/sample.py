"""GET /sample: the review queue, for teams that review in another tool."""

from datetime import datetime

from django.utils import timezone
from rest_framework.exceptions import PermissionDenied
from rest_framework.request import Request
from rest_framework.response import Response
from typing_extensions import TypedDict

from monitor.api.auth import granted_scopes, may_see_draw, resolve_agent
from monitor.api.base import Endpoint
from monitor.api.openapi import documented, list_of
from monitor.api.query import PageQuery, SegmentQuery, first_page, read_query
from monitor.claims import sample
from monitor.claims.segments import find_segment
from monitor.models.access import Scope
from monitor.models.ledger import Claim


class SampleQuery(PageQuery, SegmentQuery):
    pass


# "class" cannot be a name in a class body.
SampleItem = TypedDict(
    "SampleItem",
    {
        "agent": str,
        "class": str,
        "id": str,
        "claimed_at": datetime,
        "text": str,
        "url": str,
        "case_id": str | None,
        "answer": str | None,
    },
)


class SampleEndpoint(Endpoint):
    scopes = {"GET": [Scope.OUTCOMES]}

    @documented(
        "List the drawn claims that wait for a review",
        query=SampleQuery,
        answers={200: list_of(SampleItem)},
        errors=[404],
    )
    def get(self, request: Request) -> Response:
        """In the order to take them, and without their confidence. Send each review to `/outcomes`.

        It needs the scopes `read` and `outcomes`. A key that can write claims must be a scorer's.
        """
        if Scope.READ not in granted_scopes(request) or not may_see_draw(request):
            raise PermissionDenied(
                "This needs a key with the scopes read and outcomes, and without claims unless it is a "
                "scorer's. An agent must not learn which of its claims will be reviewed."
            )
        query = read_query(request, SampleQuery)
        agent = resolve_agent(request, query.agent)
        classes = sample.classes_in(find_segment(agent, query.class_name) if agent else None)
        if query.class_name:
            classes = classes.filter(class_name=query.class_name)
        claims = sample.waiting(list(classes.values_list("pk", flat=True)), timezone.now(), query.after)
        return first_page(request, query, claims.prefetch_related("agent", "segment"), _sample_item)


def _sample_item(claim: Claim) -> dict[str, object]:
    shown = sample.BlindClaim.of(claim)._asdict()
    return {"agent": claim.agent.name, "class": claim.segment.class_name, **shown}
