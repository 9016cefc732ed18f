"""Drift: has the gap between confidence and outcomes moved from its own past?

Four bets, two each way, are placed on every outcome's distance from the running baseline. Claims that share
a time have no order, so bets open only where the time changes, and only there can a drift begin.
"""

from dataclasses import dataclass

import numpy as np

from monitor.stats.arrays import Floats, Ints
from monitor.stats.level import Gap, gap_of
from monitor.stats.series import Series

WARM_UP = 100
# The baseline's length, and the number of outcomes that are bet on.
HORIZON = 5_000
WINDOW = 2 * HORIZON
BET_SIZES = np.array([-0.9, -0.4, 0.4, 0.9])
SMALLEST_PAYOFF = 0.01
LARGEST_LOG_WEALTH = 600


@dataclass(frozen=True, eq=False)
class Drift:
    """`history` is the evidence after each outcome of the window; claims that share a time share its peak."""

    evidence: float
    peak: float
    history: Floats


@dataclass(frozen=True)
class Change:
    """`onset` is the time of the first claim since the change, in microseconds."""

    onset: int
    before: Gap
    since: Gap

    @property
    def worse(self) -> bool:
        return abs(self.since.value) > abs(self.before.value)


def detect(series: Series) -> Drift | None:
    """None until some claim is later than WARM_UP others."""
    window = series[-WINDOW:]
    openings = _openings(window.time)
    if not len(openings):
        return None
    evidence = _wealth(_log_growth(window, openings[0]), openings).mean(axis=0)
    peaks = np.maximum.reduceat(evidence, openings)
    history = np.r_[np.zeros(openings[0]), np.repeat(peaks, np.diff(openings, append=len(window)))]
    return Drift(float(peaks[-1]), float(peaks.max()), history)


def locate(series: Series, at_peak: bool = False) -> Change:
    """Where the richest bet began to win: as of now, or when the evidence peaked. Call it after `detect`."""
    window = series[-WINDOW:]
    openings = _openings(window.time)
    growth = _log_growth(window, openings[0])
    wealth = _wealth(growth, openings)
    earliest = openings[0] if at_peak else openings[-1]
    moment = earliest + np.argmax(wealth[:, earliest:].mean(axis=0))
    candidates = openings[openings <= moment]
    onset = int(candidates[np.argmin(growth[np.argmax(wealth[:, moment]), candidates - 1])])
    before, since = window[max(onset - HORIZON, 0) : onset], window[onset:]
    return Change(int(window.time[onset]), gap_of(before), gap_of(since))


def _openings(time: Ints) -> Ints:
    """Where the time changes, after the warm-up, as far back as covers the last HORIZON outcomes."""
    changes = np.flatnonzero(np.diff(time)) + 1
    changes = changes[changes >= WARM_UP]
    return changes[max(int(np.searchsorted(changes, len(time) - HORIZON, side="right")) - 1, 0) :]


def _log_growth(series: Series, first_bet: int) -> Floats:
    """Each bet's summed log payoff after each outcome."""
    residual = series.outcome - series.confidence
    totals = np.r_[0, np.cumsum(residual)]
    position = np.arange(first_bet, len(series))
    oldest = np.maximum(position - HORIZON, 0)
    surprise = np.zeros(len(series))
    surprise[first_bet:] = residual[first_bet:] - (totals[position] - totals[oldest]) / (position - oldest)
    return np.cumsum(np.log(np.maximum(1 + BET_SIZES[:, None] * surprise, SMALLEST_PAYOFF)), axis=1)


def _wealth(growth: Floats, openings: Ints) -> Floats:
    """Each outcome adds a stake of 1/HORIZON, placed at its opening; the warm-up's wait for the first."""
    outcomes = np.minimum(np.diff(openings, append=growth.shape[1]), HORIZON)
    outcomes[0] += WARM_UP
    log_stakes = np.full(growth.shape, -np.inf)
    log_stakes[:, openings] = np.log(outcomes / HORIZON) - growth[:, openings - 1]
    return np.exp(np.minimum(growth + np.logaddexp.accumulate(log_stakes, axis=1), LARGEST_LOG_WEALTH))
