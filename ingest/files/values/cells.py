"""The ways in which people write a number, a yes or no, and nothing."""

import re
import unicodedata
from functools import lru_cache

from monitor.core.values import NUMBER

MISSING = frozenset(
    {
        "",
        "na",
        "n/a",
        "#n/a",
        "n.a",
        "<na>",
        "nan",
        "nat",
        "null",
        "none",
        "nil",
        "\\n",
        "-",
        "--",
        "–",
        "—",
        "?",
    }
)
PENDING = MISSING | {"pending", "tbd", "unknown", "unresolved"}
NOT_CHECKED = frozenset({"not checked", "not_checked", "unchecked"})
# With what Excel writes in other languages.
YES = frozenset(
    {"true", "t", "yes", "y", "pass", "passed", "correct", "right", "held", "success", "succeeded", "ok"}
    | {"✓", "✔", "✅", "wahr", "ja", "vrai", "oui", "verdadero", "sí", "verdadeiro", "vero", "waar"}
)
NO = frozenset(
    {"false", "f", "no", "n", "fail", "failed", "incorrect", "wrong", "not held", "failure"}
    | {"✗", "✘", "❌", "falsch", "nein", "faux", "non", "falso", "onwaar"}
)
FRACTION = re.compile(r"(\d{1,3}(?:\.\d+)?) ?/ ?(5|10|100)")
WHOLE_NUMBER = re.compile(r"(-?\d+)(\.0)?")
LONGEST_KEYWORD = 40


class BadCell(ValueError):
    """The message says what is wrong with the value, and how to mend it."""


def folded(cell: str) -> str:
    """A keyword without its case, width or final period."""
    text = cell if cell.isascii() else unicodedata.normalize("NFKC", cell).replace("\ufe0f", "")
    return text.casefold().strip().removesuffix(".")


def number(cell: str) -> float | None:
    """A bare number. A comma is a decimal comma, since no confidence or score runs to thousands."""
    text = folded(cell).replace(",", ".")
    return float(text) if len(text) <= LONGEST_KEYWORD * 10 and NUMBER.fullmatch(text) else None


def share(cell: str) -> float | None:
    """A number that brings its own scale: 85% or 7/10."""
    text = folded(cell)
    if text.endswith("%") and (percent := number(text[:-1])) is not None:
        return percent / 100
    if fraction := FRACTION.fullmatch(text):
        return float(fraction[1]) / float(fraction[2])
    return None


def is_missing(cell: str | None) -> bool:
    return cell is None or folded(cell) in MISSING


def is_pending(cell: str) -> bool:
    return folded(cell) in PENDING


@lru_cache(maxsize=256)
def score(cell: str) -> float | None:
    """An outcome that is not pending. None is "not checked"."""
    text = folded(cell)
    if text in YES or text in NO:
        return float(text in YES)
    if text in NOT_CHECKED:
        return None
    value = number(cell)
    value = share(cell) if value is None else value
    if value is None or not 0 <= value <= 1:
        raise BadCell("an outcome is true or false, yes or no, pass or fail, or a score from 0 to 1.")
    return value


def is_score(cell: str) -> bool:
    try:
        score(cell)
    except BadCell:
        return False
    return True


def boolean(cell: str) -> bool:
    text = folded(cell)
    if text in YES or number(cell) == 1:
        return True
    if text in NO or number(cell) == 0:
        return False
    raise BadCell("must be true or false.")


def label(cell: str) -> str:
    """A name or id, whichever program saved it: pandas writes 12 as 12.0, and macOS splits accents."""
    if not cell.isascii():
        return unicodedata.normalize("NFC", cell).replace("\xa0", " ")
    whole = WHOLE_NUMBER.fullmatch(cell) if cell.endswith(".0") else None
    return whole[1] if whole else cell


def canonical(cell: str) -> str:
    """What survives being opened and saved by a spreadsheet. Ids depend on this: never change it."""
    text = folded(cell)
    if len(text) <= LONGEST_KEYWORD:
        if whole := WHOLE_NUMBER.fullmatch(text):
            return str(int(whole[1]))
        value = number(text)
        value = share(text) if value is None else value
        if value is not None:
            return str(int(value)) if value.is_integer() else f"{value:.9g}"
    return " ".join(text.split())
