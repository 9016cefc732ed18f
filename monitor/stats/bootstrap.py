"""Bootstrap intervals for the scores, at a cost that does not grow with the number of claims."""

from dataclasses import dataclass

import numpy as np

from monitor.stats.arrays import Floats, Ints
from monitor.stats.intervals import Interval
from monitor.stats.scores import Scores, auroc, discrimination
from monitor.stats.table import billionths, sum_by

RESAMPLES = 1_000
CELLS = 1_200
OUTCOME_GROUPS = 24
# Resamples drawn at a time; small enough to stay in the processor's cache.
BATCH = 100


@dataclass(frozen=True)
class ScoreIntervals:
    """A 95% interval for each score. None where the resamples do not vary, since that is no certainty."""

    brier: Interval | None
    dsc: Interval | None
    unc: Interval | None
    auroc: Interval | None


@dataclass(frozen=True, eq=False)
class _Cells:
    """Counts and means for each cell. `starts` marks where each run of similar confidence begins."""

    n: Ints
    outcome: Floats
    square: Floats
    squared_error: Floats
    weight: Floats
    starts: Ints


def score_intervals(
    confidence: Floats,
    outcome: Floats,
    scores: Scores,
    weight: Floats | None = None,
    counts: Ints | None = None,
) -> ScoreIntervals:
    """Return intervals around the `scores` of the claims with these `confidence` and `outcome` values.

    A seeded percentile bootstrap (Efron and Tibshirani, 1993). Its shortcut is this project's own: claims are
    pooled into cells of similar confidence and outcome, and a resample draws only the cells' counts. In a
    sample, cells are also of similar `weight`, and a resampled claim keeps its weight. `counts` says
    how many claims each row holds, if not one.
    """
    counts = np.ones(len(outcome), np.int64) if counts is None else counts
    if weight is not None and np.ptp(weight) > 0:
        # A few dozen heavy claims may include no failure, and resamples would take that for certainty. So one
        # that held and one that failed are added, like the heaviest. They only widen the intervals.
        heaviest = np.lexsort((confidence, weight))[[-1, -1]]
        confidence, weight = np.r_[confidence, confidence[heaviest]], np.r_[weight, weight[heaviest]]
        outcome, counts = np.r_[outcome, 0.0, 1.0], np.r_[counts, 1, 1]
    cells = _pool_into_cells(confidence, outcome, weight, counts)
    rng = np.random.default_rng(0)
    total = int(counts.sum())
    batches = [
        _score_resamples(cells, rng.multinomial(total, cells.n / total, BATCH) * cells.weight)
        for _ in range(RESAMPLES // BATCH)
    ]
    brier, dsc, unc, area = np.concatenate(batches, axis=1)
    return ScoreIntervals(
        brier=_centred_interval(scores.brier, brier, maximum=1.0),
        dsc=_centred_interval(scores.dsc, dsc, maximum=0.25),
        unc=_centred_interval(scores.unc, unc, maximum=0.25),
        auroc=None
        if scores.auroc is None
        else _centred_interval(scores.auroc, area[~np.isnan(area)], maximum=1.0),
    )


def _score_resamples(cells: _Cells, counts: Floats) -> Floats:
    total = counts.sum(axis=1)
    n = np.add.reduceat(counts, cells.starts, axis=1)
    held = np.add.reduceat(counts * cells.outcome, cells.starts, axis=1)
    brier = (counts * cells.squared_error).sum(axis=1) / total
    unc = (counts * cells.square).sum(axis=1) / total - (held.sum(axis=1) / total) ** 2
    return np.array([brier, discrimination(n, held), unc, auroc(n, held)])


def _centred_interval(value: float, resampled: Floats, maximum: float) -> Interval | None:
    """Return the resamples' central 95%, centred on the exact `value`, since pooling shifts them."""
    if not len(resampled):
        return None
    low, high = np.quantile(resampled - resampled.mean(), [0.025, 0.975]).tolist()
    if high - low < 1e-12:
        return None
    return max(value + min(low, 0), 0.0), max(min(value + max(high, 0), maximum), value)


def _pool_into_cells(confidence: Floats, outcome: Floats, weight: Floats | None, counts: Ints) -> _Cells:
    error = outcome - confidence
    values = np.unique(outcome)
    if len(values) <= OUTCOME_GROUPS:
        column, columns = np.searchsorted(values, outcome), len(values)
    else:
        # Cells of similar error keep the Brier score's spread when outcomes track confidence closely.
        column, columns = group_numbers(error, OUTCOME_GROUPS), OUTCOME_GROUPS
    cell = group_numbers(confidence, CELLS // columns) * columns + column
    if weight is not None:
        size = np.rint(np.log2(weight / weight.min())).astype(np.int64)
        sizes = int(size.max()) + 1
        cell, columns = cell * sizes + size, columns * sizes
    n = sum_by(cell, counts).astype(np.int64)
    used = np.flatnonzero(n)

    def means(values: Floats) -> Floats:
        return sum_by(cell, values * counts)[used] / n[used]

    return _Cells(
        n=n[used],
        outcome=means(outcome),
        square=means(outcome**2),
        squared_error=means(error**2),
        weight=np.ones(len(used)) if weight is None else means(weight),
        starts=np.unique(used // columns, return_index=True)[1],
    )


def group_numbers(values: Floats, max_groups: int) -> Ints:
    """Number sorted groups of values, from 0 to below `max_groups`. Each value gets its own if they fit."""
    keys = billionths(values)
    ranked = np.sort(keys)
    cuts = ranked[1:][ranked[1:] > ranked[:-1]]
    if len(cuts) >= max_groups:
        # Equal widths alone would merge a classifier's many confidences within 0.0001 of 1.
        steps = np.arange(1, max_groups // 2) / (max_groups // 2)
        by_width = ranked[0] + (steps * (ranked[-1] - ranked[0])).astype(np.int64)
        cuts = np.union1d(by_width, ranked[(steps * len(ranked)).astype(np.int64)])
    return np.searchsorted(cuts, keys, side="right")
