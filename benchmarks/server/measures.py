"""The measurements on one installation with a million claims. Each leaves it idle for the next."""

import json
import re
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import psutil

from benchmarks.server import workload
from benchmarks.server.run import TIMEOUT_SECONDS, Run
from benchmarks.server.scoreboard import Scoreboard
from benchmarks.server.workload import claims, connect, fleet, sign_in, timed
from tests.support.services import wait_for
from tests.support.tallies import tallied
from tests.system.stack import running

MILLION = 1_000_000
ROUNDS, ROUND_CLAIMS = 5, 40_000
DIGEST_WAIT = 3.0


def reads_as_it_grows(stack: Any, board: Scoreboard) -> None:
    """Time reads on a large and a small installation, alternating so that machine noise hits both alike."""
    folder, scaled = stack.site.folder / "small", bool(stack.redis)
    with running(folder, scaled, durable=True, processes=stack.processes) as small:
        for site, size in [(small.site, MILLION // 10), (stack.site, MILLION)]:
            agent = connect(site)
            seconds = sum(timed(agent.post, json.dumps(batch).encode()) for batch in fleet(size, 2500))
            board.note(f"{size:,} claims without a pause", f"{size / seconds:,.0f} a second")
            site.settle(TIMEOUT_SECONDS)
        time.sleep(5)  # the workers keep polling for a while
        both = [_reads(small.site), _reads(stack.site)]
        for name in both[0]:
            few, many = np.median([[timed(reads[name]) for reads in both] for _ in range(100)], axis=0) * 1000
            board.at_most(f"{name}, 1M against 100k", many / few, 1.5, f"{many:.1f} ms against {few:.1f} ms")


def _reads(site: Any) -> dict[str, Callable[[], bytes]]:
    agent, person = connect(site), sign_in(site)
    question = {"agent": "agent-0", "class": "class-0", "confidence": 0.9}
    return {
        "overview": lambda: person.request("/"),
        "agent page": lambda: person.request("/agent?agent=agent-0"),
        "decide": lambda: agent.request("/api/v1/decide", question),
    }


def batches(stack: Any, board: Scoreboard) -> None:
    """Time batch ingest against two baselines, alternating so that machine noise hits all three alike."""
    seconds = {"http": 0.0, "bare": 0.0, "serializer": 0.0}
    for _ in range(ROUNDS):
        bodies = [json.dumps(batch).encode() for batch in fleet(ROUND_CLAIMS, 1000)]
        first = str(workload.next_number())
        command = [sys.executable, "-m", "benchmarks.server.baselines", first, str(ROUND_CLAIMS)]
        for name, taken in json.loads(subprocess.check_output(command, env=stack.site.env)).items():
            seconds[name] += taken
        agent = connect(stack.site)
        seconds["http"] += sum(timed(agent.post, body) for body in bodies)
        stack.site.settle(TIMEOUT_SECONDS)
    rates = {name: ROUNDS * ROUND_CLAIMS / taken for name, taken in seconds.items()}
    ratios = {name: rates["http"] / rate for name, rate in rates.items()}
    figures = {
        name: f"{rates['http']:,.0f} against {rate:,.0f} claims a second" for name, rate in rates.items()
    }
    board.note("batches against the bare driver", f"{ratios['bare']:.2f}; {figures['bare']}")
    board.at_least("batches against a ModelSerializer", ratios["serializer"], 2, figures["serializer"])


def single_posts(stack: Any, board: Scoreboard) -> None:
    def client(number: int) -> list[float]:
        agent = connect(stack.site)
        return [timed(agent.post, row) for row in claims(300, f"agent-{number}")]

    started = time.perf_counter()
    with ThreadPoolExecutor(8) as pool:
        waits = np.concatenate(list(pool.map(client, range(8))))
    rate = len(waits) / (time.perf_counter() - started)
    board.note("single posts from 8 clients", f"{rate:.0f} a second, p99 {_p99(waits):.0f} ms, none failed")
    stack.site.settle(TIMEOUT_SECONDS)


def post_to_delivery(stack: Any, board: Scoreboard) -> None:
    waits = [_time_to_alert(stack, f"inverting-{number}") for number in range(5)]
    figures = f"the rest of the {median(waits):.2f} s is the digest's wait"
    board.at_most("seconds from a post to Slack", median(waits) - DIGEST_WAIT, 2, figures)


def one_huge_segment(stack: Any, board: Scoreboard) -> None:
    agent = connect(stack.site)
    for _ in range(MILLION // 10_000):
        agent.post(claims(10_000, "huge", classes=1, continuous=True))
    stack.site.settle(TIMEOUT_SECONDS)
    agent = connect(stack.site)

    def paced(to: str) -> list[float]:
        waits = []
        for row in claims(800, to, classes=1):
            waits.append(timed(agent.post, row))
            time.sleep(0.03)
        return waits

    # So that the server is truly idle, no worker may take the segment that those posts go to.
    agent.post(claims(1, "tiny", classes=1))
    stack.site.settle(TIMEOUT_SECONDS)
    _postpone_refresh(stack, "tiny", "2100-01-01")
    idle = _p99(paced("tiny"))
    _postpone_refresh(stack, "tiny", "2000-01-01")
    busy = _p99(paced("huge"))
    board.at_most("p99 of posts while it refreshes", busy / idle, 5, f"{busy:.0f} ms against {idle:.0f} ms")

    def is_refreshing() -> bool:
        agent.post(claims(1, "huge", classes=1))
        huge = "agent_id = (SELECT id FROM monitor_agent WHERE name = 'huge')"
        return bool(stack.query(f"SELECT count(*) FROM monitor_segment WHERE attempts > 0 AND {huge}"))

    stack.site.settle(TIMEOUT_SECONDS)
    wait_for(is_refreshing)
    wait = _time_to_alert(stack, "beside-the-huge-one")
    board.at_most("seconds from a post to Slack meanwhile", wait - DIGEST_WAIT, 2, "beyond the digest's wait")


def without_redis(stack: Any, board: Scoreboard) -> None:
    def slowest() -> float:
        agent = connect(stack.site)
        return max(timed(agent.post, row) for row in claims(200, "tiny", classes=1))

    if stack.redis:
        usual = slowest()
        stack.redis.freeze()
        frozen = slowest()
        stack.redis.stop()
        stopped = slowest()
        stack.redis.start()
        figures = f"slowest post {usual:.2f} s; frozen {frozen:.2f} s; stopped {stopped:.2f} s"
        board.at_most("seconds that losing Redis adds", max(frozen, stopped) - usual, 1, figures)


def peak_memory(stack: Any, board: Scoreboard) -> None:
    peaks = []
    for process in stack.site.processes:
        if process.poll() is None:
            family = [process, *psutil.Process(process.pid).children(recursive=True)]
            statuses = "".join(Path(f"/proc/{each.pid}/status").read_text() for each in family)
            peaks.append((max(map(int, re.findall(r"VmHWM:\s*(\d+)", statuses))) / 1024, process.args[3]))
    figures = ", ".join(f"{name} {peak:.0f}" for peak, name in peaks)
    board.at_most("peak MB of any process", max(peaks)[0], 300, figures)


def _time_to_alert(stack: Any, name: str) -> float:
    inverted = [row | {"agent": name} for row in tallied((0.6, 90, 100), (0.95, 20, 100))]
    agent, started = connect(stack.site), time.perf_counter()
    agent.post(inverted)
    wait_for(lambda: stack.posts(name), "the alert", pause=0.01)
    taken = time.perf_counter() - started
    stack.site.settle(TIMEOUT_SECONDS)
    time.sleep(6)
    return taken


def _postpone_refresh(stack: Any, agent: str, day: str) -> None:
    of_agent = f"agent_id = (SELECT id FROM monitor_agent WHERE name = '{agent}')"
    with stack.connect() as database:
        database.execute(f"UPDATE monitor_segment SET not_before = '{day} 00:00:00' WHERE {of_agent}")
        database.commit()


def _p99(seconds: Any) -> float:
    return float(np.percentile(seconds, 99)) * 1000


IN_ORDER = [
    reads_as_it_grows,
    batches,
    single_posts,
    post_to_delivery,
    one_huge_segment,
    without_redis,
    peak_memory,
]


def measure(run: Run) -> None:
    with run.start("site") as stack:
        for each in IN_ORDER:
            each(stack, run.board)
