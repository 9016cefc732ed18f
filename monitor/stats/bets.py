"""What the drift detectors share: each bin's own past, and the wealth of bets placed against it.

A small stake is added with every outcome, so that a healthy past cannot hide a new change. The evidence is
the bets' mean wealth, as in an e-detector (Shin, Ramdas and Rinaldo, 2024). Claims that share a time have no
order, so stakes are placed, and a change can begin, only where the time changes.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from monitor.stats.arrays import Floats, Ints
from monitor.stats.series import Series

# How many of a bin's outcomes its baseline averages, and how many of the latest outcomes are bet on.
HORIZON = 5_000
# A claim is bet on once its bin has this many earlier outcomes.
MIN_BASELINE = 30
LARGEST_LOG_WEALTH = 600


@dataclass(frozen=True, eq=False)
class BinPast:
    """For each claim: its bin, and the number and sum of earlier outcomes less confidences in that bin."""

    bin: Ints
    n: Ints
    total: Floats

    def __getitem__(self, rows: slice) -> "BinPast":
        return BinPast(self.bin[rows], self.n[rows], self.total[rows])


def bin_past(series: Series, bins: Ints) -> BinPast:
    """Total up to HORIZON earlier claims in each claim's bin. `bins` holds each claim's."""
    order = np.argsort(bins, kind="stable")
    place, grouped = np.arange(len(series)), bins[order]
    oldest = np.maximum(np.searchsorted(grouped, grouped), place - HORIZON)
    totals = np.r_[0, np.cumsum((series.outcome - series.confidence)[order])]
    n, total = np.empty(len(series), np.int64), np.empty(len(series))
    n[order], total[order] = place - oldest, totals[place] - totals[oldest]
    return BinPast(bins, n, total)


def time_changes(time: Ints) -> Ints:
    """Return the position of each claim that is later than the one before it."""
    return np.flatnonzero(np.diff(time)) + 1


def bet_starts(time: Ints, earliest: int) -> Ints:
    """Return the positions where the time changes, from `earliest` on and over the last HORIZON outcomes."""
    changes = time_changes(time)
    changes = changes[changes >= earliest]
    return changes[max(int(np.searchsorted(changes, len(time) - HORIZON, side="right")) - 1, 0) :]


@dataclass(frozen=True, eq=False)
class Bets:
    """One detector's bets, a row each, on the claims of a series from `starts[0]` on.

    Attributes:
        starts: The positions in the series where stakes are placed.
        payoffs: The factor by which each claim multiplies each bet's wealth.
        stakes: What is added to each bet at each start.
        from_bins: The lowest standard bin that each bet is on.
    """

    starts: Ints
    payoffs: Floats
    stakes: Floats
    from_bins: Ints

    @cached_property
    def history(self) -> Floats:
        """The evidence after each outcome of the series. Claims that share a time share their highest."""
        evidence = np.exp(np.minimum(self._log_wealth, LARGEST_LOG_WEALTH)).mean(axis=0)
        peaks = np.maximum.reduceat(evidence, self._offsets)
        shared = np.repeat(peaks, np.diff(self._offsets, append=len(evidence)))
        return np.concatenate([np.zeros(self.starts[0]), shared])

    def best(self, at_peak: bool) -> tuple[int, int]:
        """Return where the richest bet began to win, and its lowest bin. It is chosen now or at its peak."""
        earliest = 0 if at_peak else self._offsets[-1]
        wealth = self._log_wealth[:, earliest:]
        # The last of equally rich bets, which leaves out the bins that had no part in it.
        row, column = np.unravel_index(np.argmax(wealth[::-1]), wealth.shape)
        row = len(wealth) - 1 - row
        candidates = self._offsets[self._offsets <= earliest + column]
        # The last of equal lows, since a bet on some bins stands still on claims in the others.
        onset = candidates[::-1][np.argmin(self._growth[row, candidates[::-1]])]
        return int(self.starts[0] + onset), int(self.from_bins[row])

    @property
    def _offsets(self) -> Ints:
        offsets: Ints = self.starts - self.starts[0]
        return offsets

    @cached_property
    def _growth(self) -> Floats:
        """Each bet's summed log payoff before each outcome, and after the last."""
        growth: Floats = np.pad(np.cumsum(np.log(self.payoffs), axis=1), ((0, 0), (1, 0)))
        return growth

    @cached_property
    def _log_wealth(self) -> Floats:
        staked = np.full(self.payoffs.shape, -np.inf)
        with np.errstate(divide="ignore"):
            staked[:, self._offsets] = np.log(self.stakes) - self._growth[:, self._offsets]
        wealth: Floats = self._growth[:, 1:] + np.logaddexp.accumulate(staked, axis=1)
        return wealth
