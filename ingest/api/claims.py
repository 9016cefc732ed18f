"""POST /claims and /outcomes, and DELETE /claims."""

from dataclasses import asdict
from typing import Annotated, Any

from pydantic import Field, field_validator
from rest_framework.request import Request
from rest_framework.response import Response
from typing_extensions import TypedDict

from ingest.api.group_commit import record_posted
from ingest.housekeeping.agents import find_agent
from ingest.housekeeping.erase import Erased, erase
from ingest.origin import Origin
from ingest.record import OutcomesRecorded, record_outcomes
from ingest.schemas import ClaimIn, OutcomeIn
from monitor.api.auth import actor_of, key_of, required_agent
from monitor.api.base import Endpoint
from monitor.api.body import read_batch
from monitor.api.claims import ClaimsList
from monitor.api.openapi import documented
from monitor.api.query import read_query
from monitor.claims.query import Query
from monitor.core import limits
from monitor.core.errors import BadInput
from monitor.core.values import Name
from monitor.models.access import Scope


class ClaimsResponse(TypedDict):
    """`ids` has one entry for each row sent, in order."""

    created: int
    duplicates: int
    ids: list[str]


class EraseQuery(Query):
    agent: Name | None = Field(None, description="A key that is bound to an agent may leave it out.")
    id: list[Name] = Field(description="Repeat it for several.")
    text_only: bool = Field(False, description="Keep the claims, and so every figure.")

    @field_validator("id", mode="before")
    @classmethod
    def _as_list(cls, value: Any) -> Any:
        return [value] if isinstance(value, str) else value


def origin_of(request: Request) -> Origin:
    key = key_of(request)
    return Origin.of_key(key) if key else Origin(sent_by=str(request.user))


def _batch_of(row: Any) -> Any:
    return row | Annotated[list[row], Field(max_length=limits.BATCH_ROWS)]


class ClaimsEndpoint(ClaimsList):
    http_method_names = [*ClaimsList.http_method_names, "delete"]
    scopes = {"GET": [Scope.READ], "POST": [Scope.CLAIMS], "DELETE": [Scope.MANAGE]}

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

    @documented(
        "Erase claims, or only their text", query=EraseQuery, answers={200: Erased}, errors=[404, 413]
    )
    def delete(self, request: Request) -> Response:
        """All are erased or, if an id is unknown, none. Sending one again does not bring its text back."""
        query = read_query(request, EraseQuery)
        if request.query_params.get("text_only") == "":
            raise BadInput("text_only must be true or false.")
        agent = find_agent(required_agent(request, query.agent))
        return Response(asdict(erase(agent, set(query.id), actor_of(request), text_only=query.text_only)))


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
