from dataclasses import replace

import numpy as np
import pytest

from monitor.stats import ordering, permutations
from monitor.stats.bins import STANDARD
from monitor.stats.level import furthest_off_class, gap_of, judge_level
from monitor.stats.ordering import judge_ordering
from monitor.stats.table import ValueTable
from tests.support.series import oracle, series_of, simulated, tallied

AGENTS = {
    "calibrated": lambda c, _: c,
    "flat": lambda c, _: 0.7,
    "reversed": lambda c, _: 1.5 - c,
    "top collapses": lambda c, _: np.where(c >= 0.95, 0.55, c),
}


def near(p):
    """Two estimates of one p from 9,999 permutations each."""
    return pytest.approx(p, abs=4 * np.sqrt(2 * p * (1 - p) / 9999) + 3e-4)


@pytest.mark.parametrize(
    ("groups", "verdict"),
    [
        ([(0.9, 0, 19)], "insufficient"),
        ([(0.9, 0, 20)], "overconfident"),
        ([(0.9, 20, 20)], "insufficient"),
        ([(0.6, 90, 100)], "underconfident"),
        ([(0.9, 850, 1000)], "overconfident"),
        ([(0.9, 860, 1000)], "calibrated"),
        ([(0.5, 140, 200), (0.9, 140, 200)], "uneven"),
        ([(0.7, 70, 100)], "insufficient"),
    ],
)
def test_level(groups, verdict):
    series = tallied(*groups)
    totals = STANDARD.totals(ValueTable.of(series.confidence, series.outcome))
    assert judge_level(gap_of(series), totals) == verdict


@pytest.mark.parametrize(
    ("groups", "verdict"),
    [
        ([(0.5, 9, 9), (0.9, 0, 10)], "insufficient"),
        ([(0.5, 10, 10), (0.9, 0, 10)], "inverted"),
        ([(0.5, 50, 50), (0.9, 0, 9)], "suspected"),
        ([(0.5, 50, 50), (0.9, 0, 2)], "insufficient"),
        ([(0.5, 7400, 10_000), (0.9, 7000, 10_000)], "flat"),
        ([(0.5, 25, 50), (0.9, 45, 50)], "rising"),
        ([(0.5, 10, 10), (0.9, 10, 10)], "insufficient"),
    ],
)
def test_ordering(groups, verdict):
    assert judge_ordering(tallied(*groups)).verdict == verdict


@pytest.mark.parametrize("agent", AGENTS)
@pytest.mark.parametrize(("n", "partial"), [(60, True), (300, False), (2000, True)])
def test_ordering_matches_the_oracle(agent, n, partial):
    series = simulated(n, AGENTS[agent], seed=n, partial=partial)
    found, expected = judge_ordering(series), oracle().verdict(series.confidence, series.outcome)
    assert found.verdict == expected["verdict"]
    if "p" in expected:
        assert (found.p, found.gap) == (near(expected["p"]), pytest.approx(expected["gap"]))
        assert (found.contrast.start, found.contrast.split) == (expected["lower"][0], expected["higher"][0])
    else:
        assert found.p is None


@pytest.mark.parametrize(("inside", "verdict"), [(0.3, "class_mix"), (-0.8, "inverted")])
def test_a_pooled_fall_is_tested_again_inside_classes(inside, verdict):
    rng = np.random.default_rng(3)
    hard = rng.integers(0, 2, 1500)
    confidence = np.clip(rng.normal(0.7 + 0.15 * hard, 0.12), 0, 1).round(2)
    outcome = rng.random(1500) < 0.8 - 0.4 * hard + inside * (confidence - 0.75)
    series = series_of(confidence, outcome, hard)
    found, expected = judge_ordering(series), oracle().pooled_verdict(confidence, series.outcome, hard)
    assert found.verdict == expected["verdict"] == verdict
    assert found.p_within_class == near(expected["p_within_class"])
    assert judge_ordering(replace(series, classes=907 - 300 * hard)) == found


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["thin bin of a reliable agent", "partial scores", "many classes"])
def test_matched_moments_come_close_to_exact_permutations(kind, monkeypatch):
    if kind == "many classes":
        series = simulated(2000, lambda c, _: 0.95 - 0.3 * c, seed=5)
        series = replace(series, classes=np.arange(2000) % 20)
    elif kind == "partial scores":
        series = simulated(1000, lambda c, _: 0.85 - 0.2 * c, seed=4, partial=True)
    else:
        series = tallied((0.9, 4950, 5000), (0.99, 8, 10))
    # With 9,999 permutations, chance alone moves so small a p by a third.
    monkeypatch.setattr(ordering, "PERMUTATIONS", 49_999)
    # The cache would give the exact distribution twice.
    monkeypatch.setattr(ordering, "_null_distribution", ordering._null_distribution.__wrapped__)
    exact = judge_ordering(series)
    monkeypatch.setattr(permutations, "MOST_EXACT_DRAWS", 0)
    matched = judge_ordering(series)
    assert 0.001 < exact.p < 0.3
    assert matched.p == pytest.approx(exact.p, rel=0.35)
    if series.pooled:
        assert matched.p_within_class == pytest.approx(exact.p_within_class, rel=0.35)


def test_a_bin_that_is_off_in_one_class_is_found_although_another_cancels_it():
    series = tallied((0.6, 200, 400), (0.85, 380, 400), (0.6, 280, 400), (0.85, 300, 400))
    pooled = replace(series, classes=np.repeat([0, 1], 800), class_names=["a", "b"])
    assert furthest_off_class(series) is None
    off = furthest_off_class(pooled)
    assert (off.name, off.stated, off.held.value) == ("a", pytest.approx(0.85), 0.95)


def test_many_calibrated_classes_are_seldom_called_off():
    agents = (simulated(2000, lambda confidence, _: confidence, seed) for seed in range(100))
    assert sum(bool(furthest_off_class(replace(one, classes=np.arange(2000) % 20))) for one in agents) <= 5
