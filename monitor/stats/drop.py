"""The drop detector: bets that claims from some confidence up now fail more often than they used to.

A bet on all claims is too diluted to see the top bins fail, above all where only a sample of them is checked.
This project's own, so its false alarm rate is measured and not proved.
"""

import numpy as np

from monitor.stats.arrays import Ints
from monitor.stats.bets import HORIZON, MIN_BASELINE, Bets, BinPast
from monitor.stats.bins import STANDARD
from monitor.stats.series import Series

# The factors by which the odds of an error are bet to have grown.
ODDS = np.array([2.0, 6.0])
STAKE = 1e-4
# Keeps one error in a spotless bin from being taken for a drop.
MIN_EXPECTED_ERROR = 0.005


def place_bets(series: Series, past: BinPast, starts: Ints) -> Bets:
    """Bet at each of ODDS on each standard bin together with those above it."""
    claims, past = series[starts[0] :], past[starts[0] :]
    # One error is added to each bin's past, for the same reason as MIN_EXPECTED_ERROR.
    expected = np.clip(
        1 - claims.confidence - (past.total - 1) / np.maximum(past.n, 1), MIN_EXPECTED_ERROR, 1
    )
    gain = ODDS[:, None] - 1
    payoffs = (1 + gain * (1 - claims.outcome)) / (1 + gain * expected)

    lowest = np.arange(len(STANDARD))
    is_bet_on = (past.bin >= lowest[:, None]) & (past.n >= MIN_BASELINE)
    outcomes = np.add.reduceat(is_bet_on, starts - starts[0], axis=1, dtype=np.int64)
    return Bets(
        starts,
        payoffs=np.where(is_bet_on[:, None], payoffs, 1).reshape(-1, len(claims)),
        stakes=np.repeat(STAKE * np.minimum(outcomes, HORIZON), len(ODDS), axis=0),
        from_bins=np.repeat(lowest, len(ODDS)),
    )
