from datetime import timedelta

import pytest

from monitor.alerts.rules.cadence import overdue_at
from monitor.claims import freshness
from monitor.models.alerts import Alert
from monitor.models.snapshots import Heartbeat
from tests.support.timeline import A_MONDAY, SCORED, alerts, types

UNSCORED = [{"confidence": 0.9}]
MIDNIGHT = A_MONDAY.replace(hour=0)


def spells(hours):
    return [(MIDNIGHT + timedelta(hours=hour),) * 2 for hour in hours]


def overdue_after(seen):
    return overdue_at(seen, seen[-1][1])


def office_hours(days, utc_offset=0):
    return [day * 24 + hour - utc_offset for day in range(days) if day % 7 < 5 for hour in range(9, 18)]


RHYTHMS = {
    "office hours": office_hours(40),
    "office hours in Los Angeles": office_hours(40, -8),
    "office hours in Auckland": office_hours(40, 13),
    "all hours on weekdays": [hour for hour in range(40 * 24) if hour // 24 % 7 < 5],
    "nightly on weekdays": [day * 24 + 2 for day in range(40) if day % 7 < 5],
    "weekly": range(0, 70 * 24, 7 * 24),
}


@pytest.mark.parametrize("hours", RHYTHMS.values(), ids=RHYTHMS)
def test_a_steady_cadence_is_never_overdue_even_at_its_first_weekend(hours):
    seen = spells(hours)
    for count in range(1, len(seen)):
        overdue = overdue_after(seen[:count])
        assert overdue is None or overdue > seen[count][0]
    assert overdue_after(seen) is not None


@pytest.mark.parametrize(
    "hours", [[0], range(20), [0, 1, 2, 200, 201]], ids=["once", "a long import", "twice"]
)
def test_an_import_sets_no_cadence(hours):
    assert overdue_after(spells(hours)) is None


def test_one_outage_does_not_change_the_cadence():
    seen = spells(hour for hour in range(20 * 24) if not 100 < hour < 160)
    assert overdue_after(seen) == seen[-1][1] + timedelta(hours=2)


def test_an_agent_that_goes_quiet_and_comes_back(time, webhook):
    time.post_twice_a_day(SCORED, days=9)
    time.tick(hours=23)
    assert alerts() == []
    time.tick(hours=2).tick(minutes=1).look()
    assert Alert.objects.get().summary.startswith("No claim has arrived for 1 day, 1 hour")

    time.wait(days=3).story(UNSCORED).tick(hours=2)
    assert (alerts(), types(webhook)) == ([("no_data", "warning", "recovered")], ["opened", "resolved"])


def test_a_gap_counts_only_from_when_the_server_came_back(time):
    time.post_twice_a_day(SCORED, days=9)
    time.stay_off(days=3).tick(hours=23)
    assert alerts() == []
    time.tick(hours=2)
    assert alerts() == [("no_data", "warning", "open")]


def test_outcomes_get_their_usual_time_after_the_server_was_off(time):
    time.post_twice_a_day(SCORED, days=9)
    time.stay_off(days=3).post(UNSCORED).tick(hours=12).post(UNSCORED).tick(hours=2)
    assert alerts() == []


@pytest.mark.slow
def test_a_restart_does_not_put_off_a_warning(time):
    time.post_twice_a_day(SCORED, days=9)
    time.tick(hours=23).stay_off(minutes=5).tick(hours=2)
    assert alerts() == [("no_data", "warning", "open")]


def test_an_old_backup_raises_none_when_it_is_restored(time):
    time.post_twice_a_day(SCORED, days=9)
    Heartbeat.objects.all().delete()
    time.stay_off(days=7)
    assert alerts() == []


def test_a_claim_that_arrives_during_the_check_raises_none(time, monkeypatch):
    time.post_twice_a_day(SCORED, days=9)
    hold = freshness.lock_segment
    monkeypatch.setattr(freshness, "lock_segment", lambda segment_id: time.post(SCORED) and hold(segment_id))
    time.tick(hours=25)
    assert alerts() == []


def test_a_new_agents_weekend_does_not_count_as_a_gap():
    friday_noon = MIDNIGHT + timedelta(days=4, hours=12)
    assert overdue_at(spells(range(72)), friday_noon) == friday_noon + timedelta(days=3)


def test_claims_that_go_on_while_outcomes_stop(time):
    time.post_twice_a_day(SCORED, days=9)
    time.post_twice_a_day(UNSCORED, days=2)
    time.look()
    assert Alert.objects.get(state="open").summary.startswith("Claims are still arriving, but no outcome")
    time.story(SCORED)
    assert alerts() == [("no_data", "warning", "recovered")]


def test_months_of_history_posted_at_once_raise_none(time):
    time.post([{**SCORED[0], "claimed_at": time.now - timedelta(hours=hour)} for hour in range(1000)])
    time.tick(days=1).tick(days=30)
    assert alerts() == []
