"""Weighted estimates are unbiased and their intervals cover, on synthetic samples with a known truth."""

import numpy as np
import pytest

from monitor.reporting.build import build_report
from monitor.stats.bins import STANDARD
from monitor.stats.bootstrap import score_intervals
from monitor.stats.difference import weighted_difference
from monitor.stats.earned import TrackRecord, earned_by_bin
from monitor.stats.intervals import lower_bound
from monitor.stats.level import gap_of, judge_level
from monitor.stats.scores import ece, score
from monitor.stats.separation import gain
from monitor.stats.series import Series
from monitor.stats.table import ValueTable, billionths
from monitor.stats.trend import fit_line
from monitor.stats.weights import Selected, strata_of, stratum_scales

STATED = np.array([0.5, 0.6, 0.7, 0.8, 0.85, 0.9, 0.95, 0.99])
SHARES = np.array([0.05, 0.08, 0.12, 0.2, 0.1, 0.25, 0.15, 0.05])
COLLAPSED = np.where(STATED >= 0.95, 0.55, STATED)


def reviewed(rng, truth, claims, probability, reached=1.0):
    """Claims under 0.9 are all reviewed. The rest are drawn, and reviewers reach a share of those."""
    level = rng.choice(len(STATED), claims, p=SHARES)
    confidence = STATED[level]
    chance = np.where(confidence < 0.9, 1, probability)
    counts = rng.random(claims) < np.where(confidence < 0.9, 1, probability * reached)
    strata, totals = strata_of(confidence, chance), np.zeros((len(Selected), len(STANDARD), 4))
    np.add.at(totals, strata, np.column_stack([np.ones(claims), chance, counts, counts / chance]))
    outcome = (rng.random(claims) < truth[level]).astype(float)
    return Series(np.arange(claims), confidence, outcome, weight=stratum_scales(totals)[strata] / chance)[
        counts
    ]


@pytest.mark.parametrize("truth", [STATED, COLLAPSED])
def test_rates_are_unbiased_and_covered_when_reviewers_reach_half_of_the_sample(truth):
    rng, wanted = np.random.default_rng(0), np.r_[truth, SHARES @ truth]
    values, covered = [], []
    for _ in range(400):
        totals = STANDARD.totals(reviewed(rng, truth, 5000, 0.2, reached=0.5).table)
        rates = [*map(totals.hold_rate, STANDARD.index(STATED)), totals.overall_hold_rate]
        values.append([rate.value for rate in rates])
        covered.append([rate.ci[0] <= one <= rate.ci[1] for rate, one in zip(rates, wanted, strict=True)])
    assert np.mean(values, axis=0) == pytest.approx(wanted, abs=0.01)
    assert np.mean(covered, axis=0).min() >= 0.92


@pytest.mark.slow
@pytest.mark.parametrize("truth", [STATED, COLLAPSED])
def test_score_intervals_cover_with_a_few_dozen_heavy_reviews(truth):
    rng, covered = np.random.default_rng(1), []
    wanted = score(ValueTable(billionths(STATED), SHARES, SHARES * truth, SHARES * truth))
    for _ in range(300):
        series = reviewed(rng, truth, 3000, 0.02)
        found = score_intervals(series.confidence, series.outcome, score(series.table), series.weight)
        gap = gap_of(series).ci, SHARES @ (STATED - truth)
        pairs = [(found.auroc, wanted.auroc), (found.brier, wanted.brier), gap]
        covered.append([low <= value <= high for (low, high), value in pairs])
    assert np.mean(covered, axis=0).min() >= 0.92


def test_a_whole_weight_gives_the_point_values_of_so_many_copies():
    rng = np.random.default_rng(2)
    confidence, weight = rng.random(400).round(2), rng.integers(1, 4, 400)
    plain = Series(np.arange(400), confidence, (rng.random(400) < confidence).astype(float))
    weighted = Series(plain.time, confidence, plain.outcome, weight=weight.astype(float))

    def point_values(series):
        against_time = gain(series.confidence, series.time / 400, series.outcome, series.weights)
        return [
            *vars(score(series.table)).values(),
            ece(STANDARD.totals(series.table)),
            gap_of(series).value,
            fit_line(series).at_end,
            against_time.baseline,
        ]

    assert point_values(weighted) == pytest.approx(point_values(plain[np.repeat(np.arange(400), weight)]))


def test_equal_weights_change_no_estimate_or_interval():
    plain = reviewed(np.random.default_rng(3), STATED, 500, 1.0)
    reports = [
        build_report(
            "bot",
            None,
            {"claims": 500},
            Series(plain.time, plain.confidence, plain.outcome, weight=weight),
            {},
        )
        for weight in (None, np.full(500, 8.0))
    ]
    for part in ("bins", "scores", "level", "hold_rate_ci", "trend", "corp"):
        assert reports[0][part] == reports[1][part]


def test_a_verdict_needs_an_effective_n_of_twenty():
    series = Series(np.arange(100), np.full(100, 0.9), np.zeros(100), weight=np.r_[np.ones(98), 50, 50])
    assert series.n_effective == pytest.approx(198**2 / 5098)
    assert judge_level(gap_of(series), STANDARD.totals(series.table)) == "insufficient"


def test_two_samples_of_one_agent_seldom_differ_and_a_collapse_does():
    rng = np.random.default_rng(4)

    def share_differing(other):
        pairs = ([reviewed(rng, truth, 1000, 0.2).hold_rate for truth in (STATED, other)] for _ in range(200))
        return np.mean([weighted_difference(*pair).p_two_sided <= 0.05 for pair in pairs])

    assert share_differing(STATED) <= 0.05
    assert share_differing(COLLAPSED) > 0.5


def test_earned_confidence_is_weighted_within_a_bin():
    # 100 reviews on quiet days all held. 100 on busy days, each standing for nine claims, held half the time.
    outcome, weight = np.r_[np.ones(150), np.zeros(50)], np.repeat([1.0, 9.0], 100)
    record = TrackRecord.of(Series(np.arange(200), np.full(200, 0.95), outcome, weight=weight), falls=False)
    earned, effective = earned_by_bin(TrackRecord.from_json(record.to_json()))[8], 1000**2 / 8200
    assert (earned.n, earned.value) == (200, pytest.approx(0.55, abs=0.001))
    assert earned.lower == pytest.approx(lower_bound(0.55 * effective, effective))
