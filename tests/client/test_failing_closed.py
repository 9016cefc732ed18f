"""`decide` and `gate` never raise and never say yes when a request fails."""

import socket

import pytest

from calibsite_client import Unavailable
from tests.client.scripted_server import error, ok

OPEN = ok({"eligible": True, "reason": "eligible", "n": 10, "hit_rate": 1, "lower_bound": 0.74})
STALE = ok({"eligible": False, "reason": "stale", "message": "Not counted yet."})
CLOSED = ok({"eligible": False, "reason": "below_target", "n": 11, "hit_rate": 0.9, "lower_bound": 0.6})


def assert_closed(client, reason):
    decision, gate = client.decide(0.99), client.gate()
    assert (decision.action, decision.reason, bool(decision)) == ("escalate", reason, False)
    assert (gate.eligible, gate.reason, bool(gate)) == (False, reason, False)


def test_it_fails_closed_when_the_connection_is_refused(connect, dead_url, caplog):
    client = connect(dead_url)
    assert not any(client.decide(0.99) for _ in range(3))
    assert caplog.text.count("Could not reach") == 1
    assert_closed(client, "unavailable")
    with pytest.raises(Unavailable):
        client.audit_call("c1", goal="", transcript=[])


def test_it_fails_closed_on_a_timeout(connect):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        assert_closed(connect(f"http://127.0.0.1:{silent.getsockname()[1]}", timeout=0.05), "unavailable")


def test_it_fails_closed_on_an_error_or_an_unexpected_response(connect, scripted):
    client = connect(scripted.url)
    for response, reason in [
        (error(503), "unavailable"),
        (error(401), "refused"),
        ((200, b"<html>Sign in</html>", {}), "unavailable"),
        (ok({"action": "yes", "eligible": "false"}), "unavailable"),
    ]:
        scripted.respond_in_order(response)
        assert_closed(client, reason)


def test_the_gate_sends_a_recorded_miss_first_and_waits_until_it_is_counted(connect, scripted):
    scripted.respond_in_order(ok(), STALE, CLOSED)
    client = connect(scripted.url)
    client.outcome("fix", False)
    assert client.gate(wait=30).reason == "below_target"
    assert [request.route for request in scripted.requests] == ["outcomes", "gate", "gate"]


def test_the_gate_stays_closed_while_a_recorded_miss_is_unsent(connect, scripted):
    scripted.respond = lambda request: OPEN if request.route == "gate" else error(503)
    client = connect(scripted.url)
    assert client.gate()
    client.outcome("fix", False)
    assert not client.gate(wait=0.05)
    scripted.respond_in_order(ok())
    assert client.flush(30)


@pytest.mark.parametrize(
    ("response", "code"), [(OPEN, 0), (CLOSED, 1), (STALE, 2), (error(401), 2), (error(503), 2)]
)
def test_the_gate_command_exits_2_unless_it_has_a_verdict(
    calibctl, scripted, monkeypatch, caplog, response, code
):
    monkeypatch.setenv("CALIBSITE_URL", scripted.url)
    monkeypatch.setenv("CALIBSITE_KEY", "key")
    scripted.respond_in_order(response)
    done = calibctl("gate", "--agent", "a", "--wait", "0")
    assert done.returncode == code
    assert len(done.stderr.splitlines()) == (code == 2)
    assert caplog.records == []


def test_a_blank_class_is_rejected(calibctl):
    done = calibctl("gate", "--agent", "a", "--class", "")
    assert done.returncode == 2
    assert "must not be blank" in done.stderr
