import json
import subprocess
import sys
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import TypeAdapter

from monitor.core.times import to_microseconds
from monitor.reporting import phrases
from monitor.reporting.shape import Report
from monitor.stats.series import Series
from tests.support.series import report_of, series_of, simulated, tallied
from tests.support.shared import ROOT

REPORT = TypeAdapter(Report)
SHARES = st.one_of(st.sampled_from([0.0, 0.5, 0.9, 1.0]), st.floats(0, 1))


def in_tenths(*claims):
    return report_of(series_of(*zip(*claims, strict=True)), bins="10")


def trend_of(*times):
    time = [to_microseconds(datetime.fromisoformat(moment).replace(tzinfo=UTC)) for moment in times] * 30
    return report_of(series_of([0.9] * len(time), [1] * len(time), time=time))["trend"]


def intervals_in(node):
    if isinstance(node, dict) and node.get("ci") and "change" not in node:
        yield next(node[name] for name in ("gap", "value", "hold_rate") if name in node), node["ci"]
    if isinstance(node, dict | list):
        for child in node.values() if isinstance(node, dict) else node:
            yield from intervals_in(child)


def test_a_confidence_of_one_falls_in_the_top_bin():
    report = in_tenths((0.95, True), (1.0, False))
    assert [each["n"] for each in report["bins"]] == [0] * 9 + [2]
    assert report["scores"]["ece"]["value"] == 0.475


@pytest.mark.parametrize("claims", [[(1.0, False)] * 3, [(0.0, True)]])
def test_being_certain_and_wrong_scores_worst(claims):
    scores = in_tenths(*claims)["scores"]
    assert (scores["ece"]["value"], scores["brier"]["value"]) == (1, 1)


def test_empty_bins_have_no_rate():
    empty = [each for each in in_tenths((0.2, False), (0.8, True), (0.9, True))["bins"] if not each["n"]]
    assert [(each["hold_rate"], each["mean_confidence"], each["ci"]) for each in empty] == [(None,) * 3] * 7


@pytest.mark.parametrize(("held", "brier", "result"), [(True, 0.016667, "held"), (False, 0.816667, "failed")])
def test_auroc_says_why_it_is_missing(held, brier, result):
    scores = in_tenths((0.9, held), (0.8, held), (1.0, held))["scores"]
    assert scores["brier"]["value"] == pytest.approx(brier, abs=5e-7)
    assert scores["auroc"]["value"] is None
    assert scores["auroc"]["reason"].startswith(f"Every claim {result}")


def test_one_confidence_makes_one_bin_and_no_ordering():
    report = report_of(tallied((0.9, 9, 12)), bins="q4")
    assert ([each["n"] for each in report["bins"]], report["ordering"]["verdict"]) == ([12], "insufficient")


def test_three_of_three_has_a_wide_interval():
    assert report_of(tallied((0.9, 3, 3)))["bins"][7]["ci"] == pytest.approx([0.4385, 1], abs=5e-5)


def test_a_claim_that_was_not_checked_is_counted_and_not_scored():
    report = report_of(tallied((0.9, 1, 2)), unchecked=1)
    assert (report["hold_rate"], report["counts"]["unchecked"]) == (0.5, 1)


def test_zero_confidence_is_counted_as_given():
    report = in_tenths((0.0, False))
    assert (report["bins"][0]["n"], report["mean_confidence"], report["hold_rate"]) == (1, 0, 0)


def test_no_outcomes():
    report = report_of(tallied(), pending=1200, abstained=3)
    assert (report["hold_rate"], report["headline"]) == (None, "No outcomes yet")
    assert report["summary"] == "No claim can be scored yet: 1,200 pending and 3 abstained."


def test_the_corp_curve_is_drawn_by_its_corners():
    corp = in_tenths((0.6, 0), (0.7, 0), (0.7, 1), (0.8, 0), (0.9, 1))["corp"]
    assert [point["hold_rate"] for point in corp] == pytest.approx([0, 1 / 3, 1 / 3, 1])


def test_a_bin_that_mixes_a_word_with_numbers_is_named_by_its_range():
    report = report_of(series_of([0.3, 0.9, 0.92], [1, 1, 1]), words={0.3: "low", 0.9: "high"})
    assert [each["label"] for each in report["bins"] if each["n"]] == ["Low", "0.90–0.95"]


def test_other_bins_change_the_diagram_and_not_the_verdicts():
    series = tallied((0.55, 80, 100), (0.96, 30, 100))
    standard, fifths = report_of(series), report_of(series, bins="5")
    assert (fifths["ordering"], fifths["level"]) == (standard["ordering"], standard["level"])
    assert [each["inverted"] for each in fifths["bins"]] == [False] * 4 + [True]


@pytest.mark.parametrize(
    ("before", "after", "verdict"), [(0, 0.2, "worse"), (0.2, 0, "better"), (0.2, 0.2, "stable")]
)
def test_drift_has_a_direction_and_an_onset(before, after, verdict):
    drift = report_of(simulated(3000, lambda c, position: c - np.where(position < 2000, before, after)))[
        "drift"
    ]
    assert drift["verdict"] == verdict
    if verdict != "stable":
        assert (drift["before"]["gap"], drift["since"]["gap"]) == pytest.approx((before, after), abs=0.04)
        assert "2026-01-02T07:30" < drift["onset"] < "2026-01-02T11:00"


def test_pooled_classes_have_a_trend_and_no_live_detectors():
    series = simulated(600, lambda c, _: c)
    pooled = report_of(replace(series, classes=np.arange(600) % 2))
    assert (pooled["drift"]["verdict"], pooled["live_inversion"]) == ("pooled", None)
    assert sum(period["n"] for period in pooled["trend"]["periods"]) == 600
    assert report_of(replace(series, classes=np.full(600, 7))) == report_of(series)


def test_a_day_with_no_outcomes_is_a_gap():
    periods = trend_of("2026-03-01T23:59", "2026-03-03T00:01")["periods"]
    assert [(period["start"], period["gap"]) for period in periods] == [
        ("2026-03-01T00:00:00Z", -0.1),
        ("2026-03-02T00:00:00Z", None),
        ("2026-03-03T00:00:00Z", -0.1),
    ]


@pytest.mark.parametrize(
    ("first", "label"),
    [
        ("2026-06-30T09:30", "2026-06-30 09:00"),
        ("2026-06-01", "2026-06-01"),
        ("2026-01-01", "week of 2025-12-29"),
        ("2024-02-29", "2024-02"),
        ("2015-11-01", "2015 Q4"),
        ("1969-12-31", "1969"),
        ("1905-01-01", "decade from 1900"),
        ("0001-01-01", "century from 1"),
    ],
)
def test_periods_follow_the_calendar_and_stay_few(first, label):
    periods = trend_of(first, "2026-06-30T23:00")["periods"]
    assert periods[0]["label"] == label
    assert len(periods) <= 62


def test_the_report_of_undated_claims_does_not_depend_on_when_they_were_read():
    series = simulated(700, lambda c, _: c)
    today, tomorrow = (report_of(replace(series, time=np.full(700, time))) for time in (0, 10**15))
    assert today == tomorrow


def test_continuous_confidences_keep_the_report_small():
    confidence = np.random.default_rng(0).random(50_000)
    assert len(json.dumps(report_of(series_of(confidence, confidence**2)))) < 25_000


@pytest.mark.slow
def test_building_a_report_needs_neither_django_nor_the_slow_parts_of_scipy():
    code = "import sys, monitor.reporting.build; print({'django', 'scipy.stats'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True) == "set()\n"


@pytest.mark.slow
@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(
    st.lists(
        st.tuples(st.integers(0, 10**14), SHARES, SHARES, st.integers(0, 2), st.integers(1, 40)), max_size=12
    ),
    st.sampled_from(["standard", "7", "q5", "0.5,0.99"]),
)
def test_any_claims_give_a_sound_report_whatever_their_order(groups, bins):
    rows = [group[:4] for group in groups for _ in range(group[4])]
    time, confidence, outcome, classes = np.array(rows, dtype=float).reshape(-1, 4).T
    columns = (time, np.arange(len(rows)), confidence.round(9), outcome.round(9), classes)
    report = report_of(Series.ordered(*columns), bins)
    text = json.dumps(report, allow_nan=False)
    assert text == json.dumps(report_of(Series.ordered(*(column[::-1] for column in columns)), bins))
    assert REPORT.validate_json(text, strict=True) == report
    assert (
        sum(each["n"] for each in report["bins"]) == sum(bar["n"] for bar in report["histogram"]) == len(rows)
    )
    for value, (low, high) in intervals_in(report):
        assert low - 1e-9 <= value <= high + 1e-9
    if rows:
        brier, mcb, dsc, unc = (report["scores"][name]["value"] for name in ("brier", "mcb", "dsc", "unc"))
        assert brier == pytest.approx(np.mean((confidence - outcome) ** 2), abs=1e-8) == mcb - dsc + unc


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        (phrases.rate(2.16, 21), "10% (n=21, 95% interval 3% to 30%)"),
        (phrases.rate(502_000, 10**6), "50.20% (n=1,000,000, 95% interval 50.1% to 50.3%)"),
        (phrases.rate(0, 0), "no outcomes"),
        ([*map(phrases.percent, (0, 1e-5, 0.078, 0.9996, 1))], ["0%", "<0.1%", "7.8%", ">99.9%", "100%"]),
        ([phrases.tally(100, 100), phrases.tally(2.16, 21)], ["100 of 100", "2.16 of 21"]),
        ([*map(phrases.confidence, (0, 0.9, 0.995, 1))], ["0.00", "0.90", "0.995", "1.00"]),
        (phrases.gap(0.12, (-0.035, 0.0), 300), "+12 points (n=300, 95% interval −3.5 to 0)"),
    ],
)
def test_phrases(written, expected):
    assert written == expected
