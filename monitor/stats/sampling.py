"""The probability with which a claim is drawn for review, and which of a case's claims count."""

from collections.abc import Sequence
from math import log2

import numpy as np

from monitor.stats.arrays import Floats, Ints

# Never zero, since a claim that could not have been drawn cannot be weighted.
MIN_PROBABILITY = 0.0001
# In a burst, the probability falls by this factor each time that two days' reviews have been drawn.
BURST_BRAKE = 4
CASE_WINDOW_MICROSECONDS = 7 * 24 * 3600 * 10**6


def draw_probability(reviews_per_day: int, daily_claims: float, drawn_today: int = 0) -> float:
    """Return the probability that draws about `reviews_per_day` claims on a day like the last few.

    Any probability keeps weighted estimates unbiased, so long as it is fixed before the outcome is known and
    is stored (Horvitz and Thompson, 1952). The brake on bursts is this project's own.

    Args:
        reviews_per_day: How many reviews are wanted.
        daily_claims: The mean number of claims a day.
        drawn_today: How many have been drawn so far today.
    """
    usual = min(1.0, reviews_per_day / max(daily_claims, 1))
    return max(usual * (1 / BURST_BRAKE) ** (drawn_today // (2 * reviews_per_day)), MIN_PROBABILITY)


def regime_of(probability: float, review_below: float) -> int:
    """Number a way of sampling, from 1. Claims that were never subject to sampling have regime 0.

    The ordering test compares claims only within a regime. A change of regime changes the mix of confidences
    that get reviewed, which could otherwise make an agent that improved look inverted.
    """
    return 1 + round(-log2(probability)) + 100 * round(review_below * 100)


def find_repeats(times: Sequence[int], fixed: Sequence[bool]) -> list[bool]:
    """Flag the claims of one case that are no new evidence: those within a week of one that counts.

    Retries of a case tend to share its outcome, so counting each would make every interval too narrow.

    Args:
        times: The claims' times in microseconds, in detector order.
        fixed: Which claims count already and must go on counting.
    """
    ahead = [time for time, is_fixed in zip(times, fixed, strict=True) if is_fixed][::-1]
    repeats, last = [], None
    for time, is_fixed in zip(times, fixed, strict=True):
        if is_fixed:
            ahead.pop()
        nearest = [abs(time - other) for other in (last, *ahead[-1:]) if other is not None]
        repeats.append(not is_fixed and any(apart < CASE_WINDOW_MICROSECONDS for apart in nearest))
        last = last if repeats[-1] else time
    return repeats


def oversampling_scale(confidence: Floats, regime: Ints) -> Floats:
    """Return 1 for a claim drawn at its regime's rate, and at most that rate under `review_below`."""
    hundredths, halvings = np.divmod(np.maximum(regime, 1) - 1, 100)
    # A regime spans a factor of two, so take its low end.
    is_oversampled = (confidence < hundredths / 100) & (halvings > 0)
    return np.where(is_oversampled, 0.5 ** (halvings + 0.5), 1.0)
