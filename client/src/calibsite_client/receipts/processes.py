"""Runs one command under a time limit, and then kills every process that it started."""

import os
import re
import signal
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

TAIL_BYTES = 4_000

_TERMINAL_CODES = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|[\x00-\x08\x0b-\x1f\x7f]")


@dataclass(frozen=True)
class Finished:
    # None after a time-out.
    exit_code: int | None
    output_end: str


def run(argv: Sequence[str], folder: Path, env: Mapping[str, str], timeout: float) -> Finished:
    """Return the exit code and the end of the output. Raises OSError or ValueError if it cannot start."""
    # Use a file: reading a pipe would block for as long as any stray child kept it open.
    with tempfile.TemporaryFile() as output:
        process = subprocess.Popen(
            argv,
            cwd=folder,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
        try:
            exit_code = process.wait(timeout)
        except subprocess.TimeoutExpired:
            exit_code = None
        finally:
            _kill_process_tree(process)
        output.seek(max(output.seek(0, os.SEEK_END) - TAIL_BYTES, 0))
        text = output.read(TAIL_BYTES).decode(errors="replace")
    return Finished(exit_code, _TERMINAL_CODES.sub("", text).strip())


def _kill_process_tree(process: subprocess.Popen[bytes]) -> None:
    # Descendants may have left the process group. Stop each when found, so that it cannot fork again.
    tree: set[int] = set()
    found = {process.pid} if process.returncode is None else set()
    while found:
        for pid in found:
            _send_signal(pid, signal.SIGSTOP)
        tree |= found
        found = {pid for pid, parent in _parent_pids().items() if parent in tree} - tree
    for pid in tree | {process.pid}:
        _send_signal(-pid, signal.SIGKILL)
    for pid in tree:
        _send_signal(pid, signal.SIGKILL)
    process.wait()


def _send_signal(pid: int, number: int) -> None:
    """Send a signal, ignoring a process that is gone. A negative `pid` means that process's group."""
    with suppress(ProcessLookupError, PermissionError):
        os.kill(pid, number)


def _parent_pids() -> dict[int, int]:
    """Map each running process's id to its parent's."""
    parents = {}
    # Slim Linux images have no ps, and macOS has no /proc.
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError, IndexError):
            parents[int(stat.parent.name)] = int(stat.read_bytes().rpartition(b")")[2].split()[1])
    if not parents:
        with suppress(OSError):
            listing = subprocess.run(["ps", "-A", "-o", "pid=", "-o", "ppid="], capture_output=True).stdout
            parents = {int(pid): int(parent) for pid, parent in map(bytes.split, listing.splitlines())}
    return parents
