"""Masks phone, card and account numbers, written or spoken, and keeps the values that are audited."""

import re
from collections.abc import Iterable, Iterator

from monitor.wording.numbers import ONES, TEENS, TENS

MASK = "[masked]"

# Seven digits is the shortest phone number. Fewer are masked only after a cue such as "account number".
_MIN_DIGITS = 7
_MIN_DIGITS_AFTER_CUE = 3
_CUE_WINDOW_CHARS = 60

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_UNIT = (
    r"(?:%|[€£](?!\d)|(?:percent|dollars?|bucks|euros?|pounds?|rupees|yen|cents|usd|eur|gbp"
    r"|[ap]\.?m|o['’]clock|(?:business\s)?(?:second|minute|hour|day|week|month|year)s?)\b)"
)
_SPOKEN = rf"(?:{TEENS}|(?:{TENS})(?:[ -](?:{ONES})\b)?|{ONES}|zero|hundred|thousand)\b"
# Rules out the tail of a longer number, as in "415 555 1230 hours are nine to five".
_NUMBER_START = r"(?<![\d.-])(?<!\d{3}\s)(?<!\d\)\s)"
_AUDITED_VALUE = rf"""
      (?:[$€£₹¥]|\b(?:usd|eur|gbp))\s?\d[\d,.]{{0,18}}(?:\s?[-–]\s?\d[\d,.]{{0,9}})?
    | (?<![\d.-])(?:(?:19|20)\d\d[-/.][01]?\d[-/.][0-3]?\d|[0-3]?\d[-/.][0-3]?\d[-/.](?:19|20)\d\d)
      (?![-/.]?\d)
    | (?<!\d)[0-2]?\d:[0-5]\d(?::[0-5]\d)?
    | (?<![\d.])[0-2]?\d\.[0-5]\d\s?[-–]\s?[0-2]?\d\.[0-5]\d(?![-.]?\d)
    | (?<![\d,])[1-9]\d{{0,2}}(?:,\d{{3}}){{1,2}}(?:\.\d\d)?(?!,?\d)
    | (?<![\d.-])[1-9]\d?\s?{_UNIT}
    | {_NUMBER_START}[1-9]\d{{0,8}}(?:\.\d{{1,4}})?\s?{_UNIT}
    | {_NUMBER_START}[1-9]\d{{0,3}}0[-–][1-9]\d{{0,3}}0\s?{_UNIT}
    | {_NUMBER_START}(?:[1-9]\d{{2,6}}\.\d\d|20[0-4]\d[-–/]20[0-4]\d)(?![-.]?\d)
    | \b{_MONTH}\s(?:{_SPOKEN},?\s)?(?:nineteen|twenty|two\sthousand)\s{_SPOKEN}
    | \b(?:(?:{ONES}|ten|eleven|twelve)[ -](?=(?:{TEENS}|{TENS})\b))?
      {_SPOKEN}(?:\s(?:hundred|thousand)\b)?\s{_UNIT}
    | \b{_MONTH}\s[0-3]?\d(?:,?\s(?:19|20)\d\d)?(?![-.]?\d)
    | \b{_MONTH},?\s(?:19|20)\d\d(?![-.]?\d)
"""
_DIGIT_GROUP = (
    rf"(?!{_AUDITED_VALUE})(?:\d++(?!(?:st|nd|rd|th)\b)|\b(?:{_SPOKEN}|(?:oh|o|double|triple)\b(?!['’])))"
)
# Atomic groups, since Python before 3.11.5 gets a possessive repeat of a group wrong.
_GAP = r"(?>(?:[\s.,/()…\u2010-\u2014-]|\b(?:dash|hyphen|dot|uh|um|then|and\sthen)\b){0,6})"
_SCAN = re.compile(
    rf"""
    (?=[\d$€£₹¥+(]|\b\w)(?:
      (?P<iban>\b(?-i:[A-Z]{{2}}\d\d(?:\s?[A-Z\d]{{4}}){{3,7}}(?:\s?\d{{1,3}})?)\b)
    | (?P<value>{_AUDITED_VALUE})
    | (?P<run>(?:\+|\((?=\d{{2,4}}\)))?{_DIGIT_GROUP}(?>(?:{_GAP}{_DIGIT_GROUP})*))
    )
    """,
    re.IGNORECASE | re.VERBOSE,
)
_PART = re.compile(rf"\d+|\b(?:{_SPOKEN}|(?:oh|o|double|triple)\b)", re.IGNORECASE)
_ONE_DIGIT = re.compile(rf"\d|{ONES}|zero|oh?|double|triple", re.IGNORECASE)
_CUE = (
    r"\b(?:(?:account|acct|a/c|card|phone|cell|mobile|routing)\.?(?:\s(?:number|no\b\.?|id\b))?"
    r"|(?:member|membership|policy|customer|callback|my|your|the|our|that)\s(?:number|id\b|\#)"
    r"|sort\scode|security\scode|cvv|cvc|pin"
    r"|iban|ssn|social\ssecurity(?:\snumber)?|last\s(?:four|4)(?:\sdigits)?|end(?:s|ing)\s(?:in|with))"
)
_CUE_BEFORE = re.compile(
    rf"{_CUE}(?:[\s:#=,.…\"-]|\b(?:is|it's|was|are|ending|reads|uh|um)\b)*(?-i:[A-Z]{{1,4}}[ -]?)?$",
    re.IGNORECASE | re.VERBOSE,
)
_ASKS_FOR_NUMBER = re.compile(
    r"\b(?:account|card|phone|mobile|member|policy|routing|callback|best|your) (?:number|id)\b"
    r"|\b(?:digits|security code|sort code|cvv|cvc|pin)\b",
    re.IGNORECASE,
)
_LEADING_FILLER = re.compile(
    r"(?:[\s,.…-]|(?:yes|yeah|sure|ok|okay|right|thanks|thank you|got it"
    r"|it|that|['’]?s|is|and|then|so|um|uh)\b)*",
    re.IGNORECASE,
)
_SPOKEN_TIME = re.compile(rf"(?:ten|eleven|twelve)[ -]{_SPOKEN}", re.IGNORECASE)


def mask(text: str, *, expected: bool = False) -> str:
    """Replace each identifying number with MASK.

    With `expected`, a short number at the start is masked too, since it may answer a request for one.
    """
    opening = _LEADING_FILLER.match(text) if expected else None

    def replace(match: re.Match[str]) -> str:
        if match["value"]:
            return match[0]
        start = match.start()
        has_cue = _CUE_BEFORE.search(text, max(0, start - _CUE_WINDOW_CHARS), start) is not None
        is_answer = opening is not None and opening.end() == start and not _SPOKEN_TIME.fullmatch(match[0])
        return MASK if match["iban"] or _is_identifying_number(match[0], has_cue or is_answer) else match[0]

    return _SCAN.sub(replace, text)


def mask_conversation(texts: Iterable[str]) -> Iterator[str]:
    """Mask each turn, including a long number that is given a few digits at a time over several turns."""
    turns_left = 0
    for text in texts:
        masked = mask(text, expected=turns_left > 0)
        if masked != text or _ASKS_FOR_NUMBER.search(text):
            turns_left = 2
        else:
            turns_left -= 1
        yield masked


def _is_identifying_number(run: str, has_cue: bool) -> bool:
    """Return whether a run of digits or number words looks like a phone, card or account number."""
    parts = _PART.findall(run)
    count = sum(_digit_count(part) for part in parts)
    if count < (_MIN_DIGITS_AFTER_CUE if has_cue else _MIN_DIGITS):
        return False
    shape = "".join("1" if _ONE_DIGIT.fullmatch(part) else "n" for part in parts)
    if "111" in shape:
        return True
    # What is left may be a list of prices or times: "15, 30, 45, 60", "two thirty, three thirty".
    if all(part.isdigit() for part in parts):
        return not re.search(r"(?<!\d)\d\d?[,.]\s", run) or max(map(len, parts)) > 2
    return count > 3 and "thousand" not in run.lower() and (has_cue or (count >= 9 and "," not in run))


def _digit_count(part: str) -> int:
    if part.isdigit():
        return len(part)
    return 1 if _ONE_DIGIT.fullmatch(part) else 2
