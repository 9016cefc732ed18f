"""Runs a receipt's commands on the merged code, and says whether the claim held."""

import json
import os
import re
import shutil
import subprocess
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from calibsite_client.receipts import processes
from calibsite_client.receipts.commands import Command, Measures
from calibsite_client.receipts.repository import Repository, child_environment

DEFAULT_TIMEOUT = 180.0
# Keeps a reason, with the end of the output, inside the server's limit on text.
SHOWN_COMMAND_CHARS = 1_000

_PYTEST_MISSING = re.compile(r"\S*python\S*: No module named pytest")
# Prints where the commands' Python imports from: its path, and the projects installed as editable.
_PRINT_IMPORT_PATHS = """
import importlib.metadata, json, sys, urllib.parse
origins = [json.loads(d.read_text("direct_url.json") or "{}") for d in importlib.metadata.distributions()]
urls = [origin["url"] for origin in origins if origin.get("dir_info", {}).get("editable")]
print(json.dumps(sys.path[1:] + [urllib.parse.unquote(urllib.parse.urlparse(url).path) for url in urls]))
"""


@dataclass(frozen=True)
class Measurement:
    # None means "not checked", which counts as neither held nor failed.
    held: bool | None
    summary: str
    output_end: str = ""

    @property
    def reason(self) -> str:
        return f"{self.summary}\n{self.output_end}".strip()


def measure(measures: Measures, repository: Repository, timeout: float) -> Measurement:
    """Run the commands in a clean worktree of the merged ref. The claim holds if all exit 0."""
    if measures.bad_lines:
        worst = max(measures.bad_lines, key=lambda bad: bad.fails)
        summary = f"line {worst.line.number}, {worst.line.text[:SHOWN_COMMAND_CHARS]} -> {worst.cause}"
        return Measurement(False if worst.fails else None, summary)
    if not measures.commands:
        return Measurement(None, "it has nothing to run")

    unfinished = None
    with repository.clean_worktree() as tree:
        env = _command_environment(repository.root, tree)
        # A failure decides the result even when an earlier command could not finish.
        for command in measures.commands:
            result = _run_command(command, tree, env, timeout)
            if result.held is False:
                return result
            if result.held is None:
                unfinished = unfinished or result
    count = len(measures.commands)
    return unfinished or Measurement(
        True, "its command exited 0" if count == 1 else f"{count} commands exited 0"
    )


def _run_command(command: Command, tree: Path, env: dict[str, str], timeout: float) -> Measurement:
    shown = command.line.text[:SHOWN_COMMAND_CHARS]
    try:
        finished = processes.run(command.argv, tree, env | command.env, timeout)
    except (OSError, ValueError) as error:
        return Measurement(None, f"{shown} -> could not start: {error}")
    if finished.exit_code is None:
        return Measurement(None, f"{shown} -> timed out after {timeout:g} s", finished.output_end)
    if (
        finished.exit_code
        and command.pytest_arguments is not None
        and _PYTEST_MISSING.fullmatch(finished.output_end)
    ):
        return Measurement(None, f"{shown} -> could not start: pytest is not installed")
    return Measurement(finished.exit_code == 0, f"{shown} -> exit {finished.exit_code}", finished.output_end)


def _command_environment(checkout: Path, tree: Path) -> dict[str, str]:
    """Build the commands' environment, with import paths redirected from the checkout to the worktree.

    Otherwise a command could import uncommitted code.
    """

    def in_worktree(entry: str) -> str | None:
        path = Path(entry).resolve()
        if Path(entry).is_absolute() and path.is_relative_to(checkout):
            return str(tree / path.relative_to(checkout))
        return None

    env = child_environment() | {"PWD": str(tree)}
    # A virtual environment inside the checkout is not in the tree, so its programs must stay where they are.
    programs = [os.path.abspath(entry) for entry in os.get_exec_path(env)]  # noqa: PTH100 - keeps links
    env["PATH"] = os.pathsep.join(programs)
    given = [in_worktree(entry) or entry for entry in env.get("PYTHONPATH", "").split(os.pathsep) if entry]
    installed = [
        place for place in map(in_worktree, _import_paths(env["PATH"])) if place and Path(place).is_dir()
    ]
    if given or installed:
        env["PYTHONPATH"] = os.pathsep.join(dict.fromkeys(given + installed))
    return env


@cache
def _import_paths(search_path: str) -> list[str]:
    """Return the folders that the Python on `search_path` imports from."""
    python = shutil.which("python", path=search_path) or shutil.which("python3", path=search_path)
    if python is None:
        return []
    try:
        probe = [python, "-E", "-c", _PRINT_IMPORT_PATHS]
        printed = subprocess.run(probe, cwd=os.sep, env=child_environment(), capture_output=True, timeout=60)
        return [str(entry) for entry in json.loads(printed.stdout)]
    except (OSError, ValueError, subprocess.TimeoutExpired):
        return []
