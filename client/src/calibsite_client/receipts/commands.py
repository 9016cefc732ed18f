"""Parses the command lines under "How measured". They use shell syntax, but never run in a shell."""

import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field

from calibsite_client.receipts.markdown import Block, Line

RUN_LANGUAGES = ("", "bash", "sh")
# Blocks in these languages are reported: skipping one would let a claim hold on part of its evidence.
OTHER_SHELLS = ("shell", "zsh", "console", "shell-session", "fish", "powershell")

_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)=(.*)", re.ASCII)
# Text in which an operator is literal: quotes, escapes, and a pytest id's brackets, as in test_pipe[a|b].
_LITERAL = re.compile(r"""'[^']*'|"(?:\\.|[^"\\])*"|\\.|\[[^][\s]*]""")
_OPERATOR = re.compile(r"&&|\|\||>>|[|<>;]")
_COMMENT = re.compile(r"\s#")
_SUPPORTED_COMMANDS = "only pytest, python, python3, bash SCRIPT and export VAR=value can run"


@dataclass(frozen=True)
class Command:
    line: Line
    argv: tuple[str, ...]
    env: dict[str, str]

    @property
    def pytest_arguments(self) -> tuple[str, ...] | None:
        """The arguments passed to pytest, or None if this is not a pytest command."""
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
    """A line that cannot be run, and why."""

    line: Line
    cause: str
    # A shell operator fails the claim. Any other bad line leaves it unchecked.
    fails: bool = False


@dataclass
class Measures:
    """A receipt's commands, and its lines that cannot be run."""

    commands: list[Command] = field(default_factory=list)
    bad_lines: list[BadLine] = field(default_factory=list)


def read_measures(blocks: list[Block]) -> Measures:
    measures = Measures()
    exported: dict[str, str] = {}
    for block in blocks:
        lines = list(_logical_lines(block.lines))
        if not lines or lines[0].text.lower().startswith("not measured"):
            continue
        if block.language in OTHER_SHELLS:
            cause = f"a `{block.language}` block is not run. Mark it `bash`"
            measures.bad_lines += [BadLine(line, cause) for line in lines]
        elif block.language in RUN_LANGUAGES:
            for line in lines:
                parsed = _parse_line(line, exported)
                if isinstance(parsed, Command):
                    measures.commands.append(parsed)
                elif parsed:
                    measures.bad_lines.append(parsed)
    return measures


def _logical_lines(lines: list[Line]) -> Iterator[Line]:
    """Yield logical lines: skip blanks and comments, and join lines that end in a backslash."""
    parts: list[Line] = []
    for line in lines:
        if not line.text or line.text.startswith("#"):
            continue
        parts.append(line)
        if not line.text.endswith("\\"):
            yield _join_lines(parts)
            parts = []
    if parts:
        yield _join_lines(parts)


def _join_lines(parts: list[Line]) -> Line:
    return Line(parts[0].number, " ".join(part.text.removesuffix("\\").strip() for part in parts))


def _parse_line(line: Line, exported: dict[str, str]) -> Command | BadLine | None:
    """Parse one logical line. An `export` updates `exported` and returns None."""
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
        return BadLine(line, _SUPPORTED_COMMANDS)
    return Command(line, tuple(argv), exported | assigned)


def _can_run(argv: list[str]) -> bool:
    match argv:
        case ["pytest", *_] | ["python" | "python3", _, *_]:
            return True
        case ["bash", script, *_]:
            return not script.startswith("-")
    return False
