"""The list of claims. `ingest.api` adds the POST to the same route."""

from datetime import datetime
from typing import Literal

from django.db.models import QuerySet
from pydantic import Field
from rest_framework.request import Request
from rest_framework.response import Response
from typing_extensions import TypedDict

from monitor.api.auth import agent_asked
from monitor.api.base import Endpoint
from monitor.api.openapi import documented, list_of
from monitor.api.query import FilterQuery, PageQuery, page_of, read_query
from monitor.breakdowns.listing import OUTCOMES
from monitor.core.values import DECIMALS, Name
from monitor.models.ledger import Claim, Segment

ClaimStatus = Literal["resolved", "pending", "unchecked", "abstained", "excluded"]


class ClaimsQuery(FilterQuery, PageQuery):
    id: Name | None = None
    min_confidence: float = Field(0, ge=0, le=1, description="Included.")
    max_confidence: float = Field(1, ge=0, le=1, description="Included.")
    outcome: Literal["held", "true", "failed", "false", "partial", ClaimStatus] | None = None


# "class" cannot be a name in a class body.
ClaimItem = TypedDict(
    "ClaimItem",
    {
        "agent": str,
        "id": str,
        "class": str,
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
    },
)


class ClaimsList(Endpoint):
    @documented("List claims, in order of arrival", query=ClaimsQuery, answers={200: list_of(ClaimItem)})
    def get(self, request: Request) -> Response:
        query = read_query(request, ClaimsQuery)
        claims = _matching(query, agent_asked(request, query.agent))
        return page_of(request, query, claims.prefetch_related("agent", "segment"), _item)


def _matching(query: ClaimsQuery, agent: str | None) -> QuerySet[Claim]:
    claims = query.claim_filter().apply(Claim.objects.all())
    if agent:
        claims = claims.filter(agent__name=agent)
    if query.class_name:
        claims = claims.filter(segment__in=Segment.objects.filter(class_name=query.class_name))
    if query.id:
        claims = claims.filter(external_id=query.id)
    if query.outcome:
        claims = claims.filter(OUTCOMES[query.outcome])
    if {"min_confidence", "max_confidence"} & query.model_fields_set:
        bounds = round(query.min_confidence, DECIMALS), round(query.max_confidence, DECIMALS)
        claims = claims.filter(confidence__range=bounds)
    return claims


def _item(claim: Claim) -> dict[str, object]:
    return {
        "agent": claim.agent.name,
        "id": claim.external_id,
        "class": claim.segment.class_name,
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
    }
