"""How often a certified threshold breaks its budget, beside the empirical rule.

`python -m benchmarks.thresholds [FILE...]`. Files, with the columns llm, qset, stated_confidence and correct,
are also split in halves: one to choose a threshold, the other to check it.
"""

import csv
import sys
from collections import defaultdict
from collections.abc import Callable, Sequence
from math import ceil
from pathlib import Path

import numpy as np

from benchmarks.server.scoreboard import Scoreboard
from monitor.stats.arrays import Floats
from monitor.stats.intervals import lower_bound
from monitor.stats.series import Series
from monitor.stats.threshold import GROWTH, Cut, Population, RiskCurve

BUDGET = 0.05
RUNS = 2_000
SPLITS = 100

_QUANTILES = (np.arange(10_000) + 0.5) / 10_000
ROUND = np.repeat([0.5, 0.6, 0.7, 0.8, 0.85, 0.9, 0.95, 0.99], [4, 6, 10, 20, 15, 25, 15, 5])
CROWDED = (_QUANTILES ** (1 / 12)).round(4)
# Each synthetic agent's equally likely confidences, and the chance that each holds.
AGENTS: dict[str, tuple[Floats, Floats]] = {
    "calibrated": (CROWDED, CROWDED),
    "calibrated, round numbers": (ROUND, ROUND),
    "overconfident by 3 points": (CROWDED, CROWDED - 0.03),
    "flat, 3% wrong": (CROWDED, np.full(len(CROWDED), 0.97)),
    "flat, 5.1% wrong": (CROWDED, np.full(len(CROWDED), 0.949)),
}
RULES: dict[str, Callable[[RiskCurve, float], Cut | None]] = {
    "certified": RiskCurve.certified,
    "empirical": RiskCurve.empirical,
}


def as_series(confidence: Floats, outcome: Floats) -> Series:
    return Series(np.zeros(len(confidence), dtype=np.int64), confidence, outcome)


def draw(agent: Series, n: int, rng: np.random.Generator) -> Series:
    claims = agent[rng.integers(0, len(agent), n)]
    return as_series(claims.confidence, (rng.random(n) < claims.outcome).astype(float))


def accepted_errors(claims: Series, cut: Cut | None) -> Floats:
    return 1 - claims.outcome[claims.confidence >= cut.threshold] if cut else np.empty(0)


def is_over(errors: Floats, budget: float) -> bool:
    return bool(errors.sum() > budget * len(errors) + 1e-9)


def simulate(name: str, n: int, board: Scoreboard) -> None:
    """Measure how often each rule goes over budget. `agent` holds true chances, so the error is exact."""
    rng, agent = np.random.default_rng(n), as_series(*AGENTS[name])
    curves = [RiskCurve.of(draw(agent, n, rng)) for _ in range(RUNS)]
    over, coverage = {}, {}
    for rule, choose in RULES.items():
        errors = [accepted_errors(agent, choose(curve, BUDGET)) for curve in curves]
        over[rule] = 100 * float(np.mean([is_over(each, BUDGET) for each in errors]))
        coverage[rule] = np.mean([len(each) for each in errors]) / len(agent)
    figures = (
        f"empirical {over['empirical']:.1f}; "
        f"mean coverage {coverage['certified']:.0%} against {coverage['empirical']:.0%}"
    )
    board.at_most(f"{name}, n={n:,}: % of runs over budget", over["certified"], 5, figures)


def simulate_a_sample(name: str, board: Scoreboard, checked: int = 300, later: int = 5_000) -> None:
    """Measure the same for a checked start, after which claims at 0.95 or more are drawn at 0.11."""
    rng, agent, errors = np.random.default_rng(0), as_series(*AGENTS[name]), []
    for _ in range(RUNS):
        claims = draw(agent, checked + later, rng)
        probability = np.where((claims.confidence >= 0.95) & (np.arange(len(claims)) >= checked), 0.11, 1.0)
        counted = claims[rng.random(len(claims)) < probability]
        population = Population.of(claims.confidence, probability)
        curve = RiskCurve.of_sample(counted.confidence, counted.outcome, population)
        errors.append(accepted_errors(agent, curve.certified(BUDGET)))
    over = 100 * float(np.mean([is_over(each, BUDGET) for each in errors]))
    coverage = np.mean([len(each) for each in errors]) / len(agent)
    board.at_most(f"{name}, sampled: % of runs over budget", over, 5, f"mean coverage {coverage:.0%}")


def simulate_a_lifetime(name: str, board: Scoreboard, outcomes: int = 5_000) -> None:
    """Measure how often any of a series of certifications goes over budget. The guarantee covers one."""
    rng, agent, sizes = np.random.default_rng(0), as_series(*AGENTS[name]), [100]
    while sizes[-1] * GROWTH <= outcomes:
        sizes.append(ceil(sizes[-1] * GROWTH))

    def is_ever_over(claims: Series) -> bool:
        cuts = (RiskCurve.of(claims[:n]).certified(BUDGET) for n in sizes)
        return any(is_over(accepted_errors(agent, cut), BUDGET) for cut in cuts)

    share = np.mean([is_ever_over(draw(agent, outcomes, rng)) for _ in range(RUNS // 4)])
    board.note(name, f"over budget at any of {len(sizes)} certifications in {share:.1%} of {RUNS // 4} runs")


def read_segments(paths: Sequence[str]) -> list[Series]:
    rows = defaultdict(list)
    for path in paths:
        with Path(path).open(newline="", encoding="utf-8") as file:
            for row in csv.DictReader(file):
                claim = (round(float(row["stated_confidence"]), 9), float(row["correct"] == "TRUE"))
                rows[row["llm"], row["qset"]].append(claim)
    return [as_series(*np.array(rows[key]).T) for key in sorted(rows)]


def check_on_other_halves(segments: Sequence[Series], budget: float, board: Scoreboard) -> None:
    rng = np.random.default_rng(0)
    checked: dict[str, list[Floats]] = {rule: [] for rule in RULES}
    for segment in segments:
        for _ in range(SPLITS):
            first, second = (segment[rows] for rows in np.array_split(rng.permutation(len(segment)), 2))
            curve = RiskCurve.of(first)
            for rule, choose in RULES.items():
                if cut := choose(curve, budget):
                    checked[rule].append(accepted_errors(second, cut))
    total = len(segments) * SPLITS
    for rule, found in checked.items():
        # A half is itself a sample, so it can show more errors than a sound threshold really makes.
        clearly = sum(lower_bound(errors.sum(), len(errors)) > budget for errors in found)
        board.note(
            f"{rule} at {budget:.0%}",
            f"a threshold in {len(found):,} of {total:,} splits; the other half over budget in "
            f"{sum(is_over(errors, budget) for errors in found):,}, significantly in {clearly:,}; "
            f"{np.concatenate(found).mean():.1%} of its answers wrong",
        )


def main() -> int:
    board = Scoreboard()
    for name in AGENTS:
        for n in (300, 2_000):
            simulate(name, n, board)
        simulate_a_sample(name, board)
    for name in ("calibrated", "flat, 5.1% wrong"):
        simulate_a_lifetime(name, board)
    if segments := read_segments(sys.argv[1:]):
        for budget in (0.05, 0.10):
            check_on_other_halves(segments, budget, board)
    return board.missed


if __name__ == "__main__":
    sys.exit(main())
