import numpy as np
import pytest
from scipy.stats import fisher_exact, permutation_test
from sklearn.metrics import roc_auc_score

from monitor.stats.difference import difference, excess_gap, uneven_shares
from monitor.stats.separation import best_blend, best_single, gain


def outcomes(held, n):
    return (np.arange(n) < held).astype(float)


@pytest.mark.parametrize(("held", "side"), [(30, "greater"), (14, "less")])
def test_on_held_or_failed_the_permutation_p_is_fishers(held, side):
    found = difference(outcomes(held, 40), outcomes(30, 55))
    exact = fisher_exact([[held, 40 - held], [30, 25]], side).pvalue
    assert found.p_one_sided == pytest.approx(exact, abs=0.006)
    assert found.p_two_sided == 2 * found.p_one_sided
    assert found.ci[0] < found.value < found.ci[1]


def test_on_continuous_scores_it_agrees_with_shuffling_rows_and_is_repeatable():
    rng = np.random.default_rng(0)
    first, second = rng.beta(3, 2, 40), rng.beta(2.5, 2, 50)
    shuffled = permutation_test(
        (first, second), lambda a, b, axis: a.mean(axis) - b.mean(axis), alternative="greater", rng=0
    )
    assert difference(first, second).p_one_sided == pytest.approx(shuffled.pvalue, abs=0.015)
    assert difference(first, second) == difference(first, second)


def test_groups_that_never_failed_still_get_an_interval():
    found = difference(outcomes(3, 3), outcomes(5, 5))
    assert (found.value, found.p_two_sided) == (0, 1)
    assert found.ci[0] < -0.3 < 0.3 < found.ci[1]


@pytest.mark.parametrize(
    ("hits", "n", "ends"),
    [
        ([95, 50, 80], [100, 100, 100], (1, 0)),
        ([14, 17], [20, 20], None),
        ([90_000, 92_000], [100_000, 100_000], None),
        ([0, 100], [5, 100], None),
        ([], [], None),
    ],
    ids=["uneven", "chance", "immaterial", "too few", "empty"],
)
def test_uneven_shares(hits, n, ends):
    assert uneven_shares(np.array(hits), np.array(n)) == ends


def noisy_signals(seed, strengths, n=300):
    rng = np.random.default_rng(seed)
    outcome = (rng.random(n) < 0.7).astype(float)
    return [np.round(np.clip(rng.normal(0.4 + s * outcome, 0.15), 0, 1), 2) for s in strengths], outcome


def test_aurocs_agree_with_scikit_learn():
    (strong, weak), outcome = noisy_signals(0, [0.25, 0.05])
    found = gain(strong, weak, outcome)
    assert (found.auroc, found.baseline) == pytest.approx([roc_auc_score(outcome, s) for s in (strong, weak)])
    assert (found.verdict, gain(weak, strong, outcome).verdict) == ("better", "worse")
    assert gain(weak, weak, outcome).verdict == "unclear"


def test_equal_signals_are_told_apart_about_one_time_in_twenty():
    runs = [noisy_signals(seed, [0.1, 0.1]) for seed in range(600)]
    assert 15 <= sum(gain(*signals, outcome).verdict != "unclear" for signals, outcome in runs) <= 45


def test_noise_is_not_called_better_for_beating_an_inverted_baseline():
    (noise, inverted), outcome = noisy_signals(0, [0, -0.2])
    assert gain(noise, inverted, outcome).verdict == "uninformative"
    assert gain(np.ones(len(outcome)), inverted, outcome).verdict == "uninformative"


def test_too_few_failures_give_no_verdict():
    assert gain(np.linspace(0, 1, 100), np.zeros(100), outcomes(95, 100)) is None


def test_the_blend_picks_the_two_informative_signals():
    signals, outcome = noisy_signals(1, [0, 0.2, 0, 0.12], n=2000)
    blend = best_blend(signals, outcome)
    assert (blend.first, blend.second, best_single(signals, outcome)) == (1, 3, 1)
    assert 0.5 <= blend.weight <= 0.8


@pytest.mark.parametrize(("slices", "n", "chance"), [(2, 200, 0.6), (5, 50, 0.8), (100, 5, 0.98)])
def test_equal_slices_seldom_have_an_excess_gap(slices, n, chance):
    def blames(held):
        everything = (slices * n, slices * n * 0.99, held.sum())
        return any(excess_gap((n, n * 0.99, each), everything, 0.025 / slices) > 0 for each in set(held))

    assert sum(map(blames, np.random.default_rng(0).binomial(n, chance, (400, slices)))) <= 0.05 * 400
