"""Whether a write or a read costs more at five million claims than at a hundred thousand."""

import subprocess
import sys
import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import Any

import numpy as np

from benchmarks.server.measures import peak_memory
from benchmarks.server.run import TIMEOUT_SECONDS, Run
from benchmarks.server.workload import claims, connect, sign_in, timed
from tests.support.server import kill

TARGET = 2


def measure(run: Run) -> None:
    sizes = (100_000, 500_000 if run.quick else run.longest_history)
    against = f"{sizes[1]:,} claims against {sizes[0]:,}"

    def compare(name: str, seconds: list[list[float]]) -> None:
        few, many = np.median(seconds, axis=0) * 1000
        run.board.at_most(f"{name}, {against}", many / few, TARGET, f"{many:.0f} ms against {few:.0f} ms")

    with run.start("small") as small, run.start("large") as large:
        for stack, size in zip((small, large), sizes, strict=True):
            # With a second class, the agent's aggregate cannot copy the first.
            connect(stack.site).post(claims(2, "old", classes=2))
            stack.site.settle()
            _in_process(stack, "fill", size)
            started = time.perf_counter()
            stack.site.settle(TIMEOUT_SECONDS)
            run.board.note(f"first roll-ups of {size:,} claims", f"{time.perf_counter() - started:.0f} s")
        both = [_reads(small.site), _reads(large.site)]
        for name in both[0]:
            compare(name, [[timed(reads[name]) for reads in both] for _ in range(21)])
        peak_memory(large, run.board)
        for stack in (small, large):
            for process in stack.background:
                kill(process)
        timings = [[float(_in_process(stack, "work", 5)) for stack in (small, large)] for _ in range(3)]
        compare("the work after one new claim", timings)


def _reads(site: Any) -> dict[str, Callable[[], bytes]]:
    agent, person, since = connect(site), sign_in(site), (datetime.now(UTC) - timedelta(days=30)).date()
    return {
        "a 30-day report": lambda: agent.request(f"/api/v1/report?agent=old&class=class-0&since={since}"),
        "a 30-day report of the agent": lambda: agent.request(f"/api/v1/report?agent=old&since={since}"),
        "the claims page": lambda: person.request("/claims?agent=old"),
        "the list's first page": lambda: agent.request("/api/v1/claims?agent=old"),
    }


def _in_process(stack: Any, job: str, number: int) -> bytes:
    command = [sys.executable, "-m", "benchmarks.server.history_jobs", job, str(number)]
    return subprocess.check_output(command, env=stack.site.env)
