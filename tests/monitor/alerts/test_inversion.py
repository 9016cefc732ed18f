from datetime import timedelta

import pytest
from django.db import transaction

from ingest.origin import Origin
from monitor.alerts import actions, detection
from monitor.alerts.rules.inversion import RECENT
from monitor.alerts.windows import fleet_size
from monitor.core.errors import BadInput
from monitor.models.alerts import Alert
from monitor.models.ledger import Agent, Segment
from tests.support.records import add_outcomes, fresh_report
from tests.support.tallies import tallied
from tests.support.timeline import MILD, SUSPICIOUS, alerts, drawn, healthy, inverted, types


def restarted_at():
    return Segment.objects.classes().get().restarted_at


def correct(time, ids, outcome):
    rows = [{"id": claim_id, "outcome": outcome, "checked_at": time.wait(seconds=1).now} for claim_id in ids]
    add_outcomes(rows, now=time.now)
    time.look()
    time.deliver()


def test_a_notice_rises_to_a_warning_and_then_to_critical(time, webhook, pagerduty):
    time.story(SUSPICIOUS)
    assert (alerts(), webhook.messages) == ([("inversion", "notice", "open")], [])
    time.story(tallied((0.95, 3, 10)))
    assert (alerts(), types(webhook), pagerduty.messages) == (
        [("inversion", "warning", "open")],
        ["opened"],
        [],
    )
    time.story(drawn(300, inverted))
    assert (alerts(kind="inversion"), types(webhook)) == (
        [("inversion", "critical", "open")],
        ["opened", "raised"],
    )
    assert list(pagerduty.incidents.values()) == ["triggered"]


def test_a_notice_follows_its_figures_and_resolves_without_a_restart(time):
    time.story(SUSPICIOUS).story(tallied((0.95, 0, 1)))
    assert "n=5," in Alert.objects.get().summary
    time.story(tallied((0.95, 40, 40)))
    assert (alerts(), restarted_at()) == ([("inversion", "notice", "recovered")], None)


@pytest.mark.slow
@pytest.mark.one_database
def test_evidence_that_crosses_the_line_ten_times_in_an_hour_is_one_alert(time, webhook):
    time.story(MILD)
    segment = Segment.objects.classes().get()
    for _ in range(10):
        for outcome, verdict in [(True, "suspected"), (False, "inverted")]:
            correct(time.wait(minutes=2), [28, 29], outcome)
            assert fresh_report(segment)["ordering"]["verdict"] == verdict
    assert (alerts(), types(webhook)) == ([("inversion", "warning", "open")], ["opened"])


def test_invert_recover_invert_is_two_alerts(time, webhook):
    time.story(drawn(300, inverted)).story(drawn(300, healthy, seed=1))
    assert restarted_at() is not None
    time.story(drawn(300, inverted, seed=2))
    assert alerts(kind="inversion") == [
        ("inversion", "critical", "recovered"),
        ("inversion", "critical", "open"),
    ]
    assert types(webhook) == ["opened", "resolved", "opened"]


def test_no_data_resolves_nothing_and_alerts_fire_after_a_day_without_outcomes(time):
    time.story(drawn(200, healthy)).wait(days=2).story(drawn(600, inverted, seed=1))
    time.tick(days=200).look()
    assert alerts(kind="inversion") == [("inversion", "critical", "open")]


def test_corrections_that_remove_the_evidence_retract_it_and_restart_nothing(time, slack):
    time.story(MILD)
    correct(time, range(20, 30), True)
    assert (alerts(), restarted_at()) == ([("inversion", "warning", "retracted")], None)
    assert slack.messages[-1]["text"].startswith("Retracted: Inverted confidence in bot / default")


def test_it_closes_when_a_side_is_no_longer_used(time):
    time.story(MILD).story(drawn(RECENT - 1, healthy, confidences=[0.6]))
    assert alerts(kind="inversion")[0][2] == "open"
    time.story(tallied((0.6, 1, 1)))
    assert alerts(kind="inversion") == [("inversion", "warning", "no_recent_data")]
    assert restarted_at() is not None


def test_a_notice_about_a_side_no_longer_used_does_not_come_back(time):
    time.story(SUSPICIOUS).story(tallied((0.6, 900, RECENT))).story(tallied((0.6, 1, 1)))
    assert (alerts(kind="inversion"), restarted_at()) == ([("inversion", "notice", "no_recent_data")], None)


def test_marking_it_fixed_judges_only_later_claims(time, webhook):
    time.story(MILD)
    actions.mark_fixed(Alert.objects.get(), time.now, "ana", time.now)
    time.story(tallied((0.6, 3, 5), (0.95, 5, 5)))
    assert (alerts(), types(webhook)) == ([("inversion", "warning", "fixed")], ["opened", "resolved"])
    time.story(MILD * 2)
    assert alerts(state="open")


def test_what_cannot_be_marked_fixed(time):
    time.story(SUSPICIOUS).story(MILD, agent="other")
    notice, warning = Alert.objects.order_by("pk")
    with pytest.raises(BadInput, match="notice resolves by itself"):
        actions.mark_fixed(notice, time.now, "ana", time.now)
    with pytest.raises(BadInput, match="future"):
        actions.mark_fixed(warning, time.now + timedelta(hours=1), "ana", time.now)
    assert len(alerts(state="open")) == 2


def test_an_inversion_that_ended_within_loaded_history_pages_nobody(time, webhook):
    time.post_history(drawn(1500, inverted) + drawn(400, healthy, seed=1)).look()
    time.deliver()
    assert (alerts(), webhook.messages) == ([("inversion", "critical", "recovered")], [])


def test_two_workers_that_found_the_same_open_one_alert(time, webhook):
    time.post(MILD)
    segment = Segment.objects.classes().get()
    for found in [detection.assess(segment, time.now) for _ in range(2)]:
        with transaction.atomic():
            detection.apply(segment, found, time.now)
    time.deliver()
    assert (len(alerts()), types(webhook)) == (1, ["opened"])


def test_synthetic_and_archived_agents_send_nothing_and_are_no_part_of_the_fleet(time, webhook):
    time.post(MILD, agent="demo", origin=Origin("demo", synthetic=True)).post(MILD, agent="retired")
    Agent.objects.filter(name="retired").update(archived_at=time.now)
    for agent, n in [("a", 20), ("b", 20), ("c", 19)]:
        time.story(tallied((0.9, n, n)), agent=agent)
    assert (fleet_size(), webhook.messages) == (2, [])
    assert Alert.objects.get().segment.agent.name == "demo"


def test_young_claims_wait_while_others_are_pending(time):
    """Failures are reported after a minute and successes after ten."""
    time.post([{"confidence": 0.9}] * 10).wait(minutes=10)
    add_outcomes([{"id": index, "outcome": True} for index in range(10)], now=time.now)
    time.post([{"confidence": row["confidence"]} for row in MILD] + [{"confidence": 0.9}])
    posted_at = time.now
    outcomes = [{"id": 10 + index, "outcome": row["outcome"]} for index, row in enumerate(MILD)]
    add_outcomes(outcomes, now=time.wait(minutes=1).now)

    assert (time.look(), alerts()) == (posted_at + timedelta(minutes=10), [])
    assert time.wait(minutes=9).look() is None
    assert len(alerts(state="open")) == 1


def test_nothing_waits_once_no_claim_is_pending(time):
    time.post([{"confidence": 0.6}] * 10).wait(hours=1)
    add_outcomes([{"id": index, "outcome": True} for index in range(10)], now=time.now)
    time.post([{"confidence": 0.95}] * 15)
    add_outcomes([{"id": 10 + index, "outcome": False} for index in range(15)], now=time.now)
    assert time.look() is None
    assert len(alerts(state="open")) == 1


def test_classes_too_small_alone_open_one_alert_together(time, webhook):
    for name in "abc":
        time.post(tallied((0.6, 7, 8), (0.95, 2, 8)), class_=name)
    time.look()
    assert Alert.objects.get().segment.is_whole
    for name in "abc":
        time.story(tallied((0.6, 6, 10), (0.95, 40, 40)), class_=name)
    assert alerts(segment__class_name=None) == [("inversion", "warning", "recovered")]
    assert Segment.objects.wholes().get().restarted_at is not None


def test_a_class_alert_suppresses_the_pooled_one_whichever_is_refreshed_first(time):
    time.post(MILD * 2, class_="a").post(tallied((0.6, 4, 5), (0.95, 4, 5)), class_="b")
    whole = Segment.objects.wholes().get()
    assert fresh_report(whole)["ordering"]["verdict"] == "inverted"
    assert detection.assess(whole, time.now).plans["inversion"].steps == []
    time.look()
    assert Alert.objects.get().segment.class_name == "a"


def test_it_recovers_when_every_later_claim_holds(time):
    time.story(drawn(400, inverted)).story(tallied((0.55, 291, 291), (0.95, 299, 299)))
    assert alerts(kind="inversion") == [("inversion", "critical", "open")]
    time.story(tallied((0.95, 10, 10)))
    assert alerts(kind="inversion") == [("inversion", "critical", "recovered")]


def test_an_alert_from_format_1_is_described_again_and_not_sent_again(time, webhook):
    time.post_history(drawn(2000, healthy) + drawn(300, inverted, seed=1)).look()
    alert = Alert.objects.get(kind="inversion")
    stored = {name: value for name, value in alert.evidence.items() if name != "span"}
    Alert.objects.filter(pk=alert.pk).update(evidence=stored, summary="It held 87% against 82%.")
    time.deliver()
    sent = types(webhook)
    time.story(drawn(10, inverted, seed=2))
    again = Alert.objects.get(kind="inversion")
    assert (again.summary, again.evidence) == (alert.summary, alert.evidence)
    assert (types(webhook), again.events.count()) == (sent, 1)


def test_the_retraction_of_a_silenced_alert_names_the_one_in_its_place(time, webhook):
    time.story(MILD)
    old = Alert.objects.get()
    actions.silence(old, time.now + timedelta(hours=4), "ana", time.now)
    Alert.objects.update(recheck_reason="An import was deleted.")
    finding = old.evidence["finding"] | {"severity": "critical"}
    Alert.objects.update(severity="critical", evidence=old.evidence | {"finding": finding})
    time.look()
    time.deliver()
    new = Alert.objects.get(state="open")
    assert (types(webhook), new.is_silenced(time.now)) == (["opened", "resolved"], True)
    said = webhook.messages[-1]["data"]["summary"]
    assert said.startswith(
        f"An import was deleted. A warning is still open in its place, as alert {new.pk}: http"
    )
    assert said.endswith(new.get_absolute_url())
