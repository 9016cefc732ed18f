"""What a value means, whatever its spelling, and which values fit which."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from enum import StrEnum
from itertools import product


class Kind(StrEnum):
    AMOUNT = "amount"
    PERCENTAGE = "percentage"
    DURATION = "duration"
    DATE = "date"
    WEEKDAY = "weekday"
    TIME = "time"


@dataclass(frozen=True, slots=True)
class Value:
    kind: Kind
    # The most telling part comes first (a date's day, then its month); None is a part left unsaid.
    parts: tuple[Hashable, ...]
    label: str = field(compare=False)


_ANY = object()


class KnownValues:
    """A set of values, searched in constant time.

    A value fits a known one that gives its most telling part and contradicts none of the others.
    So "the 15th" and "March 15th" fit each other, and "in March" is no ground for "March 15th".
    """

    def __init__(self) -> None:
        self._keys: set[tuple[object, ...]] = set()

    def add(self, values: Iterable[Value]) -> None:
        for value in values:
            self._keys.update(product([value.kind], *((part, _ANY) for part in value.parts)))

    def fits(self, value: Value) -> bool:
        choices: list[tuple[object, ...]] = []
        most_telling = True
        for part in value.parts:
            if part is None:
                choices.append((_ANY,))
            else:
                choices.append((part,) if most_telling else (part, None))
                most_telling = False
        return not self._keys.isdisjoint(product([value.kind], *choices))
