"""Ingest and `decide` while eight people open slow views of one large agent."""

import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

import httpx
import numpy as np
import psutil

from benchmarks.server.run import TIMEOUT_SECONDS, Run
from benchmarks.server.workload import claims, connect, timed

VIEWS = (
    *["/agent?agent=large&tag=model:v2"] * 3,
    *["/why?agent=large"] * 2,
    "/why?agent=large&tag=model:v2",
    "/claims?agent=large&q=absent",
    "/api/v1/report?agent=large&tag=model:v2",
)
QUESTION = {"agent": "small", "class": "class-0", "confidence": 0.99}
PAUSE_SECONDS = 0.01


def measure(run: Run) -> None:
    size, seconds = (100_000, 6) if run.quick else (1_000_000, 20)
    with run.start("site") as stack:
        site, agent = stack.site, connect(stack.site)
        agent.post(claims(1000, "small", classes=1))
        for _ in range(size // 10_000):
            agent.post(claims(10_000, "large", classes=1))
        site.settle(TIMEOUT_SECONDS)
        # Idle before and after, so that a change in the machine's speed cannot pass for the views' cost.
        before = _time_requests(site, seconds)
        with Viewers(site) as viewers:
            busy = _time_requests(site, 2 * seconds)
        idle = np.concatenate([before, _time_requests(site, seconds)])
    for name, calm, loaded in zip(("ingest", "decide"), _p99(idle), _p99(busy), strict=True):
        figures = f"{loaded:.1f} ms against {calm:.1f} ms idle, of {len(busy):,} and {len(idle):,} requests"
        run.board.at_most(f"p99 of {name} beside 8 slow views of {size:,} claims", loaded / calm, 3, figures)
    answers = f"{viewers.statuses[200]} were answered, and {viewers.statuses[503]} were asked to come back"
    run.board.note("the views", f"{answers}; the largest process took {viewers.peak_bytes / 2**20:.0f} MB")


class Viewers:
    """People who each open a slow view again and again, and wait as a browser does when they are told to."""

    def __init__(self, site: Any) -> None:
        self.statuses: Counter[int] = Counter()
        self.peak_bytes = 0
        self._site, self._stop = site, threading.Event()
        self._cookies = httpx.get(site.sign_in_link, trust_env=False).cookies

    def __enter__(self) -> "Viewers":
        self._pool = ThreadPoolExecutor(len(VIEWS) + 1)
        self._running = [self._pool.submit(self._view, address) for address in VIEWS]
        self._running.append(self._pool.submit(self._watch_memory))
        time.sleep(1)  # while these threads set up their clients, and would delay the timed one
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        for each in self._running:
            each.result()
        self._pool.shutdown()

    def _view(self, address: str) -> None:
        with httpx.Client(cookies=self._cookies, timeout=TIMEOUT_SECONDS, trust_env=False) as browser:
            while not self._stop.is_set():
                response = browser.get(self._site.url + address)
                assert response.status_code in (200, 503), f"{address} answered {response.status_code}"
                self.statuses[response.status_code] += 1
                self._stop.wait(int(response.headers.get("Retry-After", 0)))

    def _watch_memory(self) -> None:
        server = psutil.Process(self._site.server.pid)
        while not self._stop.wait(0.25):
            with suppress(psutil.NoSuchProcess):
                sizes = [each.memory_info().rss for each in [server, *server.children(recursive=True)]]
                self.peak_bytes = max(self.peak_bytes, *sizes)


def _time_requests(site: Any, seconds: float) -> Any:
    """Post a claim and ask for a decision, turn about. Returns the seconds that each pair took."""
    agent, waits, end = connect(site), [], time.monotonic() + seconds
    while time.monotonic() < end:
        posting = timed(agent.post, claims(1, "small", classes=1)[0])
        time.sleep(PAUSE_SECONDS)
        waits.append((posting, timed(agent.request, "/api/v1/decide", QUESTION)))
        time.sleep(PAUSE_SECONDS)
    return np.array(waits)


def _p99(seconds: Any) -> Any:
    return np.percentile(seconds, 99, axis=0) * 1000
