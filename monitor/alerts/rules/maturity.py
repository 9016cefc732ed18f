"""Failures are often reported sooner than successes, so young claims look worse than they are."""

from math import ceil

PERCENTILE = 0.95


def waiting_place(delays: int) -> int:
    """Which of so many outcome delays, sorted from the shortest, is the age at which a claim is mature."""
    return ceil(delays * PERCENTILE) - 1
