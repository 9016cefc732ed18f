"""Tests, after every outcome, whether answered claims are wrong more often than their error budget allows."""

import numpy as np

from monitor.stats.arrays import Floats

# Each bet is that the odds of an error are this many times what the budget allows.
ODDS_RATIOS = (1.5, 3.0, 9.0)
OPENING_STAKE = 0.5
# Added before every outcome, so that a long healthy past cannot bankrupt the bets.
TOP_UP = 0.0001


def budget_evidence(
    outcome: Floats, budget: Floats | float, scale: Floats | float = 1.0, opening: float = OPENING_STAKE
) -> Floats:
    """Return the evidence, after each outcome, that the error rate is over the budget.

    The evidence is the mean wealth of three likelihood-ratio bets. While the expected error is within the
    budget, it reaches E within N outcomes with probability at most (opening + N * TOP_UP) / E (Ville, 1939).

    Args:
        outcome: Each claim's score from 0 to 1, in order.
        budget: The error rate allowed for each.
        scale: The share of its wealth that a bet stakes on each: under 1 for an oversampled claim.
        opening: The wealth that each bet starts with.
    """
    excess = np.array(ODDS_RATIOS)[:, np.newaxis] - 1
    payoff = (1 + excess * (1 - outcome)) / (1 + excess * budget)
    log_payoff = np.log1p(scale * (payoff - 1))
    growth = np.cumsum(log_payoff, axis=1)
    # A stake grows from the outcome before which it was placed.
    stakes = np.log(TOP_UP + opening * (np.arange(len(outcome)) == 0)) - (growth - log_payoff)
    wealth = np.exp(np.minimum(growth + np.logaddexp.accumulate(stakes, axis=1), np.log(1e8)))
    evidence: Floats = wealth.mean(axis=0)
    return evidence


def budget_onset(outcome: Floats, budget: Floats | float) -> int:
    """Return the index from which errors have run furthest over the budget, as a CUSUM would (Page, 1954)."""
    excess = ODDS_RATIOS[1] - 1
    log_payoff = np.log((1 + excess * (1 - outcome)) / (1 + excess * budget))
    return int(np.argmin(np.cumsum(log_payoff) - log_payoff))
