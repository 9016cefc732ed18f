"""Detects drift: a change in the gap between confidence and outcomes, against each bin's own past.

Three tests look for it. Four bets here, two in each direction, are on all claims; `drop` bets on the more
confident ones alone; and `slide` fits a line. The baselines are this project's own, so false alarm rates are
measured and not proved. No test weighs a sample's claims: a baseline for each bin makes that needless.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from monitor.stats import drop, slide
from monitor.stats.arrays import Flags, Floats, Ints
from monitor.stats.bets import HORIZON as HORIZON
from monitor.stats.bets import LARGEST_LOG_WEALTH as LARGEST_LOG_WEALTH
from monitor.stats.bets import MIN_BASELINE, Bets, BinPast, bet_starts, bin_past, time_changes
from monitor.stats.bins import STANDARD
from monitor.stats.level import Gap, gap_of
from monitor.stats.series import Series
from monitor.stats.slide import Slide
from monitor.stats.table import sum_by

# There is no evidence until some claim is later than this many others.
WARM_UP = 100
# How many of the latest outcomes the tests read.
WINDOW = slide.WINDOW
BET_SIZES = np.array([-0.9, -0.4, 0.4, 0.9])
SMALLEST_PAYOFF = 0.01
# A gap within this distance of the earlier one counts as unchanged.
SAME_GAP = 0.025


@dataclass(frozen=True)
class Change:
    """The gap `before` a drift and `since`. `onset` is the time of its first claim, in microseconds.

    Attributes:
        from_bin: For a drop in the more confident claims alone, their lowest standard bin. `before`, `since`,
            `expected` and `observed` are then of those claims.
        bin_gaps: Each standard bin's gap before. None in a stored change that was found against one baseline
            for all bins.
        expected: The gap that the claims since would have, if each bin had kept its own.
        observed: The gap that they have. These two decide the direction and the size, since `before` and
            `since` also move with the mix of confidences, and are weighted where there is a sample.
        slide: For a slow trend, its line. `before` and `since` are then the two halves of its claims.
    """

    onset: int
    before: Gap
    since: Gap
    from_bin: int = 0
    bin_gaps: tuple[float, ...] | None = None
    expected: float | None = None
    observed: float | None = None
    slide: Slide | None = None

    @property
    def worse(self) -> bool:
        expected, observed = self._like_for_like
        return abs(observed) > abs(expected)

    @property
    def size(self) -> float:
        """How far the gap has moved toward overconfidence."""
        expected, observed = self._like_for_like
        return observed - expected

    @property
    def is_material(self) -> bool:
        """Whether the gap is still clear of its baseline, and has not just moved and come back."""
        return self.slide is not None or (self.size if self.from_bin else abs(self.size)) > SAME_GAP

    @property
    def _like_for_like(self) -> tuple[float, float]:
        if self.expected is None or self.observed is None:
            return self.before.value, self.since.value
        return self.expected, self.observed

    def covers(self, series: Series) -> Flags:
        """Flag the claims in the bins that changed."""
        return STANDARD.index(series.confidence) >= self.from_bin

    def claims_in(self, series: Series) -> Series:
        """Return the claims of `before` and `since`, given the series in which the change was found."""
        window = series[-WINDOW:]
        return window[self.covers(window)][-(self.before.n + self.since.n) :]

    def earlier_gaps(self, series: Series) -> Floats:
        """Return the gap that each claim's bin had before the change."""
        if self.bin_gaps is None:
            return np.full(len(series), self.before.value)
        # The first half of a slide is already a quarter of the way along.
        along = self.slide.change / 4 if self.slide else 0
        return np.array(self.bin_gaps)[STANDARD.index(series.confidence)] - along

    def excess_gaps(self, series: Series) -> Floats:
        """Return how far each covered claim's gap is past its bin's earlier one, the way that it moved."""
        claims = series[self.covers(series)]
        excess: Floats = (claims.confidence - claims.outcome - self.earlier_gaps(claims)) * np.sign(self.size)
        return excess


@dataclass(frozen=True, eq=False)
class Drift:
    """The evidence of a sudden drift: now, at its `peak`, and after each outcome (`history`).

    It is the largest of its `detectors`' evidence.
    """

    evidence: float
    peak: float
    history: Floats
    detectors: tuple[Bets, ...] = field(default=(), repr=False)


def detect(series: Series, drops_from: int | None = None, bets_from: int | None = None) -> Drift | None:
    """Return the evidence of a sudden drift in `series`, or None while no claim has a past to be judged by.

    With `drops_from`, a time in microseconds, the drop detector bets on no earlier claim. With `bets_from`,
    no detector does: earlier claims are only the baseline.
    """
    window = series[-WINDOW:]
    looks = bet_starts(window.time, WARM_UP)
    past = bin_past(window, STANDARD.index(window.confidence))
    if not len(looks) or past.n[looks[0] :].max() < MIN_BASELINE:
        return None
    starts = bet_starts(window.time, MIN_BASELINE)
    if bets_from is not None and not len(starts := starts[window.time[starts] >= bets_from]):
        return None
    detectors = [_place_bets(window, past, starts, MIN_BASELINE)]
    if len(drop_starts := starts if drops_from is None else starts[window.time[starts] >= drops_from]):
        detectors.append(drop.place_bets(window, past, drop_starts))
    history = np.max([bets.history for bets in detectors], axis=0)
    history[: looks[0]] = 0
    return Drift(float(history[-1]), float(history.max()), history, tuple(detectors))


def locate(series: Series, at_peak: bool = False) -> Change:
    """Return where the drift that `detect` found in `series` began, with the gap before and since.

    The onset is where the best bet began to win. The bet is chosen now or, with `at_peak`, at the peak.
    """
    if (found := detect(series)) is None:
        raise ValueError("These claims are too few, or share one time, so they have no drift to locate.")
    bets = max(found.detectors, key=lambda bets: _evidence(bets, at_peak))
    return _locate(series[-WINDOW:], bets, at_peak)


def clearest_change(series: Series, found: Drift, min_evidence: float) -> tuple[Change, float] | None:
    """Return the sudden change in `series` that matters most, with its evidence. None if none has enough.

    A baseline absorbs a drift in time, so evidence is read at its peak as well as now. A turn for the worse
    comes first, so that a stronger improvement cannot hide it.
    """
    if found.peak < min_evidence:
        return None

    def candidates() -> Iterator[tuple[Change, float]]:
        for bets in found.detectors:
            for at_peak in (True, False):
                if (evidence := _evidence(bets, at_peak)) >= min_evidence:
                    yield _locate(series[-WINDOW:], bets, at_peak), evidence

    return max(candidates(), key=lambda each: (each[0].worse and each[0].is_material, each[1]))


def find_slide(series: Series, skipped: int = 0) -> Change | None:
    """Return a clear slow trend in `series` as a change at its middle. `skipped` is as in `fit_slide`."""
    line = slide.fit_slide(series, skipped)
    if line is None or not line.is_clear:
        return None
    window = series[-WINDOW:]
    changes = time_changes(window.time)
    middle = int(changes[np.argmin(np.abs(changes - len(window) // 2))])
    return _compare(window[:middle], window[middle:], int(window.time[middle]), line=line)


def peak_against_one_baseline(series: Series) -> float:
    """Return the peak evidence with one baseline for all bins, by which some stored alerts were raised."""
    window = series[-2 * HORIZON :]
    if not len(starts := bet_starts(window.time, WARM_UP)):
        return 0.0
    past = bin_past(window, np.zeros(len(window), np.int64))
    return float(_place_bets(window, past, starts, WARM_UP).history.max())


def _evidence(bets: Bets, at_peak: bool) -> float:
    return float(bets.history.max() if at_peak else bets.history[-1])


def _place_bets(series: Series, past: BinPast, starts: Ints, warm_up: int) -> Bets:
    """Bet on each outcome's distance from its baseline. Each stakes 1/HORIZON, as do the `warm_up` before."""
    claims, past = series[starts[0] :], past[starts[0] :]
    baseline = past.total / np.maximum(past.n, 1)
    surprise = np.where(past.n >= MIN_BASELINE, claims.outcome - claims.confidence - baseline, 0)
    outcomes = np.minimum(np.diff(starts, append=len(series)), HORIZON)
    outcomes[0] += warm_up
    payoffs = np.maximum(1 + BET_SIZES[:, None] * surprise, SMALLEST_PAYOFF)
    return Bets(starts, payoffs, outcomes[None] / HORIZON, np.zeros(len(BET_SIZES), np.int64))


def _locate(window: Series, bets: Bets, at_peak: bool) -> Change:
    onset, from_bin = bets.best(at_peak)
    bins, first = STANDARD.index(window.confidence), max(onset - HORIZON, 0)
    earlier, later = np.flatnonzero(bins[:onset] >= from_bin), bins[onset:][bins[onset:] >= from_bin]
    if len(earlier) and 0 < len(later) < len(window) - onset:
        # Bins that are seldom used may need more than HORIZON claims for a baseline.
        first = min(first, int(earlier[-MIN_BASELINE:][0]))
    else:
        from_bin = 0
    return _compare(window[first:onset], window[onset:], int(window.time[onset]), from_bin)


def _compare(
    before: Series, since: Series, onset: int, from_bin: int = 0, line: Slide | None = None
) -> Change:
    earlier, later = STANDARD.index(before.confidence), STANDARD.index(since.confidence)
    gap_before, gap_since = gap_of(before[earlier >= from_bin]), gap_of(since[later >= from_bin])
    n = np.bincount(earlier, minlength=len(STANDARD))
    totals = sum_by(earlier, before.confidence - before.outcome, len(STANDARD))
    bin_gaps = np.where(n >= MIN_BASELINE, totals / np.maximum(n, 1), gap_before.value)
    expected = float(bin_gaps[later[later >= from_bin]].mean())
    observed = float((since.confidence - since.outcome)[later >= from_bin].mean())
    return Change(onset, gap_before, gap_since, from_bin, tuple(bin_gaps.tolist()), expected, observed, line)
