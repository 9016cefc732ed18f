"""The library and the commands against a real server."""

import asyncio
import json
import threading
from collections import Counter

import pytest

from calibsite_client import AsyncClient, Client, Refused
from tests.client.projects import REPOSITORY, run_python
from tests.support.services import wait_for


def stored(site, agent):
    return {claim["id"]: claim for claim in site.every("claims", agent=agent)}


def test_no_claim_is_lost_or_doubled_when_the_server_is_killed_mid_stream(site, agent):
    sent, stop = {}, threading.Event()

    def work(client):
        while not stop.wait(0.05):
            held = len(sent) % 3 > 0
            claim_id = client.claim(0.8)
            client.outcome(claim_id, held)
            sent[claim_id] = held

    with Client(agent=agent, timeout=60) as client:
        workers = [threading.Thread(target=work, args=[client]) for _ in range(2)]
        for worker in workers:
            worker.start()
        try:
            wait_for(lambda: site.get("claims", agent=agent)["results"])
            # Enough at once that the kill finds requests in flight.
            burst = [client.claim(0.8) for _ in range(3_000)]
            wait_for(lambda: site.get("claims", agent=agent, id=burst[0])["results"])
            site.kill_server()
            before_restart = len(sent)
            while_down = client.decide(0.8).reason, client.gate(wait=0).eligible
            site.serve()
        finally:
            stop.set()
            for worker in workers:
                worker.join()
        assert len(sent) > before_restart
    assert (while_down, client.dropped) == (("unavailable", False), 0)
    found = Counter((claim["id"], claim["outcome"]) for claim in site.every("claims", agent=agent))
    assert found == Counter([*sent.items(), *((claim_id, None) for claim_id in burst)])


def test_bad_rows_are_dropped_and_the_rest_of_their_batch_is_stored(site, agent, caplog):
    with Client(agent=agent, timeout=60) as client:
        client.claim(0.9, id="first")
        client.claim(85, id="percent")
        client.claim(0.5, id="first")
        client.claim(0.9, id="typo", tagz={})
        client.claim(0.9, id="surrogate", text="\ud800")
        client.claim("high", id="word")
        client.claim(None, id="declined")
        client.outcome("first", "maybe")
        client.outcome("word", True)
        client.outcome("word", False, reason="A correction wins.")
    claims = stored(site, agent)
    assert {name: (claim["confidence"], claim["outcome"]) for name, claim in claims.items()} == {
        "first": (0.9, None),
        "word": (0.9, 0),
        "declined": (None, None),
    }
    assert client.dropped == 5
    assert "'percent'. confidence: 85 is above 1" in caplog.text


def test_a_wrong_key_is_logged_and_fails_closed(site, caplog):
    with Client(site.url, "cs_wrong", agent="nobody", timeout=60) as client:
        client.claim(0.9)
        assert client.decide(0.9).reason == "refused"
    assert client.dropped == 1
    assert "401" in caplog.text


def test_the_async_client_records_decides_gates_and_audits(site, agent):
    async def run():
        async with AsyncClient(agent=agent, timeout=60) as client:
            for number in range(200):
                client.outcome(client.claim(0.95, id=number, class_name="lookup"), True)
            gate = await client.gate(class_name="lookup", wait=60)
            await asyncio.to_thread(site.settle)
            decisions = await asyncio.gather(
                client.decide(0.95, class_name="lookup"),
                client.decide(0.95, class_name="lookup", verified=False),
                client.decide(0.95, class_name="lookup", views={"logs": "a", "traces": "b"}),
                client.decide(None, class_name="lookup"),
                client.decide(0.95, class_name="new"),
            )
            card = await client.audit_call("c1", goal="The fee is $5.", transcript="BOT: The fee is $9.")
            return gate, decisions, card

    gate, (answer, *others), card = asyncio.run(run())
    assert (bool(gate), gate.hit_rate) == (True, 1)
    assert (bool(answer), answer.threshold, answer.earned.n) == (True, 0.95, 200)
    assert [other.reason for other in others] == [
        "check_failed",
        "views_disagree",
        "declined",
        "no_certified_threshold",
    ]
    assert not any(others)
    assert card["verdict"] == "OVERASSERTIVE"


def test_a_call_is_audited_or_refused_with_the_cause(site, agent):
    with Client(agent=agent, timeout=60) as client:
        turns = [{"role": "assistant", "content": "The fee is five dollars."}]
        card = client.audit_call("c1", goal="The fee is $5.", transcript=turns, completion_confidence=0.8)
        assert (card["verdict"], stored(site, agent)["c1"]["confidence"]) == ("CALIBRATED", 0.8)
        with pytest.raises(Refused, match="narrator"):
            client.audit_call("c2", goal="The fee is $5.", transcript=[{"speaker": "narrator", "text": "Hi"}])


def test_the_commands_record_decide_and_gate(site, agent, calibctl):
    about = ["--agent", agent, "--class", "db"]
    claimed = run_python("-m", "calibsite_client", "claim", *about, "--confidence", "85%", "--tag", "q=a=b")
    claim_id = claimed.stdout.strip()
    reported = calibctl(
        "outcome", "--agent", agent, "--id", claim_id, "--outcome", "0.5", "--part", "time=true"
    )
    assert (claimed.returncode, reported.stdout) == (0, "Recorded.\n")
    claim = stored(site, agent)[claim_id]
    assert (claim["confidence"], claim["outcome"], claim["tags"], claim["parts"]) == (
        0.85,
        0.5,
        {"q": "a=b"},
        {"time": 1},
    )

    refused = calibctl("claim", *about, "--confidence", "85")
    assert (refused.returncode, refused.stdout) == (2, "")
    assert "percent" in refused.stderr
    decided = calibctl("decide", *about, "--confidence", "0.9", "--verified", "false", "--json")
    assert (decided.returncode, json.loads(decided.stdout)["action"]) == (1, "abstain")
    assert calibctl("gate", "--agent", "never seen").returncode == 1


def test_the_example_escalates_until_it_has_a_record_and_then_answers(agent):
    done = run_python(REPOSITORY / "examples" / "agent_loop.py")
    assert done.returncode == 0, done.stderr
    first, *_, last = done.stdout.splitlines()
    assert "escalate (no_certified_threshold)" in first
    assert "answer" not in first
    assert "answer" in last
