"""Decides how long a gap in an agent's data must last to be unlike its own cadence."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from itertools import pairwise

HISTORY = timedelta(days=28)
MIN_GAP = timedelta(hours=1)
# Fewer is an import or a trial run, not a cadence.
MIN_ACTIVE_HOURS = 4
MIN_DAYS = 3
MIN_HISTORY = timedelta(days=2)
# An agent with less history may not yet have shown what it does at a weekend.
FULL_WEEK = timedelta(days=8)
MIN_GAP_WHILE_NEW = timedelta(days=1)
SATURDAY = 5

# The first and last arrival within one clock hour.
ActiveHour = tuple[datetime, datetime]


def usual_pause(active_hours: Sequence[ActiveHour]) -> timedelta:
    """Return the longest pause. With two weeks of history, the second longest: one outage is not usual."""
    pauses = sorted(start - end for (_, end), (start, _) in pairwise(active_hours))
    return pauses[-2 if active_hours[-1][1] - active_hours[0][0] >= 2 * FULL_WEEK else -1]


def overdue_at(active_hours: Sequence[ActiveHour], quiet_from: datetime) -> datetime | None:
    """Return when a gap becomes an alert, given the arrivals before it. None if they show no cadence."""
    if len(active_hours) < MIN_ACTIVE_HOURS:
        return None
    history, pause = active_hours[-1][1] - active_hours[0][0], usual_pause(active_hours)
    if history < MIN_HISTORY or len({start.date() for start, _ in active_hours}) < MIN_DAYS:
        return None
    if history >= FULL_WEEK:
        return quiet_from + max(2 * pause, MIN_GAP)
    return _after_weekdays(quiet_from, max(2 * pause, MIN_GAP_WHILE_NEW))


def _after_weekdays(moment: datetime, wait: timedelta) -> datetime:
    """Add `wait` to `moment`, without counting weekends."""
    moment = moment.astimezone(UTC)
    while True:
        midnight = (moment + timedelta(days=1)).replace(hour=0, minute=0, second=0, microsecond=0)
        if moment.weekday() < SATURDAY:
            if moment + wait < midnight:
                return moment + wait
            wait -= midnight - moment
        moment = midnight
