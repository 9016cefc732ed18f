"""Decides which of a claim's outcomes is the effective one. A replayed message undoes nothing."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from monitor.core.times import EPOCH, MICROSECOND

# Further ahead of its arrival than any time zone or fast clock explains.
MAX_CLOCK_LEAD = timedelta(days=1)


class Result(NamedTuple):
    """The parts of an outcome that precedence looks at. A null value is "not checked"."""

    value: float | None
    independent: bool
    checked_at: datetime | None = None
    parts: dict[str, float] | None = None
    truth: str | None = None
    received_at: datetime | None = None
    volunteered: bool = False

    @property
    def rank(self) -> tuple[int, bool, bool, datetime, datetime]:
        """The higher rank counts."""
        dated = self.checked_at is not None
        return self.worth, self.independent, dated, self.ranked_at, self.checked_at or EPOCH

    @property
    def ranked_at(self) -> datetime:
        """The earlier of its stated time and its arrival, so that a fast clock cannot block corrections."""
        stated = self.checked_at or EPOCH
        return min(stated, self.received_at or stated)

    @property
    def stated_rank(self) -> tuple[int, bool, datetime | None]:
        """What the sender said, which is the same in a replay although the arrival is not."""
        return self.worth, self.independent, self.checked_at

    @property
    def worth(self) -> int:
        """A result beats a volunteered one, which beats "not checked"."""
        return 0 if self.value is None else 1 if self.volunteered else 2

    @property
    def lead(self) -> timedelta:
        """How far its stated time is ahead of its arrival."""
        return (self.checked_at or EPOCH) - self.ranked_at

    def gives_way_to(self, other: "Result") -> bool:
        """Whether it is dated ahead, and loses to `other` whatever their ranks.

        An impossible date loses to a possible one that came with it or later. Two dates that are nearer to
        each other than to their arrival are from one fast clock, and keep their stated order.
        """
        if not (
            self.lead and self.checked_at and self.received_at and other.checked_at and other.received_at
        ):
            return False
        if self.stated_rank[:2] != other.stated_rank[:2]:
            return False
        if (self.lead > MAX_CLOCK_LEAD) != (other.lead > MAX_CLOCK_LEAD):
            return self.lead > MAX_CLOCK_LEAD and other.received_at >= self.received_at
        return bool(other.lead) and timedelta() < other.checked_at - self.checked_at < self.lead

    def has_same_content(self, other: "Result") -> bool:
        return (self.value, self.parts, self.truth) == (other.value, other.parts, other.truth)


class Tie(Exception):
    """Two outcomes differ, and nothing says which is right."""


def effective(history: Sequence[Result]) -> Result | None:
    """Return the outcome that stands: the highest in rank that gives way to no other."""
    if len(history) < 2:  # nearly always, and ranking is most of the cost
        return history[0] if history else None
    ranked = sorted(history, key=lambda result: result.rank, reverse=True)
    return next(one for one in ranked if not (one.lead and any(map(one.gives_way_to, history))))


def explain_loss(loser: Result, winner: Result) -> str:
    """Say why an outcome is not the effective one."""
    if loser.worth < winner.worth:
        return "“not checked” never replaces a result" if loser.value is None else "it was volunteered"
    if loser.independent < winner.independent:
        return "it is self-reported, and the other is independent"
    if loser.checked_at is None:
        return "it has no date, and the other has"
    if loser.lead and loser.checked_at >= (winner.checked_at or EPOCH):
        return "it is dated later than it arrived, and the other came with it or after it"
    return "the other is dated later"


def admit(result: Result, history: Sequence[Result], correct_at: datetime | None = None) -> Result | None:
    """Return the entry to append to the history, or None for a duplicate. Raises `Tie`.

    With `correct_at`, an undated result that differs from the effective one is dated so that it wins.
    """
    current = effective(history)
    if current is None:
        return result
    if result.checked_at is None:
        if result.stated_rank[:2] == current.stated_rank[:2] and result.has_same_content(current):
            return None
        if correct_at and result.value is not None and current.value is not None:
            later = max(correct_at, current.ranked_at + MICROSECOND)
            return result._replace(checked_at=later, received_at=later)
    rival = next((earlier for earlier in history if earlier.stated_rank == result.stated_rank), None)
    if rival is None:
        return result
    if result.has_same_content(rival):
        return None
    raise Tie


def counted(history: Sequence[Result], sample_rank: float | None) -> Result | None:
    """Return the outcome that is evidence, if any is.

    Under sampling, which gives a claim its `sample_rank`, only an independent review of a drawn claim counts.
    Any other outcome was selected by something that cannot be weighted for.
    """
    if sample_rank is None and len(history) == 1:  # nearly always
        return None if history[0].volunteered else history[0]
    if sample_rank is None:
        return effective([one for one in history if not one.volunteered])
    return effective([one for one in history if sample_rank < 1 and one.independent and not one.volunteered])


def status_of(
    history: Sequence[Result],
    excluded: str | None = None,
    abstained: bool = False,
    is_repeat: bool = False,
    sample_rank: float | None = None,
) -> str:
    """Return a claim's status. This is the one rule for which claims count: only the resolved do."""
    if excluded or abstained or is_repeat:
        return "excluded" if excluded else "abstained" if abstained else "repeat"
    if not history:
        return "pending"
    if result := counted(history, sample_rank):
        return "unchecked" if result.value is None else "resolved"
    return "volunteered" if any(one.value is not None for one in history) else "pending"
