import numpy as np
import pytest

from monitor.stats import drift, inversion
from monitor.stats.contrasts import Contrast
from monitor.stats.series import Series, Stated, tiebreak
from monitor.stats.shift import confidence_shift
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


def test_drift_matches_the_oracle():
    series = simulated(2400, drop)
    found, change = drift.detect(series), drift.locate(series)
    assert found.history[100:] == pytest.approx(
        oracle().drift(series.confidence, series.outcome).mean(axis=0)[100:]
    )
    assert found.history[:2000].max() < 20 < found.evidence
    onset, before, since = oracle().drift_details(series.confidence, series.outcome)
    assert (change.onset, change.worse) == (series.time[onset], True)
    assert (change.before.value, change.since.value) == pytest.approx((-before, -since))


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
