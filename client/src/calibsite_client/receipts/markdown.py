"""As much of Markdown as a receipt uses: headings, prose and fenced blocks, with their line numbers."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from calibsite_client.errors import CalibsiteError

_HEADING = re.compile(r"(#{1,6})\s+(\S.*)")
_FENCE = re.compile(r"(`{3,}|~{3,})([^`]*)")
_LINE_END = re.compile(r"\r\n|\r|\n")


class Malformed(CalibsiteError):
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
    """Blank lines and comments are left out. What precedes the first heading is a section of level 0."""
    sections = [Section(0, Line(1, ""))]
    lines = (Line(number, line.strip()) for number, line in enumerate(_LINE_END.split(text), start=1))
    for line in lines:
        if fence := _FENCE.fullmatch(line.text):
            language = fence[2].lower().split()[:1] or [""]
            sections[-1].blocks.append(Block(language[0], _fenced(lines, line, fence[1], file)))
            continue
        visible = _without_comment(line, lines, file)
        if heading := _HEADING.fullmatch(visible):
            sections.append(Section(len(heading[1]), Line(line.number, heading[2].strip("#*: \t"))))
        elif visible:
            sections[-1].prose.append(Line(line.number, visible))
    return sections


def _fenced(lines: Iterator[Line], opening: Line, fence: str, file: str) -> list[Line]:
    inside: list[Line] = []
    for line in lines:
        if line.text.startswith(fence) and not line.text.strip(fence[0]):
            return inside
        inside.append(line)
    raise Malformed(file, opening.number, f"this code block is never closed. End it with {fence}.")


def _without_comment(line: Line, following: Iterator[Line], file: str) -> str:
    """A line that opens a comment takes the following lines with it, up to the comment's end."""
    if not line.text.startswith("<!--"):
        return line.text.partition("<!--")[0].strip()
    last: Line | None = line
    while last is not None:
        if "-->" in last.text:
            return last.text.partition("-->")[2].strip()
        last = next(following, None)
    raise Malformed(file, line.number, "this comment is never closed. End it with -->.")
