"""Text as patterns see it: tokens with one space between them, and a way back to what was written."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterable
from itertools import accumulate

from monitor.wording.tokens import Token

Span = tuple[int, int]

# Context is read through a window, so that one endless sentence still costs linear time.
_CONTEXT_CHARS = 60


def phrase(pattern: str) -> re.Pattern[str]:
    """A pattern that matches whole tokens only."""
    return re.compile(rf"(?<= )(?:{pattern})(?= )", re.ASCII)


def lead_in(pattern: str) -> re.Pattern[str]:
    """A pattern for the tokens just before something, to use with `Speech.follows`."""
    return re.compile(rf" (?:{pattern}) $", re.ASCII)


class Speech:
    def __init__(self, written: str, tokens: Iterable[Token]) -> None:
        self.written = written
        self._tokens = list(tokens)
        self.text = f" {' '.join(token.text for token in self._tokens)} "
        self._offsets = list(accumulate((len(token.text) + 1 for token in self._tokens), initial=1))

    def written_span(self, span: Span) -> Span:
        return self._tokens[self._index(span[0])].start, self._tokens[self._index(span[1] - 1)].end

    def as_written(self, span: Span) -> str:
        return self.written[slice(*self.written_span(span))]

    def follows(self, pattern: re.Pattern[str], position: int) -> bool:
        return pattern.search(self.text, max(0, position - _CONTEXT_CHARS), position) is not None

    def precedes(self, pattern: re.Pattern[str], position: int) -> bool:
        return pattern.match(self.text, position + 1) is not None

    def opens_clause(self, position: int) -> bool:
        return position == 1 or self.text[position - 2] in ".,"

    def rewritten(self, pattern: re.Pattern[str], replace: Callable[[re.Match[str]], str]) -> "Speech":
        """Each match becomes one token, which stands for all that it replaced."""
        tokens: list[Token] = []
        kept_from = 0
        for match in pattern.finditer(self.text):
            tokens += self._tokens[kept_from : self._index(match.start())]
            tokens.append(Token(replace(match), *self.written_span(match.span())))
            kept_from = self._index(match.end() - 1) + 1
        return Speech(self.written, tokens + self._tokens[kept_from:]) if tokens else self

    def _index(self, position: int) -> int:
        return bisect_right(self._offsets, position) - 1
