"""Decodes an OTLP export request, in protobuf or JSON, leaving each span undecoded until it is wanted."""

import base64
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

from google.protobuf import json_format
from google.protobuf.message import DecodeError, Message
from opentelemetry.proto.collector.logs.v1 import logs_service_pb2
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2
from opentelemetry.proto.common.v1.common_pb2 import KeyValue
from opentelemetry.proto.logs.v1.logs_pb2 import LogRecord
from opentelemetry.proto.resource.v1.resource_pb2 import Resource
from opentelemetry.proto.trace.v1.trace_pb2 import Span
from pydantic.alias_generators import to_camel

from monitor.core.errors import BadInput

M = TypeVar("M", bound=Message)
Json = dict[str, Any]

ID_FIELDS = ("traceId", "spanId", "parentSpanId")


@dataclass(frozen=True)
class Signal:
    """Traces or logs: the messages of its route, and the names of their fields."""

    request: type[Message]
    response: type[Message]
    record: type[Span] | type[LogRecord]
    # The lists that lead to a record, from the outermost.
    levels: tuple[str, str, str]
    name_field: str
    rejected_field: str


TRACES = Signal(
    trace_service_pb2.ExportTraceServiceRequest,
    trace_service_pb2.ExportTraceServiceResponse,
    Span,
    ("resource_spans", "scope_spans", "spans"),
    "name",
    "rejected_spans",
)
LOGS = Signal(
    logs_service_pb2.ExportLogsServiceRequest,
    logs_service_pb2.ExportLogsServiceResponse,
    LogRecord,
    ("resource_logs", "scope_logs", "log_records"),
    "event_name",
    "rejected_log_records",
)


@dataclass(frozen=True, eq=False)
class Entry:
    """A span or a log record, with what it takes to pass it over. `decode` may raise `BadInput`."""

    resource: Sequence[KeyValue]
    name: str
    keys: list[str]
    has_events: bool
    decode: Callable[[], Any]


def from_protobuf(body: bytes, signal: Signal) -> Iterator[Entry]:
    try:
        request = signal.request.FromString(body)
    except DecodeError:
        raise BadInput("The body is not an OTLP export request in protobuf.") from None
    groups, scopes, records = signal.levels
    for group in getattr(request, groups):
        resource = group.resource.attributes
        for record in (each for scope in getattr(group, scopes) for each in getattr(scope, records)):
            keys, has_events = [each.key for each in record.attributes], bool(getattr(record, "events", ()))
            yield Entry(
                resource, getattr(record, signal.name_field), keys, has_events, partial(_same, record)
            )


def from_json(request: Json, signal: Signal) -> Iterator[Entry]:
    groups, scopes, records, name = map(to_camel, [*signal.levels, signal.name_field])
    if signal.levels[0] in request:
        raise BadInput(f"OTLP's JSON has keys in lowerCamelCase, such as {groups}.")
    for group in _objects(request, groups):
        resource = _decode(group.get("resource") or {}, Resource).attributes
        for record in (each for scope in _objects(group, scopes) for each in _objects(scope, records)):
            try:
                keys = [str(each.get("key", "")) for each in _objects(record, "attributes")]
                has_events = bool(record.get("events"))
            except BadInput:
                keys, has_events = [], True  # so that it is decoded, and refused alone
            decode = partial(_decode, record, signal.record)
            yield Entry(resource, str(record.get(name) or ""), keys, has_events, decode)


def _same(record: M) -> M:
    return record


def _objects(parent: Json, key: str) -> list[Json]:
    found = parent.get(key) or []
    if not (isinstance(found, list) and all(isinstance(each, dict) for each in found)):
        raise BadInput(f"{key} must be a list of objects.")
    return found


def _decode(record: Json, kind: type[M]) -> M:
    try:
        return json_format.ParseDict(_with_base64_ids(record), kind(), ignore_unknown_fields=True)
    except (json_format.ParseError, TypeError, ValueError) as error:
        raise BadInput(f"It is not valid OTLP: {error}") from None


def _with_base64_ids(record: Json) -> Json:
    """OTLP writes ids in hex. Protobuf's parser would take them for base64, and say nothing."""
    changed = dict(record)
    for field in (each for each in ID_FIELDS if changed.get(each)):
        try:
            changed[field] = base64.b64encode(bytes.fromhex(changed[field])).decode()
        except (TypeError, ValueError):
            raise BadInput(f"{field} must be in hex.") from None
    return changed | {"links": list(map(_with_base64_ids, _objects(changed, "links")))}
