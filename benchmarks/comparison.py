"""How often the release gate fails an equal version, and how often it passes a worse one. Synthetic."""

import resource
import sys
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from benchmarks.server.scoreboard import Scoreboard
from monitor.stats.arrays import Floats
from monitor.stats.comparison import FAILING, MARGIN, PASSING, compare
from monitor.stats.pairing import Side

RUNS = 1_000
BUDGET = 0.05
Sides = tuple[Side, Side]
Story = Callable[[np.random.Generator], Sides]


def side_of(confidence: Floats, outcome: Floats, classes: int = 1, first_case: int = 1) -> Side:
    """Return a side whose cases are numbered from `first_case`, and dealt in turn into `classes`."""
    n = len(outcome)
    cases = np.arange(first_case, first_case + n)
    return Side(
        case_key=cases,
        id_key=np.zeros(n, dtype=np.int64),
        classes=np.arange(n) % classes,
        confidence=np.asarray(confidence, dtype=float),
        outcome=np.asarray(outcome, dtype=float),
        abstained=np.zeros(n, dtype=bool),
        weight=np.ones(n),
        row=cases,
        class_names=[f"class-{number}" for number in range(classes)],
    )


def versions(
    rng: np.random.Generator, n: int, classes: int = 5, harm: Floats | float = 0, partial: bool = False
) -> Sides:
    """Two versions that share each case's difficulty, and on 80% of cases its luck. About 80% hold."""
    chance, shared_luck = rng.beta(8, 2, n), rng.random(n)

    def version(loss: Floats | float) -> Side:
        luck = np.where(rng.random(n) < 0.8, shared_luck, rng.random(n))
        confidence = np.clip(chance + rng.normal(0, 0.05, n), 0, 1).round(2)
        outcome = np.clip(chance - loss + 0.5 - luck, 0, 1) if partial else luck < chance - loss
        return side_of(confidence, outcome.astype(float), classes)

    return version(0), version(harm)


def unpaired(rng: np.random.Generator, old: int, new: int) -> Sides:
    candidate = versions(rng, new)[1]
    return versions(rng, old)[0], replace(candidate, case_key=candidate.case_key + old)


def sampled(rng: np.random.Generator, n: int) -> Sides:
    """Each version has all of its claims under 0.7 reviewed, and three in ten of the others."""

    def review(side: Side) -> Side:
        probability = np.where(side.confidence < 0.7, 1, 0.3)
        return replace(side, weight=1 / probability)[rng.random(n) < probability]

    old, new = versions(rng, n)
    return review(old), review(new)


EQUAL: dict[str, Story] = {
    "5 classes of 20": lambda rng: versions(rng, 100),
    "5 classes of 200": lambda rng: versions(rng, 1_000),
    "1 class of 1,000": lambda rng: versions(rng, 1_000, classes=1),
    "5 classes of 200, partial scores": lambda rng: versions(rng, 1_000, partial=True),
    "5 classes of 600, sampled": lambda rng: sampled(rng, 3_000),
    "5 classes, unpaired, 2,000 and 200": lambda rng: unpaired(rng, 2_000, 200),
}
WORSE: dict[str, Story] = {
    "5 points worse, 1,000 pairs": lambda rng: versions(rng, 1_000, harm=0.05),
    "15 points worse in 1 of 5 classes of 200": lambda rng: versions(
        rng, 1_000, harm=0.15 * (np.arange(1_000) % 5 == 0)
    ),
}


def share_of(verdicts: tuple[str, ...], story: Story, runs: int = RUNS) -> float:
    """Return the percentage of seeded runs that end in one of `verdicts`."""
    rng = np.random.default_rng(0)
    found = Counter[str](compare(*story(rng), None).overall.verdict for _ in range(runs))
    return 100 * sum(found[verdict] for verdict in verdicts) / runs


def main() -> int:
    board = Scoreboard()
    old, new = versions(np.random.default_rng(0), 1_000_000)
    started = time.process_time()
    compare(old, new, BUDGET)
    seconds, peak = time.process_time() - started, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    board.at_most("a million pairs, CPU seconds", seconds, 15, f"peak memory {peak:,.0f} MB")
    runs = f"{RUNS:,} runs"
    for name, story in EQUAL.items():
        board.at_most(f"equal, {name}: % failed", share_of(FAILING["worse"], story), 5, runs)
    for name, story in WORSE.items():
        board.at_least(f"{name}: % failed", share_of(FAILING["worse"], story), 80, runs)
    at_margin = share_of(PASSING, lambda rng: versions(rng, 2_000, classes=1, harm=MARGIN))
    board.at_most("worse by the margin, 2,000 pairs: % passed as proven", at_margin, 5, runs)
    return board.missed


if __name__ == "__main__":
    sys.exit(main())
