"""Builds the JSON for a breakdown's rates, each with its n and interval."""

from collections.abc import Sequence

from monitor.breakdowns.shape import AurocGain, BreakdownGroup, Share
from monitor.reporting.figures import figure, figures, rate_fields
from monitor.stats.arrays import Floats
from monitor.stats.rates import Rate
from monitor.stats.separation import gain


def share(count: int, n: int) -> Share:
    rate = group("", count, n)
    return {"count": count, "n": n, "value": rate["hold_rate"], "ci": rate["ci"]}


def share_true(flags: Sequence[bool]) -> Share:
    return share(sum(flags), len(flags))


def group(name: str, held: float, n: int) -> BreakdownGroup:
    rate = rate_fields(Rate.of(held, n))
    return {"name": name, "n": n, "held": figure(held), "hold_rate": rate["hold_rate"], "ci": rate["ci"]}


def group_of(name: str, outcome: Floats) -> BreakdownGroup:
    return group(name, float(outcome.sum()), len(outcome))


def auroc_gain(signal: Floats, baseline: Floats, outcome: Floats) -> AurocGain | None:
    if not (found := gain(signal, baseline, outcome)):
        return None
    return {
        "n": len(outcome),
        "auroc": figure(found.auroc),
        "baseline": figure(found.baseline),
        "difference": figure(found.auroc - found.baseline),
        "ci": figures(found.ci),
        "verdict": found.verdict,
    }
