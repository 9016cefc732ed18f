"""False alarms and delays of the product's own alert rules, on seeded synthetic agents.

python -m benchmarks.alert_rules [--runs 200] [--only false-alarms|fleets|delays|trends|maturity]
"""

import argparse
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from math import inf

import numpy as np

from monitor.alerts.rules import drift, inversion
from monitor.alerts.rules.steps import (
    EVIDENCE_TO_WARN,
    LEVELS,
    End,
    Finding,
    FleetSize,
    Level,
    Past,
    Raise,
    Step,
    Window,
)
from monitor.reporting import phrases
from monitor.stats import drift as drift_detector
from monitor.stats import inversion as inversion_detector
from monitor.stats.arrays import Floats, Ints
from monitor.stats.rates import Rate
from monitor.stats.selection import maturity_index
from monitor.stats.series import Series
from monitor.stats.slide import LOOK_EVERY, MIN_OUTCOMES, fit_slide

Chance = Callable[[Floats, Ints], Floats]
Review = Callable[[Window, Finding | None, FleetSize], list[Step]]
# The number of claims made so far, and those of them that the rules are shown.
Look = tuple[int, Series]

CONFIDENCES = [0.5, 0.6, 0.7, 0.8, 0.85, 0.9, 0.95, 0.99]
SHARES = [0.04, 0.06, 0.10, 0.20, 0.15, 0.25, 0.15, 0.05]
OUTCOMES = 5_000
HEALTHY = 2_000
FLEET = 100
# Close together early on, when a few outcomes can change the verdict.
LOOKS = [*range(25, 500, 25), *range(500, OUTCOMES + 1, 100)]
LOOKS_AFTER_CHANGE = [*range(100, HEALTHY, 100), *range(HEALTHY, OUTCOMES + 1, 25)]
# A slow trend needs a long history.
LONG = 20_000
# Mean delays of an outcome, in claims made meanwhile.
SOON, LATE = 10, 100
# These parts are slow, so their number of runs is divided by this.
COSTS = {"fleets": 2, "trends": 5, "maturity": 4}


def flat(confidence: Floats, position: Ints) -> Floats:
    return np.full(len(confidence), 0.7)


def calibrated(confidence: Floats, position: Ints) -> Floats:
    return confidence


def top_bin_collapses(confidence: Floats, position: Ints) -> Floats:
    return np.where((position >= HEALTHY) & (confidence >= 0.95), 0.55, confidence)


def drops_20_points(confidence: Floats, position: Ints) -> Floats:
    return confidence - 0.2 * (position >= HEALTHY)


def overconfident(confidence: Floats, position: Ints) -> Floats:
    return confidence - 0.03


def slides_5_points(confidence: Floats, position: Ints) -> Floats:
    return confidence - 0.03 - 0.05 * position / len(position)


def agents(chance: Chance, runs: int, seed: int, n: int = OUTCOMES) -> Iterator[Series]:
    rng, position = np.random.default_rng(seed), np.arange(n)
    for _ in range(runs):
        confidence = rng.choice(CONFIDENCES, n, p=SHARES)
        held = rng.random(n) < chance(confidence, position)
        yield Series(position, confidence, held.astype(np.float64))


def on_time(series: Series, looks: Sequence[int]) -> Iterator[Look]:
    return ((made, series[:made]) for made in looks)


def delayed(series: Series, delay: Floats, looks: Sequence[int], *, mature: bool) -> Iterator[Look]:
    for made in looks:
        known = series.time + delay < made
        if mature and known.any():
            known &= series.time < made - np.sort(delay[known])[maturity_index(int(known.sum()))]
        yield made, series[known]


def first_alert(
    review: Review, looks: Iterable[Look], min_severity: Level = "warning", after: int = 0
) -> float:
    """Return how many claims after `after` an alert of `min_severity` is first raised, or infinity."""
    open_finding, restart_at = None, 0
    for made, series in looks:
        for step in review(Window(series[series.time >= restart_at]), open_finding, lambda: FLEET):
            if isinstance(step, Raise):
                open_finding = step.finding
                if made > after and LEVELS.index(open_finding.severity) >= LEVELS.index(min_severity):
                    return made - after
            else:
                end: End = step.end if isinstance(step, Past) else step
                open_finding, restart_at = None, end.restart_at or restart_at
    return inf


@dataclass(frozen=True)
class Figure:
    name: str
    value: str
    target: str = ""
    met: bool = True


def false_alarms(runs: int, looks: Sequence[int] = LOOKS) -> Iterator[Figure]:
    for chance, target in [(flat, 0.10), (calibrated, 0.02)]:
        warned = sum(
            first_alert(inversion.review, on_time(one, looks)) < inf for one in agents(chance, runs, 1)
        )
        name = f"Any inversion warning, {chance.__name__} agents"
        yield Figure(name, phrases.rate(warned, runs), f"{target:.0%}", warned / runs <= target)
    yield from false_drifts(runs, looks)


def false_drifts(runs: int, looks: Sequence[int] = LOOKS) -> Iterator[Figure]:
    def warns(series: Series) -> bool:
        # An agent on which no test ever fires needs no replay.
        live = drift_detector.detect(series)
        fires = (live and live.peak >= EVIDENCE_TO_WARN) or any(
            drift_detector.find_slide(series[:n]) for n in looks
        )
        return fires and first_alert(drift.review, on_time(series, looks)) < inf

    for chance in (calibrated, flat):
        warned = sum(map(warns, agents(chance, runs, 2)))
        yield Figure(f"Any drift warning, {chance.__name__} agents", phrases.rate(warned, runs))


def fleets(runs: int, looks: Sequence[int] = range(25, OUTCOMES + 1, 25)) -> Iterator[Figure]:
    def goes_critical(series: Series) -> bool:
        # A restart only takes wealth away, so a segment that never gets a tenth of the way needs no replay.
        near = inversion_detector.detect(series).history.max() >= 2 * FLEET
        return bool(near) and first_alert(inversion.review, on_time(series, looks), "critical") < inf

    paged = sum(any(map(goes_critical, agents(flat, FLEET, 100 + fleet))) for fleet in range(runs))
    name = f"A critical inversion alert, fleets of {FLEET} flat segments"
    yield Figure(
        name, phrases.rate(paged, runs), "5%, within sampling error", Rate.of(paged, runs).ci[0] <= 0.05
    )


DELAYS: list[tuple[str, Chance, Review, int]] = [
    ("a drift warning when the top bin collapses", top_bin_collapses, drift.review, 175),
    ("a drift warning when it drops 20 points", drops_20_points, drift.review, 150),
    ("an inversion warning when the top bin collapses", top_bin_collapses, inversion.review, 400),
]


def delays(runs: int, looks: Sequence[int] = LOOKS_AFTER_CHANGE) -> Iterator[Figure]:
    for name, chance, review, target in DELAYS:
        waits = [first_alert(review, on_time(one, looks), after=HEALTHY) for one in agents(chance, runs, 3)]
        met = bool(np.median(waits) <= target)
        yield Figure(f"Claims until {name}", _format_delays(waits), f"median {target}", met)


def trends(runs: int, looks: Sequence[int] = range(MIN_OUTCOMES, LONG + 1, 1_000)) -> Iterator[Figure]:
    """Measure alerts over a long history, and the trend test's own false alarms at each of its looks."""
    for chance, name in [(slides_5_points, "the gap slides 5 points"), (overconfident, "the gap is steady")]:
        warned = sum(
            first_alert(drift.review, on_time(one, looks)) < inf for one in agents(chance, runs, 6, LONG)
        )
        yield Figure(f"Any drift warning in {LONG:,} outcomes, when {name}", phrases.rate(warned, runs))

    def ever_slides(series: Series) -> bool:
        lines = (fit_slide(series[:made]) for made in range(MIN_OUTCOMES, LONG + 1, LOOK_EVERY))
        return any(line and line.is_clear for line in lines)

    slid = sum(map(ever_slides, agents(overconfident, runs, 6, LONG)))
    yield Figure(f"A slow trend in {LONG:,} outcomes, when the gap is steady", phrases.rate(slid, runs))


def maturity(runs: int) -> Iterator[Figure]:
    """Measure alerts when failures are reported sooner than successes, with and without the maturity rule."""

    def watch(
        review: Review, chance: Chance, from_confidence: float, mature: bool, after: int = 0
    ) -> list[float]:
        rng, waits = np.random.default_rng(4), []
        for one in agents(chance, runs, 5):
            delay = rng.exponential(
                np.where((one.outcome == 0) & (one.confidence >= from_confidence), SOON, LATE)
            )
            looks = delayed(one, delay, LOOKS_AFTER_CHANGE if after else LOOKS, mature=mature)
            waits.append(first_alert(review, looks, after=after))
        return waits

    for mature in (False, True):
        rule = "with maturity" if mature else "without maturity"
        cases: list[tuple[str, Review, Chance, float]] = [
            ("Any drift warning, calibrated, failures first", drift.review, calibrated, 0.0),
            ("Any inversion warning, flat, failures first", inversion.review, flat, 0.0),
            ("Any inversion warning, flat, confident failures first", inversion.review, flat, 0.9),
        ]
        for name, review, chance, from_confidence in cases:
            warned = sum(wait < inf for wait in watch(review, chance, from_confidence, mature))
            yield Figure(f"{name}, {rule}", phrases.rate(warned, runs))
        waits = watch(inversion.review, top_bin_collapses, 0.0, mature, after=HEALTHY)
        yield Figure(
            f"Claims until an inversion warning when the top bin collapses, {rule}", _format_delays(waits)
        )


def _format_delays(waits: Sequence[float]) -> str:
    median, ninetieth = np.quantile(waits, [0.5, 0.9], method="higher")
    return f"median {median:.0f}, 90th percentile {ninetieth:.0f} (n={len(waits)})"


def main(argv: Sequence[str] = ()) -> int:
    parts: dict[str, Callable[[int], Iterator[Figure]]] = {
        "false-alarms": false_alarms,
        "fleets": fleets,
        "delays": delays,
        "trends": trends,
        "maturity": maturity,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=200, help="agents in each case")
    parser.add_argument("--only", choices=parts)
    args = parser.parse_args(argv)
    missed = False
    for name in [args.only] if args.only else parts:
        for figure in parts[name](max(args.runs // COSTS.get(name, 1), 1)):
            target = (
                f"  [at most {figure.target}: {'met' if figure.met else 'MISSED'}]" if figure.target else ""
            )
            print(f"{figure.name}: {figure.value}{target}", flush=True)
            missed |= not figure.met
    return int(missed)


if __name__ == "__main__":
    raise SystemExit(main(sys.argv[1:]))
