"""Alerts on agents whose outcomes are partly missing, through the real write path and refresh."""

import numpy as np
import pytest

from monitor.decisions.evidence import evidence_for
from monitor.decisions.overrides import set_override
from monitor.models.alerts import Alert
from monitor.models.ledger import Claim, Segment
from tests.support.records import add_outcomes, refresh_all
from tests.support.sampling import seeded_draws
from tests.support.selective import complained_about, live, without_outcome
from tests.support.timeline import alerts, drawn, healthy, inverted, types

WARNING = [("inversion", "warning", "open")]


def flat(confidence):
    return np.full(len(confidence), 0.8)


def inversions():
    return alerts(kind="inversion")


def set_policy(time, **values):
    set_override(Segment.objects.wholes().get(), values, "test", time.now)


@pytest.mark.slow
@pytest.mark.one_database
def test_complaints_about_a_healthy_agent_draw_only_a_selective_warning(time, webhook, pagerduty):
    for day in range(6):
        live(time.wait(days=1), complained_about(drawn(500, healthy, seed=day)))
    alert = Alert.objects.get()
    assert (alert.severity, alert.selective, alert.is_open) == ("warning", True, True)
    assert (types(webhook), pagerduty.messages) == (["opened"], [])
    sent = webhook.messages[0]["data"]
    assert (sent["title"], sent["selective"]) == ("Warning: Inverted confidence, or selective checking", True)
    assert "Outcomes are known for 100% (n=" in sent["summary"]
    assert sent["summary"].endswith("calibsite policy set --agent bot reviews_per_day=50")
    assert evidence_for("bot", "default", time.now).inverted


def test_the_command_quotes_the_agents_name(time):
    live(time, complained_about(drawn(2_000, healthy)), agent="-it's $bot")
    assert Alert.objects.get().summary.endswith("""--agent='-it'"'"'s $bot' reviews_per_day=50""")


def test_an_eval_before_launch_does_not_hide_the_selective_checking_after_it(time):
    live(time, drawn(4_000, healthy))
    live(time.wait(days=3), complained_about(drawn(2_000, healthy, seed=1), rate=1))
    assert set(Alert.objects.values_list("severity", "selective")) == {("warning", True)}


def test_an_inversion_in_an_eval_stands_whatever_is_checked_after_it(time):
    live(time, drawn(300, inverted) + complained_about(drawn(1_000, healthy)))
    assert inversions() == [("inversion", "critical", "open")]


@pytest.mark.parametrize("share", [1, 0.1])
def test_an_inversion_that_is_checked_evenly_is_critical(time, share):
    checked = np.random.default_rng(1).random(2_000) < share
    rows = drawn(2_000, inverted)
    live(time, [row if keep else without_outcome(row) for row, keep in zip(rows, checked, strict=True)])
    assert (inversions(), Alert.objects.get().selective) == ([("inversion", "critical", "open")], False)


def test_an_inversion_that_stands_with_every_missing_outcome_held_is_critical(time):
    rows = drawn(1_000, lambda stated: np.where(stated > 0.9, 0.1, 0.9))
    hidden = [row["confidence"] > 0.9 and index % 2 == 0 for index, row in enumerate(rows)]
    live(time, [without_outcome(row) if hide else row for row, hide in zip(rows, hidden, strict=True)])
    assert inversions() == [("inversion", "critical", "open")]


def test_claims_within_the_usual_delay_are_not_missing(time):
    time.post([{"confidence": 0.55}]).wait(days=2)
    add_outcomes([{"id": 0, "outcome": True}], now=time.now)
    live(time, complained_about(drawn(1_000, inverted), rate=0.1))
    assert not Alert.objects.get(kind="inversion").selective


def test_it_rises_once_when_the_missing_outcomes_confirm_it(time, webhook, pagerduty):
    rows = drawn(1_000, inverted)
    live(time, complained_about(rows, rate=0.1))
    assert inversions() == WARNING
    add_outcomes([{"id": index, "outcome": row["outcome"]} for index, row in enumerate(rows)], now=time.now)
    live(time, [])
    live(time, drawn(50, inverted, seed=1))
    alert = Alert.objects.get(kind="inversion")
    assert (alert.severity, alert.selective, "sample" in alert.summary) == ("critical", False, False)
    assert (types(webhook), len(pagerduty.messages)) == (["opened", "raised"], 1)


@pytest.mark.one_database
def test_it_is_retracted_when_the_missing_outcomes_clear_it(time, pagerduty):
    rows = drawn(2_000, healthy)
    live(time, complained_about(rows))
    add_outcomes([{"id": index, "outcome": row["outcome"]} for index, row in enumerate(rows)], now=time.now)
    live(time, [])
    assert (inversions(), pagerduty.messages) == ([("inversion", "warning", "retracted")], [])


@pytest.mark.one_database
def test_the_mark_follows_the_policy_and_nothing_is_sent_twice(time, webhook):
    live(time, complained_about(drawn(1_000, inverted), rate=0.1))
    for is_random in (True, False, True):
        set_policy(time, outcomes_are_random=is_random)
        live(time, [])
        alert = Alert.objects.get()
        assert (alert.selective, alert.severity) == ((False, "critical") if is_random else (True, "warning"))
        assert alert.summary.count("cannot be known") == (not is_random)
    assert types(webhook) == ["opened", "raised"]


@pytest.mark.one_database
def test_a_sample_takes_the_place_of_the_selective_outcomes(time, webhook):
    live(time, complained_about(drawn(2_000, flat)))
    set_policy(time, sample_rate=0.5)
    with seeded_draws():
        live(time.wait(days=2), drawn(100, flat, seed=1))
        assert inversions() == WARNING
        live(time.wait(days=1), drawn(200, flat, seed=2))
    assert inversions() == [("inversion", "warning", "unverified")]
    assert "Closed: Inverted confidence, or selective checking" in str(webhook.messages)
    sample = Claim.objects.filter(status="resolved", sample_rank__isnull=False)
    assert Segment.objects.classes().get().restarted_at == sample.earliest("claimed_at").claimed_at


def test_a_sample_that_confirms_it_lifts_the_mark(time):
    live(time, complained_about(drawn(2_000, inverted), rate=0.1))
    assert inversions() == WARNING
    set_policy(time, sample_rate=0.5)
    with seeded_draws():
        live(time.wait(days=2), drawn(300, inverted, seed=1))
    assert inversions() == [("inversion", "critical", "open")]


def test_old_complaints_open_no_alert_once_there_is_a_sample(time, webhook):
    time.post_history(complained_about(drawn(2_000, flat)))
    set_policy(time, sample_rate=0.5)
    with seeded_draws():
        live(time.wait(days=1), drawn(220, flat, seed=1))
    assert inversions() == [("inversion", "warning", "unverified")]
    assert "opened" not in types(webhook)


@pytest.mark.parametrize(("share", "resolution"), [(0.3, "unverified"), (1, "recovered")])
def test_it_recovers_only_on_outcomes_that_were_checked_evenly(time, share, resolution):
    live(time, complained_about(drawn(2_000, healthy)))
    rows = drawn(2_000, healthy, seed=1)
    praised = np.random.default_rng(2).random(2_000) < share
    later = [
        row if keep or row["confidence"] < 0.9 else without_outcome(row)
        for row, keep in zip(rows, praised, strict=True)
    ]
    live(time.wait(days=2), later)
    assert inversions() == [("inversion", "warning", resolution)]


def test_a_drift_that_begins_with_a_change_in_checking_is_selective(time):
    rows = drawn(3_000, healthy, confidences=[0.9])
    live(time, rows[:1_000] + complained_about(rows[1_000:], rate=1))
    alert = Alert.objects.get()
    assert (alert.title, alert.severity) == ("Calibration drift, or selective checking", "warning")
    assert "of claims before then and " in alert.summary


@pytest.mark.slow
@pytest.mark.one_database
def test_an_inversion_across_classes_is_selective_too(time):
    rows = complained_about(drawn(1_600, healthy))
    time.post([row | {"class": f"c{index % 40}"} for index, row in enumerate(rows)])
    refresh_all(time.now)
    pooled = Alert.objects.get(segment__class_name=None)
    assert (pooled.severity, pooled.selective) == ("warning", True)
