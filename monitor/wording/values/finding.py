"""Finds the values in speech, by running every parsing rule in order."""

from collections.abc import Iterator, Sequence
from decimal import Decimal
from itertools import islice

from monitor.core import limits
from monitor.core.errors import TooLarge
from monitor.wording.numbers import NUMBER
from monitor.wording.speech import Speech, lead_in, phrase
from monitor.wording.values import amounts, dates, durations, times
from monitor.wording.values.base import CONSUMED, LABEL_BEFORE, STANDS_ALONE, Mention, Value

# The first rule to match consumes the words, so rules that need a unit come before those that use context.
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
    dates.numeric_date,
    dates.month_only,
    dates.year_only,
    dates.day_only,
    amounts.long_spoken_price,
    amounts.price_without_currency,
    times.hour_and_minute,
    times.noon_or_midnight,
    times.range_end,
    amounts.spoken_price_pair,
    dates.weekdays,
)
_BARE_NUMBER = phrase(rf"{NUMBER}{STANDS_ALONE}")
_DETERMINER_BEFORE = lead_in("the|that|this|which|no|any|other|good|last|next")


def find_values(speech: Speech) -> list[Mention]:
    """Return the values in the order spoken. Their spans are positions in `speech.text`."""
    unread = speech.text
    found: list[Mention] = []
    for rule in _RULES:
        read = (each for match in rule.pattern.finditer(unread) for each in rule.read(match, speech))
        if mentions := list(islice(read, limits.CALL_VALUES + 1)):
            found += mentions
            check_count(len(found))
            unread = mark_consumed(unread, mentions)
    return sorted(found, key=lambda mention: mention.span)


def check_count(values: int) -> None:
    if values > limits.CALL_VALUES:
        raise TooLarge(
            f"The call is over the limit of {limits.CALL_VALUES:,} values. Audit one call at a time."
        )


def implied_values(speech: Speech, mentions: list[Mention]) -> Iterator[Value]:
    """Yield the values that a speaker implied. "How about three?" supports a later "3 pm it is"."""
    yield from dates.weekdays_within(speech)
    for mention in mentions:
        yield from dates.weekday_of(mention.readings[0])
    bare_numbers = {
        Decimal(match[0])
        for match in _BARE_NUMBER.finditer(mark_consumed(speech.text, mentions))
        if not speech.follows(LABEL_BEFORE, match.start())
        and not speech.follows(_DETERMINER_BEFORE, match.start())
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


def mark_consumed(text: str, mentions: Sequence[Mention]) -> str:
    """Overwrite each mention with CONSUMED, keeping the positions of everything else."""
    pieces, position = [], 0
    for start, end in sorted(mention.span for mention in mentions):
        pieces += [text[position:start], CONSUMED * (end - start)]
        position = end
    return "".join([*pieces, text[position:]])
