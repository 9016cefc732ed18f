import json
from datetime import timedelta

import pytest
from django.utils import timezone

from ingest.origin import Origin
from monitor.claims import freshness
from monitor.claims.segments import find_segment
from monitor.db import heartbeats
from monitor.decisions.announcements import record_change
from monitor.models.alerts import Alert
from monitor.models.channels import Delivery
from monitor.models.decisions import Change, DecisionEvent
from monitor.models.ledger import Agent
from monitor.notifications import channels
from tests.support.records import add_claims
from tests.support.shared import CASES
from tests.support.tallies import tallied

WHOLE = ""
AGENT_ITSELF = Origin(sent_by="agent", independent=False)


def changes(class_name="default"):
    events = DecisionEvent.objects.filter(segment__class_name=class_name).order_by("pk")
    return list(events.values_list("change", flat=True))


def picked(answer, *names):
    return tuple(answer[name] for name in names)


def test_no_class_of_the_published_ledger_is_eligible(settle, gate):
    rows = map(json.loads, (CASES / "ledger-57.jsonl").read_text().splitlines())
    add_claims(
        {
            "id": row["claim"],
            "class": row["change_class"],
            "confidence": row["confidence"],
            "outcome": row["held"],
            "excluded": row.get("claim_kind") or (None if row["scored_by"] == "measured" else "unmeasured"),
        }
        for row in rows
    )
    settle()
    assert picked(gate("bugfix"), "eligible", "reason", "held", "n") == (False, "below_target", 17, 19)
    assert picked(gate("tooling"), "eligible", "reason", "held", "n") == (False, "below_target", 16, 19)
    assert picked(gate(WHOLE), "eligible", "held", "n") == (False, 45, 55)


def test_it_names_the_target_when_the_minimum_would_not_be_enough(settle, gate):
    add_claims(tallied((0.9, 0, 1)))
    settle()
    assert "1 of 10 claims needed, and the target is 95%. It gets there if the next 19" in gate()["message"]


@pytest.mark.one_database
def test_it_says_what_is_missing_and_how_little_ten_of_ten_proves(settle, gate):
    add_claims(tallied((0.85, 7, 7), (0.84, 0, 3)))
    settle()
    assert picked(gate(), "reason", "needed") == ("too_few", 3)
    assert "7 of 10" in gate()["message"]
    add_claims(tallied((0.9, 3, 3)))
    settle()
    assert picked(gate(), "eligible", "rule", "n", "hit_rate") == (True, "record", 10, 1)
    assert gate()["min_confidence"] == 0.85
    assert gate()["lower_bound"] == pytest.approx(0.741, abs=5e-4)


def test_the_window_follows_arrival_among_claims_that_share_a_time(settle, gate):
    add_claims(tallied((0.9, 0, 30), (0.9, 18, 18)))
    settle()
    assert picked(gate(), "eligible", "held", "n", "needed") == (False, 18, 20, 1)
    add_claims(tallied((0.9, 1, 1)))
    settle()
    assert picked(gate(), "eligible", "hit_rate") == (True, 0.95)
    assert picked(gate(WHOLE), "eligible", "held", "n", "needed") == (False, 19, 49, 551)
    assert "waiting is unlikely to open it. Fix what fails and send a new version" in gate(WHOLE)["message"]


def test_a_whole_agent_needs_its_latest_claims_too(settle, gate):
    add_claims(tallied((0.9, 90, 90), (0.9, 0, 2)))
    settle()
    assert picked(gate(WHOLE), "reason", "needed") == ("below_target", 19)


def test_pins_self_reports_and_open_claims_cannot_push_a_miss_out(settle, gate):
    add_claims(tallied((0.9, 8, 10)))
    add_claims(tallied((0.9, 20, 20)), excluded="invariant_pin")
    add_claims(tallied((0.9, 20, 20)), origin=AGENT_ITSELF)
    add_claims([{"confidence": 0.9}, {"confidence": 0.9, "outcome": None}] * 20)
    settle()
    assert picked(gate(), "eligible", "held", "n") == (False, 8, 10)
    assert "Self-reported outcomes do not count" in gate()["message"]


def test_a_policy_may_trust_self_reports(settle, gate, set_policy):
    add_claims(tallied((0.9, 20, 20)), origin=AGENT_ITSELF)
    set_policy("bot", gate_trusts_self_reports=True)
    settle()
    assert gate()["eligible"]


def test_proving_95_percent_takes_59_in_a_row(settle, gate, set_policy):
    set_policy(gate_rule="proven")
    add_claims(tallied((0.9, 58, 58), (0.3, 100, 300)))
    settle()
    assert picked(gate(), "reason", "rule", "n", "needed") == ("too_few", "proven", 58, 1)
    add_claims(tallied((0.9, 1, 1)))
    settle()
    assert gate()["eligible"]
    assert gate(WHOLE)["eligible"]
    add_claims(tallied((0.9, 200, 200)))
    assert gate()["n"] == 200


def test_a_miss_closes_the_gate_at_once_and_a_grant_waits_for_the_workers(settle, gate):
    add_claims(tallied((0.9, 10, 10)))
    assert picked(gate(), "eligible", "reason", "n") == (False, "stale", 10)
    settle()
    add_claims([{"confidence": 0.9}])
    assert gate()["eligible"]
    add_claims(tallied((0.9, 0, 1)))
    assert gate()["reason"] == gate(WHOLE)["reason"] == "below_target"


def test_stopped_workers_close_the_gate(settle, gate):
    add_claims(tallied((0.9, 10, 10)))
    settle()
    heartbeats.beat(heartbeats.SWEEP, timezone.now() - timedelta(hours=1))
    assert picked(gate(), "eligible", "reason") == (False, "stale")


def test_old_evidence_revokes_a_grant_with_no_new_write(settle, gate, time_machine):
    add_claims(tallied((0.9, 10, 10)), claimed_at=timezone.now() - timedelta(days=89))
    settle()
    time_machine.move_to(timezone.now() + timedelta(days=1))
    assert gate()["reason"] == "evidence_too_old"
    settle()
    assert changes() == changes(None) == ["granted", "revoked"]


def test_a_warning_on_the_agent_revokes_its_classes_until_it_ends(settle, gate, announced):
    add_claims(tallied((0.9, 10, 10)))
    settle()
    whole, now = find_segment("bot"), timezone.now()
    silence = {"stream": "claims", "last_at": now.isoformat()}
    Alert.objects.create(segment=whole, kind="no_data", severity="warning", evidence=silence, opened_at=now)
    assert gate()["reason"] == gate(WHOLE)["reason"] == "warning_open"
    freshness.mark_stale([whole.pk], now)
    settle()
    assert announced() == [("granted", "default"), ("revoked", None)]
    add_claims([{"confidence": 0.9}], class_="another")
    settle()
    assert changes() == ["granted", "revoked", "granted"]


def test_a_warning_on_one_class_closes_the_agent_and_no_other_class(settle, gate):
    add_claims(tallied((0.5, 30, 30), (0.8, 3, 30)), class_="inverted")
    add_claims(tallied((0.9, 20, 20)))
    settle()
    assert (gate()["reason"], gate(WHOLE)["reason"]) == ("eligible", "warning_open")


@pytest.fixture
def announced(db):
    channels.add_channel("email", "team@example.org", channels.Options(), "test", timezone.now())
    sent = Delivery.objects.filter(type="segment.autonomy").order_by("pk")
    return lambda: [(each.message["title"].split()[1], each.message["class_name"]) for each in sent.all()]


def test_each_grant_and_revocation_is_sent_once(settle, announced):
    for claims in [(0.9, 10, 10), (0.9, 1, 1), (0.9, 0, 1), (0.9, 0, 1)]:
        add_claims(tallied(claims))
        settle()
    assert announced() == [("granted", "default"), ("revoked", "default")]
    assert changes() == changes(None) == ["granted", "revoked"]
    assert "held 11 of 12" in Delivery.objects.latest("pk").message["summary"]


@pytest.mark.parametrize(
    ("follower", "leader"), [(("default", None), ("default", "v1")), ((None, "v1"), ("default", "v1"))]
)
def test_a_webhook_that_heard_of_a_gate_gets_its_later_moves_whichever_moves_first(
    time, webhook, slack, follower, leader
):
    time.post([{"confidence": 0.9}], version="v1")

    def move(record, change):
        record_change(find_segment("bot", *record), change, "So.", time.wait(minutes=1).now)

    def sent(receiver):
        messages = [each.message for each in receiver.channel.deliveries.order_by("pk")]
        return [
            each["title"].split()[1]
            for each in messages
            if (each["class_name"], each["agent_version"]) == follower
        ]

    move(leader, Change.GRANTED), move(follower, Change.GRANTED)
    assert sent(webhook) == []
    time.wait(minutes=5)
    move(follower, Change.REVOKED), move(leader, Change.REVOKED)
    move(leader, Change.GRANTED), move(follower, Change.GRANTED)
    assert (sent(webhook), sent(slack)) == (["revoked", "granted"], ["revoked"])


def test_an_agent_s_gate_is_announced_when_it_moves_apart_from_its_only_class(
    settle, announced, time_machine
):
    add_claims(tallied((0.9, 0, 2), (0.9, 20, 20)))
    settle()
    time_machine.move_to(timezone.now() + timedelta(hours=1))
    add_claims(tallied((0.9, 18, 18)))
    settle()
    assert announced() == [("granted", "default"), ("granted", None)]


def test_an_agent_with_several_classes_has_each_gate_announced(settle, announced):
    for name in "ab":
        add_claims(tallied((0.9, 10, 10)), class_=name)
    settle()
    assert announced() == [("granted", "a"), ("granted", "b"), ("granted", None)]


def test_an_archived_agent_is_unwatched_and_so_earns_nothing(settle, gate, decide):
    add_claims(tallied((0.9, 150, 150)))
    settle()
    Agent.objects.update(archived_at=timezone.now())
    assert (gate()["reason"], decide(0.9)["reason"], decide(0.9)["action"]) == (
        "archived",
        "archived",
        "escalate",
    )
    freshness.mark_stale([find_segment("bot", "default").pk], timezone.now())
    settle()
    assert changes() == ["granted", "revoked"]


def test_an_unknown_agent_is_not_eligible(gate):
    assert picked(gate(), "eligible", "reason", "n", "hit_rate", "lower_bound") == (
        False,
        "too_few",
        0,
        None,
        0,
    )
