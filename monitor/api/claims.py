"""The list of claims. `ingest.api` adds the POST to the same route."""

from contextlib import nullcontext
from datetime import datetime
from typing import NotRequired

from rest_framework.request import Request
from rest_framework.response import Response
from typing_extensions import TypedDict

from monitor.api.auth import may_see_draw, resolve_agent
from monitor.api.base import Endpoint
from monitor.api.openapi import documented, list_of
from monitor.api.query import PageQuery, VersionQuery, page_of, read_query
from monitor.claims.listing import first_arrivals, with_volunteered
from monitor.claims.query import ActionName, ClaimQuery, ClaimStatus
from monitor.claims.slow_reads import slow_read
from monitor.models.ledger import Claim
from monitor.models.visibility import visible, visible_segments

MERGED_CLASSES = 50


class ClaimsQuery(PageQuery, ClaimQuery, VersionQuery):
    pass


# "class" cannot be a name in a class body.
ClaimItem = TypedDict(
    "ClaimItem",
    {
        "agent": str,
        "id": str,
        "class": str,
        "version": str | None,
        "confidence": float | None,
        "word": str | None,
        "status": ClaimStatus,
        "outcome": float | None,
        "independent": bool | None,
        "claimed_at": datetime,
        "received_at": datetime,
        "abstained": bool,
        "excluded": str | None,
        "text": str,
        "url": str,
        "tags": dict[str, str | float | bool],
        "verified": bool | None,
        "verification_reason": str,
        "candidates": list[str],
        "views": dict[str, str],
        "signals": dict[str, float],
        "parts": dict[str, float],
        "truth": str | None,
        "volunteered": bool | None,
        "action": ActionName | None,
        "case_id": str | None,
        # Left out for a key that can write claims, unless it is a scorer's.
        "sampled": NotRequired[bool | None],
        "sample_probability": NotRequired[float | None],
    },
)


class ClaimsList(Endpoint):
    @documented("List claims, in order of arrival", query=ClaimsQuery, answers={200: list_of(ClaimItem)})
    def get(self, request: Request) -> Response:
        query = read_query(request, ClaimsQuery)
        claims, classes = visible(Claim.objects), visible_segments().classes()
        if agent := resolve_agent(request, query.agent):
            claims, classes = claims.filter(agent__name=agent), classes.filter(agent__name=agent)
        if query.class_name:
            classes = classes.filter(class_name=query.class_name)
            claims = claims.filter(segment__in=classes)
        is_filtered = query.parameters or query.version
        class_ids = [] if is_filtered else list(classes.values_list("pk", flat=True))
        # Among many classes, reading in order of id soon fills a page.
        if not is_filtered and (agent or query.class_name or len(class_ids) <= MERGED_CLASSES):
            ids = first_arrivals(class_ids, query.after, query.limit + 1)
            claims = visible(Claim.objects).filter(pk__in=ids)
        # An agent's claim is found by its id at once. Any other filter may have to pass over them all.
        with slow_read(claims) if is_filtered and not (agent and query.id) else nullcontext():
            claims = claims.filter(version=query.version) if query.version else claims
            rows = with_volunteered(query.apply(claims)).prefetch_related("agent", "segment")
        return page_of(request, query, rows, _item_with_draw if may_see_draw(request) else _claim_item)


def _item_with_draw(claim: Claim) -> dict[str, object]:
    return _claim_item(claim) | {"sampled": claim.is_drawn, "sample_probability": claim.sample_probability}


def _claim_item(claim: Claim) -> dict[str, object]:
    return {
        "agent": claim.agent.name,
        "id": claim.external_id,
        "class": claim.segment.class_name,
        "version": claim.version,
        "confidence": claim.confidence,
        "word": claim.word,
        "status": claim.status,
        "outcome": claim.outcome,
        "independent": None if claim.outcome is None else claim.independent,
        "claimed_at": claim.claimed_at,
        "received_at": claim.received_at,
        "abstained": claim.abstained,
        "excluded": claim.excluded or None,
        "text": claim.text,
        "url": claim.url,
        "tags": claim.tags or {},
        "verified": claim.verified,
        "verification_reason": claim.verification_reason,
        "candidates": claim.candidates or [],
        "views": claim.views or {},
        "signals": claim.signals or {},
        "parts": claim.parts or {},
        "truth": claim.truth,
        "volunteered": vars(claim)["volunteered"],
        "action": claim.action or None,
        "case_id": claim.case_id,
    }
