"""Detects drift: a change in the gap between confidence and outcomes.

Four bets, two in each direction, are placed on each outcome's distance from a running baseline. The evidence
is their mean wealth, as in an e-detector (Shin, Ramdas and Rinaldo, 2024). The bets and the baseline are this
project's own, so the false alarm rate is measured and not proved. Claims that share a time have no order, so
a bet, and a drift, can start only where the time changes.
"""

from dataclasses import dataclass

import numpy as np

from monitor.stats.arrays import Floats, Ints
from monitor.stats.level import Gap, gap_of
from monitor.stats.series import Series

WARM_UP = 100
# How many outcomes the baseline averages, and how many of the latest are tested against it.
HORIZON = 5_000
WINDOW = 2 * HORIZON
BET_SIZES = np.array([-0.9, -0.4, 0.4, 0.9])
SMALLEST_PAYOFF = 0.01
LARGEST_LOG_WEALTH = 600


@dataclass(frozen=True, eq=False)
class Drift:
    """The evidence of drift: now, at its `peak`, and after each outcome (`history`)."""

    evidence: float
    peak: float
    history: Floats


@dataclass(frozen=True)
class Change:
    """The gap `before` a drift and `since`. `onset` is the time of its first claim, in microseconds."""

    onset: int
    before: Gap
    since: Gap

    @property
    def worse(self) -> bool:
        return abs(self.since.value) > abs(self.before.value)


def detect(series: Series) -> Drift | None:
    """Return the evidence of drift in `series`, or None until some claim is later than WARM_UP others."""
    window = series[-WINDOW:]
    starts = _bet_starts(window.time)
    if not len(starts):
        return None
    evidence = _wealth(_log_growth(window, starts[0]), starts).mean(axis=0)
    peaks = np.maximum.reduceat(evidence, starts)
    history = np.r_[np.zeros(starts[0]), np.repeat(peaks, np.diff(starts, append=len(window)))]
    return Drift(float(peaks[-1]), float(peaks.max()), history)


def locate(series: Series, at_peak: bool = False) -> Change:
    """Return where the drift that `detect` found in `series` began, with the gap before and since.

    The onset is where the best bet began to win. The bet is chosen now or, with `at_peak`, at the peak.
    """
    window = series[-WINDOW:]
    starts = _bet_starts(window.time)
    growth = _log_growth(window, starts[0])
    wealth = _wealth(growth, starts)
    earliest = starts[0] if at_peak else starts[-1]
    position = earliest + np.argmax(wealth[:, earliest:].mean(axis=0))
    candidates = starts[starts <= position]
    onset = int(candidates[np.argmin(growth[np.argmax(wealth[:, position]), candidates - 1])])
    before, since = window[max(onset - HORIZON, 0) : onset], window[onset:]
    return Change(int(window.time[onset]), gap_of(before), gap_of(since))


def _bet_starts(time: Ints) -> Ints:
    """Return the positions where the time changes, after the warm-up and over the last HORIZON outcomes."""
    changes = np.flatnonzero(np.diff(time)) + 1
    changes = changes[changes >= WARM_UP]
    return changes[max(int(np.searchsorted(changes, len(time) - HORIZON, side="right")) - 1, 0) :]


def _log_growth(series: Series, first_bet: int) -> Floats:
    """Return each bet's summed log payoff after each outcome."""
    residual = series.outcome - series.confidence
    totals = np.r_[0, np.cumsum(residual)]
    position = np.arange(first_bet, len(series))
    oldest = np.maximum(position - HORIZON, 0)
    surprise = np.zeros(len(series))
    surprise[first_bet:] = residual[first_bet:] - (totals[position] - totals[oldest]) / (position - oldest)
    return np.cumsum(np.log(np.maximum(1 + BET_SIZES[:, None] * surprise, SMALLEST_PAYOFF)), axis=1)


def _wealth(growth: Floats, starts: Ints) -> Floats:
    """Return each bet's wealth after each outcome. An outcome adds a stake of 1/HORIZON at its start."""
    outcomes = np.minimum(np.diff(starts, append=growth.shape[1]), HORIZON)
    outcomes[0] += WARM_UP
    log_stakes = np.full(growth.shape, -np.inf)
    log_stakes[:, starts] = np.log(outcomes / HORIZON) - growth[:, starts - 1]
    return np.exp(np.minimum(growth + np.logaddexp.accumulate(log_stakes, axis=1), LARGEST_LOG_WEALTH))
