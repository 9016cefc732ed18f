"""Which spans become claims, and what the sender is told."""

import gzip
import json
from datetime import UTC, datetime

import pytest
from django.db import OperationalError, connection
from django.test.utils import CaptureQueriesContext
from google.rpc.status_pb2 import Status
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import (
    ExportTraceServiceRequest,
    ExportTraceServiceResponse,
)

from ingest.otlp import store
from ingest.otlp.settings import change_settings
from monitor.core import limits
from monitor.models.ledger import Claim
from tests.support.otlp import TRACE, attributes, claim_id, span, traces, value

SURE = {"calibsite.confidence": 0.9}
PROTOBUF = "application/x-protobuf"


def send(api, *spans):
    response = api.post("/v1/traces", traces(*spans))
    assert (response.status_code, response["Content-Type"]) == (200, "application/json"), response.content
    return response.json()


def listed(api, *fields):
    return [tuple(each[name] for name in fields) for each in api.get("/api/v1/claims").json()["results"]]


def as_protobuf(*confidences):
    request = ExportTraceServiceRequest()
    group = request.resource_spans.add()
    group.resource.attributes.add(key="service.name").value.string_value = "bot"
    for number, confidence in enumerate(confidences, 1):
        one = group.scope_spans.add().spans.add(trace_id=bytes.fromhex(TRACE), span_id=number.to_bytes(8))
        one.attributes.add(key="calibsite.confidence").value.double_value = confidence
    return request.SerializeToString()


def test_a_span_takes_its_fields_from_the_usual_attributes_and_a_resend_doubles_nothing(api):
    usual = SURE | {"gen_ai.agent.name": "triage", "gen_ai.agent.version": "v2"}
    own = {"agent": "mine", "version": "v3", "id": 7, "class": 404, "case_id": "q", "action": "answer"}
    own |= {"text": "t" * 30_000, "outcome": "pass", "tags.model": "m", "tags.tools": ["a"]}
    spans = [span(1, SURE), span(2, usual), span(3, usual | {f"calibsite.{k}": v for k, v in own.items()})]
    spans += [span(4, {"calibsite.abstained": True}), span(5, {"http.method": "GET"})]
    assert send(api, *spans) == send(api, *spans) == {}
    assert listed(api, "agent", "version", "id", "class", "status", "tags") == [
        ("bot", None, claim_id(1), "default", "pending", {}),
        ("triage", "v2", claim_id(2), "default", "pending", {}),
        ("mine", "v3", "7", "404", "resolved", {"model": "m", "tools": '["a"]'}),
        ("bot", None, claim_id(4), "default", "abstained", {}),
    ]
    claim = Claim.objects.get(external_id="7")
    assert (claim.case_id, claim.action, len(claim.text)) == ("q", "answer", limits.TEXT_CHARS)
    assert claim.claimed_at == datetime(2026, 1, 1, microsecond=3, tzinfo=UTC)


def test_each_encoding_names_a_span_alike(api):
    packed = gzip.compress(as_protobuf(0.9))
    response = api.post("/v1/traces", packed, PROTOBUF, headers={"Content-Encoding": "gzip"})
    assert (response.status_code, response["Content-Type"], response.content) == (200, PROTOBUF, b"")
    assert send(api, span(1, SURE, traceId=TRACE.upper(), newField=1, startTimeUnixNano=0)) == {}
    assert listed(api, "id") == [(claim_id(1),)]


def test_a_bound_key_names_the_agent(with_key, api):
    send(with_key(agent_name="own"), span(1, SURE | {"calibsite.agent": "other"}))
    assert listed(api, "agent") == [("own",)]


@pytest.mark.parametrize(
    ("path", "plain"),
    [
        ("final_result.confidence", {"final_result": '{"confidence": 0.8}'}),
        ("output.value.a.1.p", {"output.value": '{"a": [0, {"p": "80%"}]}', "output": "text"}),
        ("messages.0.content.p", {"messages": json.dumps([{"content": '{"p": 0.8}'}])}),
        ("output.p", {"output": {"p": 0.8}}),
        ("langfuse.observation.metadata.p", {"langfuse.observation.metadata.p": '"0.8"'}),
    ],
)
def test_a_setting_reaches_a_confidence_inside_json(api, path, plain):
    change_settings({"confidence": ["absent", path], "version": ["service.version"]}, "test")
    others = [dict.fromkeys(plain, each) for each in ("not JSON", "[" * 5000, '{"confidence": null}')]
    is_whole = path in plain
    assert (
        send(api, span(1, plain), *(span(n, each) for n, each in enumerate(others, 2) if not is_whole)) == {}
    )
    assert listed(api, "confidence", "version") == [(0.8, "abc123")]


def test_a_parent_that_repeats_its_child_can_be_left_out_and_a_claim_links_to_its_trace(api, signed_in):
    url = 'https://traces.example.com/?q={"id":"{trace_id}"}&span={span_id}'
    change_settings({"spans": ["child"], "confidence": ["p"], "trace_url": [url], "tags": ["model"]}, "test")
    send(api, span(1, {"p": 0.9, "calibsite.id": "x", "model": "m"}, "child"), span(2, {"p": 0.9}, "parent"))
    link = f'https://traces.example.com/?q={{"id":"{TRACE}"}}&span=0000000000000001'
    assert listed(api, "url", "tags") == [(link, {"model": "m"})]
    assert f"<code>{TRACE}</code>" in signed_in().get(f"/claims/{Claim.objects.get().pk}").text
    send(api, span(3, SURE, "another team's"))
    assert Claim.objects.count() == 2


def test_a_models_output_is_read_in_a_code_fence_and_no_character_in_it_loses_the_claim(api):
    change_settings({"confidence": ["out.p"], "text": ["out.a"], "tags": ["out.a"]}, "test")
    fenced = f"```json\n{json.dumps({'p': 0.8, 'a': chr(0) + 'hi' + chr(0xD83D)})}\n```\n"
    assert send(api, span(1, {"out": fenced})) == {}
    assert listed(api, "confidence", "text", "tags") == [(0.8, "hi?", {"out.a": "hi?"})]


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (span(2, {"calibsite.confidence": 85}), "85 is above 1"),
        (span(2, {"calibsite.confidence": True}), "confidence: must be a number"),
        (span(2, {"calibsite.confidence": "quite"}), "not a known word"),
        (span(2, SURE | {"calibsite.id": claim_id(1), "calibsite.class": "c"}), "in another class"),
        (span(2, SURE | {"calibsite.outcome": "perhaps"}), "cannot be read"),
        (span(2, SURE | {"calibsite.agent": "a\0"}, name="\0"), "NUL"),
        (span(2, SURE, name="\ud800"), "not valid OTLP"),
        (span(2, SURE, traceId="W47/95gDgQPSabYzgT/GDA=="), "traceId must be in hex"),
        (span(0, SURE), "valid trace and span ids"),
        (span(2, SURE, startTimeUnixNano=str(2**64 - 1)), "year"),
        (span(2, SURE, startTimeUnixNano="soon"), "not valid OTLP"),
        (span(2, SURE, attributes=SURE), "not valid OTLP"),
        (
            span(2, SURE, attributes=[{"key": "calibsite.confidence", "value": {"doubleValue": "NaN"}}]),
            "0 to 1",
        ),
    ],
)
def test_one_bad_span_loses_no_other(api, bad, cause):
    partial = send(api, span(1, SURE), bad, span(3, SURE))["partialSuccess"]
    assert (partial["rejectedSpans"], cause in partial["errorMessage"]) == ("1", True), partial
    assert listed(api, "id") == [(claim_id(1),), (claim_id(3),)]


def test_nor_does_one_that_passes_a_limit_nor_do_many(api, monkeypatch):
    monkeypatch.setattr(limits, "SEGMENTS", 1)
    unknown_words = [span(n, {"calibsite.confidence": "quite"}) for n in range(4, 154)]
    answer = send(api, span(1, SURE), span(2, SURE | {"calibsite.class": "c"}), *unknown_words, span(3, SURE))
    assert (answer["partialSuccess"]["rejectedSpans"], Claim.objects.count()) == ("151", 2)


def test_partial_success_and_errors_are_answered_in_protobuf(api, client):
    partial = ExportTraceServiceResponse.FromString(
        api.post("/v1/traces", as_protobuf(2, 1), PROTOBUF).content
    )
    assert (partial.partial_success.rejected_spans, Claim.objects.count()) == (1, 1)
    for sender, status, cause in [(api, 400, "not an OTLP export request"), (client, 401, "Send an API key")]:
        response = sender.post("/v1/traces", b"\xff\xff", PROTOBUF)
        assert (response.status_code, cause in Status.FromString(response.content).message) == (status, True)


@pytest.mark.parametrize(
    ("body", "content_type", "status", "cause"),
    [
        ("{", "application/json", 400, "not valid JSON"),
        ('{"resourceSpans": 1}', "application/json; charset=utf-8", 400, "list of objects"),
        ('{"resource_spans": []}', "application/json", 400, "lowerCamelCase"),
        ("{}", "application/grpc", 415, "application/x-protobuf"),
    ],
)
def test_a_bad_request_names_its_cause(api, body, content_type, status, cause):
    response = api.post("/v1/traces", body, content_type)
    assert (response.status_code, cause in response.json()["message"]) == (status, True)


def test_size_is_capped_after_gzip_and_a_deep_attribute_is_no_fault(api):
    bomb = gzip.compress(bytes(limits.BODY_BYTES + 1))
    assert api.post("/v1/traces", bomb, PROTOBUF, headers={"Content-Encoding": "gzip"}).status_code == 413
    deep = {"key": "messages", "value": value([{"parts": [{"a": {"b": {"c": {"d": [1]}}}}]}])}
    assert send(api, span(1, SURE, attributes=[*attributes(SURE), deep])) == {}


def test_an_outage_is_a_status_that_exporters_retry(api, monkeypatch):
    def fail(*_):
        raise OperationalError("down")

    monkeypatch.setattr(store, "record_claims", fail)
    response = api.post("/v1/traces", as_protobuf(0.9), PROTOBUF)
    assert (response.status_code, response["Retry-After"]) == (503, "5")


def test_a_key_sends_only_what_its_scopes_allow(with_key):
    for scope, plain in [("outcomes", SURE), ("claims", SURE | {"calibsite.outcome": True})]:
        assert "scope" in send(with_key(scope), span(1, plain))["partialSuccess"]["errorMessage"]
    assert not Claim.objects.exists()


def test_other_spans_cost_no_write_once_they_have_been_listed(api):
    spans = [span(n, {"http.method": "GET"}) for n in range(1, 50)]
    send(api, *spans)
    with CaptureQueriesContext(connection) as queries:
        assert send(api, *spans) == {}
    assert [each["sql"].split()[0] for each in queries] == ["SELECT"] * 3
