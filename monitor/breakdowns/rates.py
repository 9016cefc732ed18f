"""Builds the JSON for a breakdown's rates, each with its n and interval."""

import numpy as np
from numpy.typing import ArrayLike

from monitor.breakdowns.shape import AurocGain, BreakdownGroup, Share
from monitor.reporting.figures import figure, figures, held_figure, rate_fields, size_fields
from monitor.stats.arrays import Floats
from monitor.stats.rates import Rate
from monitor.stats.separation import gain


def share(count: int, n: int) -> Share:
    """Return an exact count of `n` claims as a share. For scored claims, use `share_true`."""
    return _share(count, Rate.of(count, n))


def share_true(flags: ArrayLike, weight: Floats) -> Share:
    values = np.asarray(flags, dtype=np.float64)
    return _share(int(values.sum()), Rate.of_values(values, weight))


def group(name: str, held: float, n: int, weight: float, squared_weight: float) -> BreakdownGroup:
    """Describe `n` claims from their sums: of weight times outcome, of weights, and of squared weights."""
    rate = Rate.of_sums(held, n, weight, squared_weight)
    fields = rate_fields(rate)
    found: BreakdownGroup = {
        "name": name,
        "n": n,
        "held": held_figure(held, n, weight),
        "hold_rate": fields["hold_rate"],
        "ci": fields["ci"],
    }
    if rate.n_effective != n:
        found["n_effective"] = rate.n_effective
    return found


def group_of(name: str, outcome: ArrayLike, weight: Floats) -> BreakdownGroup:
    return group(name, (weight * np.asarray(outcome)).sum(), len(weight), weight.sum(), (weight**2).sum())


def auroc_gain(signal: Floats, baseline: Floats, outcome: Floats, weight: Floats) -> AurocGain | None:
    if not (found := gain(signal, baseline, outcome, weight)):
        return None
    return {
        "n": len(outcome),
        "auroc": figure(found.auroc),
        "baseline": figure(found.baseline),
        "difference": figure(found.auroc - found.baseline),
        "ci": figures(found.ci),
        "verdict": found.verdict,
    }


def _share(count: int, rate: Rate) -> Share:
    fields = rate_fields(rate)
    return {"count": count, **size_fields(rate), "value": fields["hold_rate"], "ci": fields["ci"]}
