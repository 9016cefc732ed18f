"""Rules that parse dates and weekdays. "Tomorrow" is not parsed, since a transcript has no date."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import date

from monitor.wording.speech import Speech, lead_in, phrase
from monitor.wording.values.amounts import CURRENCY
from monitor.wording.values.base import STANDS_ALONE, UP_TO, Kind, Mention, Value, rule
from monitor.wording.values.durations import UNIT

# Not from the calendar module, whose names follow the server's locale.
_MONTHS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_MONTH_NUMBERS = {name[:3]: number for number, name in enumerate(_MONTHS, 1)}
_WEEKDAY_NUMBERS = {name[:3]: number for number, name in enumerate(_WEEKDAYS)}

_MONTH = "|".join([*_MONTHS, "sept", *_MONTH_NUMBERS])
_WEEKDAY = "|".join([*_WEEKDAYS, "tues", "weds", "thurs", "thur", *_WEEKDAY_NUMBERS])
_DAY_NUMBER = r"(?:3[01]|[12]\d|0?[1-9])"
_ORDINAL = rf"(?:{_DAY_NUMBER}th|second)"
_NO_UNIT = rf"(?= )(?! (?:{CURRENCY}|{UNIT}|%|percent|am|pm|oclock|business) (?!\d))"
_DAY = rf"(?:{_ORDINAL}|{_DAY_NUMBER}{_NO_UNIT})"
_YEAR = rf"(?:19|20) ?\d\d{_NO_UNIT}"
_AND_YEAR = rf"(?:(?: ,| of| -)? (?P<year>{_YEAR}))?"
_UP_TO = rf"(?:{UP_TO}|and)"

_WHEN = "on|by|until|till|before|after|from|since|due|starting|through"
_DATE_BEFORE = lead_in(rf"{_WHEN}|for|is|date(?: is| :)?|(?:{_WEEKDAY})(?: ,)?")
_WEEKDAY_BEFORE = lead_in(rf"(?:{_WEEKDAY})(?: ,)?")
_DAY_BEFORE = lead_in(rf"{_WHEN}|\d+th {_UP_TO}|(?:{_WEEKDAY})(?: ,)?")
_MONTH_BEFORE = lead_in(rf"{_WHEN}|in|of|next|last|early|late|mid")
_YEAR_BEFORE = lead_in("in|since|until|till|through|year")
_SUBJECT_BEFORE = lead_in("i|you|we|they|he|she|it|that|this|which")
_VERB_AFTER = phrase("i|we|be|not|have|also|still|need|want|take|work|apply")
_GREETING_BEFORE = lead_in(
    "happy|(?:have a|enjoy your|rest of your)(?: good| great| nice| lovely| wonderful)?"
)
_ALONE = re.compile(STANDS_ALONE)
_COUNTED_NOUN = phrase(
    "floor|street|st|avenue|ave|time|1|day|week|month|year|visit|call|attempt|try|payment|installment|item"
    "|option|question|step|door|exit|grade|anniversary|birthday|century|edition|session|dose|person|in line"
    rf"|thing|place|reminder|notice|of (?!(?:the|this|next|each|every) month)[a-z]+|{_WEEKDAY}"
)


def calendar_date(day: int | None, month: int | None = None, year: int | None = None) -> Value:
    if month is None:
        label = f"day {day} of the month" if day else str(year)
    else:
        label = " ".join(str(part) for part in (day, _MONTHS[month - 1].title(), year) if part)
    return Value(Kind.DATE, (day, month, year), label)


def weekday(number: int) -> Value:
    return Value(Kind.WEEKDAY, (number,), _WEEKDAYS[number].title())


def weekday_of(value: Value) -> Iterator[Value]:
    """Yield the weekday of a full date, and nothing for any other value."""
    match value.kind, value.parts:
        case Kind.DATE, (int(day), int(month), int(year)):
            with suppress(ValueError):
                yield weekday(date(year, month, day).weekday())


_WEEKDAY_RANGE = phrase(
    rf"({_WEEKDAY})s? (?:to|-|through|thru|until|till) ({_WEEKDAY})s?|(weekday|weekend)s?"
)


def weekdays_within(speech: Speech) -> Iterator[Value]:
    """Yield every day in a range such as "Monday to Friday" or "weekdays"."""
    for match in _WEEKDAY_RANGE.finditer(speech.text):
        names = {"weekday": ("mon", "fri"), "weekend": ("sat", "sun")}.get(match[3], (match[1], match[2]))
        first, last = (_WEEKDAY_NUMBERS[name[:3]] for name in names)
        yield from (weekday((first + step) % 7) for step in range((last - first) % 7 + 1))


def _day(spelling: str) -> int:
    return 2 if spelling == "second" else int(spelling.removesuffix("th"))


def _year(match: re.Match[str]) -> int | None:
    return int(match["year"].replace(" ", "")) if match["year"] else None


def _named_dates(match: re.Match[str], speech: Speech) -> Iterator[Mention]:
    """Yield the dates of a match that names its month, unless the month is the verb "may"."""
    if match["month"] == "may" and speech.as_written(match.span("month")) != "May":
        is_verb = speech.follows(_SUBJECT_BEFORE, match.start("month")) or speech.precedes(
            _VERB_AFTER, match.end()
        )
        if is_verb or not _ALONE.match(speech.text, match.end()):
            return
    month, year = _MONTH_NUMBERS[match["month"][:3]], _year(match)
    span = match.span("date") if match["other"] else match.span()
    yield Mention(span, (calendar_date(_day(match["day"]), month, year),))
    if match["other"]:
        yield Mention(match.span("other"), (calendar_date(_day(match["other"]), month, year),))


@rule(
    rf"(?<![$€£] )(?:(?P<other>{_DAY}) {_UP_TO} )?"
    rf"(?P<date>(?:the )?(?P<day>{_DAY})(?: day)?(?: of)? (?P<month>{_MONTH})(?= )(?! {_ORDINAL} )"
    rf"{_AND_YEAR})"
)
def day_first(match: re.Match[str], speech: Speech) -> Iterator[Mention]:
    return _named_dates(match, speech)


@rule(
    rf"(?P<date>(?P<month>{_MONTH})(?: the)? (?!(?:19|20) [0-3]\d{_NO_UNIT})(?P<day>{_DAY}))"
    rf"(?: {_UP_TO}(?: the)? (?P<other>{_DAY})(?:{STANDS_ALONE}|(?= {_YEAR})))?{_AND_YEAR}"
)
def month_first(match: re.Match[str], speech: Speech) -> Iterator[Mention]:
    return _named_dates(match, speech)


@rule(r"(?P<year>\d{4})[-/.](?P<month>1[0-2]|0?[1-9])[-/.]" rf"(?P<day>{_DAY_NUMBER})")
def year_first(match: re.Match[str], speech: Speech) -> Iterator[Mention]:
    yield Mention(match.span(), (calendar_date(int(match["day"]), int(match["month"]), _year(match)),))


@rule(rf"(?P<a>{_DAY_NUMBER})(?:[-/.](?=\d+[-/.])|/)(?P<b>{_DAY_NUMBER})(?:[-/.](?P<year>\d{{4}}|\d\d))?")
def numeric_date(match: re.Match[str], speech: Speech) -> Iterator[Mention]:
    """Parse a date such as 03/04/26, in both orders if both are valid. 1/2 and 24/7 are seldom dates."""
    first, second, year = int(match["a"]), int(match["b"]), _year(match)
    if year is None:
        is_date = speech.follows(_DATE_BEFORE, match.start()) or len(match["b"]) == 2
        if not is_date or match[0] == "24/7" or not _ALONE.match(speech.text, match.end()):
            return
    elif year < 100:
        year += 2000 if year < 50 else 1900
    orders = dict.fromkeys([(second, first), (first, second)])
    if readings := tuple(calendar_date(day, month, year) for day, month in orders if month <= 12):
        yield Mention(match.span(), readings)


@rule(rf"(?P<month>{'|'.join(_MONTHS)}|(?:{_MONTH})(?= {_YEAR})){_AND_YEAR}")
def month_only(match: re.Match[str], speech: Speech) -> Iterator[Mention]:
    # April and June are also people, and "may" and "march" verbs.
    if match["year"] or (
        speech.follows(_MONTH_BEFORE, match.start())
        and _ALONE.match(speech.text, match.end())
        and not (match["month"] == "may" and speech.precedes(_VERB_AFTER, match.end()))
    ):
        yield Mention(match.span(), (calendar_date(None, _MONTH_NUMBERS[match["month"][:3]], _year(match)),))


@rule(rf"(?P<year>{_YEAR}){STANDS_ALONE}")
def year_only(match: re.Match[str], speech: Speech) -> Iterator[Mention]:
    if speech.follows(_YEAR_BEFORE, match.start()):
        yield Mention(match.span(), (calendar_date(None, None, _year(match)),))


_TIME = phrase(r"\d\S*")
_OF_THE_MONTH = phrase("of (?:the|this|next|each|every) month")


@rule(rf"(?P<the>the )?(?P<day>{_ORDINAL})")
def day_only(match: re.Match[str], speech: Speech) -> Iterator[Mention]:
    """Parse "the 15th", unless it counts something, as in "the 15th floor"."""
    day, alone = _day(match["day"]), _ALONE.match(speech.text, match.end())
    if speech.precedes(_OF_THE_MONTH, match.end()):
        is_date = True
    elif speech.precedes(_COUNTED_NOUN, match.end()):
        is_date = False
    elif not match["the"]:
        has_digits = speech.as_written(match.span())[0].isdigit()
        is_date = bool(alone) and speech.follows(
            _DAY_BEFORE if has_digits else _WEEKDAY_BEFORE, match.start()
        )
    elif day <= 3 and speech.as_written(match.span("day")).isalpha():
        # "The first" and "the second" are mostly items of a list.
        is_date = bool(alone) and speech.follows(_DATE_BEFORE, match.start())
    else:
        is_date = (
            bool(alone) or speech.follows(_DATE_BEFORE, match.start()) or speech.precedes(_TIME, match.end())
        )
    if is_date:
        yield Mention(match.span(), (calendar_date(day),))


_DAY_ABBREVIATION = re.compile(r"Mon|Tues?|Weds?|Thu(?:rs?)?|Fri|Sat|Sun|[A-Z]{3,5}")
_PROPER_NAME = re.compile(r" (?!AM|PM|I\b|Jan|Feb|Mar|Apr|May|Ju[nl]|Aug|Sep|Oct|Nov|Dec)[A-Z][a-z]")


@rule(rf"(?P<name>{_WEEKDAY})(?:'?s)?")
def weekdays(match: re.Match[str], speech: Speech) -> Iterator[Mention]:
    if match["name"] not in _WEEKDAYS:
        # Neither "sat down" nor "Sun Valley" is a day.
        start, end = speech.written_span(match.span())
        if not _DAY_ABBREVIATION.match(speech.written, start) or _PROPER_NAME.match(speech.written, end):
            return
    if not speech.follows(_GREETING_BEFORE, match.start()) or not _ALONE.match(speech.text, match.end()):
        yield Mention(match.span(), (weekday(_WEEKDAY_NUMBERS[match["name"][:3]]),))
