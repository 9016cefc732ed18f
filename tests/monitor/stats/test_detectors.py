from dataclasses import replace

import numpy as np
import pytest

from monitor.stats import drift, inversion
from monitor.stats.bets import bin_past
from monitor.stats.bins import STANDARD
from monitor.stats.contrasts import Contrast
from monitor.stats.series import Series, Stated, tiebreak
from monitor.stats.shift import confidence_shift
from monitor.stats.slide import fit_slide
from tests.support.series import MINUTE, oracle, series_of, simulated


def collapse(confidence, position):
    return np.where((confidence >= 0.95) & (position >= 2000), 0.55, confidence)


def drop(confidence, position):
    return confidence - 0.2 * (position >= 2000)


def at_times(series, time):
    return series_of(series.confidence, series.outcome, time=time)


def test_the_stored_tiebreak_never_changes():
    assert tiebreak("case-01") == 1931181303
    assert all(-(2**31) <= tiebreak(claim_id) < 2**31 for claim_id in ["", "é", "\ud800"])


def test_claims_are_ordered_by_time_and_then_tiebreak():
    assert Series.ordered([2, 1, 1], [0, 5, -5], [0.1, 0.2, 0.3], [0, 1, 1]).confidence.tolist() == [
        0.3,
        0.2,
        0.1,
    ]


@pytest.mark.parametrize("partial", [False, True])
def test_inversion_evidence_matches_the_oracle(partial):
    series = simulated(2805, collapse, partial=partial)
    found = inversion.detect(series)
    evidence, wealth = oracle().inversion(series.confidence, series.outcome)
    lower, higher = oracle().inverted_bins(series.confidence, wealth)
    assert found.history == pytest.approx(evidence)
    assert found.history[:200].max() < 20 < found.evidence
    assert found.contrast == Contrast(lower[0], higher[0], higher[-1] + 1)


def test_a_long_history_is_replayed_from_a_block_boundary_with_no_opening_stake():
    series = simulated(6237, collapse)
    evidence, _ = oracle().inversion(series.confidence[1230:], series.outcome[1230:], wealth=0)
    assert inversion.detect(series).history == pytest.approx(evidence)
    assert inversion.detect(series[1003:], skipped=1003).history == pytest.approx(evidence)


def test_there_is_no_inversion_without_a_whole_block_or_two_bins():
    assert inversion.detect(simulated(9, collapse)).contrast is None
    assert inversion.detect(series_of([0.9] * 50, [0, 1] * 25)).contrast is None


def test_recovery_matches_the_oracle():
    series = simulated(2500, lambda c, position: np.where(position < 500, 1.5 - c, c))
    recovered = inversion.recovery(series, Contrast(2, 6, 10))
    expected = oracle().recovered(series.confidence, series.outcome, np.array([2, 6, 10]))
    assert recovered.tolist() == expected.tolist()
    assert (recovered[:50].any(), recovered[-1]) == (False, True)


@pytest.mark.parametrize(("chance", "partial"), [(drop, False), (collapse, False), (collapse, True)])
def test_drift_matches_the_oracle(chance, partial):
    series = simulated(2400, chance, partial=partial)
    found, claims = drift.detect(series), (series.confidence, series.outcome)
    expected = [oracle("production").drift_evidence(*claims), oracle("production").drop_evidence(*claims)]
    # The oracle caps a bet's wealth, far above any level that matters.
    uncapped = np.flatnonzero(np.maximum.accumulate(expected[1]) < 1e6)[100:]
    for bets, evidence in zip(found.detectors, expected, strict=True):
        assert bets.history[uncapped] == pytest.approx(evidence[uncapped])
    assert found.history[uncapped] == pytest.approx(np.max(expected, axis=0)[uncapped])
    assert found.history[:2000].max() < 20 < found.evidence


def test_a_bins_past_matches_the_oracle():
    series = simulated(21_000, drop)
    past = bin_past(series, STANDARD.index(series.confidence))
    n, total = oracle("production").bin_past(series.confidence, series.outcome)
    assert (past.n.max(), past.n.tolist()) == (5000, n.tolist())
    assert np.allclose(past.total, total)


def test_one_baseline_still_matches_its_oracle():
    series = simulated(2400, drop)
    expected = oracle().drift(series.confidence, series.outcome).mean(axis=0).max()
    assert drift.peak_against_one_baseline(series) == pytest.approx(expected)


def test_a_drop_is_located_in_its_bins_alone():
    series = simulated(2400, collapse, seed=1)
    change = drift.locate(series)
    assert (STANDARD.edges[change.from_bin], change.worse) == (0.95, True)
    assert abs(change.onset - series.time[2000]) < 40 * MINUTE
    assert (change.before.value, change.since.value) == pytest.approx((0, 0.41), abs=0.08)
    assert len(change.claims_in(series)) == (series.confidence >= 0.95).sum()


def test_weights_change_the_quoted_gaps_and_nothing_that_is_judged():
    series = simulated(2400, drop)
    weighted = replace(series, weight=np.where(series.confidence >= 0.99, 9.0, 1))
    plain, change = drift.locate(series), drift.locate(weighted)
    assert drift.detect(weighted).history.tolist() == drift.detect(series).history.tolist()
    assert (change.onset, change.size) == (plain.onset, pytest.approx(plain.size))
    assert change.since.value != plain.since.value


def test_a_change_in_the_mix_of_confidences_is_not_drift():
    """As when confident claims begin to be sampled. The overall gap then moves, and no bin's does."""
    series = simulated(12_000, lambda c, _: np.where(c >= 0.9, 0.55, 0.8))
    thinned = series[(np.arange(12_000) < 2000) | (series.confidence < 0.9) | (np.arange(12_000) % 9 == 0)]
    assert drift.detect(thinned).peak < 20 < drift.peak_against_one_baseline(thinned)
    assert drift.find_slide(thinned) is None


def test_drift_is_not_judged_until_a_bin_has_a_past():
    assert drift.detect(series_of(np.tile([0.1, 0.3, 0.5, 0.7, 0.9], 30), np.ones(150))) is None


@pytest.mark.parametrize(("n", "points"), [(2000, 0), (9000, 0.08), (23_000, 0.05), (23_000, -0.01)])
def test_the_slow_trend_matches_the_oracle(n, points):
    series = simulated(n, lambda c, position: c - 0.03 - points * position / n)
    line, (z, change, alerts) = (
        fit_slide(series),
        oracle("production").slide(series.confidence, series.outcome),
    )
    assert (line.z, line.change) == pytest.approx((z, change))
    assert line.is_clear == alerts == (points >= 0.05)


def test_the_slow_trend_is_tested_at_every_hundredth_outcome_and_needs_dates():
    series = simulated(2199, drop)
    assert fit_slide(series) == fit_slide(series[:2100]) != fit_slide(series, skipped=1)
    assert fit_slide(series[:1999]) is None
    assert fit_slide(at_times(series, np.zeros(2199))) is None


def test_a_bad_spell_that_ended_is_no_slow_trend():
    line = fit_slide(simulated(20_000, lambda c, position: c - 0.3 * (abs(position - 13_500) < 1000)))
    assert (line.z > 3.4, line.change > 0.03, line.is_clear) == (True, True, False)


def test_steady_overconfidence_is_not_drift():
    assert drift.detect(simulated(12_000, lambda c, _: c - 0.3)).peak < 20


def test_claims_that_share_a_time_cannot_drift_however_they_are_sorted():
    series = at_times(simulated(4000, drop), np.zeros(4000))
    assert drift.detect(series) is None
    assert confidence_shift(Stated(series.time, np.sort(series.confidence))) is None


@pytest.mark.parametrize("size", [1000, 6000])
def test_a_drift_between_two_undated_files_begins_with_the_second(size):
    second = np.arange(2 * size) >= size
    series = at_times(simulated(2 * size, lambda c, _: c - 0.15 * second), second * MINUTE)
    assert drift.detect(series).evidence > 20
    assert drift.locate(series).onset == MINUTE


def test_similar_files_loaded_one_after_another_seldom_drift():
    time = np.arange(3000) // 500 * MINUTE
    peaks = [drift.detect(at_times(simulated(3000, lambda c, _: c, seed), time)).peak for seed in range(200)]
    assert np.mean(np.array(peaks) >= 20) <= 0.05


@pytest.mark.parametrize(("change", "shifted"), [(0, False), (0.1, True)])
def test_confidence_shift_matches_the_oracle(change, shifted):
    confidence = np.random.default_rng(0).uniform(0.5, 0.9, 3000).round(2)
    confidence[-200:] += change
    shift = confidence_shift(Stated(np.arange(3000), confidence))
    expected = oracle().confidence_shift(confidence[-200:].round(9), confidence[-2200:-200])
    assert (shift.distance, shift.limit) == pytest.approx(expected, rel=1e-3)
    assert shift.shifted is shifted
    assert confidence_shift(Stated(np.arange(399), confidence[:399])) is None
