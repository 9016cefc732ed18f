"""Reads a receipt file, in SignalBrain's receipt format 0.1."""

import json
import re
from dataclasses import dataclass
from pathlib import Path

from calibsite_client.errors import CalibsiteError
from calibsite_client.receipts.commands import Measures, read_measures
from calibsite_client.receipts.markdown import Block, Line, Malformed, Section, read_sections

# The size limit. A real receipt is about a page of text.
RECEIPT_BYTES = 1024 * 1024

NOT_APPLICABLE = "not_applicable"
VERDICTS = ("improvement", "parity", "regression", NOT_APPLICABLE)
CLASS_WORDS = {
    "research": ("research", "paper", "literature", "evidence-dispatch"),
    "bugfix": ("fix", "guard", "deadlock", "skip", "misroute", "offload", "requeue", "tautology", "toctou"),
    "tooling": ("ledger", "eval", "gate", "trace", "hook", "tooling", "calibration"),
    "config": ("env", "parity", "config"),
}

# Files that are kept beside the receipts, and match `receipts/*.md`.
_NOT_RECEIPTS = ("0000-template", "template", "_template", "readme")

_VERDICT = re.compile(rf"(?<![a-z])(?:{'|'.join(VERDICTS)})(?![a-z])")
_CLASS = re.compile(r"\w[\w-]*")
_NUMBER = re.compile(r"([-−]?)([0-9]*\.[0-9]+|[0-9]+)\s*(%?)")
# Text that makes the first number part of a longer expression: 0,9 or 1/2 or 0.8-0.9 or 1e-1 or 1 in 10.
_NUMBER_CONTINUES = re.compile(r"(?:[,.e–-]-?|\s*/\s*|\s*(?:to|in|of|out of)\s+)\.?[0-9]|\s+[–-]\s+0?\.[0-9]")


@dataclass(frozen=True)
class Claim:
    confidence: float
    class_name: str
    measures: Measures


@dataclass(frozen=True)
class Receipt:
    file: str
    id: str
    title: str | None
    verdict: str
    # None when the verdict is not_applicable, which claims nothing.
    claim: Claim | None


def read_file(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            content = file.read(RECEIPT_BYTES + 1)
    except OSError as error:
        raise CalibsiteError(f"{path}: cannot be read: {error.strerror}.") from error
    if len(content) > RECEIPT_BYTES:
        raise CalibsiteError(f"{path}: a receipt may hold at most {RECEIPT_BYTES:,} bytes.")
    return content


def parse_receipt(content: bytes, path: Path) -> Receipt:
    """Parse a receipt, or raise Malformed. A template or README is read as `not_applicable`."""
    if path.stem.lower() in _NOT_RECEIPTS:
        return Receipt(str(path), path.stem, None, NOT_APPLICABLE, None)
    document = _Document(str(path), decode_text(content, str(path)))
    verdict = document.verdict()
    claim = None
    if verdict != NOT_APPLICABLE:
        class_name = document.change_class() or class_from_id(path.stem)
        claim = Claim(document.confidence(), class_name, read_measures(document.measure_blocks()))
    return Receipt(str(path), path.stem, document.title(), verdict, claim)


def class_from_id(receipt_id: str) -> str:
    """Return the first class with a keyword in the receipt's id, or `unclassified`."""
    named = (name for name, words in CLASS_WORDS.items() if any(word in receipt_id.lower() for word in words))
    return next(named, "unclassified")


def decode_text(content: bytes, file: str) -> str:
    """Decode a receipt or ledger as `json` does: UTF-8, or the UTF-16 that Windows PowerShell writes."""
    try:
        return content.decode(json.detect_encoding(content))
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise Malformed(file, line, "this is not UTF-8 or UTF-16 text. Save the file as UTF-8.") from error


class _Document:
    """Reads a receipt's fields from its Markdown sections."""

    def __init__(self, file: str, text: str) -> None:
        self._file = file
        self._sections = read_sections(text, file)

    def title(self) -> str | None:
        return next((section.heading.text for section in self._sections if section.level == 1), None)

    def verdict(self) -> str:
        advice = f"Write one of {', '.join(VERDICTS)}."
        line = self._required_line("Verdict", advice)
        named: list[str] = _VERDICT.findall(line.text.lower().replace("not applicable", NOT_APPLICABLE))
        if not named or len(set(named)) == len(VERDICTS):
            raise self._malformed(line, f"{line.text!r} is not a verdict. {advice}")
        return named[0]

    def confidence(self) -> float:
        advice = "Write one number from 0 to 1, such as 0.9, or a percentage."
        line = self._required_line("Confidence", advice)
        number = _NUMBER.search(line.text)
        if not number or _NUMBER_CONTINUES.match(line.text, number.end(3) if number[3] else number.end(2)):
            raise self._malformed(line, f"{line.text!r} is not a confidence. {advice}")
        value = float(number[2]) / (100 if number[3] else 1)
        if number[1] or value > 1:
            hint = (
                f"Did you mean {number[2]}%?" if not number[1] and not number[3] and value <= 100 else advice
            )
            raise self._malformed(line, f"the confidence {number[0].strip()} is outside 0 to 1. {hint}")
        return round(value, 9)

    def change_class(self) -> str | None:
        section = self._find_section("change[_ ]class")
        if section is None or (line := section.first_line) is None:
            return None
        word = line.text.strip("`* ").lower()
        if not _CLASS.fullmatch(word):
            raise self._malformed(line, f"the class must be one word, such as bugfix, not {line.text!r}.")
        return word

    def measure_blocks(self) -> list[Block]:
        blocks, measuring = [], False
        for section in self._sections:
            starts = section.heading.text.lower().startswith("how measured")
            measuring = starts or (measuring and section.level > 2)
            if measuring:
                blocks += section.blocks
        return blocks

    def _required_line(self, name: str, advice: str) -> Line:
        section = self._find_section(name)
        if section is None:
            raise Malformed(self._file, 1, f"the heading '## {name}' is missing.")
        if section.first_line is None:
            raise self._malformed(section.heading, f"'## {name}' is empty. {advice}")
        return section.first_line

    def _find_section(self, name: str) -> Section | None:
        named = [
            s for s in self._sections if s.level > 1 and re.fullmatch(name, s.heading.text, re.IGNORECASE)
        ]
        # A subsection of the prose may share the name.
        found = [section for section in named if section.level == 2] or named
        if len(found) > 1:
            first, second = found[0].heading, found[1].heading
            raise self._malformed(second, f"'{second.text}' is already a heading on line {first.number}.")
        return found[0] if found else None

    def _malformed(self, line: Line, cause: str) -> Malformed:
        return Malformed(self._file, line.number, cause)
