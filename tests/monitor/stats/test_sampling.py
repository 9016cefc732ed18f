"""The probability of a draw, its regime, and which of a case's claims repeat."""

from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from monitor.stats.sampling import CASE_WINDOW_MICROSECONDS as WEEK
from monitor.stats.sampling import draw_probability, find_repeats, regime_of


@pytest.mark.parametrize(
    ("daily_claims", "drawn_today", "expected"),
    [
        (1000, 0, 0.05),
        (1000, 99, 0.05),
        (1000, 100, 0.0125),
        (1000, 200, 0.003125),
        (1000, 10**9, 0.0001),
        (10**9, 0, 0.0001),
        (20, 0, 1),
        (0, 0, 1),
        (20, 100, 0.25),
    ],
)
def test_the_probability_meets_the_quota_brakes_in_a_burst_and_is_never_zero(
    daily_claims, drawn_today, expected
):
    assert draw_probability(50, daily_claims, drawn_today) == pytest.approx(expected)


def test_a_regime_is_shared_only_by_similar_ways_of_sampling():
    assert regime_of(0.06, 0.9) == regime_of(0.07, 0.9)
    regimes = [regime_of(chance, below) for chance in (1, 0.25, 0.06, 0.0001) for below in (0, 0.01, 0.9)]
    assert len(set(regimes)) == len(regimes)
    assert min(regimes) == 1


def test_a_case_counts_afresh_a_week_after_the_claim_that_counted():
    times = [0, 0, WEEK - 1, WEEK, 2 * WEEK - 1, 2 * WEEK]
    assert find_repeats(times, [False] * 6) == [False, True, True, False, True, False]


def test_a_fixed_claim_makes_a_repeat_of_the_week_before_it():
    assert find_repeats([0, WEEK, WEEK + 1], [False, False, True]) == [False, True, False]


@given(st.lists(st.integers(0, 40).map(lambda day: day * WEEK // 7)).map(sorted))
def test_claims_that_count_are_a_week_apart_and_each_repeat_follows_one(times):
    repeats = find_repeats(times, [False] * len(times))
    counted = [time for time, is_repeat in zip(times, repeats, strict=True) if not is_repeat]
    assert all(later - earlier >= WEEK for earlier, later in pairwise(counted))
    assert all(any(0 <= time - first < WEEK for first in counted) for time in times)
