import numpy as np
import pytest
from scipy.stats import fisher_exact

from monitor.stats.suspects import confident_from, find_suspects


def tagged(seed, harm, n=400):
    """Twenty harmless tags and one more, which lowers the hold rate by `harm`."""
    rng = np.random.default_rng(seed)
    confidence = rng.choice([0.8, 0.9, 0.95], n)
    tags = {f"harmless-{index}": rng.random(n) < rng.uniform(0.03, 0.5) for index in range(20)}
    tags["planted"] = rng.random(n) < 0.2
    outcome = (rng.random(n) < confidence - harm * tags["planted"]).astype(float)
    return confidence, outcome, {name: np.flatnonzero(has) for name, has in tags.items()}


@pytest.mark.parametrize("seed", range(5))
def test_a_planted_tag_among_twenty_harmless_ones_ranks_first(seed):
    search = find_suspects(*tagged(seed, harm=0.3))
    assert (search.tried, search.suspects[0].label) == (21, "planted")


@pytest.mark.slow
def test_pure_noise_names_a_tag_in_at_most_one_run_in_twenty():
    runs = 300
    assert sum(bool(find_suspects(*tagged(seed, harm=0)).suspects) for seed in range(runs)) <= 0.05 * runs


def test_in_one_bin_the_p_is_fishers_times_the_number_tried():
    outcome = np.array([0] * 14 + [1] * 6 + [0] * 20 + [1] * 80, dtype=float)
    rows = {"bad": range(20), "rest": range(20, 120), "too small": range(3), "everything": range(120)}
    search = find_suspects(np.full(120, 0.9), outcome, rows)
    [bad] = search.suspects
    assert search.tried == 2
    assert bad.p == pytest.approx(2 * fisher_exact([[14, 6], [20, 80]], "greater").pvalue)
    assert (bad.n, bad.held, bad.excess) == (20, 6, pytest.approx(10))


def test_a_tag_is_not_blamed_for_marking_lower_confidence():
    confidence = np.repeat([0.8, 0.99], 1000)
    outcome = np.concatenate([np.arange(1000) % 5 > 0, np.arange(1000) % 100 > 0]).astype(float)
    assert not find_suspects(confidence, outcome, {"less sure": [*range(900), *range(1000, 1100)]}).suspects


def test_partial_scores_can_name_a_tag():
    outcome = np.repeat([0.33, 0.9], [40, 200])
    assert find_suspects(np.full(240, 0.9), outcome, {"bad": range(40)}).suspects[0].label == "bad"


@pytest.mark.parametrize("outcome", [0.0, 1.0])
def test_there_is_no_suspect_if_all_outcomes_are_equal(outcome):
    assert not find_suspects(np.full(50, 0.9), np.full(50, outcome), {"tag": range(20)}).suspects


def test_an_agent_that_is_seldom_sure_is_judged_on_its_upper_half():
    assert confident_from(np.repeat([0.5, 0.9], [100, 40])) == 0.8
    assert confident_from(np.repeat([0.3, 0.6, 0.9], [40, 50, 10])) == 0.6
