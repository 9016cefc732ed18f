"""One run of the benchmark: its set-up, its size and its results."""

from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks.server.scoreboard import Scoreboard
from tests.system.stack import running

TIMEOUT_SECONDS = 900


@dataclass(frozen=True)
class Run:
    """`scaled` is PostgreSQL with Redis and two workers. A `quick` run is too small to publish."""

    folder: Path
    scaled: bool
    processes: int
    quick: bool
    board: Scoreboard
    longest_history: int = 5_000_000

    def start(self, name: str, **options: Any) -> AbstractContextManager[Any]:
        """Start an installation that syncs each commit, and limits no key's rate."""
        options = {"processes": self.processes, "REQUESTS_PER_MINUTE": 10**9} | options
        stack: AbstractContextManager[Any] = running(self.folder / name, self.scaled, durable=True, **options)
        return stack
