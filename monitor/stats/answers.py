"""When two answers count as the same."""

from collections.abc import Iterable


def normalised(answer: str) -> str:
    return answer.strip().casefold()


def agree(answers: Iterable[str]) -> bool:
    return len({normalised(answer) for answer in answers}) <= 1
