"""Claims dated ahead of the server's clock never put a restart in the future."""

from datetime import timedelta

import pytest

from monitor.alerts import actions, restarts
from monitor.alerts.queries import drift_onsets
from monitor.core.errors import BadInput
from monitor.models.alerts import Alert
from monitor.models.ledger import Segment
from tests.support.tallies import tallied
from tests.support.timeline import MILD, alerts, drawn, healthy, inverted, steady

OPEN = [("inversion", "critical", "open")]


def dated(time, rows, hours):
    start = time.now + timedelta(hours=hours)
    return [row | {"claimed_at": start + timedelta(seconds=index)} for index, row in enumerate(rows)]


def restart_times():
    times = Segment.objects.values_list("restarted_at", "drift_baseline_at")
    return [at for pair in times for at in pair if at]


def test_history_that_recovers_only_in_claims_dated_ahead_opens_an_alert(time):
    time.story(dated(time, drawn(400, inverted), -96) + dated(time, drawn(200, healthy, seed=1), 5))
    assert (alerts(kind="inversion"), restart_times()) == (OPEN, [])


def test_a_recovery_dated_ahead_waits_for_its_time(time):
    time.story(dated(time, drawn(400, inverted), -96))
    revisit_at = time.post(dated(time, drawn(200, healthy, seed=1), 5)).look()
    assert (alerts(kind="inversion"), restart_times()) == (OPEN, [])
    time.now = revisit_at
    time.look()
    assert alerts(kind="inversion") == [("inversion", "critical", "recovered")]
    assert max(restart_times()) <= time.now


def test_a_side_unused_only_in_claims_dated_ahead_closes_nothing(time):
    time.story(MILD).story(dated(time, drawn(1000, healthy, confidences=[0.6]), 5))
    assert alerts(kind="inversion") == [("inversion", "warning", "open")]


def test_a_drift_recovery_dated_ahead_waits_for_its_time(time):
    time.story(dated(time, steady(600, 9) + steady(200, 5), -96)).story(dated(time, steady(700, 9), 5))
    assert (alerts()[-1][2], restart_times()) == ("open", [])
    time.wait(hours=6).look()
    assert alerts()[-1][2] == "recovered"


def test_a_pooled_recovery_dated_ahead_waits_for_its_time(time):
    for name in "abcdef":
        time.post(tallied((0.6, 5, 5), (0.95, 2, 5)), class_=name)
    time.look()
    pooled = Alert.objects.get(segment__class_name=None)
    for name in "abcdef":
        time.post(dated(time, tallied((0.6, 20, 40), (0.95, 40, 40)), 5), class_=name)
    time.look()
    assert (alerts(pk=pooled.pk), restart_times()) == ([("inversion", "warning", "open")], [])
    time.wait(hours=6).look()
    assert alerts(pk=pooled.pk) == [("inversion", "warning", "recovered")]


def test_a_future_restart_from_an_earlier_release_is_undone(time):
    time.story(dated(time, drawn(400, inverted), -96))
    Alert.objects.update(state="resolved", resolution="recovered")
    restarts.restart(Alert.objects.get(kind="inversion"), time.now + timedelta(hours=5))
    time.story(dated(time, drawn(300, inverted, seed=2), -1))
    assert (alerts(kind="inversion", state="open"), restart_times()) == (OPEN, [])


def test_a_fix_is_refused_while_claims_dated_ahead_would_reopen_it(time):
    time.story(dated(time, drawn(400, inverted), 4))
    with pytest.raises(BadInput, match="dated ahead of this server's clock, up to 2026-03-02 13:06:39"):
        actions.mark_fixed(Alert.objects.get(kind="inversion"), time.now, "ana", time.now)
    time.wait(hours=5).post(dated(time, drawn(50, healthy), 4))
    actions.mark_fixed(Alert.objects.get(kind="inversion"), time.now, "ana", time.now)
    time.look()
    assert alerts(kind="inversion") == [("inversion", "critical", "fixed")]


def test_a_drift_dated_ahead_hides_no_later_claim_and_cannot_be_accepted_yet(time):
    time.story(dated(time, steady(600, 9) + steady(200, 5), 4))
    alert = Alert.objects.get()
    assert drift_onsets(alert.segment) == {alert.segment_id: alert.opened_at}
    with pytest.raises(BadInput, match="dated ahead"):
        actions.accept(alert, "ana", time.now)


def test_sound_claims_dated_ahead_do_not_hide_an_inversion_today(time):
    time.story(dated(time, drawn(1500, healthy), 5)).story(dated(time, drawn(150, inverted, seed=1), -1))
    time.look()
    assert (alerts(kind="inversion"), restart_times()) == (OPEN, [])
