"""Rules that parse times of day. Time zones are not compared."""

import re
from collections.abc import Iterator

from monitor.wording.speech import Speech, lead_in
from monitor.wording.values.amounts import spoken_pair
from monitor.wording.values.base import (
    CONSUMED,
    LABEL_BEFORE,
    STANDS_ALONE,
    UP_TO,
    Kind,
    Mention,
    Value,
    rule,
)

_HALF_DAY = 12 * 60
_HOUR = r"(?:1[0-2]|0?[1-9])"
_MINUTE = r"[0-5]\d"
_PART_OF_DAY = (
    r"(?:am|pm|noon|midday|midnight|tonight|at night"
    r"|(?:in the|this|tomorrow|that|(?:on )?[a-z]+day) (?:morning|afternoon|evening|night))"
)
# Only "pm" and its like are part of the value: the Friday of "two on Friday afternoon" is another.
_SUFFIX = (
    rf"(?P<oclock> oclock)?(?:(?= (?P<part>{_PART_OF_DAY}) )"
    r"(?: (?:am|pm|noon|midday|midnight|at night|in the [a-z]+))?)?"
)
_WHEN = "at|by|until|till|til|before|after|from|closer to|@"
_ROUGHLY = "(?: (?:about|around|roughly|approximately|exactly|maybe|probably))?"
_TIME_BEFORE = lead_in(
    rf"(?:{_WHEN}|(?:starts?|begins?|ends?|opens?|closes?|arrive|come|there|here) (?:around|about)){_ROUGHLY}"
)
_SPAN_BEFORE = lead_in("from|between|open|hours(?: are| :)?|(?:[a-z]+days?|fri|sat|sun)(?: ,| :)?")
_MORNING_BEFORE = lead_in(rf"morning(?: ,)? (?:{_WHEN}){_ROUGHLY}")
_LATER_BEFORE = lead_in(rf"(?:afternoon|evening|tonight)(?: ,)? (?:{_WHEN}){_ROUGHLY}")
_SCALE_BEFORE = lead_in("scale(?: of| from)?|rate [a-z ]+ from|ages?(?: from)?")
_ALONE = re.compile(STANDS_ALONE)


def clock_time(minutes: int, afternoon: bool | None) -> Value:
    """Build a time from the minutes after twelve o'clock. `afternoon` is None if the speaker did not say."""
    if afternoon is not None and minutes < 0:
        afternoon = not afternoon  # A quarter to noon is in the morning.
    minutes %= _HALF_DAY
    suffix = {None: "", False: " am", True: " pm"}[afternoon]
    return Value(Kind.TIME, (minutes, afternoon), f"{minutes // 60 or 12}:{minutes % 60:02}{suffix}")


def _is_afternoon(hour: str, match: re.Match[str], speech: Speech) -> bool | None:
    part = match["part"] or ""
    if int(hour) > 12 or int(hour) == 0:
        return 12 < int(hour) < 24
    if part.endswith("night"):
        return 5 <= int(hour) < 12
    if part:
        return not part.endswith(("am", "morning"))
    if hour.startswith("0") or speech.follows(_MORNING_BEFORE, match.start()):
        return False
    return True if speech.follows(_LATER_BEFORE, match.start()) else None


def _time(hour: str, minutes: int, match: re.Match[str], speech: Speech) -> Value:
    return clock_time(int(hour) % 12 * 60 + minutes, _is_afternoon(hour, match, speech))


@rule(
    r"(?:(?:a )?(?P<quarter>quarter)|half|(?<!\d )(?P<count>[1-5]?\d)(?P<unit> minutes?)?)"
    r" (?P<way>past|after|to|till|til|(?<=quarter )(?:of|before))"
    rf"(?: (?P<hour>{_HOUR})(?= )|(?= (?:noon|midday|midnight) )){_SUFFIX}"
)
def past_or_to(match: re.Match[str], speech: Speech) -> Iterator[Mention]:
    """Parse "half past two" or "ten to four"."""
    if not (match["part"] or match["oclock"] or _ALONE.match(speech.text, match.end())):
        return
    if match["count"] and match["way"] != "past" and not match["unit"]:
        # "Ten to two" is a time; "10 to 2" and "from ten to two" are opening hours.
        spoken = speech.as_written(match.span("count"))[0].isalpha()
        if not spoken or int(match["count"]) % 5 or speech.follows(_SPAN_BEFORE, match.start()):
            return
    minutes = int(match["count"] or (15 if match["quarter"] else 30))
    offset = minutes if match["way"] in ("past", "after") else -minutes
    yield Mention(match.span(), (_time(match["hour"] or "12", offset, match, speech),))


@rule(
    rf"(?:(?<=at )|(?<=by )|(?=oh |0|1[3-9][03]0 ))(?:oh |0 ?)?"
    rf"(?P<hour>2[0-3]|1?\d) ?(?P<minute>{_MINUTE}) (?:hours|hrs)"
)
def military(match: re.Match[str], speech: Speech) -> Iterator[Mention]:
    hour = int(match["hour"])
    yield Mention(match.span(), (clock_time(hour % 12 * 60 + int(match["minute"]), hour >= 12),))


@rule(
    rf"(?:(?P<low>{_HOUR}) (?:{UP_TO}|and) )?"
    rf"(?P<time>(?P<half>half )?(?P<hour>2[0-4]|[01]?\d)"
    rf"(?:(?P<mark>[:. ]|(?=\d\d [ap]m))(?P<minute>{_MINUTE})(?::{_MINUTE}(?:\.\d+)?)?)?(?= ){_SUFFIX})"
)
def hour_and_minute(match: re.Match[str], speech: Speech) -> Iterator[Mention]:
    """Parse "2:30 pm", "two thirty", "at two" or "2 to 4 pm"."""
    explicit = match["part"] or match["oclock"] or match["mark"] == ":"
    if not explicit and not _is_time_by_context(match, speech):
        return
    minutes = 30 if match["half"] else int(match["minute"] or 0)
    time = _time(match["hour"], minutes, match, speech)
    if match["low"] and not speech.follows(LABEL_BEFORE, match.start()):
        low = int(match["low"]) % 12 * 60
        # "Two to four pm" starts in the afternoon; "nine to five pm" does not say.
        same_half = low < int(match["hour"]) % 12 * 60 + minutes and int(match["hour"]) <= 12
        afternoon = _is_afternoon(match["hour"], match, speech) if same_half else None
        yield Mention(match.span("low"), (clock_time(low, afternoon),))
    could_be_price = not explicit and match["mark"] == " " and not speech.follows(_TIME_BEFORE, match.start())
    prices = spoken_pair(match["hour"], match["minute"]) if could_be_price else ()
    yield Mention(match.span("time"), (time, *prices))


def _is_time_by_context(match: re.Match[str], speech: Speech) -> bool:
    start = match.start()
    if not _ALONE.match(speech.text, match.end()) or speech.follows(LABEL_BEFORE, start):
        return False
    if match["mark"] == " " or (match["half"] and int(match["hour"]) <= 12):
        return True
    if (not match["minute"] and not 1 <= int(match["hour"]) <= 12) or speech.follows(_SCALE_BEFORE, start):
        return False
    if match["low"] and speech.follows(_SPAN_BEFORE, start):
        return True
    return speech.follows(_TIME_BEFORE, start) or speech.text.startswith(" ish ", match.end())


@rule(rf"(?:(?P<low>{_HOUR}) (?:{UP_TO}|and) )?(?P<name>noon|midday|midnight)")
def noon_or_midnight(match: re.Match[str], speech: Speech) -> Iterator[Mention]:
    if match["low"]:
        yield Mention(match.span("low"), (clock_time(int(match["low"]) * 60, None),))
    yield Mention(match.span("name"), (clock_time(0, match["name"] != "midnight"),))


_CLOCK_BEFORE = lead_in(rf"(?:am|pm|noon|oclock|\d+[:. ]\d\d) (?:{UP_TO}|and)")


@rule(rf"(?<={CONSUMED} )\S+ (?P<hour>{_HOUR}){STANDS_ALONE}")
def range_end(match: re.Match[str], speech: Speech) -> Iterator[Mention]:
    """Parse the bare hour that ends a range, such as the five of "9 am to five"."""
    if speech.follows(_CLOCK_BEFORE, match.start("hour")):
        yield Mention(match.span("hour"), (clock_time(int(match["hour"]) * 60, None),))
