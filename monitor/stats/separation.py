"""Compares confidence signals by how well they separate claims that held from claims that failed."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Literal

import numpy as np

from monitor.stats.arrays import Floats
from monitor.stats.intervals import Z_95, Interval
from monitor.stats.rates import effective_n
from monitor.stats.scores import auroc
from monitor.stats.table import billionths, sum_by

Verdict = Literal["better", "worse", "unclear", "uninformative"]
# How many claims each stands for, in a sample.
Weight = Floats | float

# With fewer held claims, or fewer failed ones, the normal interval is too narrow.
FEWEST_OF_EACH = 10
WEIGHTS = [tenths / 10 for tenths in range(1, 10)]


@dataclass(frozen=True)
class Gain:
    """A signal's AUROC against a baseline's on the same claims. `ci` is for the first minus the second."""

    auroc: float
    baseline: float
    ci: Interval
    beats_a_coin: bool

    @property
    def verdict(self) -> Verdict:
        if self.ci[0] > 0:
            # Even noise beats an inverted baseline, so the signal must also beat chance.
            return "better" if self.beats_a_coin else "uninformative"
        return "worse" if self.ci[1] < 0 else "unclear"


@dataclass(frozen=True)
class Blend:
    """A weighted mean: `weight` of the signal at index `first`, and the rest of the one at `second`."""

    first: int
    second: int
    weight: float

    def of(self, signals: Sequence[Floats]) -> Floats:
        return self.weight * signals[self.first] + (1 - self.weight) * signals[self.second]


def can_separate(outcome: Floats, weight: Weight = 1.0) -> bool:
    """Return whether enough claims held, and enough failed, to compare AUROCs, by effective n."""
    sides = (outcome, 1 - outcome)
    return all(
        effective_n((side * weight).sum(), (side * weight**2).sum()) >= FEWEST_OF_EACH for side in sides
    )


def gain(signal: Floats, baseline: Floats, outcome: Floats, weight: Weight = 1.0) -> Gain | None:
    """Compare the AUROCs of `signal` and `baseline` for the same `outcome`. None unless `can_separate`.

    The paired interval of DeLong, DeLong and Clarke-Pearson (1988), with partial scores as weights.
    """
    if not can_separate(outcome, weight):
        return None
    area, influence = _auroc_with_influence(signal, outcome, weight)
    baseline_area, baseline_influence = _auroc_with_influence(baseline, outcome, weight)
    margin = Z_95 * float(np.linalg.norm(influence - baseline_influence))
    lead = area - baseline_area
    ci = max(lead - margin, -1.0), min(lead + margin, 1.0)
    lowest = area - Z_95 * float(np.linalg.norm(influence))
    return Gain(area, baseline_area, ci, beats_a_coin=lowest > 0.5 + 1e-9)


def best_single(signals: Sequence[Floats], outcome: Floats, weight: Weight = 1.0) -> int:
    """Return the index of the one of `signals` with the highest AUROC for `outcome`."""
    return max(
        range(len(signals)), key=lambda index: _auroc_with_influence(signals[index], outcome, weight)[0]
    )


def best_blend(signals: Sequence[Floats], outcome: Floats, weight: Weight = 1.0) -> Blend:
    """Return the blend of two `signals` with the highest AUROC for `outcome`, by trying every weight.

    That AUROC is too high, since the blend was chosen for it. Judge the blend on other claims.
    """
    pairs = combinations(range(len(signals)), 2)
    blends = [Blend(first, second, part) for first, second in pairs for part in WEIGHTS]
    return max(blends, key=lambda blend: _auroc_with_influence(blend.of(signals), outcome, weight)[0])


def _auroc_with_influence(signal: Floats, outcome: Floats, weight: Weight) -> tuple[float, Floats]:
    """Return the AUROC, and each claim's influence on it."""
    level = np.unique(billionths(signal), return_inverse=True)[1]
    n, held = sum_by(level, np.ones(len(level)) * weight), sum_by(level, outcome * weight)
    failed, area = n - held, float(auroc(n, held))
    failed_below = (np.cumsum(failed) - failed / 2) / failed.sum()
    held_above = 1 - (np.cumsum(held) - held / 2) / held.sum()
    as_held = outcome * (failed_below[level] - area) / held.sum()
    return area, weight * (as_held + (1 - outcome) * (held_above[level] - area) / failed.sum())
