from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from monitor.decisions.certifications import StoredCurve
from monitor.stats.earned import UNKNOWN, TrackRecord, earned_by_bin
from monitor.stats.intervals import wilson
from monitor.stats.threshold import Population, RiskCurve
from tests.support.series import llm_series, oracle, series_of, simulated, tallied

BUDGETS = [0.005, 0.01, 0.02, 0.05, 0.08, 0.1, 0.15, 0.2, 0.3, 0.5, 0.9]


def accepted(cut):
    return cut.accepted if cut else 0


def test_published_thresholds_of_a_real_model():
    curve = RiskCurve.of(llm_series("o3-2025-04-16", "boolq_valid"))
    cut = curve.certified(0.10)
    assert curve.certified(0.05) is None
    assert (cut.threshold, cut.coverage, cut.error) == pytest.approx((0.81, 0.593, 0.078), abs=5e-4)


@pytest.mark.parametrize("seed", range(6))
def test_thresholds_match_the_oracle(seed):
    rng = np.random.default_rng(seed)
    confidence = rng.beta(8, 1, 3000).round(4)
    outcome = rng.binomial(3, confidence) / 3 if seed % 2 else rng.random(3000) < confidence
    series = series_of(confidence, outcome)
    curve = RiskCurve.of(series)
    for budget in BUDGETS:
        cut = curve.certified(budget)
        assert (cut and cut.threshold) == oracle("production").certified(
            series.confidence, series.outcome, budget
        )


def sampled(seed, n):
    """Return claims with NaN for an uncounted outcome, their probabilities, and their curve."""
    rng = np.random.default_rng(seed)
    confidence = rng.beta(12, 1, n).round(4)
    probability = np.where((confidence >= 0.95) & (np.arange(n) >= n // 10), 0.11, 1.0 if seed % 2 else 0.5)
    outcome = rng.random(n) < (confidence if seed % 3 else 0.97)
    counted = rng.random(n) < probability
    curve = RiskCurve.of_sample(
        confidence[counted], outcome[counted] * 1.0, Population.of(confidence, probability)
    )
    return confidence, np.where(counted, outcome, np.nan), probability, curve


@pytest.mark.parametrize("n", [60, 700, 6000])
@pytest.mark.parametrize("seed", range(6))
def test_a_sample_matches_the_oracle(seed, n):
    confidence, outcome, probability, curve = sampled(seed, n)
    thresholds, effective, errors, share = oracle("production").risk_curve(confidence, outcome, probability)
    found = [(cut.threshold, cut.error_rate.n_effective, cut.error, cut.coverage) for cut in curve.cuts]
    assert np.array(found) == pytest.approx(np.c_[thresholds, effective, errors / effective, share])
    assert curve.tightest_budgets == pytest.approx(
        oracle("production").tightest_budgets(effective, errors, share)
    )


def sample_of(counted, claims):
    """Build the curve of tallied outcomes, drawn from `claims` at each confidence."""
    series, population = tallied(*counted), Population(np.zeros(101, int), np.zeros(101))
    for confidence, n in claims.items():
        population.claims[round(100 * confidence)] = n
    for confidence, _, n in counted:
        population.expected[round(100 * confidence)] = n
    return RiskCurve.of_sample(series.confidence, series.outcome, population)


def test_a_samples_rates_carry_their_own_n():
    cut = sample_of([(0.95, 90, 100), (0.8, 50, 100)], {0.95: 900, 0.8: 100, 0.5: 250}).cuts[-1]
    error, coverage, effective = cut.error_rate, cut.coverage_rate, 1000**2 / (100 * 81 + 100)
    assert (error.value, error.n, error.n_effective) == pytest.approx((0.14, 200, effective))
    assert error.ci == pytest.approx(wilson(0.14 * effective, effective))
    assert (coverage.value, coverage.n, coverage.ci) == (0.8, 1250, wilson(1000, 1250))


def test_a_sample_of_every_claim_is_the_plain_curve():
    series = simulated(500, lambda c, _: c, partial=True)
    everything = Population.of(series.confidence, np.ones(500))
    sample, plain = RiskCurve.of_sample(series.confidence, series.outcome, everything), RiskCurve.of(series)
    assert sample.cuts == plain.cuts
    assert sample.tightest_budgets == pytest.approx(plain.tightest_budgets)


@pytest.mark.parametrize("counted", [[], [(0.99, 200, 200)]])
def test_a_sample_that_speaks_for_few_claims_asks_for_more_outcomes(counted):
    curve = sample_of(counted, {0.99: 200, 0.9: 5000})
    assert (curve.certified(0.05), curve.more_outcomes_needed(0.05)) == (None, 59)


def test_a_sample_from_outside_its_population_is_refused():
    with pytest.raises(ValueError, match=r"confidence 0\.8,"):
        sample_of([(0.8, 5, 5)], {0.9: 10})


def test_unequal_weights_need_more_outcomes():
    counted = [(0.95, 20, 20), (0.9, 20, 20)]
    even, uneven = (sample_of(counted, {0.95: 20, 0.9: n}) for n in (20, 4000))
    assert uneven.more_outcomes_needed(0.05) > 1.5 * even.more_outcomes_needed(0.05)


def test_a_stored_sample_gives_the_same_thresholds_and_rates():
    *_, curve = sampled(1, 6000)
    opened = StoredCurve.from_json(StoredCurve.of(curve).to_json()).to_curve()
    assert opened.tightest_budgets.tolist() == curve.tightest_budgets.tolist()
    assert [(c.error_rate, c.coverage_rate) for c in opened.cuts] == [
        (c.error_rate, c.coverage_rate) for c in curve.cuts
    ]


def test_59_in_a_row_certify_five_percent():
    assert RiskCurve.of(tallied((0.9, 59, 59))).certified(0.05).threshold == 0.9
    assert RiskCurve.of(tallied((0.9, 58, 58))).certified(0.05) is None


def test_a_bad_patch_at_the_top_does_not_cost_every_threshold():
    assert RiskCurve.of(tallied((0.99, 282, 300), (0.9, 1670, 1700))).certified(0.05).threshold == 0.9


def test_a_threshold_certified_for_a_tight_budget_is_certified_for_looser_ones():
    """A 10% budget starts testing at the top 60 claims and fails; a 5% budget never tests them alone."""
    curve = RiskCurve.of(tallied((0.99, 56, 60), (0.9, 440, 440)))
    assert curve.certified(0.05).threshold == curve.certified(0.10).threshold == 0.9


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(st.lists(st.tuples(st.floats(0, 1), st.integers(0, 8), st.integers(1, 200)), max_size=6))
def test_a_tighter_budget_never_accepts_more(groups):
    curve = RiskCurve.of(tallied(*((confidence, n - failed, n) for confidence, failed, n in groups)))
    certified = [accepted(curve.certified(budget)) for budget in BUDGETS]
    empirical = [accepted(curve.empirical(budget)) for budget in BUDGETS]
    assert (certified, empirical) == (sorted(certified), sorted(empirical))
    assert all(sure <= lucky for sure, lucky in zip(certified, empirical, strict=True))


def test_a_claim_at_the_threshold_is_covered():
    cut = RiskCurve.of(tallied((0.9, 150, 150), (0.29, 0, 50))).certified(0.05)
    assert (cut.threshold, cut.coverage) == (0.9, 0.75)


def test_a_threshold_of_one_is_returned_only_if_it_passes():
    assert RiskCurve.of(tallied((1.0, 120, 120), (0.9, 0, 50))).certified(0.05).threshold == 1
    assert RiskCurve.of(tallied((1.0, 119, 119), (0.9, 0, 50))).certified(0.05) is None


def test_abstentions_cost_coverage_and_are_not_errors():
    cut = RiskCurve.of(tallied((0.9, 150, 150)), attempted=0.6).certified(0.05)
    assert (cut.coverage, cut.error) == (0.6, 0)


def test_the_estimate_of_outcomes_needed_is_enough_to_certify():
    more = RiskCurve.of(tallied((0.9, 97, 100))).more_outcomes_needed(0.05)
    n = 100 + more
    assert RiskCurve.of(tallied((0.9, round(0.97 * n), n))).certified(0.05)
    assert RiskCurve.of(tallied((0.9, round(0.97 * (n // 2)), n // 2))).certified(0.05) is None


def test_more_outcomes_cannot_help_an_agent_that_errs_too_often():
    assert RiskCurve.of(tallied((0.95, 60, 100))).more_outcomes_needed(0.05) is None
    assert RiskCurve.of(tallied()).more_outcomes_needed(0.05) == 59


@pytest.mark.parametrize(("own_falls", "agent_falls"), [(False, False), (True, False), (False, True)])
def test_earned_confidence_matches_the_oracle(own_falls, agent_falls):
    own = TrackRecord.of(simulated(120, lambda c, _: 0.7, partial=True), own_falls)
    agent = TrackRecord.of(simulated(900, lambda c, _: 0.7), agent_falls)
    totals = [(np.array(record.n), np.array(record.held)) for record in (own, agent)]
    value, lower, borrowed = oracle().earned(*totals, not own_falls, not agent_falls)
    for index, earned in enumerate(earned_by_bin(own, agent)):
        if np.isnan(value[index]):
            assert earned == UNKNOWN
        else:
            assert (earned.value, earned.lower) == pytest.approx((value[index], lower[index]))
            assert earned.borrowed == borrowed[index]


def test_earned_confidence_keeps_an_inverted_bin_low():
    record = TrackRecord.of(tallied((0.8, 80, 100), (0.95, 30, 100)), falls=True)
    assert earned_by_bin(record)[8].value == pytest.approx(0.3, abs=0.01)
    assert earned_by_bin(replace(record, falls=False))[8].value == pytest.approx(0.55, abs=0.01)
