"""The weights of a review sample: how many claims each review stands for.

A review starts at one over its probability of being drawn (Horvitz and Thompson, 1952). Reviewers seldom
reach every drawn claim, so the reviews of each stratum are then scaled to add up to its claims
(post-stratification; Holt and Smith, 1979). A stratum is a standard bin and a way of being selected.
"""

from enum import IntEnum

import numpy as np

from monitor.stats.arrays import Floats, Ints
from monitor.stats.bins import STANDARD

# Bins that expect fewer draws are scaled together. Alone, they would often have no review to stand for them.
MIN_EXPECTED_DRAWS = 10


class Selected(IntEnum):
    """How a claim came to be checked. Only the last two are part of a sample."""

    WITHOUT_A_DRAW = 0
    ALWAYS = 1
    BY_CHANCE = 2


def strata_of(confidence: Floats, probability: Floats) -> tuple[Ints, Ints]:
    """Return the index into `stratum_scales` of claims that were subject to a draw."""
    return np.where(probability < 1, Selected.BY_CHANCE, Selected.ALWAYS), STANDARD.index(confidence)


def stratum_scales(totals: Floats) -> Floats:
    """Return the factor for the weights of each stratum, indexed by `Selected` and then by standard bin.

    The factors do not depend on which waiting claims were drawn, so no figure gives a draw away. A factor is
    at most the number of reviews behind it, or a first review would outweigh a whole checked past.

    Args:
        totals: For each stratum, indexed alike: its claims, the sum of their probabilities, how many a
            reviewer reached, and the sum of one over the probabilities of those.
    """
    is_thin = totals[..., 1:2] < MIN_EXPECTED_DRAWS
    pooled = np.where(is_thin, (totals * is_thin).sum(axis=1, keepdims=True), totals)
    claims, _, reached, stood_for = np.moveaxis(pooled, -1, 0)
    scales = np.divide(claims, stood_for, out=np.ones(claims.shape), where=reached > 0)
    # Rounded, since databases add in different orders.
    return np.asarray(np.minimum(scales, np.maximum(reached, 1)).round(9))
