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
_SUPPORTED_COMMANDS = "only pytest, python, python3, bash SCRIPT, ... -m pytest and export VAR=value can run"
# Skipped, as SignalBrain does. They test nothing, so no evidence is lost.
_SHELL_SETUP = ("set", "cd", "pushd", "popd", "echo")


@dataclass(frozen=True)
class Command:
    line: Line
    argv: tuple[str, ...]
    env: dict[str, str]
    # The words before `-m pytest` that were replaced by python3, such as `uv run python`.
    launcher: str = ""

    @property
    def pytest_arguments(self) -> tuple[str, ...] | None:
        """The arguments passed to pytest, or None if this is not a pytest command."""
        if self.argv[0] == "pytest":
            return self.argv[1:]
        if self.argv[0] == "bash":
            return None
        return _split_at_pytest(self.argv)[1]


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
    # Shell set-up such as `set -e`, which is not run and does not affect the result.
    skipped: list[Line] = field(default_factory=list)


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
                elif isinstance(parsed, BadLine):
                    measures.bad_lines.append(parsed)
                elif parsed:
                    measures.skipped.append(parsed)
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


def _parse_line(line: Line, exported: dict[str, str]) -> Command | BadLine | Line | None:
    """Parse one logical line. Shell set-up is returned as it is; an `export` only updates `exported`."""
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
    if is_export:
        return BadLine(line, _SUPPORTED_COMMANDS)
    if _can_run(argv):
        return Command(line, tuple(argv), exported | assigned)
    if _is_shell_setup(argv):
        return line
    # As in SignalBrain, the scorer's Python replaces a launcher. A `.venv` is not in the clean worktree.
    launcher, arguments = _split_at_pytest(tuple(argv))
    if arguments is None:
        return BadLine(line, _SUPPORTED_COMMANDS)
    return Command(line, ("python3", "-m", "pytest", *arguments), exported | assigned, shlex.join(launcher))


def _split_at_pytest(argv: tuple[str, ...]) -> tuple[tuple[str, ...], tuple[str, ...] | None]:
    """Return the words before and after `-m pytest`. The second is None if the command has no such part."""
    for index, word in enumerate(argv):
        if word == "-mpytest":
            return argv[:index], argv[index + 1 :]
        if argv[index : index + 2] == ("-m", "pytest"):
            return argv[:index], argv[index + 2 :]
    return argv, None


def _is_shell_setup(argv: list[str]) -> bool:
    match argv:
        case ["source" | ".", script]:
            return script.endswith("/activate")
        case [program, *_]:
            return program in _SHELL_SETUP
    return False


def _can_run(argv: list[str]) -> bool:
    match argv:
        case ["pytest", *_] | ["python" | "python3", _, *_]:
            return True
        case ["bash", script, *_]:
            return not script.startswith("-")
    return False
