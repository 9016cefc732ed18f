"""POST /claims and /outcomes."""

from dataclasses import asdict
from typing import Annotated, Any

from pydantic import Field
from rest_framework.request import Request
from rest_framework.response import Response
from typing_extensions import TypedDict

from ingest.api.group_commit import record_posted
from ingest.origin import Origin
from ingest.record import OutcomesRecorded, record_outcomes
from ingest.schemas import ClaimIn, OutcomeIn
from monitor.api.auth import key_of
from monitor.api.base import Endpoint
from monitor.api.body import read_batch
from monitor.api.claims import ClaimsList
from monitor.api.openapi import documented
from monitor.core import limits
from monitor.models.access import Scope


class ClaimsResponse(TypedDict):
    """`ids` has one entry for each row sent, in order."""

    created: int
    duplicates: int
    ids: list[str]


def origin_of(request: Request) -> Origin:
    key = key_of(request)
    return Origin.of_key(key) if key else Origin(sent_by=str(request.user))


def _batch_of(row: Any) -> Any:
    return row | Annotated[list[row], Field(max_length=limits.BATCH_ROWS)]


class ClaimsEndpoint(ClaimsList):
    scopes = {"GET": [Scope.READ], "POST": [Scope.CLAIMS]}

    @documented(
        "Record claims",
        body=_batch_of(ClaimIn),
        example={"agent": "triage", "id": "case-1", "class": "incident", "confidence": 0.9},
        answers={200: ClaimsResponse, 201: ClaimsResponse},
        errors=[409],
    )
    def post(self, request: Request) -> Response:
        """One object, an array or NDJSON, stored whole or not at all. 200 means that nothing was new."""
        recorded = record_posted(read_batch(request, ClaimIn), origin_of(request))
        answer = ClaimsResponse(created=recorded.created, duplicates=recorded.duplicates, ids=recorded.ids)
        return Response(answer, 201 if recorded.created or recorded.new_outcomes else 200)


class OutcomesEndpoint(Endpoint):
    scopes = {"POST": [Scope.OUTCOMES]}

    @documented(
        "Record or correct outcomes",
        body=_batch_of(OutcomeIn),
        example={"agent": "triage", "id": "case-1", "outcome": True},
        answers={200: OutcomesRecorded, 201: OutcomesRecorded},
        errors=[409],
    )
    def post(self, request: Request) -> Response:
        """Batches as for claims. `waiting` counts the rows whose claim has not come yet.

        `outranked` counts those that were stored, but lost to another outcome of their claim.
        """
        recorded = record_outcomes(read_batch(request, OutcomeIn), origin_of(request))
        return Response(asdict(recorded), 201 if recorded.created else 200)
