"""POST /api/v1/calls."""

import json

import pytest
import yaml
from django.core import serializers
from jsonschema import validate

from monitor.calls.marking import marked_turns
from monitor.core import limits
from monitor.models.calls import Call, Flag
from monitor.models.ledger import Agent, Claim
from tests.support.records import add_claims, refresh_all

URL = "/api/v1/calls"
TURNS = [{"speaker": "bot", "text": "The copay is $45. Parking is $10."}]
CALL = {"agent": "voice", "id": "c1", "goal": "The copay is $45.", "transcript": TURNS}
RESULT = {
    "task_completed": True,
    "completion_confidence": {"score": 0.92, "label": "high"},
    "recipients": [{"attempts": [{"transcript_turns": TURNS}]}],
}


def test_a_call_gives_its_card_and_a_retry_changes_nothing(with_key):
    api = with_key("claims")
    first, again = (api.post(URL, CALL | {"transcript": RESULT}) for _ in range(2))
    assert (first.status_code, again.status_code) == (201, 200)
    assert first.json() == again.json()
    assert first.json()["over_assertions"][0]["value"] == "$10"
    assert (Call.objects.count(), Flag.objects.count(), Claim.objects.count()) == (1, 1, 1)


CALL_E_TASK = RESULT | {
    "id": "call_1",
    "object": "call_task",
    "status": "completed",
    "task": CALL["goal"],
    "recipients": [
        {
            "attempts": [
                {
                    "transcript_turns": [
                        {"offset_seconds": None, "speaker": "unknown", "text": "Hello?"},
                        *TURNS,
                    ]
                }
            ]
        }
    ],
}


@pytest.mark.parametrize(
    "fields",
    [
        {"transcript": CALL_E_TASK},
        {"transcript": {"type": "call.completed", "data": CALL_E_TASK}, "goal": None},
        {"transcript": CALL_E_TASK, "goal": CALL_E_TASK},
        {"transcript": {"recipients": CALL_E_TASK["recipients"]}, "task": CALL["goal"]},
        {"transcript": CALL_E_TASK, "task": None},
        {"transcript": CALL_E_TASK, "task": CALL["goal"], "goal": CALL["goal"]},
    ],
    ids=["result", "webhook", "result as the goal", "task field", "null task", "goal and task"],
)
def test_a_call_e_result_is_accepted_with_its_task_and_unknown_speakers(api, fields):
    response = api.post(URL, {"agent": "voice", "id": "c1"} | fields)
    assert [flag["value"] for flag in response.json()["over_assertions"]] == ["$10"]
    call = Call.objects.get()
    assert call.goal == CALL["goal"]
    assert [turn.speaker for turn in marked_turns(call.turns)] == ["Unknown speaker", "Agent"]


def test_a_goal_and_a_task_that_differ_are_refused(api):
    response = api.post(URL, CALL | {"task": "Parking is $3."})
    assert (response.status_code, Call.objects.count()) == (400, 0)
    assert "`task` is another name for `goal`" in response.json()["error"]["message"]


def test_a_bare_yes_to_a_wrong_value_is_stored_as_a_flag(api):
    api.post(URL, CALL | {"transcript": "USER: Is it $20?\nBOT: Yes. Anything else?"})
    assert list(Flag.objects.values_list("value", "meaning", "sentence")) == [("Yes", "20 dollars", "Yes.")]


def test_another_call_under_the_same_id_is_a_conflict(api):
    api.post(URL, CALL)
    assert api.post(URL, CALL | {"transcript": "BOT: Hello."}).status_code == 409
    assert Call.objects.get().verdict == "OVERASSERTIVE"


@pytest.mark.parametrize(
    "fields", [{"transcript": RESULT}, {"completion_confidence": {"score": 0.92}, "task_completed": True}]
)
def test_the_confidence_is_a_pending_claim_until_its_real_outcome(api, fields):
    api.post(URL, CALL | fields)
    claim = Claim.objects.get()
    assert (claim.external_id, claim.segment.class_name) == ("c1", "call")
    assert (claim.confidence, claim.status) == (0.92, "pending")
    api.post("/api/v1/outcomes", {"agent": "voice", "id": "c1", "outcome": False})
    refresh_all()
    report = api.get("/api/v1/report", {"agent": "voice", "class": "call"}).json()
    assert (report["counts"]["resolved"], report["hold_rate"]) == (1, 0)


def test_a_confidence_can_be_added_later_but_not_changed(api):
    api.post(URL, CALL | {"called_at": "2026-01-05T09:00:00Z"})
    assert not Claim.objects.exists()
    assert api.post(URL, CALL | {"completion_confidence": 0.8}).status_code == 201
    assert api.post(URL, CALL | {"completion_confidence": 0.7}).status_code == 409
    assert Claim.objects.get().claimed_at == Call.objects.get().called_at


def test_a_call_whose_claim_is_refused_is_not_stored(api):
    add_claims([{"id": "c1", "confidence": 0.5}], agent="voice")
    assert api.post(URL, CALL | {"transcript": RESULT}).status_code == 409
    assert not Call.objects.exists()


def test_no_identifying_number_is_stored_or_returned(api):
    call = {
        "goal": "Call 202-555-0142 about account 99887766. The copay is $45.",
        "transcript": "USER: It's 4111 1111 1111 1111.\n"
        "BOT: I charged $10 to 4111-1111-1111-1111, on 202 555 0142.",
        "completion_confidence": 0.9,
        "tags": {"to": "+12025550142", "from": 12025550142, "try": 2},
    }
    response = api.post(URL, CALL | call)
    rows = [*Call.objects.defer("digest"), *Flag.objects.all()]
    everything = serializers.serialize(
        "json", rows, fields=["goal", "goal_facts", "turns", "value", "sentence"]
    )
    everything += response.content.decode() + Claim.objects.get().text + str(Claim.objects.get().tags)
    assert Claim.objects.get().tags["try"] == 2
    assert "I charged $10 to [masked]" in everything
    assert not any(digits in everything for digits in ("0142", "555", "7766", "1111"))


@pytest.mark.parametrize(
    ("fields", "status", "cause"),
    [
        ({"transcript": [{"speaker": "nurse", "text": "Hi"}]}, 400, "unknown speaker 'nurse'"),
        ({"transcript": "BOT: a\x00b"}, 400, "NUL"),
        ({"goal": "a\ud800"}, 400, "surrogate"),
        ({"goal": {"aim": "x"}}, 400, "`goal` or `task` field"),
        ({"goal": None}, 400, "goal: The goal must be"),
        ({"goal": None, "transcript": RESULT}, 400, "goal: The goal must be"),
        ({"transcript": RESULT | {"completion_confidence": {"score": 92}}}, 400, "92 is above 1"),
        ({"completion_confidence": "sure"}, 400, "not a known word"),
        ({"called_at": "2199-01-01"}, 400, "in the future"),
        ({"transcrpt": ""}, 400, "transcript"),
        ({"agent": None}, 400, "agent: is required"),
        ({"transcript": "BOT: " + "a" * limits.TRANSCRIPT_BYTES}, 413, "limit is 2 MB"),
    ],
)
def test_bad_input_is_named_and_nothing_is_stored(api, fields, status, cause):
    response = api.post(URL, json.dumps(CALL | fields))
    assert response.status_code == status
    assert cause in response.json()["error"]["message"]
    assert not Agent.objects.exists()


def test_it_needs_the_claims_scope_and_respects_a_bound_key(with_key):
    assert with_key("read", "outcomes").post(URL, CALL).status_code == 403
    bound = with_key("claims", agent_name="mine")
    assert bound.post(URL, CALL).status_code == 403
    assert bound.post(URL, CALL | {"agent": None}).status_code == 201
    assert Call.objects.get().agent.name == "mine"


def test_the_openapi_example_works_and_its_response_matches_the_schema(api):
    document = yaml.safe_load(api.get("/api/schema").content)
    operation = document["paths"][URL]["post"]
    request = operation["requestBody"]["content"]["application/json"]["schema"]
    response = api.post(URL, request["example"])
    described = operation["responses"][str(response.status_code)]["content"]["application/json"]["schema"]
    assert response.json()["verdict"] == "OVERASSERTIVE"
    validate(request["example"], request | {"components": document["components"]})
    validate(response.json(), described | {"components": document["components"]})
