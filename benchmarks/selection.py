"""Which alerts are marked selective, on seeded synthetic agents whose outcomes are partly missing.

python -m benchmarks.selection [--runs 40] [--only TEXT] [--cutoffs SHARE RATIO Z]
"""

import argparse
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from benchmarks.alert_rules import CONFIDENCES, FLEET, SHARES, Figure
from monitor.alerts.rules import drift, inversion, selection
from monitor.alerts.rules.steps import End, Finding, Past, Raise, Window
from monitor.reporting import phrases
from monitor.stats.arrays import Flags, Floats
from monitor.stats.selection import CUTOFFS, Cutoffs, maturity_index
from monitor.stats.series import Series

# The chance that each claim is checked, given whether it was answered alone, failed, and came late.
Checking = Callable[[Flags, Flags, Flags], Floats | float]

CLAIMS = 12_000
# From here on a claim is late: the agent has collapsed, or launched, or complaints have begun.
CHANGE = 6_000
LOOKS = range(1_000, CLAIMS + 1, 1_000)
THRESHOLD = 0.9


@dataclass(frozen=True)
class World:
    """A calibrated agent. If it `collapses`, late claims stated at 0.95 or more hold 55% of the time."""

    name: str
    checking: Checking
    collapses: bool = False
    # The mean delay of an outcome above the threshold, in claims made meanwhile.
    delay: int = 0
    # Its shares are so close that noise hides the difference at first, so it has no target.
    is_subtle: bool = False


def complaints(answered: Flags, failed: Flags, rate: float = 0.25) -> Floats:
    """Escalations are all reviewed, and users report some of the mistakes among the rest."""
    return np.where(answered, rate * failed, 1.0)


def spot_checks(share: float, rate: float) -> Checking:
    """A random share is checked, and users also report some of the mistakes among answered claims."""
    return lambda answered, failed, _: np.where(answered & failed, share + (1 - share) * rate, share)


WORLDS = [
    World("Escalations reviewed, a quarter of mistakes reported", lambda a, f, _: complaints(a, f)),
    World("The same after a fully labelled eval", lambda a, f, late: np.where(late, complaints(a, f), 1)),
    World("Escalations reviewed, and reports begin midway", lambda a, f, late: complaints(a, f & late)),
    World("Complaints only, and 2% of successes", lambda a, f, _: np.where(f, 0.25, 0.02)),
    World("The same, rising to 40% midway", lambda a, f, late: np.where(f, 0.25 + 0.15 * late, 0.02)),
    World("10% checked, and a quarter of mistakes reported", spot_checks(0.1, 0.25), is_subtle=True),
    World("10% checked, and half of mistakes reported", spot_checks(0.1, 0.5), is_subtle=True),
    World("20% checked, and every mistake reported", spot_checks(0.2, 1), is_subtle=True),
    World("Collapse, everything checked", lambda *_: 1.0, collapses=True),
    World("Collapse, a random 10% checked", lambda *_: 0.1, collapses=True),
    World("Collapse, a random 50% checked", lambda *_: 0.5, collapses=True),
    World("Collapse, 85% of answers checked", lambda a, *_: np.where(a, 0.85, 1), collapses=True),
    World("Collapse, all checked, answers late", lambda *_: 1.0, collapses=True, delay=300),
]


def looks(world: World, rng: np.random.Generator) -> Iterator[tuple[Series, Series]]:
    """Yield the mature outcomes and the missing ones, as a refresh would read them at each look."""
    time, confidence = np.arange(CLAIMS), rng.choice(CONFIDENCES, CLAIMS, p=SHARES)
    answered, late = confidence >= THRESHOLD, time >= CHANGE
    held = rng.random(CLAIMS) < np.where(world.collapses & late & (confidence >= 0.95), 0.55, confidence)
    checked = rng.random(CLAIMS) < world.checking(answered, ~held, late)
    delay = rng.exponential(world.delay, CLAIMS) * answered
    claims = Series(time, confidence, held.astype(np.float64))
    for made in LOOKS:
        known = checked & (time + delay < made)
        mature = time < made - np.sort(delay[known])[maturity_index(int(known.sum()))]
        yield claims[mature & known], claims[mature & ~known]


def watch(world: World, rng: np.random.Generator, cutoffs: Cutoffs) -> list[Finding]:
    """Return every warning or critical finding that one agent's alerts ever show."""
    rules = [partial(rule.review, fleet_size=lambda: FLEET) for rule in (inversion, drift)]
    current: list[Finding | None] = [None, None]
    starts, shown = [0, 0], []
    for series, missing in looks(world, rng):
        for kind, rule in enumerate(rules):
            window = Window(series[series.time >= starts[kind]])
            for step in selection.review(rule, window, current[kind], partial(replace, missing), cutoffs):
                if isinstance(step, Raise):
                    current[kind] = step.finding
                    shown.append(step.finding)
                else:
                    end: End = step.end if isinstance(step, Past) else step
                    current[kind], starts[kind] = None, end.restart_at or starts[kind]
    return [finding for finding in shown if finding.severity != "notice"]


def measure(runs: int, cutoffs: Cutoffs = CUTOFFS, worlds: Sequence[World] = WORLDS) -> Iterator[Figure]:
    """A healthy agent should draw no unmarked warning, and a collapse no marked one."""
    for world in worlds:
        rng = np.random.default_rng(WORLDS.index(world))
        agents = [watch(world, rng, cutoffs) for _ in range(runs)]
        wrong = sum(any(one.selective == world.collapses for one in shown) for shown in agents)
        critical = sum(any(one.severity == "critical" for one in shown) for shown in agents)
        value = (
            f"{sum(map(bool, agents))} warned, {critical} critical, "
            f"{'marked' if world.collapses else 'unmarked'} {phrases.rate(wrong, runs)}"
        )
        yield Figure(
            world.name, value, "" if world.is_subtle else "10%", world.is_subtle or wrong / runs <= 0.1
        )


def main(argv: Sequence[str] = ()) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=40, help="agents in each case")
    parser.add_argument("--cutoffs", type=float, nargs=3, default=(), metavar=("SHARE", "RATIO", "Z"))
    parser.add_argument("--only", default="", help="the cases whose names have this text")
    args = parser.parse_args(argv)
    missed = False
    for figure in measure(
        args.runs, Cutoffs(*args.cutoffs), [one for one in WORLDS if args.only in one.name]
    ):
        target = f"  [at most {figure.target}: {'met' if figure.met else 'MISSED'}]" if figure.target else ""
        print(f"{figure.name}: {figure.value}{target}", flush=True)
        missed |= not figure.met
    return int(missed)


if __name__ == "__main__":
    raise SystemExit(main(sys.argv[1:]))
