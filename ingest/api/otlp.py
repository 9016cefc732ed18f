"""POST /v1/traces and /v1/logs: OpenTelemetry's protocol over HTTP, answered in the request's encoding."""

import base64
import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from django.http import HttpResponse
from django.utils import timezone
from google.protobuf import json_format
from google.protobuf.message import Message
from google.rpc import code_pb2
from google.rpc.status_pb2 import Status
from rest_framework.exceptions import APIException
from rest_framework.request import Request

from ingest.api.claims import origin_of
from ingest.otlp import arrivals, wire
from ingest.otlp.reading import Item, Reader, storable_part
from ingest.otlp.settings import read_settings
from ingest.otlp.store import store
from monitor.api.auth import KeyAuthentication, PersonAuthentication, granted_scopes
from monitor.api.base import Endpoint
from monitor.api.body import read_bytes, read_object
from monitor.core import limits
from monitor.models.access import Scope
from monitor.models.traces import Handling

PROTOBUF, JSON = "application/x-protobuf", "application/json"
CODES = {
    401: code_pb2.UNAUTHENTICATED,
    403: code_pb2.PERMISSION_DENIED,
    405: code_pb2.UNIMPLEMENTED,
    429: code_pb2.RESOURCE_EXHAUSTED,
    503: code_pb2.UNAVAILABLE,
}
LISTED_REASONS = 5


class WrongContentType(APIException):
    status_code = 415
    default_detail = f"Send OTLP over HTTP, with the Content-Type {PROTOBUF} or {JSON}."


class KeyAsPassword(KeyAuthentication):
    """Also takes a key as the password of Basic authentication, which is all that Langfuse's SDK sends."""

    def read_secret(self, scheme: str, credentials: str) -> str | None:
        if scheme == "basic":
            with suppress(ValueError):
                return base64.b64decode(credentials).decode().partition(":")[2]
        return super().read_secret(scheme, credentials)


class ExportEndpoint(Endpoint):
    authentication_classes = [KeyAsPassword, PersonAuthentication]
    schema = None  # OpenTelemetry's specification describes it
    signal: wire.Signal

    def post(self, request: Request) -> HttpResponse:
        now = timezone.now()
        found = Reader(read_settings(), origin_of(request), Scope.CLAIMS in granted_scopes(request))
        found.read(self._entries(request))
        joined = store(found, now)
        arrivals.note([*found.items, *joined], found.explain_ignored, now)
        return self._encode(self.signal.response(**self._partial_success(found.items)))

    def handle_exception(self, error: Exception) -> Any:
        """Answer with the API's status, message and Retry-After, as a `google.rpc.Status`."""
        usual = super().handle_exception(error)
        message = storable_part(json.loads(usual.content)["error"]["message"], limits.VALUE_CHARS)
        status = Status(code=CODES.get(usual.status_code, code_pb2.INVALID_ARGUMENT), message=message)
        encoded = self._encode(status)
        usual.content, usual["Content-Type"] = encoded.content, encoded["Content-Type"]
        return usual

    def _entries(self, request: Request) -> Iterator[wire.Entry]:
        if request._request.content_type == PROTOBUF:
            return wire.from_protobuf(read_bytes(request), self.signal)
        if request._request.content_type == JSON:
            return wire.from_json(read_object(request, limits.OTLP_DEPTH), self.signal)
        raise WrongContentType

    def _partial_success(self, items: Sequence[Item]) -> dict[str, Any]:
        """Count the spans or log records that were refused. One that gave a claim was not, and only warns."""
        if not (refused := [item for item in items if item.handling == Handling.REFUSED]):
            return {}
        lost = {item.entry for item in refused} - {
            each.entry for each in items if each.handling == Handling.CLAIM
        }
        reasons = list(dict.fromkeys(f"{item.name[:60]}: {item.reason}" for item in refused))
        message = storable_part(" ".join(reasons[:LISTED_REASONS]), limits.VALUE_CHARS)
        return {"partial_success": {self.signal.rejected_field: len(lost), "error_message": message}}

    def _encode(self, message: Message) -> HttpResponse:
        if self.request._request.content_type == PROTOBUF:
            return HttpResponse(message.SerializeToString(), PROTOBUF)
        return HttpResponse(json_format.MessageToJson(message, indent=None), JSON)


class TracesEndpoint(ExportEndpoint):
    scopes = {"POST": [Scope.CLAIMS, Scope.OUTCOMES]}
    signal = wire.TRACES


class LogsEndpoint(ExportEndpoint):
    scopes = {"POST": [Scope.OUTCOMES]}
    signal = wire.LOGS
