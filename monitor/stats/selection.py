"""Tests whether the choice of which claims get checked could explain a finding.

Each test takes the scored claims that the finding rests on, and the `missing` ones, whose outcomes are
overdue. A finding is selective if two groups of its claims were checked unevenly, unless it is also clear

- on the claims that nobody chose: those of a review sample, and those before the first missing outcome; or
- with every missing outcome set to whatever weakens it most, which is the bound of Manski (1989).

The cut-offs are this project's own. `benchmarks.selection` measures them.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from math import ceil, hypot, sqrt
from typing import Literal, Self

import numpy as np

from monitor.stats.arrays import Flags, Floats
from monitor.stats.bins import STANDARD
from monitor.stats.contrasts import Contrast
from monitor.stats.level import FEWEST_OUTCOMES
from monitor.stats.ordering import judge_ordering
from monitor.stats.rates import Rate
from monitor.stats.series import Series
from monitor.stats.sums import Sums

Period = Literal["before", "since", "first", "later"]

ALL_BINS = range(len(STANDARD))
MATURITY_PERCENTILE = 0.95
# Standard errors by which a finding must still show. About the p of 0.002 that confirms an inversion.
Z_TO_STAND = 3.0


@dataclass(frozen=True)
class Cutoffs:
    """Two shares are uneven if the lower is under `share`, and the other `ratio` times and `z` errors up."""

    share: float = 0.8
    ratio: float = 1.1
    z: float = 3.0


CUTOFFS = Cutoffs()


@dataclass(frozen=True)
class Group:
    """The share `checked` of the claims in some standard bins, perhaps only before or since an onset."""

    bins: range
    checked: Rate
    period: Period | None = None


# Two groups that were checked unevenly.
Selection = tuple[Group, Group]


def in_inversion(
    series: Series, missing: Series, contrast: Contrast, cutoffs: Cutoffs = CUTOFFS
) -> Selection | None:
    """Return the sides of `contrast` if uneven checking of them could explain its fall."""
    lower, higher = (_occupied(side) for side in contrast.sides(series))
    series = _in_bins(series, range(contrast.start, contrast.stop))
    missing = _in_span(missing, series)
    missing = missing[_is_in(missing, lower) | _is_in(missing, higher)]
    counts = _Counts(series[~_is_unchosen(series, missing)], missing)
    sides = counts.group(lower), counts.group(higher)
    # Shares that are far enough apart to account for the whole fall need not be clearly apart as well.
    held_lower, held_higher = (
        side.unweighted.mean(side.outcome) * (group.checked.value or 0)
        for side, group in zip(contrast.sides(series), sides, strict=True)
    )
    selection = _most_uneven([sides], replace(cutoffs, z=0) if held_higher >= held_lower else cutoffs)

    def stands(claims: Series) -> bool:
        return _is_clearly_above(*map(_Mean.of_outcomes, contrast.sides(claims)))

    return _unless_it_stands(selection, series, missing, stands, _is_in(missing, higher))


def in_drift(
    series: Series, missing: Series, onset: int, *, fell: bool, cutoffs: Cutoffs = CUTOFFS
) -> Selection | None:
    """Return the claims before `onset` and since, if a change in checking could explain their drift.

    Every run of bins from either end is compared, since complaints about confident claims hardly move the
    overall share. `fell` says whether outcomes fell against confidence, or rose.
    """
    missing = _in_span(missing, series)
    before = _Counts(series[series.time < onset], missing[missing.time < onset], "before")
    since = _Counts(series[series.time >= onset], missing[missing.time >= onset], "since")
    runs = [ALL_BINS, *(run for split in _splits(series) for run in split)]
    selection = _most_uneven(((before.group(run), since.group(run)) for run in runs), cutoffs)

    def stands(claims: Series) -> bool:
        is_worse = (claims.time >= onset) == fell
        return _is_clearly_above(_Mean.of_gaps(claims[is_worse]), _Mean.of_gaps(claims[~is_worse]))

    return _unless_it_stands(selection, series, missing, stands, (missing.time >= onset) == fell)


def in_level(
    series: Series, missing: Series, *, overconfident: bool, bins: range = ALL_BINS
) -> Selection | None:
    """Return two groups of claims if uneven checking of them could explain the gap in `bins`."""
    missing = _in_span(missing, series)

    def stands(claims: Series) -> bool:
        gap = _Mean.of_gaps(_in_bins(claims, bins))
        return gap.n >= FEWEST_OUTCOMES and gap.value * (1 if overconfident else -1) > Z_TO_STAND * gap.error

    selection = by_confidence(series, missing) or _by_period(series, missing)
    return _unless_it_stands(selection, series, missing, stands, overconfident)


def in_flat_curve(series: Series, missing: Series) -> Selection | None:
    """Return lower and higher confidences if uneven checking of them could hide that the curve rises."""
    missing = _in_span(missing, series)
    if (selection := by_confidence(series, missing)) is None:
        return None

    def stands(claims: Series) -> bool:
        return judge_ordering(claims).verdict in ("flat", "suspected", "inverted")

    return _unless_it_stands(selection, series, missing, stands, _is_in(missing, selection[1].bins))


def by_confidence(series: Series, missing: Series) -> Selection | None:
    """Return the lower and higher confidences that were checked most unevenly, if any were."""
    missing = _in_span(missing, series)
    counts, splits = _Counts(series[~_is_unchosen(series, missing)], missing), _splits(series, missing)
    return _most_uneven(((counts.group(lower), counts.group(higher)) for lower, higher in splits), CUTOFFS)


def is_sampled(series: Series) -> Flags:
    """Flag the claims that arrived under a review sample."""
    return np.zeros(len(series), dtype=bool) if series.regime is None else series.regime > 0


def maturity_index(delays: int) -> int:
    """Return which of so many delays, sorted from the shortest, is the age at which a claim is mature."""
    return ceil(delays * MATURITY_PERCENTILE) - 1


@dataclass(frozen=True)
class _Mean:
    """The unweighted mean of `n` values, and its standard error."""

    n: int
    value: float
    error: float

    @classmethod
    def of_outcomes(cls, claims: Series) -> Self:
        return cls._of(claims.unweighted, claims.outcome, claims.squared_outcomes)

    @classmethod
    def of_gaps(cls, claims: Series) -> Self:
        return cls._of(claims.unweighted, claims.confidence - claims.outcome, claims.squared_errors)

    @classmethod
    def _of(cls, claims: Series, values: Floats, squares: Floats) -> Self:
        if not (n := claims.n):
            return cls(0, 0.0, 0.0)
        mean = claims.mean(values)
        # The added 1 keeps a few unanimous outcomes from looking certain.
        return cls(n, mean, sqrt(claims.total(squares) - n * mean**2 + 1) / n)


class _Counts:
    """The checked claims and all claims in each standard bin."""

    def __init__(self, checked: Series, missing: Series, period: Period | None = None) -> None:
        self.checked, unchecked = (
            np.bincount(STANDARD.index(each.confidence), each.counts, len(STANDARD))
            for each in (checked, missing)
        )
        self.claims, self.period = self.checked + unchecked, period

    def group(self, bins: range) -> Group:
        return Group(bins, Rate.of(self.checked[bins].sum(), int(self.claims[bins].sum())), self.period)


def _by_period(series: Series, missing: Series) -> Selection | None:
    """Return the fully checked claims at the start, such as an eval, and the rest if far fewer were."""
    unsampled = series[~is_sampled(series)]
    is_first = _is_unchosen(unsampled, missing)
    first, later = (
        _Counts(unsampled[is_first], missing[:0], "first"),
        _Counts(unsampled[~is_first], missing, "later"),
    )
    return _most_uneven([(first.group(ALL_BINS), later.group(ALL_BINS))], CUTOFFS)


def _splits(*claims: Series) -> list[tuple[range, range]]:
    """Return each way to cut the bins in two with some of the claims on both sides."""
    occupied = np.unique(np.concatenate([STANDARD.index(each.confidence) for each in claims]))
    return [(ALL_BINS[:cut], ALL_BINS[cut:]) for cut in occupied[1:].tolist()]


def _most_uneven(pairs: Iterable[Selection], cutoffs: Cutoffs) -> Selection | None:
    """Return the pair whose shares differ most clearly, of those that pass the cut-offs."""
    uneven = {}
    for pair in pairs:
        first, second = (group.checked for group in pair)
        if first.value is None or second.value is None:
            continue
        low, high = sorted([first.value, second.value])
        if low < cutoffs.share and high > low * cutoffs.ratio:
            both = (first.value * first.n + second.value * second.n) / (first.n + second.n)
            uneven[pair] = (high - low) / sqrt(both * (1 - both) * (1 / first.n + 1 / second.n))
    return max((pair for pair in uneven if uneven[pair] >= cutoffs.z), key=uneven.__getitem__, default=None)


def _unless_it_stands(
    selection: Selection | None,
    series: Series,
    missing: Series,
    stands: Callable[[Series], bool],
    held_at_best: Flags | bool,
) -> Selection | None:
    if selection is None or (unchosen := _is_unchosen(series, missing)).all():
        return None
    return None if stands(series[unchosen]) or stands(_filled(series, missing, held_at_best)) else selection


def _is_unchosen(series: Series, missing: Series) -> Flags:
    """Flag the claims that were checked whatever their outcome, such as an eval from before launch."""
    if not len(missing):
        return np.ones(len(series), dtype=bool)
    is_earlier = series.time < missing.time.min()
    # A few claims come before the first missing one by chance alone.
    return np.asarray(is_sampled(series) | (is_earlier & (series[is_earlier].n >= FEWEST_OUTCOMES)))


def _filled(series: Series, missing: Series, held: Flags | bool) -> Series:
    """Return all the claims, in no order, with the missing outcomes set to `held`."""
    filled, count = np.broadcast_to(held, len(missing)) * 1.0, np.r_[series.counts, missing.counts]
    return Sums(
        np.r_[series.time, missing.time],
        np.r_[series.confidence, missing.confidence],
        np.r_[series.outcome, filled],
        count=count,
        mass=count,
        squared_mass=count,
        squared_outcome=np.r_[series.squared_outcomes, filled],
        squared_error=np.r_[series.squared_errors, (missing.confidence - filled) ** 2],
    )


def _is_clearly_above(first: _Mean, second: _Mean) -> bool:
    return bool(first.n and second.n) and first.value - second.value > Z_TO_STAND * hypot(
        first.error, second.error
    )


def _in_span(missing: Series, series: Series) -> Series:
    """Keep the missing claims from the time that `series` covers. Others bear on nothing found in it."""
    if not len(series):
        return missing[:0]
    return missing[(series.time[0] <= missing.time) & (missing.time <= series.time[-1])]


def _occupied(side: Series) -> range:
    index = STANDARD.index(side.confidence)
    return range(index.min(), index.max() + 1)


def _is_in(claims: Series, bins: range) -> Flags:
    index = STANDARD.index(claims.confidence)
    return np.asarray((bins.start <= index) & (index < bins.stop))


def _in_bins(claims: Series, bins: range) -> Series:
    return claims[_is_in(claims, bins)]
