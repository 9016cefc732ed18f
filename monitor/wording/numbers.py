"""Turns spoken numbers into digits: "forty-five" into 45, and "two and a half" into 2.5."""

import re
from collections.abc import Callable, Iterator, Sequence
from decimal import Decimal

from monitor.wording.speech import Speech, Token, phrase, tokenize

NUMBER = r"\d{1,15}(?:\.\d{1,6})?"

ONES = "one|two|three|four|five|six|seven|eight|nine"
TEENS = "ten|eleven|twelve|thirteen|fourteen|fifteen|sixteen|seventeen|eighteen|nineteen"
TENS = "twenty|thirty|forty|fifty|sixty|seventy|eighty|ninety"

_SCALES = {"hundred": 100, "thousand": 1_000, "million": 10**6, "billion": 10**9}
_SHORT_SCALES = {"k": 1_000, "bn": 10**9, "dozen": 12}
_SMALL_NUMBERS = {
    **dict(zip(f"{ONES}|{TEENS}".split("|"), range(1, 20), strict=True)),
    **dict(zip(TENS.split("|"), range(20, 100, 10), strict=True)),
    "fourty": 40,
}
_CARDINALS = {*_SMALL_NUMBERS, *_SCALES}
# "second" is not converted, since it is also a unit of time.
_ORDINALS = {
    **{f"{word}th": word for word in ["four", "six", "seven", *TEENS.split("|")] if word != "twelve"},
    **{"first": "one", "third": "three", "fifth": "five", "eighth": "eight", "ninth": "nine"},
    **{"twelfth": "twelve", "twentieth": "twenty", "thirtieth": "thirty"},
}
FRACTIONS = {
    **dict.fromkeys(["and a half", "and 1 half", "1/2", "½"], Decimal("0.5")),
    **dict.fromkeys(["and a quarter", "and 1 quarter", "1/4", "¼"], Decimal("0.25")),
    **dict.fromkeys(["and 3 quarters", "3/4", "¾"], Decimal("0.75")),
}
_MAX_NUMBER_WORDS = 24


def digits(number: Decimal) -> str:
    return f"{number.normalize():f}"


def _apply_scale(match: re.Match[str]) -> str:
    count = {"a": "1", "half a": "0.5", "quarter of a": "0.25"}.get(match[1], match[1])
    return digits(Decimal(count) * (_SCALES | _SHORT_SCALES)[match[2]])


_REWRITES: list[tuple[re.Pattern[str], Callable[[re.Match[str]], str]]] = [
    (phrase(r"(?<=\d )([ap]) m"), lambda match: f"{match[1]}m"),
    (phrase(r"o ?'?clock"), lambda _: "oclock"),
    (phrase(r"(?<!a )20 second"), lambda _: "22th"),
    (phrase(r"(?:a )?couple(?: of)?"), lambda _: "roughly 2"),
    (
        phrase(r"(?:(\d{1,15}) |(?<!this )(?<!that )(?<!some ))point((?: (?:\d\d?|oh)(?= )){1,3})"),
        lambda match: f"{match[1] or 0}.{match[2].replace('oh', '0').replace(' ', '')}",
    ),
    (phrase(r"(?<=\d )(?:oh|o|0) ([1-9])"), lambda match: f"0{match[1]}"),
    (
        phrase(rf"(\d{{1,15}}) ({'|'.join(FRACTIONS)})"),
        lambda match: digits(int(match[1]) + FRACTIONS[match[2]]),
    ),
    (phrase(rf"({NUMBER}|half a|quarter of a) ({'|'.join(_SCALES | _SHORT_SCALES)})"), _apply_scale),
]


def read_speech(written: str) -> Speech:
    """Tokenize text and rewrite its spoken numbers as digits."""
    speech = Speech(written, _convert_number_words(list(tokenize(written))))
    for pattern, replace in _REWRITES:
        speech = speech.rewritten(pattern, replace)
    return speech


def _convert_number_words(tokens: Sequence[Token]) -> Iterator[Token]:
    position = 0
    while position < len(tokens):
        token = tokens[position]
        length, text = 1, "0" if token.text == "zero" else token.text
        if _starts_number(tokens, position):
            words = [each.text for each in tokens[position : position + _MAX_NUMBER_WORDS]]
            length, text = _leading_number(["one", *words[1:]] if text == "a" else words)
        yield token if text == token.text else Token(text, token.start, tokens[position + length - 1].end)
        position += length


def _starts_number(tokens: Sequence[Token], position: int) -> bool:
    word = tokens[position].text
    if word != "a" and word not in _SCALES:
        return word in _CARDINALS or word in _ORDINALS
    before = [token.text for token in tokens[max(0, position - 2) : position]]
    # In "1.5 million" and "half a million" the scale multiplies what came before; a rewrite does that.
    if before[-1:] in (["half"], ["couple"], ["a"]) or before in (["quarter", "of"], ["couple", "of"]):
        return False
    if word == "a":
        return position + 1 < len(tokens) and tokens[position + 1].text in _SCALES
    return not before or not (before[-1][-1].isdigit() or before[-1] in _CARDINALS)


def _leading_number(words: Sequence[str]) -> tuple[int, str]:
    """Return how many of the words make up the first number, and that number in digits."""
    spoken: list[str] = []
    found = before_connector = (0, "")
    for length, word in enumerate(words, 1):
        if length > 1 and words[length - 2] in _SCALES and _is_connector(words[length - 2 : length + 3]):
            before_connector = found
            continue
        if word not in _CARDINALS and word not in _ORDINALS:
            break
        spoken.append(_ORDINALS.get(word, word))
        if (value := _parse_cardinal(spoken)) is None:
            # "Between two hundred and three hundred": the "and" joined two numbers after all.
            return before_connector if word in _SCALES and before_connector[0] else found
        if word in _ORDINALS:
            return length, f"{value}th"
        found = length, str(value)
    return found


def _parse_cardinal(words: Sequence[str]) -> int | None:
    """Return the value of number words, or None if they are not one number, as in "two thirty"."""
    if scales := _SCALES.keys() & words:
        scale = max(scales, key=_SCALES.__getitem__)
        size, position = _SCALES[scale], words.index(scale)
        before, after = words[:position], words[position + 1 :]
        count, rest = _parse_cardinal(before) if before else 1, _parse_cardinal(after) if after else 0
        if count is None or rest is None or max(count, rest) >= size:
            return None
        return count * size + rest
    match [_SMALL_NUMBERS[word] for word in words]:
        case [value]:
            return value
        case [tens, ones] if tens >= 20 and ones < 10:
            return tens + ones
    return None


def _is_connector(words: Sequence[str]) -> bool:
    """Return whether the word after a scale continues the number: "and", or sometimes a comma."""
    scale, connector, *after = words
    return connector == "and" or (
        connector == "," and scale != "hundred" and not _SCALES.keys().isdisjoint(after)
    )
