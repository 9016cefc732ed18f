"""How often "Where it goes wrong" names a tag in pure noise, and finds one that was planted. Synthetic."""

import sys

import numpy as np

from benchmarks.server.scoreboard import Scoreboard
from monitor.stats.suspects import SIGNIFICANT, find_suspects

RUNS = 1_000
HARMLESS_TAGS = 20
HARM = 0.2


def top_suspect(rng: np.random.Generator, n: int, harm: float) -> str | None:
    confidence = rng.choice([0.8, 0.9, 0.95], n)
    tags = {f"harmless-{index}": rng.random(n) < rng.uniform(0.03, 0.5) for index in range(HARMLESS_TAGS)}
    tags["planted"] = rng.random(n) < 0.2
    outcome = (rng.random(n) < confidence - harm * tags["planted"]).astype(float)
    rows = {name: np.flatnonzero(has).tolist() for name, has in tags.items()}
    return next((suspect.label for suspect in find_suspects(confidence, outcome, rows).suspects), None)


def main() -> int:
    board, rng = Scoreboard(), np.random.default_rng(0)
    for n in (100, 400, 2_000):
        false = sum(top_suspect(rng, n, 0) is not None for _ in range(RUNS))
        found = sum(top_suspect(rng, n, HARM) == "planted" for _ in range(RUNS))
        figures = f"a planted tag ranks first in {found / RUNS:.1%} of {RUNS:,} runs"
        board.at_most(f"{n:,} claims, % of noise named", 100 * false / RUNS, 100 * SIGNIFICANT, figures)
    return board.missed


if __name__ == "__main__":
    sys.exit(main())
