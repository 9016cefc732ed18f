"""`decide` on a server that holds a million synthetic claims in one class, against one with a thousand."""

import sys
import tempfile
from pathlib import Path
from statistics import median

from benchmarks.server.scoreboard import Scoreboard
from benchmarks.server.workload import claims, connect, timed
from monitor.limits import BATCH_ROWS
from tests.support.server import Site

QUESTION = {"agent": "bot", "class": "class-0", "confidence": 0.99, "max_error": 0.2}
ASKS = 500
PATIENCE_SECONDS = 900
# Room for noise; the two run the same queries on rows of the same size.
TOLERATED_RATIO = 1.15


def fill(site: Site, total: int) -> None:
    agent = connect(site.serve())
    for sent in range(0, total, BATCH_ROWS):
        agent.post(claims(min(total - sent, BATCH_ROWS), "bot", classes=1, continuous=True))
    site.settle(PATIENCE_SECONDS)


def main() -> int:
    board = Scoreboard()
    with (
        tempfile.TemporaryDirectory() as folder,
        Site(Path(folder, "small")) as small,
        Site(Path(folder, "large")) as large,
    ):
        fill(small, 1_000)
        fill(large, 1_000_000)
        board.note("reasons", ", ".join(site.post("decide", QUESTION)["reason"] for site in (small, large)))
        agents = [connect(small), connect(large)]
        # Turn about, so that a change in the machine's speed touches both alike.
        waits = [[timed(agent.ask, "/api/v1/decide", QUESTION) for agent in agents] for _ in range(ASKS)]
    few, many = (median(column) * 1000 for column in zip(*waits, strict=True))
    board.at_most(
        "1M against 1,000 claims", many / few, TOLERATED_RATIO, f"{many:.1f} ms against {few:.1f} ms"
    )
    return board.missed


if __name__ == "__main__":
    sys.exit(main())
