import pytest

from monitor.alerts import actions
from monitor.alerts.queries import drift_onsets
from monitor.core.errors import BadInput
from monitor.models.alerts import Alert
from monitor.models.ledger import Segment
from tests.support.records import add_outcomes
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
    assert drift_onsets([segment().pk]) == {segment().pk: changed_at}


def test_an_improvement_is_a_notice_until_it_turns_worse(time, webhook):
    time.story(steady(500, 6)).story(steady(200, 9))
    assert (alerts(), webhook.messages) == ([("drift", "notice", "open")], [])
    assert drift_onsets([segment().pk]) == {}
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
    assert (drift_onsets([segment().pk]), segment().drift_baseline_at) == ({}, None)


def test_corrections_to_the_baseline_retract_it_too(time):
    time.story(steady(500, 9)).story(steady(200, 6))
    mended = [{"id": index, "outcome": index % 10 < 6, "checked_at": time.now} for index in range(500)]
    add_outcomes(mended, now=time.now)
    time.look()
    assert alerts() == [("drift", "critical", "retracted")]
