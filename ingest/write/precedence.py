"""Decides which of a claim's outcomes is the effective one. A replayed message undoes nothing."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from monitor.core.times import EPOCH, MICROSECOND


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

    def has_same_content(self, other: "Result") -> bool:
        return (self.value, self.parts, self.truth) == (other.value, other.parts, other.truth)


class Tie(Exception):
    """Two outcomes differ, and nothing says which is right."""


def effective(history: Sequence[Result]) -> Result | None:
    """Return the outcome that stands: the one that ranks highest."""
    if len(history) < 2:  # nearly always, and ranking is most of the cost
        return history[0] if history else None
    return max(history, key=lambda result: result.rank)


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
