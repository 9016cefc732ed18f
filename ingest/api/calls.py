"""The API endpoint that audits and stores a voice call."""

from rest_framework.request import Request
from rest_framework.response import Response

from ingest.api.claims import origin_of
from ingest.calls import CallIn, record_call
from monitor.api.auth import required_agent
from monitor.api.base import Endpoint
from monitor.api.body import read_one
from monitor.api.openapi import documented
from monitor.models.access import Scope
from monitor.wording.card import AuditCard


class CallsEndpoint(Endpoint):
    scopes = {"POST": [Scope.CLAIMS]}

    @documented(
        "Audit a call's wording, and store it",
        body=CallIn,
        example={
            "agent": "reminders",
            "id": "call-1",
            "goal": "The copay is $45.",
            "transcript": [{"speaker": "agent", "text": "It is forty-five dollars, and parking is $10."}],
        },
        answers={200: AuditCard, 201: AuditCard},
        errors=[409],
    )
    def post(self, request: Request) -> Response:
        """Return the card, with 200 for a repeat. A confidence becomes a pending claim in class `call`."""
        call = read_one(request, CallIn)
        recorded = record_call(call, required_agent(request, call.agent), origin_of(request))
        return Response(recorded.card, 201 if recorded.created else 200)
