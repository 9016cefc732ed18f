"""Rules that parse durations."""

import re
from collections.abc import Iterator
from decimal import Decimal

from monitor.wording.numbers import FRACTIONS, NUMBER, digits
from monitor.wording.speech import Speech, lead_in, phrase
from monitor.wording.values.base import RANGE_START, STANDS_ALONE, Kind, Mention, Value, range_start, rule

# Each unit's size. A month has no fixed number of days, so months and seconds are never compared.
UNITS = {
    "second": (1, "seconds"),
    "minute": (60, "seconds"),
    "hour": (3_600, "seconds"),
    "day": (86_400, "seconds"),
    "week": (604_800, "seconds"),
    "fortnight": (1_209_600, "seconds"),
    "month": (1, "months"),
    "year": (12, "months"),
}
_SHORT_UNITS = {"sec": "second", "min": "minute", "hr": "hour", "h": "hour", "wk": "week", "yr": "year"}
UNIT = rf"(?:{'|'.join([*UNITS, *_SHORT_UNITS])})s?"
_COUNTS = {
    **dict.fromkeys(["3 quarters of an", "3/4 of an", "3/4"], "0.75"),
    **dict.fromkeys(["a quarter of an", "quarter of an", "a quarter", "quarter", "1/4", "¼"], "0.25"),
    **dict.fromkeys(["half an", "half a", "a half", "half", "1/2", "½"], "0.5"),
    **dict.fromkeys(["an", "a"], "1"),
}
_COUNT = "|".join([*_COUNTS, NUMBER])
_DAYS = "business|working|work|calendar"
_IN_NEXT_UNIT = {"second": 60, "minute": 60, "hour": 24, "day": 7, "month": 12}

# "A day" is a length in "within a day", but not in "twice a day" or "have a day off".
_LENGTH_BEFORE = lead_in(
    "in|within|for|takes?|took|lasts?|about|around|roughly|approximately|than|to|after|is|be|it's|that's"
    "|of|least|most|under|over|wait|allow|need|only|just|:"
)
_LENGTH_AFTER = phrase("before|after|ago|later|early|earlier|late|from|ahead|in advance|or so|long|to")
_SMALL_TALK = lead_in(
    "(?:do you have|have you got|got|spare|give me|hold on|hang on|bear with me)(?: for)?(?: just)?"
    "(?: about| roughly)?"
)
_MEASURED = lead_in("within|takes?|lasts?|every|is")
_SOME_DAY = phrase(r"(?:i|we|you)(?:'ll)?|soon")
_AGE = phrase("old|olds|of age")


def duration(count: Decimal, unit: str, days: str | None = None) -> Value:
    size, measure = UNITS[unit]
    business = None if days is None else days != "calendar"
    label = " ".join(filter(None, [digits(count), days, unit if count == 1 else f"{unit}s"]))
    return Value(Kind.DURATION, ((count * size, measure), business), label)


def _unit(spelling: str) -> str:
    singular = spelling.removesuffix("s")
    return _SHORT_UNITS.get(singular, singular)


@rule(
    r"(?P<count>\d{1,6}|an?) (?:(?:hours?|hrs?|h)(?: and)? (?P<minute>[0-5]?\d)(?: (?:minutes?|mins?|m)"
    rf"|{STANDS_ALONE})|(?:minutes?|mins?)(?: and)? (?P<second>[0-5]?\d) sec(?:ond)?s?"
    r"|days? and (?P<hour>1?\d|2[0-3]) hours?|weeks?(?: and)? (?P<day>[1-6]) days?"
    r"|years?(?: and)? (?P<month>\d|1[01]) months?)"
)
def in_two_units(match: re.Match[str], speech: Speech) -> Iterator[Mention]:
    """Parse "1 hour 30 minutes" or "2 weeks and 3 days"."""
    unit = match.lastgroup or ""
    count = Decimal(_COUNTS.get(match["count"], match["count"])) * _IN_NEXT_UNIT[unit] + int(match[unit])
    if not speech.precedes(_AGE, match.end()):
        yield Mention(match.span(), (duration(count, unit),))


@rule(
    rf"{RANGE_START}(?P<length>(?P<count>{_COUNT}) (?:(?:more|full|whole|extra) )?(?:(?P<days>{_DAYS}) )?"
    rf"(?P<unit>{UNIT})(?= )(?: (?P<more>and a half|and a quarter)(?! {UNIT} ))?)"
)
def in_one_unit(match: re.Match[str], speech: Speech) -> Iterator[Mention]:
    """Parse "90 minutes", "half an hour" or "3 to 5 business days"."""
    unit = _unit(match["unit"])
    count = Decimal(_COUNTS.get(match["count"], match["count"])) + FRACTIONS.get(match["more"], 0)
    if _is_figure_of_speech(match, speech, count, unit):
        return
    if lows := range_start(match, speech, count):
        yield Mention(match.span("low"), (duration(lows[-1], unit, match["days"]),))
    yield Mention(match.span("length"), (duration(count, unit, match["days"]),))


def _is_figure_of_speech(match: re.Match[str], speech: Speech, count: Decimal, unit: str) -> bool:
    """Return whether the words are an idiom or an age, such as "one second" or "5 years old"."""
    if speech.precedes(_AGE, match.end()):
        return True
    if unit in ("second", "minute") and speech.follows(_SMALL_TALK, match.start()):
        return True
    if count != 1:
        return False
    if unit in ("second", "minute"):
        return match["count"] == "a" or not speech.follows(_MEASURED, match.start())
    if match["count"] not in ("a", "an"):
        return (
            unit == "day" and speech.opens_clause(match.start()) and speech.precedes(_SOME_DAY, match.end())
        )
    opens_sentence = match.start() == 1 or speech.text[match.start() - 2] == "."
    return not (
        opens_sentence
        or speech.follows(_LENGTH_BEFORE, match.start())
        or speech.precedes(_LENGTH_AFTER, match.end())
    )
