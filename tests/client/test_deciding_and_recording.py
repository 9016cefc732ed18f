"""`decide` with an id, and the fields that the review sample needs."""

import json

import pytest

from calibsite_client import Client, Refused, Unavailable
from tests.client.scripted_server import error, ok


def decides(scripted, action, reason, **more):
    decision = {"action": action, "reason": reason, "message": "", **more}
    scripted.respond = lambda request: ok(decision if request.route == "decide" else {})


def test_the_claim_is_recorded_as_stated_with_the_action(scripted, connect):
    decides(scripted, "abstain", "check_failed", confidence=0.15, max_error=0.02)
    client = connect(scripted.url)
    decision = client.decide(0.9, id=0, class_name="c", verified=False, max_error=0.1, case_id="q", text="t")
    assert (decision.confidence, decision.max_error, client.flush()) == (0.15, 0.02, True)
    case = {"agent": "a", "class": "c", "confidence": 0.9, "verified": False}
    assert scripted.requests[0].body == case | {"max_error": 0.1}
    [claim] = scripted.accepted
    del claim["claimed_at"]
    assert claim == case | {"id": 0, "case_id": "q", "text": "t", "action": "abstain"}


def test_without_an_id_nothing_is_recorded(scripted, connect):
    decides(scripted, "escalate", "held")
    client = connect(scripted.url)
    assert (client.decide(0.9).reason, client.flush(), scripted.accepted) == ("held", True, [])


def test_a_misspelt_keyword_is_not_taken_for_a_field(scripted, connect):
    with pytest.raises(TypeError, match="verifed"):
        connect(scripted.url).decide(0.9, id="a", verifed=False)
    assert scripted.requests == []


def test_in_an_outage_the_claim_is_sent_later_as_escalated(scripted, connect):
    scripted.respond_in_order(error(503), error(503), ok())
    client = connect(scripted.url)
    assert (client.decide(0.99, id="a").reason, client.flush()) == ("unavailable", True)
    assert [(row["id"], row["action"]) for row in scripted.accepted] == [("a", "escalate")]


def test_a_sample_that_is_no_list_is_an_error(scripted, connect):
    with pytest.raises(Unavailable, match="not a list"):
        connect(scripted.url).sample()


def test_the_command_does_not_answer_if_it_cannot_record(scripted, calibctl, monkeypatch):
    monkeypatch.setenv("CALIBSITE_URL", scripted.url)
    monkeypatch.setenv("CALIBSITE_KEY", "key")
    scripted.respond_in_order(ok({"action": "answer", "reason": "above_threshold"}), error(409))
    done = calibctl("decide", "--confidence", "0.9", "--id", "a")
    assert (done.returncode, done.stdout) == (2, "escalate (refused)\n")
    assert "was not recorded" in done.stderr


def test_a_held_agents_claims_are_recorded_drawn_and_reviewed(site, agent, calibctl):
    site.run("policy", "set", "--agent", agent, "hold=true", "sample_rate=100%")
    with Client(agent=agent) as client:
        assert client.decide(0.9, id="a", case_id="q").reason == "held"
    done = calibctl("decide", "--agent", agent, "--confidence", "0.9", "--id", "b", "--json")
    assert (done.returncode, json.loads(done.stdout)["reason"]) == (1, "held")
    calibctl(
        "claim", "--agent", agent, "--confidence", "1", "--id", "c", "--action", "answer", "--case-id", 7
    )
    calibctl("outcome", "--agent", agent, "--id", "c", "--outcome", "false", "--volunteered")
    found = [(one["action"], one["case_id"], one["status"]) for one in site.every("claims", agent=agent)]
    assert found == [
        ("escalate", "q", "pending"),
        ("escalate", None, "pending"),
        ("answer", "7", "volunteered"),
    ]

    with Client(key=site.create_key("--scopes", "read,outcomes"), agent=agent) as reviewer:
        first, second = reviewer.sample(limit=2)
        reviewer.outcome(first["id"], True)
        assert reviewer.sample()[0] == second
    with Client(key=site.create_key(), agent=agent) as own, pytest.raises(Refused):
        own.sample()
