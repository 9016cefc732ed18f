"""GET /key."""

from rest_framework.request import Request
from rest_framework.response import Response
from typing_extensions import TypedDict

from monitor.api.auth import bound_agent, granted_scopes
from monitor.api.base import Endpoint
from monitor.api.openapi import documented
from monitor.models.access import Scope


class KeyResponse(TypedDict):
    """`agent` is the only one that the key may use, or null for any."""

    scopes: list[str]
    agent: str | None


class KeyEndpoint(Endpoint):
    scopes = {"GET": list(Scope)}

    @documented("What the caller's key may do", answers={200: KeyResponse})
    def get(self, request: Request) -> Response:
        return Response(
            KeyResponse(scopes=sorted(granted_scopes(request)), agent=bound_agent(request) or None)
        )
