import numpy as np
import pytest

from monitor.stats.budget import budget_evidence, budget_onset
from monitor.stats.sampling import oversampling_scale, regime_of


def test_it_is_the_wealth_of_three_bets_taken_one_outcome_at_a_time():
    rng = np.random.default_rng(0)
    outcome, budget, scale = rng.choice([0, 0.5, 1], 500, p=[0.05, 0.05, 0.9]), 0.07, rng.random(500)
    wealth, odds, expected = np.full(3, 0.5), np.array([1.5, 3, 9]), []
    for y, share in zip(outcome, scale, strict=True):
        payoff = (y + odds * (1 - y)) / (1 - budget + odds * budget)
        wealth = (wealth + 1e-4) * (1 - share + share * payoff)
        expected.append(wealth.mean())
    assert budget_evidence(outcome, budget, scale) == pytest.approx(expected)


@pytest.mark.slow
@pytest.mark.parametrize("budget", [0.05, 0.2])
def test_at_exactly_the_budget_few_agents_draw_a_false_alert(budget):
    outcomes = np.random.default_rng(1).random((1_000, 5_000)) >= budget
    assert np.mean([budget_evidence(one * 1.0, budget).max() >= 20 for one in outcomes]) <= 0.05


def test_reviewing_all_of_the_worst_claims_raises_no_false_alert():
    rng, alarms = np.random.default_rng(2), 0
    for _ in range(100):
        confidence = rng.choice([0.85, 0.95], 3_000)  # a tenth of claims, drawn nine times as often
        outcome = rng.random(3_000) >= np.where(confidence < 0.9, 0.23, 0.03)
        scale = oversampling_scale(confidence, np.full(3_000, regime_of(1 / 9, 0.9)))
        alarms += budget_evidence(outcome * 1.0, 0.05, scale).max() >= 20
    assert alarms <= 5


def test_the_onset_is_the_first_error_of_the_run():
    assert budget_onset(np.array([1, 0, *[1] * 100, 0, 1, 0, 0.0]), 0.05) == 102
