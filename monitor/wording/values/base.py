"""The types that describe a value whatever its spelling, and the helpers that all parsing rules share."""

import re
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from decimal import Decimal
from enum import StrEnum
from itertools import product

from monitor.wording.numbers import NUMBER
from monitor.wording.speech import Span, Speech, lead_in, phrase


class Kind(StrEnum):
    AMOUNT = "amount"
    PERCENTAGE = "percentage"
    DURATION = "duration"
    DATE = "date"
    WEEKDAY = "weekday"
    TIME = "time"


@dataclass(frozen=True, slots=True)
class Value:
    """What an amount, date or other value means, independent of how it was spelled."""

    kind: Kind
    # The most specific part comes first (a date's day, then its month); None is a part left unsaid.
    parts: tuple[Hashable, ...]
    label: str = field(compare=False)


_ANY = object()


class KnownValues:
    """A set of values that matches partial ones, in constant time.

    A value fits a known one that has its most specific part and contradicts none of the others.
    So "the 15th" and "March 15th" fit each other, but "March 15th" does not fit a known "in March".
    """

    def __init__(self) -> None:
        self._keys: set[tuple[object, ...]] = set()

    def add(self, values: Iterable[Value]) -> None:
        for value in values:
            self._keys.update(product([value.kind], *((part, _ANY) for part in value.parts)))

    def fits(self, value: Value) -> bool:
        choices: list[tuple[object, ...]] = []
        most_specific = True
        for part in value.parts:
            if part is None:
                choices.append((_ANY,))
            else:
                choices.append((part,) if most_specific else (part, None))
                most_specific = False
        return not self._keys.isdisjoint(product([value.kind], *choices))


@dataclass(frozen=True, slots=True)
class Mention:
    """A value found in speech, with its span in `Speech.text`."""

    span: Span
    # More than one where the words are ambiguous, as in 03/04 or "four fifty"; the likeliest is first.
    readings: tuple[Value, ...]

    @property
    def kind(self) -> Kind:
        return self.readings[0].kind


Reader = Callable[[re.Match[str], Speech], Iterable[Mention]]


@dataclass(frozen=True)
class Rule:
    pattern: re.Pattern[str]
    read: Reader


def rule(pattern: str) -> Callable[[Reader], Rule]:
    """Decorate a function that parses each match of `pattern` into mentions."""
    return lambda read: Rule(phrase(pattern), read)


# Overwrites text that an earlier rule has parsed, so that later rules skip it.
CONSUMED = "§"

# Words that show a number is not a count: "at two then" and "at two on Friday", unlike "at two clinics".
_NON_NOUNS = (
    "a|after|also|an|and|are|as|at|back|because|before|but|by|did|do|does|each|every|exactly|for|from|i|if"
    "|in|instead|is|ish|it|looks|maybe|next|not|now|ok|okay|on|or|per|please|plus|right|sharp|should|since"
    "|so|sounds|still|suits|thanks|that|the|then|there|this|though|through|till|to|today|tomorrow|tonight"
    "|too|unless|until|was|we|when|which|will|with|work|works|would|yes|you"
    "|eastern|central|mountain|pacific|[ecmp][sd]?t|(?:mon|tues|wednes|thurs|fri|satur|sun)days?"
)
STANDS_ALONE = rf"(?= (?:$|[^a-z\d%]|(?:{_NON_NOUNS})(?:'[a-z]+)? ))"

# Words that make a number a label and not a quantity, as in "room 12".
LABEL_BEFORE = lead_in(
    "(?:room|suite|floor|unit|apartment|gate|door|flight|route|highway|bus|box|number|no|#|extension|ext|code"
    "|option|press|dial|step|order|invoice|ticket|version|chapter|page|line|level|size|age|aged|table"
    "|party of|table for)(?: is| :)?"
)

UP_TO = "(?:to|-|or|through|thru|until|till)"
# The start of a range whose unit comes only at its end: "three to" in "three to five days".
RANGE_START = rf"(?:(?P<low>(?<=between ){NUMBER}(?= and )|{NUMBER}(?= {UP_TO} )) \S+ )?"


def range_start(match: re.Match[str], speech: Speech, high: Decimal) -> list[Decimal]:
    """Return the possible starts of a range, likeliest first: 200, then 2, for "two to three hundred"."""
    if match["low"] is None or speech.follows(LABEL_BEFORE, match.start()):
        return []
    low = Decimal(match["low"])
    scaled = [low * scale for scale in (10**6, 1_000, 100) if high % scale == 0 and 0 < low * scale < high]
    return [*scaled[:1], low] if low < high else []
