"""The lines under "How measured". They look like shell, and no shell ever reads them."""

import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field

from calibsite_client.receipts.markdown import Block, Line

RUN_LANGUAGES = ("", "bash", "sh")
# Plainly meant to run. Passing over one would let a claim hold on part of its evidence.
OTHER_SHELLS = ("shell", "zsh", "console", "shell-session", "fish", "powershell")

_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)=(.*)", re.ASCII)
# Quotes, escapes, and the brackets of a pytest id such as test_pipe[a|b].
_LITERAL = re.compile(r"""'[^']*'|"(?:\\.|[^"\\])*"|\\.|\[[^][\s]*]""")
_OPERATOR = re.compile(r"&&|\|\||>>|[|<>;]")
_COMMENT = re.compile(r"\s#")
_FORMS = "only pytest, python, python3, bash SCRIPT and export VAR=value can run"


@dataclass(frozen=True)
class Command:
    line: Line
    argv: tuple[str, ...]
    env: dict[str, str]

    @property
    def pytest_arguments(self) -> tuple[str, ...] | None:
        if self.argv[0] == "pytest":
            return self.argv[1:]
        if self.argv[0] == "bash":
            return None
        for index, word in enumerate(self.argv):
            if word == "-mpytest" or self.argv[index - 1 : index + 1] == ("-m", "pytest"):
                return self.argv[index + 1 :]
        return None


@dataclass(frozen=True)
class BadLine:
    line: Line
    cause: str
    # A shell operator fails the claim. Any other bad line leaves it unchecked.
    fails: bool = False


@dataclass
class Measures:
    commands: list[Command] = field(default_factory=list)
    bad_lines: list[BadLine] = field(default_factory=list)


def read_measures(blocks: list[Block]) -> Measures:
    measures = Measures()
    exported: dict[str, str] = {}
    for block in blocks:
        lines = list(_joined(block.lines))
        if not lines or lines[0].text.lower().startswith("not measured"):
            continue
        if block.language in OTHER_SHELLS:
            cause = f"a `{block.language}` block is not run. Mark it `bash`"
            measures.bad_lines += [BadLine(line, cause) for line in lines]
        elif block.language in RUN_LANGUAGES:
            for line in lines:
                found = _read_line(line, exported)
                if isinstance(found, Command):
                    measures.commands.append(found)
                elif found:
                    measures.bad_lines.append(found)
    return measures


def _joined(lines: list[Line]) -> Iterator[Line]:
    parts: list[Line] = []
    for line in lines:
        if not line.text or line.text.startswith("#"):
            continue
        parts.append(line)
        if not line.text.endswith("\\"):
            yield _as_one(parts)
            parts = []
    if parts:
        yield _as_one(parts)


def _as_one(parts: list[Line]) -> Line:
    return Line(parts[0].number, " ".join(part.text.removesuffix("\\").strip() for part in parts))


def _read_line(line: Line, exported: dict[str, str]) -> Command | BadLine | None:
    """An export adds to `exported`, and gives nothing to run."""
    unquoted = _COMMENT.split(_LITERAL.sub(lambda literal: "_" * len(literal[0]), line.text))[0]
    try:
        words = shlex.split(line.text[: len(unquoted)])
    except ValueError:
        return BadLine(line, "a quote is not closed on this line")
    if operator := _OPERATOR.search(unquoted):
        return BadLine(line, f"`{operator[0]}` needs a shell. Move the line into a script", fails=True)

    is_export = words[:1] == ["export"]
    argv = words[1:] if is_export else words
    assigned = {}
    while argv and (assignment := _ASSIGNMENT.fullmatch(argv[0])):
        assigned[assignment[1]] = assignment[2]
        argv = argv[1:]
    if is_export and assigned and not argv:
        exported.update(assigned)
        return None
    if is_export or not _can_run(argv):
        return BadLine(line, _FORMS)
    return Command(line, tuple(argv), exported | assigned)


def _can_run(argv: list[str]) -> bool:
    match argv:
        case ["pytest", *_] | ["python" | "python3", _, *_]:
            return True
        case ["bash", script, *_]:
            return not script.startswith("-")
    return False
