from itertools import permutations

import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn.isotonic import IsotonicRegression
from sklearn.metrics import brier_score_loss, roc_auc_score

from monitor.stats.bins import STANDARD
from monitor.stats.bootstrap import score_intervals
from monitor.stats.intervals import lower_bound, wilson
from monitor.stats.level import gap_of
from monitor.stats.scores import ece, ece_if_calibrated, isotonic_fit, score
from monitor.stats.table import ValueTable
from tests.support.series import oracle, series_of, simulated


def table_of(series):
    return ValueTable.of(series.confidence, series.outcome)


def test_scores_match_scikit_learn():
    rng = np.random.default_rng(1)
    confidence = rng.beta(4, 1.5, 3000).round(3)
    outcome = (rng.random(3000) < confidence**2).astype(float)
    scores = score(ValueTable.of(confidence, outcome))
    refitted = brier_score_loss(outcome, IsotonicRegression().fit_transform(confidence, outcome))
    assert scores.brier == pytest.approx(brier_score_loss(outcome, confidence))
    assert scores.auroc == pytest.approx(roc_auc_score(outcome, confidence))
    assert (scores.mcb, scores.dsc) == pytest.approx((scores.brier - refitted, scores.unc - refitted))


def test_partial_scores_match_the_oracle():
    series = simulated(800, lambda c, _: 0.3 + 0.4 * c, partial=True)
    table = table_of(series)
    expected = oracle().summary(oracle().value_table(series.confidence, series.outcome))
    assert {**vars(score(table)), "ece": ece(STANDARD.totals(table))} == pytest.approx(expected)


def test_the_isotonic_fit_pools_ties_in_any_order():
    for claims in permutations([(0.6, 0), (0.7, 0), (0.7, 1), (0.8, 0), (0.9, 1)]):
        table = table_of(series_of(*zip(*claims, strict=True)))
        assert isotonic_fit(table.n, table.held) == pytest.approx([0, 1 / 3, 1 / 3, 1])


def test_resamples_are_fitted_independently():
    n, held = np.array([[1, 1, 0], [2, 0, 2]]), np.array([[1.0, 0, 0], [0, 0, 1]])
    assert isotonic_fit(n, held) == pytest.approx(np.array([[0.5, 0.5, 0], [0, 0, 0.5]]))


@pytest.mark.parametrize(("held", "n"), [(0, 1), (1, 3), (3, 3), (17, 19), (207, 616)])
def test_intervals_match_scipy(held, n):
    assert wilson(held, n) == pytest.approx(tuple(binomtest(held, n).proportion_ci(method="wilson")))
    assert lower_bound(held, n) == pytest.approx(
        binomtest(held, n, alternative="greater").proportion_ci().low
    )


@pytest.mark.parametrize(("n", "chance"), [(20, 0.9), (60, 0.7), (400, 0.97)])
def test_the_gap_interval_covers_the_true_gap(n, chance):
    rng = np.random.default_rng(n)
    intervals = [gap_of(series_of([0.9] * n, rng.random(n) < chance)).ci for _ in range(500)]
    assert np.mean([low <= 0.9 - chance <= high for low, high in intervals]) >= 0.93


@pytest.mark.parametrize("partial", [False, True])
def test_the_ece_of_a_calibrated_agent_is_predicted(partial):
    runs = [STANDARD.totals(table_of(simulated(200, lambda c, _: c, seed, partial))) for seed in range(200)]
    assert np.mean([ece_if_calibrated(run) for run in runs]) == pytest.approx(
        np.mean([*map(ece, runs)]), rel=0.1
    )


@pytest.mark.parametrize("kind", ["binary", "crowded at one", "partial", "partial and close"])
def test_pooled_cells_give_the_intervals_of_resampled_rows(kind):
    rng, n = np.random.default_rng(2), 2500
    confidence = 1 - 10 ** -rng.uniform(0.3, 7, n) if kind == "crowded at one" else rng.random(n)
    if kind.startswith("partial"):
        outcome = np.clip(confidence + rng.normal(0, 0.02 if "close" in kind else 0.3, n), 0, 1)
    else:
        outcome = (rng.random(n) < 0.2 + 0.7 * confidence.argsort().argsort() / n).astype(float)
    intervals = score_intervals(confidence, outcome, score(ValueTable.of(confidence, outcome)))
    resampled = [
        score(ValueTable.of(confidence[rows], outcome[rows])) for rows in rng.integers(0, n, (300, n))
    ]
    for name, (low, high) in vars(intervals).items():
        spread = np.std([getattr(scores, name) for scores in resampled])
        assert high - low == pytest.approx(3.92 * spread, rel=0.2), name
