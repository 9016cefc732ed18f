"""Compares other confidence signals with the stated one, and finds the best blend of two."""

from collections.abc import Mapping

import numpy as np

from monitor.breakdowns.rates import auroc_gain, group_of
from monitor.breakdowns.sample import Sample, most_common, read_sample
from monitor.breakdowns.selection import Selection
from monitor.breakdowns.shape import Breakdown, BreakdownGroup, RiskPoint, SignalBlend
from monitor.core import limits
from monitor.reporting.figures import figure, figures, size_fields
from monitor.reporting.scoring import describe_scores
from monitor.stats.arrays import Flags, Floats
from monitor.stats.bins import STANDARD
from monitor.stats.rates import Rate
from monitor.stats.separation import best_blend, best_single, can_separate
from monitor.stats.series import Series
from monitor.stats.table import CERTAIN, billionths, sum_by


def by_signal(selection: Selection) -> Breakdown:
    """Score each signal against stated confidence on the claims that have it. The best AUROC comes first."""
    sample = read_sample(selection, "signals")
    sent = [each or {} for each in sample.fields["signals"]]
    names = most_common(name for signals in sent for name in signals)
    columns = {
        name: np.array([signals.get(name, np.nan) for signals in sent], dtype=np.float64)
        for name in names[: limits.BREAKDOWN_SIGNALS]
    }
    groups = []
    for name, values in columns.items():
        has = ~np.isnan(values)
        one = _score_signal(name, values[has], sample.outcome[has], sample.weight[has])
        one["against_stated"] = auroc_gain(
            values[has], sample.confidence[has], sample.outcome[has], sample.weight[has]
        )
        groups.append(one)
    groups.sort(key=lambda one: -(one["auroc"]["value"] or 0))
    found = sample.breakdown(groups, len(names) - len(columns))
    rows = [row for row, signals in enumerate(sent) if signals]
    stated = sample.confidence[rows], sample.outcome[rows], sample.weight[rows]
    found["stated"] = _score_signal("stated confidence", *stated) if rows else None
    found["blend"] = _find_blend(sample, columns) if rows else None
    return found


def _score_signal(name: str, signal: Floats, outcome: Floats, weight: Floats) -> BreakdownGroup:
    series = Series(np.zeros(len(signal), dtype=np.int64), signal, outcome, weight=weight)
    found = group_of(name, outcome, weight)
    found["auroc"] = describe_scores(series, series.table, STANDARD)["auroc"]
    found["risk_coverage"] = _risk_coverage(signal, outcome, weight)
    return found


def _risk_coverage(signal: Floats, outcome: Floats, weight: Floats) -> list[RiskPoint]:
    """Return the result of accepting down to each hundredth that the signal uses.

    Each claim keeps its own weight. `RiskCurve` pools weights by hundredth, which suits only the confidence
    that the sample was drawn by.
    """
    cuts, row = np.unique(-(billionths(signal) // (CERTAIN // 100)), return_inverse=True)
    errors, mass, squares = (
        np.cumsum(sum_by(row, each)) for each in (weight * (1 - outcome), weight, weight**2)
    )
    points: list[RiskPoint] = []
    for at, n in enumerate(np.cumsum(np.bincount(row)).tolist()):
        error = Rate.of_sums(errors[at].round(9), n, mass[at], squares[at])
        points.append(
            {
                "threshold": int(-cuts[at]) / 100,
                **size_fields(error),
                "coverage": figure(mass[at] / mass[-1]),
                "error": figure(error.value or 0),
                "ci": figures(error.ci),
            }
        )
    return points


def _find_blend(sample: Sample, columns: Mapping[str, Floats]) -> SignalBlend | None:
    shared, complete = _signals_sent_together(columns)
    names: list[str | None] = [None, *shared]
    signals = [sample.confidence, *(columns[name] for name in shared)]
    # By the hash of its id, so that a claim stays in its half as others arrive.
    train, test = (complete & (sample.tiebreak % 2 == half) for half in (0, 1))
    chosen_on, judged_on = ((sample.outcome[half], sample.weight[half]) for half in (train, test))
    if not can_separate(*chosen_on):
        return None
    train_signals, test_signals = ([signal[half] for signal in signals] for half in (train, test))
    blend = best_blend(train_signals, *chosen_on)
    single = best_single(train_signals, *chosen_on)
    against_single = auroc_gain(blend.of(test_signals), test_signals[single], *judged_on)
    against_stated = auroc_gain(blend.of(test_signals), test_signals[0], *judged_on)
    if not (against_single and against_stated):
        return None
    return {
        "signals": [names[blend.first], names[blend.second]],
        "weights": [blend.weight, figure(1 - blend.weight)],
        "chosen_on": int(train.sum()),
        "best_single": names[single],
        "against_best_single": against_single,
        "against_stated": against_stated,
    }


def _signals_sent_together(columns: Mapping[str, Floats]) -> tuple[list[str], Flags]:
    """Return the signals to blend, and the claims that have them all.

    Blends must compete on the same claims, so a signal that would leave under half of them is dropped.
    """
    first, *others = columns
    names, complete = [first], ~np.isnan(columns[first])
    minimum = complete.sum() / 2
    for name in others:
        if (with_it := complete & ~np.isnan(columns[name])).sum() >= minimum:
            names, complete = [*names, name], with_it
    return names, complete
