"""Parses numbers, booleans, outcomes and missing values, in the ways that people write them."""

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
NOT_CHECKED = frozenset({"not checked", "not_checked", "unchecked", "ambiguous", "annulled", "cancel"})
# These include Excel's TRUE and FALSE in other languages.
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
MAX_KEYWORD_CHARS = 40


class BadCell(ValueError):
    """A value that cannot be parsed. The message says what is wrong and how to fix it."""


def fold_keyword(cell: str) -> str:
    """Normalize a keyword for matching: drop its case, character width and final period."""
    text = cell if cell.isascii() else unicodedata.normalize("NFKC", cell).replace("\ufe0f", "")
    return text.casefold().strip().removesuffix(".")


def parse_number(cell: str) -> float | None:
    """Parse a plain number. A comma is a decimal comma, since no confidence or score reaches 1,000."""
    text = fold_keyword(cell).replace(",", ".")
    return float(text) if len(text) <= MAX_KEYWORD_CHARS * 10 and NUMBER.fullmatch(text) else None


def parse_share(cell: str) -> float | None:
    """Parse a number that states its own scale, such as 85% or 7/10, into a fraction."""
    text = fold_keyword(cell)
    if text.endswith("%") and (percent := parse_number(text[:-1])) is not None:
        return percent / 100
    if fraction := FRACTION.fullmatch(text):
        return float(fraction[1]) / float(fraction[2])
    return None


def parse_amount(cell: str) -> float | None:
    value = parse_number(cell)
    return parse_share(cell) if value is None else value


def is_missing(cell: str | None) -> bool:
    return cell is None or fold_keyword(cell) in MISSING


def is_pending(cell: str) -> bool:
    return fold_keyword(cell) in PENDING


@lru_cache(maxsize=256)
def parse_score(cell: str) -> float | None:
    """Parse an outcome that is not pending. None means "not checked"."""
    text = fold_keyword(cell)
    if text in YES or text in NO:
        return float(text in YES)
    if text in NOT_CHECKED:
        return None
    value = parse_amount(cell)
    if value is None or not 0 <= value <= 1:
        raise BadCell("an outcome is true or false, yes or no, pass or fail, or a score from 0 to 1.")
    return value


def is_score(cell: str) -> bool:
    try:
        parse_score(cell)
    except BadCell:
        return False
    return True


def parse_boolean(cell: str) -> bool:
    text = fold_keyword(cell)
    if text in YES or parse_number(cell) == 1:
        return True
    if text in NO or parse_number(cell) == 0:
        return False
    raise BadCell("must be true or false.")


def normalize_name(cell: str) -> str:
    """Undo what programs do to a name or id: pandas writes 12 as 12.0, and macOS splits accents."""
    if not cell.isascii():
        return unicodedata.normalize("NFC", cell).replace("\xa0", " ")
    whole = WHOLE_NUMBER.fullmatch(cell) if cell.endswith(".0") else None
    return whole[1] if whole else cell


def class_key(cell: str) -> str:
    """Return a form of a class's name that is the same in a cell and in the name of its column."""
    return re.sub(r"[\W_]+", "", canonicalize(cell))


def canonicalize(cell: str) -> str:
    """Return a form of the cell that stays the same when a spreadsheet opens and saves it.

    Stored row ids are made from it, so it must never change.
    """
    text = fold_keyword(cell)
    if len(text) <= MAX_KEYWORD_CHARS:
        if whole := WHOLE_NUMBER.fullmatch(text):
            return str(int(whole[1]))
        value = parse_number(text)
        value = parse_share(text) if value is None else value
        if value is not None:
            return str(int(value)) if value.is_integer() else f"{value:.9g}"
    return " ".join(text.split())


def storable_text(text: str) -> str:
    """Drop NULs and replace each half of a surrogate pair, since a database can store neither."""
    return text.replace("\x00", "").encode(errors="replace").decode()
