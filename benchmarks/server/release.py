"""Today's server against an earlier release. Both are running, and are asked turn about.

The release is checked out from git, and installed from its own lock file by uv.
"""

import json
import subprocess
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

from benchmarks.server.run import TIMEOUT_SECONDS, Run
from benchmarks.server.workload import Connection, claims, connect, sign_in, timed
from tests.support.shared import ROOT

RELEASE = "7a0625b"
CLIENTS, CLASSES, BATCH = 8, 2, 1000


def measure(run: Run) -> None:
    python = _install(run.folder / "checkout")
    with run.start("today") as today, run.start("release", python=python, processes=1) as release:
        sites = [today.site, release.site]
        rounds, seconds, batches = (2, 1.0, 8) if run.quick else (3, 6.0, 40)
        compare = partial(_compare, run, sites)
        # The ratios of writes are near their targets, and one round's varies by a quarter.
        write_rounds = rounds if run.quick else 9
        compare("batches", 0.85, "claims", write_rounds, partial(_batch_rate, batches))
        compare("decide from 8 clients", 3, "requests", rounds, partial(_request_rate, seconds, _decide))
        people = {site: sign_in(site) for site in sites}
        for _ in range(5 * run.processes):  # each process's first slow read also starts its fork server
            people[today.site].request("/download?id=absent")
        for form in ("csv", "jsonl"):
            rate = partial(_export_rate, people, form, write_rounds * batches * BATCH)
            compare(f"export as {form}", 3, "claims", 1 if run.quick else rounds, rate)
        compare(
            "single posts from 8 clients",
            2,
            "claims",
            write_rounds,
            partial(_request_rate, seconds, _post_one),
        )


def _install(folder: Path) -> Path:
    folder.mkdir()
    archive = subprocess.check_output(["git", "archive", RELEASE], cwd=ROOT)
    subprocess.run(["tar", "-x"], input=archive, cwd=folder, check=True)
    subprocess.run(["uv", "sync", "--quiet", "--frozen", "--compile-bytecode"], cwd=folder, check=True)
    return folder / ".venv/bin/python"


def _compare(
    run: Run,
    sites: Sequence[Any],
    what: str,
    target: float,
    unit: str,
    rounds: int,
    rate: Callable[[Any], float],
) -> None:
    """Judge the median of the rounds' ratios. Each turn waits for its background work to end."""
    rates: list[list[float]] = [[], []]
    for _ in range(rounds):
        for site, found in zip(sites, rates, strict=True):
            found.append(rate(site))
            site.settle(TIMEOUT_SECONDS)
    ratios = [today / release for today, release in zip(*rates, strict=True)]
    figures = (
        f"{median(rates[0]):,.0f} against {median(rates[1]):,.0f} {unit} a second; "
        f"{rounds} rounds, from {min(ratios):.2f} to {max(ratios):.2f}"
    )
    run.board.at_least(f"{what}, against {RELEASE}", median(ratios), target, figures)


def _batch_rate(batches: int, site: Any) -> float:
    bodies = [json.dumps(claims(BATCH, f"agent-{n % CLIENTS}", CLASSES)).encode() for n in range(batches)]
    agent = connect(site)
    return batches * BATCH / sum(timed(agent.post, body) for body in bodies)


def _export_rate(people: dict[Any, Connection], form: str, stored: int, site: Any) -> float:
    started = time.perf_counter()
    lines = people[site].request(f"/download?format={form}").count(b"\n")
    assert lines == stored + (form == "csv"), f"{lines} lines for {stored} claims"
    return stored / (time.perf_counter() - started)


def _request_rate(seconds: float, ask: Callable[[Connection, str], object], site: Any) -> float:
    def client(number: int) -> int:
        connection, answered = connect(site), 0
        while time.perf_counter() < started + seconds:
            ask(connection, f"agent-{number}")
            answered += 1
        return answered

    started = time.perf_counter()
    with ThreadPoolExecutor(CLIENTS) as pool:
        return sum(pool.map(client, range(CLIENTS))) / (time.perf_counter() - started)


def _decide(connection: Connection, agent: str) -> None:
    answer = connection.request("/api/v1/decide", {"agent": agent, "class": "class-0", "confidence": 0.99})
    assert json.loads(answer)["earned"]["n"], answer


def _post_one(connection: Connection, agent: str) -> None:
    connection.post(claims(1, agent, CLASSES)[0])
