"""Compares answers as text, ignoring case and outer spaces."""

from collections.abc import Iterable

# An answer whose text was erased is this and a number, which no stored answer can be.
ERASED = "\0"


def normalised(answer: str) -> str:
    return answer.strip().casefold()


def agree(answers: Iterable[str]) -> bool:
    """Return whether all the answers are the same."""
    return len({normalised(answer) for answer in answers}) <= 1
