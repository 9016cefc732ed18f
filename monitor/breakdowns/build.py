"""Chooses a breakdown by its public name."""

from collections.abc import Callable

from monitor.breakdowns.answers import by_candidate_rank, by_part
from monitor.breakdowns.second_view import by_agreement
from monitor.breakdowns.selection import Selection, tag_key
from monitor.breakdowns.shape import Breakdown
from monitor.breakdowns.signals import by_signal
from monitor.breakdowns.slices import by_check, by_slice

BY_FIELD: dict[str, Callable[[Selection], Breakdown]] = {
    "verified": by_check,
    "parts": by_part,
    "signals": by_signal,
    "candidates": by_candidate_rank,
}


def breakdown(selection: Selection, by: str, within: str = "class") -> Breakdown:
    """Compute the breakdown named `by`. With `views`, each view's accuracy is sliced by `within`."""
    if by == "views":
        return by_agreement(selection, tag_key(within))
    return BY_FIELD[by](selection) if by in BY_FIELD else by_slice(selection, tag_key(by))
