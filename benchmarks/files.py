"""Times `report` against pandas and `load` against the API, and compares their memory at two sizes.

    python -m benchmarks.files [ROWS]

The file is a synthetic dated log with no ids, of a million rows unless ROWS is given. Every command is a
process of its own, timed from its start, and every database is a new SQLite one.
"""

import csv
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.server.scoreboard import Scoreboard
from benchmarks.server.workload import connect, timed
from tests.support.server import Site

ROWS = 1_000_000
GROWTH = 10
BATCH_ROWS = 1_000
REPORT_RUNS = 3
# ru_maxrss is in bytes on macOS, and in kilobytes elsewhere.
RSS_PER_MEGABYTE = 1024**2 if sys.platform == "darwin" else 1024
PANDAS = """
import sys, pandas
frame = pandas.read_csv(sys.argv[1], parse_dates=["claimed_at"])
bins = pandas.cut(frame["confidence"], 10)
print(frame.groupby(["agent", "class", bins])[["confidence", "outcome"]].agg(["mean", "count"]))
"""


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def write_claims(path: Path, rows: int, agents: int, classes: int) -> Path:
    chance = random.Random(0)
    with path.open("w") as file:
        file.write("agent,class,claimed_at,confidence,outcome\n")
        for row in range(rows):
            confidence = chance.uniform(0.5, 1)
            when, held = datetime.fromtimestamp(1_700_000_000 + row, UTC), chance.random() < confidence
            segment = f"agent-{row % agents},class-{row // agents % classes}"
            file.write(f"{segment},{when.isoformat()},{confidence:.6f},{held:d}\n")
    return path


def run(command: list[Any], expected: str, env: dict[str, str] | None = None) -> Cost:
    started = time.perf_counter()
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True) as process:
        output = process.stdout.read() if process.stdout else ""
        usage = os.wait4(process.pid, 0)[2]
    if expected not in output:
        raise RuntimeError(f"{command[-2:]} did not read every row: {output[:500]}")
    return Cost(time.perf_counter() - started, usage.ru_maxrss / RSS_PER_MEGABYTE)


def report_against_pandas(path: Path, rows: int, runs: int) -> tuple[float, str]:
    ours, theirs = [], []
    for _ in range(runs):
        ours.append(run([sys.executable, "-m", "calibsite", "report", path], f" {rows:,} new"))
        theirs.append(run([sys.executable, "-c", PANDAS, path], "agent-0"))
    report, pandas = min(ours), min(theirs)
    figures = " against ".join(
        f"{each.seconds:.1f} s in {each.megabytes:.0f} MB" for each in (report, pandas)
    )
    return report.seconds / pandas.seconds, figures


def load(path: Path, rows: int) -> Cost:
    site = Site(path.with_suffix(".loaded"))
    site.run("migrate")
    return run(site.command("load", path), f" {rows:,} new", site.env)


def post(path: Path) -> float:
    """Return the seconds that the server takes over the file's claims. Making the requests is not counted."""
    seconds = 0.0
    with Site(path.with_suffix(".posted")) as site, path.open() as file:
        agent, rows = connect(site.serve()), enumerate(csv.DictReader(file))
        while batch := list(islice(rows, BATCH_ROWS)):
            # Ids in order, as a dated file's are, since random ones would slow the database.
            claims = [
                row
                | {"id": f"{at:038}", "confidence": float(row["confidence"]), "outcome": int(row["outcome"])}
                for at, row in batch
            ]
            seconds += timed(agent.post, json.dumps(claims).encode())
    return seconds


def main(rows: int = ROWS) -> int:
    board = Scoreboard()
    with tempfile.TemporaryDirectory() as folder:
        for what, agents, classes in (("one segment", 1, 1), ("10 segments", 2, 5)):
            few = write_claims(Path(folder, "few.csv"), rows, agents, classes)
            ratio, figures = report_against_pandas(few, rows, REPORT_RUNS)
            board.at_most(f"report against pandas, {what}", ratio, 3, figures)
        many = write_claims(Path(folder, "many.csv"), rows, agents=20, classes=10)
        ratio, figures = report_against_pandas(many, rows, 1)
        board.note("report against pandas, 200 segments, each with its bootstrap", f"{ratio:.1f}; {figures}")
        tenth = write_claims(Path(folder, "tenth.csv"), rows // GROWTH, agents=20, classes=10)
        small, large, posted = load(tenth, rows // GROWTH), load(many, rows), post(many)
    for what, value, target, figures in (
        (
            "load against the API",
            large.seconds / posted,
            1.5,
            f"{large.seconds:.0f} s against {posted:.0f} s",
        ),
        (
            "load's time, against a tenth of the rows",
            large.seconds / small.seconds,
            12,
            f"{small.seconds:.1f} s",
        ),
        (
            "load's memory, against a tenth of the rows",
            large.megabytes / small.megabytes,
            1.5,
            f"{large.megabytes:.0f} MB against {small.megabytes:.0f} MB",
        ),
    ):
        board.at_most(what, value, target, figures)
    return board.missed


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:2])))
