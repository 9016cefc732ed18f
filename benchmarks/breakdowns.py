"""The Why tab and the list of claims, on a server with a million synthetic claims in one class."""

import re
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path
from random import Random

import httpx
import psutil

from benchmarks.server.scoreboard import Scoreboard
from benchmarks.server.workload import Connection, Row, claims, connect
from monitor.core.limits import BATCH_ROWS, BREAKDOWN_CLAIMS
from tests.support.server import Site

CLAIMS = 1_000_000
TIMEOUT_SECONDS = 900
MAX_MEGABYTES = 500
PANELS = ("findings", "slices", "views", "signals", "checks", "parts", "candidates", "unchecked")
PAGES = [
    *(f"/why?agent=bot&show={panel}" for panel in PANELS),
    "/api/v1/breakdown?agent=bot&by=tag:run",
    "/claims?agent=bot",
    "/claims?agent=bot&page=10000",
    "/claims?agent=bot&q=node-3",
    "/compare/groups?a_agent=bot&b_agent=bot&a_max_confidence=0.7&b_min_confidence=0.7",
    "/queue",
]
# The baseline: a report computed on request reads every claim once.
REPORT = "/api/v1/report?agent=bot&bins=10"
MAX_TIME_IN_REPORTS = 4


def with_every_field(claim: Row, random: Random) -> Row:
    """Add every optional field. The `run` tag and the signals never repeat, which is the costly case."""
    nodes = [f"node-{number}" for number in random.sample(range(20), 4)]
    return claim | {
        "tags": {"model": random.choice(["v1", "v2", "v3"]), "run": claim["id"]},
        "verified": random.choice([True, False, None]),
        "views": {"metrics": nodes[0], "traces": random.choice(nodes[:2])},
        "signals": {"verbal": round(random.random(), 6), "consistency": round(random.random(), 6)},
        "parts": {"time": random.random() < 0.8, "cause": claim["outcome"]},
        "candidates": nodes[:3],
        "truth": random.choice(nodes),
    }


def fill(site: Site) -> None:
    """Post the latest claims, and make the older ones by copying them in SQL, which is far quicker."""
    agent, random = connect(site.serve()), Random(0)
    for _ in range(0, BREAKDOWN_CLAIMS, BATCH_ROWS):
        batch = claims(BATCH_ROWS, "bot", classes=1, continuous=True)
        agent.post([with_every_field(claim, random) for claim in batch])
    site.settle(TIMEOUT_SECONDS).kill_server()
    copied = {
        "external_id": ":copy || external_id",
        "claimed_at": "claimed_at - :copy * 1000000000000",
        "tags": "json_set(tags, '$.run', :copy || external_id)",
    }
    with closing(sqlite3.connect(site.folder / "data" / "calibsite.sqlite3")) as database:
        columns = [row[1] for row in database.execute("PRAGMA table_info(monitor_claim)") if row[1] != "id"]
        values = ", ".join(copied.get(column, column) for column in columns)
        insert = f"INSERT INTO monitor_claim ({', '.join(columns)}) SELECT {values} FROM monitor_claim"
        for copy in range(1, CLAIMS // BREAKDOWN_CLAIMS):
            with database:
                database.execute(f"{insert} WHERE id <= {BREAKDOWN_CLAIMS}", {"copy": copy})


def peak_megabytes(pid: int) -> float:
    return int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) / 1024


def measure(site: Site, board: Scoreboard) -> None:
    """Time each page on a new server process, so that the peak memory is the pages' own."""
    site.serve()
    cookie = httpx.get(site.sign_in_link, trust_env=False).cookies["calibsite_session"]
    reader = Connection(site.port, Cookie=f"calibsite_session={cookie}")
    server = psutil.Process(site.server.pid)

    def processor_seconds(page: str) -> float:
        before = sum(server.cpu_times()[:2])
        reader.request(page)
        return sum(server.cpu_times()[:2]) - before

    seconds = {page: processor_seconds(page) for page in PAGES}
    board.at_most("peak memory, MB", peak_megabytes(server.pid), MAX_MEGABYTES, "after every page")
    report = processor_seconds(REPORT)
    for page, taken in seconds.items():
        board.at_most(
            page, taken / report, MAX_TIME_IN_REPORTS, f"{taken:.1f} s against a report's {report:.1f} s"
        )


def main() -> int:
    board = Scoreboard()
    with tempfile.TemporaryDirectory() as folder, Site(Path(folder)) as site:
        fill(site)
        measure(site, board)
    return board.missed


if __name__ == "__main__":
    sys.exit(main())
