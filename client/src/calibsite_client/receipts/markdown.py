"""Parses the Markdown that receipts use: headings, prose and fenced blocks, with their line numbers."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from calibsite_client.errors import CalibsiteError

_HEADING = re.compile(r"(#{1,6})\s+(\S.*)")
_FENCE = re.compile(r"(`{3,}|~{3,})([^`]*)")
_LINE_END = re.compile(r"\r\n|\r|\n")


class Malformed(CalibsiteError):
    """A syntax error in a receipt or ledger, with its file and line."""

    def __init__(self, file: str, line: int, cause: str) -> None:
        super().__init__(f"{file}:{line}: {cause}")


@dataclass(frozen=True)
class Line:
    number: int
    text: str


@dataclass(frozen=True)
class Block:
    language: str
    lines: list[Line]


@dataclass
class Section:
    level: int
    heading: Line
    prose: list[Line] = field(default_factory=list)
    blocks: list[Block] = field(default_factory=list)

    @property
    def first_line(self) -> Line | None:
        lines = [*self.prose, *(line for block in self.blocks for line in block.lines if line.text)]
        return min(lines, key=lambda line: line.number, default=None)


def read_sections(text: str, file: str) -> list[Section]:
    """Split text at its headings, dropping blanks and comments. Text before the first heading is level 0."""
    sections = [Section(0, Line(1, ""))]
    lines = (Line(number, line.strip()) for number, line in enumerate(_LINE_END.split(text), start=1))
    for line in lines:
        if fence := _FENCE.fullmatch(line.text):
            language = fence[2].lower().split()[:1] or [""]
            sections[-1].blocks.append(Block(language[0], _read_code_block(lines, line, fence[1], file)))
            continue
        visible = _strip_comment(line, lines, file)
        if heading := _HEADING.fullmatch(visible):
            sections.append(Section(len(heading[1]), Line(line.number, heading[2].strip("#*: \t"))))
        elif visible:
            sections[-1].prose.append(Line(line.number, visible))
    return sections


def _read_code_block(lines: Iterator[Line], opening: Line, fence: str, file: str) -> list[Line]:
    inside: list[Line] = []
    for line in lines:
        if line.text.startswith(fence) and not line.text.strip(fence[0]):
            return inside
        inside.append(line)
    raise Malformed(file, opening.number, f"this code block is never closed. End it with {fence}.")


def _strip_comment(line: Line, following: Iterator[Line], file: str) -> str:
    """Strip an HTML comment from a line. One that starts the line consumes `following` up to its end."""
    if not line.text.startswith("<!--"):
        return line.text.partition("<!--")[0].strip()
    last: Line | None = line
    while last is not None:
        if "-->" in last.text:
            return last.text.partition("-->")[2].strip()
        last = next(following, None)
    raise Malformed(file, line.number, "this comment is never closed. End it with -->.")
