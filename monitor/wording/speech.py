"""Tokenizes text into a normal form for pattern matching, keeping each token's original position."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator
from itertools import accumulate
from typing import NamedTuple

Span = tuple[int, int]

# How far back `Speech.follows` looks. The limit keeps the time linear on a very long sentence.
_CONTEXT_CHARS = 60

FULL_STOP = "."


class Token(NamedTuple):
    """A normalised, lower-case word, number or sign, with its position in the original text."""

    text: str
    start: int
    end: int


_TOKEN = re.compile(
    r"""
      (?P<colour>\x1b\[[\d;]{0,20}m)
    | (?P<hesitation>(?:,\ ?)?\b(?:uhm?|umm?|erm)\b(?!-),?)
    | (?P<title>\b(?:dr|mr|mrs|ms|prof|vs|approx|e\.g|i\.e|(?:no|may)(?=\.\ ?\d))\.)
    | (?P<abbreviation>(?<![a-z])(?:[ap]\.\ ?m\b\.?|u\.s\.|(?:jan|feb|mar|apr|jun|jul|aug|sept?|oct|nov|dec
        |mon|tues?|wed|thu(?:rs?)?|fri|(?-i:Sat|Sun)|mins?|hrs?|secs?|st|ave|rd|inc|ltd|etc|est|rs)\.))
    | (?P<date>\d{4}-\d\d?-\d\d?(?!\d)|\d\d?-\d\d?-(?:\d{4}|\d\d)(?![\d-]))
    | (?P<ordinal>\d+)(?:st|nd|rd|th)\b
    | (?P<grouped>[1-9]\d{0,2}(?:(?:,\d\d){0,3}(?:,\d{3})+|(?:[\u00a0\u202f'’]\d{3})+)(?!\d)(?:\.\d+)?)
    | (?P<continental>\d{1,3}(?:\.\d{3}){0,4},\d\d?(?![\d:]|,\d))
    | (?P<number>\d+(?:[.:/]\d+)*|(?<![\w.])\.\d+)
    | (?P<word>[^\W\d_¼½¾]+(?:['’][^\W\d_]+)*)
    | (?P<pause>\.{2,}|…)
    | (?P<stop>[.!?]+|\n(?=[ \t\r]{0,8}(?:\n|[-*•]|(?-i:[A-Z])|\d+[.)]\ |\w{1,30}:)))
    | (?P<joiner>(?<!day)(?<!mon)(?<=[^\W_])[-\u2010\u2011](?=[^\W\d_]))
    | (?P<dash>[-\u2010-\u2014−]+)
    | (?P<sign>[^\s*_"“”'‘’`\u200b-\u200f\ufeff])
    """,
    re.IGNORECASE | re.VERBOSE,
)
# After "p.m." a capital starts a sentence, unless the word is one that always has a capital.
_NEW_SENTENCE = re.compile(
    r"\s+(?!(?:Mon|Tues|Wednes|Thurs|Fri|Satur|Sun)day|Jan|Feb|March|Apr|May \d|June|July|Aug|Sep|Oct|Nov|Dec"
    r"|Eastern|Central|Mountain|Pacific|[A-Z]{2,4}\b)[A-Z]"
)
_NOT_A_DIGIT = re.compile(r"[^\d.]")


def tokenize(text: str) -> Iterator[Token]:
    for match in _TOKEN.finditer(text):
        if normalised := _normalise_token(match):
            yield Token(normalised, *match.span())
        if match.lastgroup == "abbreviation" and _NEW_SENTENCE.match(text, match.end()):
            yield Token(FULL_STOP, match.end(), match.end())


def _normalise_token(match: re.Match[str]) -> str:
    written = match[0].lower()
    match match.lastgroup:
        case "title" | "abbreviation":
            return written.replace(".", "").replace(" ", "")
        case "ordinal":
            return match["ordinal"] + "th"
        case "grouped":
            return _NOT_A_DIGIT.sub("", written)
        case "continental":
            return written.replace(".", "").replace(",", ".")
        case "number" if written.startswith("."):
            return "0" + written
        case "stop":
            return FULL_STOP
        case "dash":
            return "-"
        case "colour" | "hesitation" | "pause" | "joiner":
            return ""
        case _:
            return written.replace("’", "'")


def phrase(pattern: str) -> re.Pattern[str]:
    """Compile a pattern that matches whole tokens only."""
    return re.compile(rf"(?<= )(?:{pattern})(?= )", re.ASCII)


def lead_in(pattern: str) -> re.Pattern[str]:
    """Compile a pattern for the tokens just before a position, to use with `Speech.follows`."""
    return re.compile(rf" (?:{pattern}) $", re.ASCII)


class Speech:
    """Text in two forms: `written` is the original, and `text` is its tokens joined by single spaces.

    Patterns match `text`, and the positions that the methods take are in `text`.
    """

    def __init__(self, written: str, tokens: Iterable[Token]) -> None:
        self.written = written
        self._tokens = list(tokens)
        self.text = f" {' '.join(token.text for token in self._tokens)} "
        self._offsets = list(accumulate((len(token.text) + 1 for token in self._tokens), initial=1))

    def written_span(self, span: Span) -> Span:
        """Convert a span of `text` to the matching span of `written`."""
        return self._tokens[self._token_index(span[0])].start, self._tokens[
            self._token_index(span[1] - 1)
        ].end

    def as_written(self, span: Span) -> str:
        return self.written[slice(*self.written_span(span))]

    def follows(self, pattern: re.Pattern[str], position: int) -> bool:
        """Return whether a `lead_in` pattern matches just before the position."""
        return pattern.search(self.text, max(0, position - _CONTEXT_CHARS), position) is not None

    def precedes(self, pattern: re.Pattern[str], position: int) -> bool:
        """Return whether a `phrase` pattern matches just after the position."""
        return pattern.match(self.text, position + 1) is not None

    def opens_clause(self, position: int) -> bool:
        return position == 1 or self.text[position - 2] in ".,"

    def rewritten(self, pattern: re.Pattern[str], replace: Callable[[re.Match[str]], str]) -> "Speech":
        """Return a copy in which each match is replaced by one token that spans the same original text."""
        tokens: list[Token] = []
        kept_from = 0
        for match in pattern.finditer(self.text):
            tokens += self._tokens[kept_from : self._token_index(match.start())]
            tokens.append(Token(replace(match), *self.written_span(match.span())))
            kept_from = self._token_index(match.end() - 1) + 1
        return Speech(self.written, tokens + self._tokens[kept_from:]) if tokens else self

    def _token_index(self, position: int) -> int:
        return bisect_right(self._offsets, position) - 1
