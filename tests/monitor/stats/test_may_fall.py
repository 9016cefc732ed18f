import numpy as np
from scipy.stats import binom

from monitor.stats import ordering
from monitor.stats.permutations import PERMUTATIONS
from monitor.stats.series import Series


def test_a_few_permutations_rule_out_most_falls_and_none_that_the_full_test_finds():
    rng, ruled_out, falls = np.random.default_rng(0), 0, 0
    for case in range(120):
        confidence = rng.choice([0.5, 0.6, 0.7, 0.8, 0.9, 0.99], rng.choice([30, 200, 2_000]))
        chance = [confidence, 0.8, 0.95 - confidence / 5][case % 3]
        outcome = (rng.random(len(confidence)) < chance) * rng.choice([0.5, 1][case % 2 :], len(confidence))
        series = Series(np.arange(len(confidence)), confidence, outcome)
        may, does = ordering.may_fall(series), ordering.judge_ordering(series).falls
        assert may or not does
        ruled_out, falls = ruled_out + (not may), falls + does
    assert (ruled_out >= 55, falls >= 15) == (True, True)


def test_the_chance_of_ruling_out_a_fall_that_the_full_test_finds_is_under_one_in_a_billion():
    p = np.linspace(0, 1, 2_001)
    ruled_out = binom.sf(ordering.PILOT_MATCHES - 1, ordering.PILOT_PERMUTATIONS, p)
    found = binom.cdf(ordering.P_SUSPECTED * (PERMUTATIONS + 1) - 1, PERMUTATIONS, p)
    assert (ruled_out * found).max() < 1e-9
