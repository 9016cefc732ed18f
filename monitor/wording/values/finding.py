"""Runs the readers over a text."""

from collections.abc import Iterator
from decimal import Decimal
from itertools import islice

from monitor.core import limits
from monitor.core.errors import TooLarge
from monitor.wording.numbers import NUMBER
from monitor.wording.speech import Speech, lead_in, phrase
from monitor.wording.values import amounts, dates, durations, times
from monitor.wording.values.base import LABEL, STANDS_ALONE, TAKEN, Mention, Value

# Words go to the first rule that reads them, so rules that see a unit come before rules that go by context.
_RULES = (
    dates.year_first,
    dates.day_first,
    dates.month_first,
    amounts.unit_last,
    amounts.sign_first,
    amounts.coins_only,
    amounts.percentages,
    times.past_or_to,
    times.military,
    durations.in_two_units,
    durations.in_one_unit,
    dates.in_figures,
    dates.month_only,
    dates.year_only,
    dates.day_only,
    amounts.long_spoken_price,
    amounts.price_without_currency,
    times.on_the_clock,
    times.noon_or_midnight,
    times.end_of_hours,
    amounts.pair_that_is_no_time,
    dates.weekdays,
)
_BARE_NUMBER = phrase(rf"{NUMBER}{STANDS_ALONE}")
_PRONOUN = lead_in("the|that|this|which|no|any|other|good|last|next")


def find_values(speech: Speech) -> list[Mention]:
    """The values in the order spoken. Their spans are places in `speech.text`."""
    unread = speech.text
    found: list[Mention] = []
    for rule in _RULES:
        read = (each for match in rule.pattern.finditer(unread) for each in rule.read(match, speech))
        if mentions := list(islice(read, limits.CALL_VALUES + 1)):
            found += mentions
            check_count(len(found))
            unread = _without(unread, mentions)
    return sorted(found, key=lambda mention: mention.span)


def check_count(values: int) -> None:
    if values > limits.CALL_VALUES:
        raise TooLarge(
            f"The call passes the limit of {limits.CALL_VALUES:,} values. Audit one call at a time."
        )


def implied_values(speech: Speech, mentions: list[Mention]) -> Iterator[Value]:
    """What a speaker gave without spelling it out. "How about three?" is ground for "3 pm it is"."""
    yield from dates.weekdays_within(speech)
    for mention in mentions:
        yield from dates.weekday_of(mention.readings[0])
    bare_numbers = {
        Decimal(match[0])
        for match in _BARE_NUMBER.finditer(_without(speech.text, mentions))
        if not speech.follows(LABEL, match.start()) and not speech.follows(_PRONOUN, match.start())
    }
    for number in bare_numbers:
        yield amounts.amount(number)
        yield amounts.percentage(number)
        if number in range(1, 366):
            yield from (durations.duration(number, unit) for unit in durations.UNITS)
        if number in range(1, 13):
            yield times.clock_time(int(number) * 60, None)
        if number in range(1, 32):
            yield dates.calendar_date(int(number))


def _without(text: str, mentions: list[Mention]) -> str:
    pieces, position = [], 0
    for start, end in sorted(mention.span for mention in mentions):
        pieces += [text[position:start], TAKEN * (end - start)]
        position = end
    return "".join([*pieces, text[position:]])
