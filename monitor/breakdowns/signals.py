"""Other confidence signals beside the stated one, and the best blend of two."""

from collections.abc import Mapping

import numpy as np

from monitor.breakdowns.rates import auroc_gain, group_of
from monitor.breakdowns.sample import Sample, commonest, read_sample
from monitor.breakdowns.selection import Selection
from monitor.breakdowns.shape import Breakdown, BreakdownGroup, RiskPoint, SignalBlend
from monitor.core import limits
from monitor.reporting.figures import figure, figures
from monitor.reporting.scoring import describe_scores
from monitor.stats.arrays import Flags, Floats
from monitor.stats.bins import STANDARD
from monitor.stats.separation import best_blend, best_single, can_separate
from monitor.stats.series import Series
from monitor.stats.table import ValueTable
from monitor.stats.threshold import RiskCurve


def by_signal(selection: Selection) -> Breakdown:
    """The best AUROC comes first. Each signal is set against stated confidence on its own claims."""
    sample = read_sample(selection, "signals")
    sent = [each or {} for each in sample.fields["signals"]]
    names = commonest(name for signals in sent for name in signals)
    columns = {
        name: np.array([signals.get(name, np.nan) for signals in sent], dtype=np.float64)
        for name in names[: limits.BREAKDOWN_SIGNALS]
    }
    groups = []
    for name, values in columns.items():
        has = ~np.isnan(values)
        one = _scored(name, values[has], sample.outcome[has])
        one["against_stated"] = auroc_gain(values[has], sample.confidence[has], sample.outcome[has])
        groups.append(one)
    groups.sort(key=lambda one: -(one["auroc"]["value"] or 0))
    found = sample.breakdown(groups, len(names) - len(columns))
    rows = [row for row, signals in enumerate(sent) if signals]
    stated = sample.confidence[rows], sample.outcome[rows]
    found["stated"] = _scored("stated confidence", *stated) if rows else None
    found["blend"] = _blend(sample, columns) if rows else None
    return found


def _scored(name: str, signal: Floats, outcome: Floats) -> BreakdownGroup:
    series = Series(np.zeros(len(signal), dtype=np.int64), signal, outcome)
    found = group_of(name, outcome)
    found["auroc"] = describe_scores(series, ValueTable.of(signal, outcome), STANDARD)["auroc"]
    found["risk_coverage"] = [
        RiskPoint(
            threshold=cut.threshold,
            n=cut.accepted,
            coverage=figure(cut.coverage),
            error=figure(cut.error),
            ci=figures(cut.error_rate.ci),
        )
        for cut in RiskCurve.of(series).cuts
    ]
    return found


def _blend(sample: Sample, columns: Mapping[str, Floats]) -> SignalBlend | None:
    shared, complete = _sent_together(columns)
    names: list[str | None] = [None, *shared]
    signals = [sample.confidence, *(columns[name] for name in shared)]
    # By the hash of its id, so that a claim stays in its half as others arrive.
    choosing, judging = (complete & (sample.tiebreak % 2 == half) for half in (0, 1))
    if not can_separate(sample.outcome[choosing]):
        return None
    seen, unseen = ([signal[half] for signal in signals] for half in (choosing, judging))
    blend, single = best_blend(seen, sample.outcome[choosing]), best_single(seen, sample.outcome[choosing])
    against_single = auroc_gain(blend.of(unseen), unseen[single], sample.outcome[judging])
    against_stated = auroc_gain(blend.of(unseen), unseen[0], sample.outcome[judging])
    if not (against_single and against_stated):
        return None
    return {
        "signals": [names[blend.first], names[blend.second]],
        "weights": [blend.weight, figure(1 - blend.weight)],
        "chosen_on": int(choosing.sum()),
        "best_single": names[single],
        "against_best_single": against_single,
        "against_stated": against_stated,
    }


def _sent_together(columns: Mapping[str, Floats]) -> tuple[list[str], Flags]:
    """Blends compete on the same claims, so a signal that would leave under half of them stays out."""
    first, *others = columns
    names, complete = [first], ~np.isnan(columns[first])
    fewest = complete.sum() / 2
    for name in others:
        if (with_it := complete & ~np.isnan(columns[name])).sum() >= fewest:
            names, complete = [*names, name], with_it
    return names, complete
