"""How long a silence must last to be unlike the agent's own rhythm."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from itertools import pairwise

HISTORY = timedelta(days=28)
SHORTEST_SILENCE = timedelta(hours=1)
# Fewer is an import or a trial run, not a rhythm.
FEWEST_SPELLS = 4
FEWEST_DAYS = 3
SHORTEST_HISTORY = timedelta(days=2)
# Until then it may not have shown what it does at a weekend.
FULL_WEEK = timedelta(days=8)
YOUNG_SILENCE = timedelta(days=1)
SATURDAY = 5

# The first and last arrival within one clock hour.
Spell = tuple[datetime, datetime]


def usual_pause(spells: Sequence[Spell]) -> timedelta:
    """The longest pause. Once every weekly pause has been seen twice, one outage does not count."""
    pauses = sorted(start - end for (_, end), (start, _) in pairwise(spells))
    return pauses[-2 if spells[-1][1] - spells[0][0] >= 2 * FULL_WEEK else -1]


def overdue_at(spells: Sequence[Spell], quiet_from: datetime) -> datetime | None:
    """When a silence becomes an alert, given the spells before it, oldest first. None with no rhythm."""
    if len(spells) < FEWEST_SPELLS:
        return None
    history, pause = spells[-1][1] - spells[0][0], usual_pause(spells)
    if history < SHORTEST_HISTORY or len({start.date() for start, _ in spells}) < FEWEST_DAYS:
        return None
    if history >= FULL_WEEK:
        return quiet_from + max(2 * pause, SHORTEST_SILENCE)
    return _after_weekdays(quiet_from, max(2 * pause, YOUNG_SILENCE))


def _after_weekdays(moment: datetime, wait: timedelta) -> datetime:
    moment = moment.astimezone(UTC)
    while True:
        midnight = (moment + timedelta(days=1)).replace(hour=0, minute=0, second=0, microsecond=0)
        if moment.weekday() < SATURDAY:
            if moment + wait < midnight:
                return moment + wait
            wait -= midnight - moment
        moment = midnight
