from dataclasses import replace

import numpy as np
import pytest

from monitor.alerts import actions
from monitor.alerts.queries import drift_onsets
from monitor.alerts.rules import drift as rules
from monitor.alerts.rules.steps import End, Finding, Window
from monitor.core.errors import BadInput
from monitor.models.alerts import Alert
from monitor.models.ledger import Segment
from monitor.stats import drift
from monitor.stats.level import gap_of
from tests.support.records import add_outcomes
from tests.support.series import report_of, series_of, simulated
from tests.support.timeline import MILD, alerts, steady, types


def segment():
    return Segment.objects.classes().get()


def test_a_drop_warns_with_its_onset_and_resolves_when_the_gap_is_back(time, webhook):
    changed_at = time.story(steady(500, 9)).post(steady(200, 6)).now
    time.look()
    assert alerts() == [("drift", "critical", "open")]
    assert "from 0 points (n=500" in Alert.objects.get().summary
    assert "to +30 points (n=200" in Alert.objects.get().summary
    time.story(steady(499, 9))
    assert alerts() == [("drift", "critical", "open")]
    time.story(steady(1, 9)).story(steady(300, 9))
    assert (alerts(), types(webhook)) == ([("drift", "critical", "recovered")], ["opened", "resolved"])
    assert drift_onsets(segment()) == {segment().pk: changed_at}


def test_an_improvement_is_a_notice_until_it_turns_worse(time, webhook):
    time.story(steady(500, 6)).story(steady(200, 9))
    assert (alerts(), webhook.messages) == ([("drift", "notice", "open")], [])
    assert drift_onsets(segment()) == {}
    time.story(steady(250, 1))
    assert (alerts(), types(webhook)) == ([("drift", "critical", "open")], ["opened"])


def test_claims_that_share_one_time_have_no_order_to_drift_in(time):
    time.story(steady(500, 9) + steady(500, 4))
    assert alerts() == []


def test_a_drift_in_loaded_history_is_open_however_long_it_has_lasted(time, webhook):
    time.post_history(steady(500, 9) + steady(2500, 7)).look()
    time.deliver()
    assert (alerts(), types(webhook)) == ([("drift", "critical", "open")], ["opened"])


def test_a_drift_that_ended_within_loaded_history_pages_nobody(time, webhook):
    time.post_history(steady(500, 9) + steady(300, 6) + steady(900, 9)).look()
    time.look()
    time.deliver()
    assert (alerts(), webhook.messages) == ([("drift", "critical", "recovered")], [])


def test_an_accepted_level_becomes_the_baseline(time):
    time.story(steady(500, 9)).story(steady(200, 6))
    actions.accept(Alert.objects.get(), "ana", time.now)
    time.story(steady(300, 6)).story(steady(300, 6))
    assert alerts() == [("drift", "critical", "accepted")]
    time.story(steady(300, 2))
    assert alerts(state="open") == [("drift", "critical", "open")]


def test_only_a_drift_can_be_accepted(time):
    time.story(MILD)
    with pytest.raises(BadInput, match="Only a drift"):
        actions.accept(Alert.objects.get(), "ana", time.now)


def test_corrections_retract_it_and_forget_its_onset(time):
    time.story(steady(500, 9)).story(steady(200, 6))
    mended = [{"id": 500 + index, "outcome": index % 10 < 9, "checked_at": time.now} for index in range(200)]
    add_outcomes(mended, now=time.now)
    time.look()
    assert alerts() == [("drift", "critical", "retracted")]
    assert (drift_onsets(segment()), segment().drift_baseline_at) == ({}, None)


def test_corrections_to_the_baseline_retract_it_too(time):
    time.story(steady(500, 9)).story(steady(200, 6))
    mended = [{"id": index, "outcome": index % 10 < 6, "checked_at": time.now} for index in range(500)]
    add_outcomes(mended, now=time.now)
    time.look()
    assert alerts() == [("drift", "critical", "retracted")]


def two_bins(n, top=19, bottom=5):
    """One claim in five is at 0.95 and holds `top` in 20. The rest are at 0.5 and hold `bottom` in 10."""
    high = [{"confidence": 0.95, "outcome": index * 7 % 20 < top} for index in range(n // 5)]
    low = [{"confidence": 0.5, "outcome": index * 3 % 10 < bottom} for index in range(n - n // 5)]
    return [row for index, one in enumerate(high) for row in (one, *low[4 * index : 4 * index + 4])]


def test_a_drop_names_its_bins_and_recovers_on_them_alone(time, webhook, signed_in):
    changed_at = time.story(two_bins(1000)).post(two_bins(200, top=12)).now
    time.look()
    alert = Alert.objects.get()
    assert (alert.kind, alert.onset_at) == ("drift", changed_at)
    assert alert.summary.startswith(
        "Claims stated at 0.95 to 0.99 have held less often since about 2026-03-02"
    )
    assert "60% (n=40, 95% interval 45% to 74%), against 95% (n=200" in alert.summary
    page = signed_in().get(alert.get_absolute_url()).text
    assert "100 later outcomes at those confidences" in page
    assert "Since, at 0.95 to 0.99" in page
    assert "min_confidence=0.95" in page
    time.deliver().story(two_bins(495))
    assert alerts(state="open")
    time.story(two_bins(5))
    assert (alerts(state="open"), types(webhook)) == ([], ["opened", "resolved"])


def test_a_drop_does_not_recover_while_the_other_claims_are_worse(time):
    time.story(two_bins(1000)).story(two_bins(200, top=12)).story(two_bins(500, bottom=3))
    assert [resolution for *_, resolution in alerts()] == ["open"]
    time.story(two_bins(700))
    assert [resolution for *_, resolution in alerts()] == ["recovered"]


def test_a_drop_ends_when_its_bins_go_out_of_use(time):
    time.story(two_bins(1000)).story(two_bins(200, top=12))
    time.story([row for row in two_bins(1250) if row["confidence"] == 0.5])
    assert [resolution for *_, resolution in alerts()] == ["no_recent_data"]


def test_a_drop_that_ended_within_loaded_history_pages_nobody(time, webhook):
    time.post_history(two_bins(1000) + two_bins(300, top=12) + two_bins(1000)).look()
    time.look()
    time.deliver()
    assert ([resolution for *_, resolution in alerts()], webhook.messages) == (["recovered"], [])


def test_a_drop_is_retracted_by_corrections_and_can_be_accepted(time):
    time.story(two_bins(1000)).story(two_bins(200, top=12))
    add_outcomes(
        [{"id": 1000 + 5 * i, "outcome": True, "checked_at": time.now} for i in range(40)], now=time.now
    )
    time.look()
    time.story(two_bins(300, top=12))
    actions.accept(Alert.objects.get(state="open"), "ana", time.now)
    time.story(two_bins(500, top=12)).story(two_bins(500, top=12))
    assert [resolution for *_, resolution in alerts()] == ["retracted", "accepted"]


def test_a_drop_that_an_inversion_reported_pages_nobody_again(time):
    time.story(two_bins(1000, bottom=8)).story(two_bins(1000, top=9, bottom=9))
    time.look()
    assert [kind for kind, *_ in alerts()] == ["inversion"]
    actions.mark_fixed(Alert.objects.get(), time.now, "ana", time.now)
    time.look()
    assert alerts(state="open") == []


def review(series, current=None, fleet=1):
    return rules.review(Window(series), current, lambda: fleet)


def test_a_drop_toward_what_is_stated_is_a_notice():
    series = simulated(2600, lambda c, position: np.where(c < 0.8, c, np.where(position < 2000, 1, c)))
    (step,) = review(series)
    assert (step.finding.severity, step.finding.change.from_bin > 0) == ("notice", True)


def test_the_report_names_the_bins_that_dropped():
    series = simulated(2300, lambda c, position: np.where((c >= 0.95) & (position >= 2000), 0.55, c))
    found = report_of(series)["drift"]
    assert (found["verdict"], found["kind"], found["min_confidence"]) == ("worse", "drop", 0.95)
    assert found["summary"].startswith("Claims stated at 0.95 or more have held less often since about")


def sliding(n, start, end):
    """Outcomes at 0.8 whose gap moves from `start` to `end`, spread evenly so that no bet wins on them."""
    return np.diff(np.floor(np.cumsum(0.8 - np.linspace(start, end, n))), prepend=0)


def at_point_eight(*outcomes):
    return series_of(np.full(sum(map(len, outcomes)), 0.8), np.concatenate(outcomes))


@pytest.mark.parametrize(("start", "end", "severity"), [(0.02, 0.09, "warning"), (0.09, 0.02, "notice")])
def test_a_slow_trend_is_never_critical(start, end, severity):
    series = at_point_eight(sliding(8000, start, end))
    (step,) = review(series)
    assert (step.finding.severity, step.finding.evidence) == (severity, None)
    assert step.finding.change.onset == series.time[4000]
    assert Finding.from_json(step.finding.to_json()) == step.finding
    found = report_of(series)["drift"]
    assert (found["kind"], found["verdict"]) == ("trend", "worse" if severity == "warning" else "better")


def test_a_slow_trend_recovers_only_near_where_it_began():
    slid = sliding(8000, 0.02, 0.09)
    (opened,) = review(at_point_eight(slid))
    assert review(at_point_eight(slid, sliding(3000, 0.055, 0.055)), opened.finding) == []
    assert review(at_point_eight(slid, sliding(1999, 0.03, 0.03)), opened.finding) == []
    assert review(at_point_eight(slid, sliding(2000, 0.03, 0.03)), opened.finding)[0].ending == "recovered"


def test_a_slow_trend_is_retracted_only_if_corrections_level_it():
    (opened,) = review(at_point_eight(sliding(8000, 0.02, 0.09)))
    assert review(at_point_eight(sliding(8000, 0.02, 0.075)), opened.finding) == []
    assert review(at_point_eight(sliding(8000, 0.02, 0.03)), opened.finding) == [End("retracted")]


def test_a_sudden_drift_raises_a_slow_one_to_critical():
    slid = sliding(8000, 0.02, 0.09)
    (opened,) = review(at_point_eight(slid))
    (raised,) = review(at_point_eight(slid, sliding(300, 0.4, 0.4)), opened.finding)
    assert (raised.finding.severity, raised.finding.change.slide) == ("critical", None)


@pytest.mark.slow
def test_a_slow_trend_is_explained_on_its_page(time, signed_in):
    time.post_history(
        [{"confidence": 0.8, "outcome": held} for held in sliding(8000, 0.02, 0.09).tolist()]
    ).look()
    alert = Alert.objects.get()
    assert alert.summary.startswith(
        "It has slowly drifted toward overconfidence over its last 8,000 outcomes."
    )
    page = signed_in().get(alert.get_absolute_url()).text
    assert all(
        words in page
        for words in ("moves by +7 points", "Second half", "2,000 later outcomes", "Fitted line")
    )
    assert "Drift began" not in page


def with_one_baseline(series, onset):
    """Return a warning on `series` as it was stored before each bin had its own baseline."""
    change = drift.Change(int(series.time[onset]), gap_of(series[:onset]), gap_of(series[onset:]))
    return Finding("warning", Window(series).basis_of(series), 25.0, change=change)


def test_an_upgrade_does_not_raise_an_older_warning():
    series = simulated(3000, lambda c, position: np.where((c >= 0.95) & (position >= 2000), 0.55, c), seed=1)
    stored = with_one_baseline(series[:2500], 2000)
    fleet = int(drift.peak_against_one_baseline(series[:2500])) + 1
    assert review(series[:2500], fleet=fleet)[0].finding.severity == "critical"
    assert review(series[:2500], stored, fleet) == []
    assert review(series, stored, 1)[0].finding.severity == "critical"


def test_an_older_warning_ends_by_the_test_that_raised_it():
    """Its claims moved to a bin with no past, which only one baseline for all bins can see."""
    outcomes = sliding(1800, 0.1, 0.1)
    series = series_of(np.repeat([0.7, 0.99, 0.7], [1000, 300, 500]), outcomes)
    stored, corrected = with_one_baseline(series[:1300], 1000), series[:1300].outcome.copy()
    corrected[0] = 1 - corrected[0]
    assert drift.detect(series[:1300]).peak < 10
    assert review(replace(series[:1300], outcome=corrected), stored, 10**30) == []
    corrected[1000:] = 1
    assert review(replace(series[:1300], outcome=corrected), stored) == [End("retracted")]
    assert review(series, stored) == [End("recovered", int(series.time[-1]) + 1)]
