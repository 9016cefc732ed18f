"""The comparison of two sides: its tests, its verdicts, and what must never pass."""

import json
from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn.metrics import roc_auc_score

from benchmarks import comparison as benchmark
from benchmarks.comparison import side_of, versions
from monitor.reporting.comparison import Label, NamedSide, build_comparison
from monitor.stats.changes import paired_test
from monitor.stats.comparison import FAILING
from monitor.stats.series import Series
from monitor.stats.threshold import RiskCurve


def judge(old, new, margin=0.02):
    def labels(rows):
        return {row: Label(f"id-{row}", f"q{row}", "") for row in rows}

    report = build_comparison(NamedSide("v1", old, labels), NamedSide("v2", new, labels), 0.05, margin)
    return json.loads(json.dumps(report, allow_nan=False))


def pairs(held=0, failed=0, broke=0, fixed=0, stated=(0.8, 0.8), classes=1):
    counts = [broke, fixed, held, failed]
    outcomes = np.repeat([1, 0, 1, 0], counts), np.repeat([0, 1, 1, 0], counts)
    return [side_of(np.full(len(y), c), y, classes) for c, y in zip(stated, outcomes, strict=True)]


def without_outcomes(side, rows, abstained=False):
    outcome, flags = side.outcome.copy(), side.abstained.copy()
    outcome[rows], flags[rows] = np.nan, abstained
    return replace(side, outcome=outcome, abstained=flags)


@pytest.mark.parametrize(("broke", "fixed"), [(157, 109), (69, 3), (6, 0), (1, 0), (5, 5), (0, 12)])
def test_the_paired_test_is_the_exact_binomial(broke, fixed):
    differences = np.repeat([-1.0, 1.0, 0.0], [broke, fixed, 50])
    difference, p = paired_test(differences, np.ones(len(differences)))
    assert (difference, p) == pytest.approx((differences.mean(), binomtest(broke, broke + fixed).pvalue))


def test_measures_and_intervals_match_plain_computations():
    old, new = versions(np.random.default_rng(1), 5_000, classes=1, harm=0.05)
    found = judge(old, new)
    for name, side in (("baseline", old), ("candidate", new)):
        curve = RiskCurve.of(Series(side.row, side.confidence, side.outcome))
        cut = curve.empirical(0.05)
        assert found["coverage"][name] == pytest.approx(cut.coverage if cut else 0)
        assert found["auroc"][name] == pytest.approx(roc_auc_score(side.outcome, side.confidence))
        assert found["gap"][name] == pytest.approx((side.confidence - side.outcome).mean())
    rise = (new.confidence - new.outcome) ** 2 - (old.confidence - old.outcome) ** 2
    half = 1.96 * rise.std() / len(rise) ** 0.5
    assert found["brier"]["ci"] == pytest.approx([rise.mean() - half, rise.mean() + half], abs=half / 7)
    assert found == judge(old, new)


@pytest.mark.parametrize(
    ("sides", "verdict"),
    [
        (pairs(800, 100, broke=70, fixed=30), "worse"),
        (pairs(800, 100, broke=30, fixed=70), "better"),
        (pairs(800, 200, stated=(0.8, 1.0)), "worse"),
        (pairs(500, 440, fixed=60, stated=(0.5, 1.0)), "mixed"),
        (pairs(800, 200, broke=10, fixed=10), "equivalent"),
        (pairs(800, 200), "equivalent"),
        (pairs(8_000, 2_000, stated=(0.9, 0.905)), "equivalent"),
        (pairs(80, 20, broke=8, fixed=6), "inconclusive"),
        (pairs(fixed=12), "inconclusive"),
        (pairs(broke=12), "worse"),
        # Brier is better, but the hold rate could be 8 points worse.
        (pairs(50, 50, broke=6, fixed=4, stated=(1.0, 0.5)), "inconclusive"),
    ],
)
def test_verdicts(sides, verdict):
    assert judge(*sides)["verdict"] == verdict


@pytest.mark.parametrize("n", [1, 2, 10, 29, 100])
def test_a_few_unchanged_cases_prove_nothing_and_say_how_many_would(n):
    found = judge(*pairs(held=n))
    assert (found["verdict"], found["hold_rate"]["p"], found["auroc"]["ci"]) == ("inconclusive", 1, None)
    assert 189 <= n + found["more_cases"] <= 260
    assert judge(*pairs(held=n + found["more_cases"]))["verdict"] == "equivalent"


def test_a_wide_margin_does_not_pass_a_handful():
    assert judge(*pairs(held=20), margin=0.5)["verdict"] == "inconclusive"


@pytest.mark.parametrize("gone", [slice(0), slice(None)], ids=["no claims", "no outcomes"])
def test_an_empty_side_is_inconclusive(gone):
    old, new = pairs(400, 100, classes=2)
    empty = without_outcomes(new, slice(None))[np.arange(500)[gone]]
    for found in (judge(old, empty), judge(empty, old), judge(empty, empty)):
        assert (found["verdict"], found["pairs"], found["hold_rate"]["ci"]) == ("inconclusive", 0, None)
        assert "nothing to compare" in found["summary"]


@pytest.mark.parametrize("abstained", [False, True])
def test_a_candidate_cannot_pass_by_leaving_cases_unscored(abstained):
    old, new = pairs(800, 100, broke=100)
    found = judge(old, without_outcomes(new, slice(100), abstained))
    assert (found["verdict"], found["answers_fewer"], found["pairs"]) == ("inconclusive", True, 900)
    assert (found["baseline"]["unpaired"], found["more_cases"]) == (100, None)
    assert found["candidate"]["abstained" if abstained else "no_outcome"] == 100
    assert judge(without_outcomes(old, slice(100), abstained), new)["verdict"] == "equivalent"


@pytest.mark.parametrize(("kept", "missing"), [(997, 0), (980, 0), (979, 21), (500, 500), (250, 750)])
@pytest.mark.parametrize(("fixed", "verdict"), [(0, "equivalent"), (100, "better")])
def test_a_candidate_cannot_pass_by_lacking_cases(kept, missing, fixed, verdict):
    old, new = pairs(800, 200 - fixed, fixed=fixed)
    found = judge(old, new[np.arange(kept)])
    assert (found["verdict"], found["missing_cases"]) == ("inconclusive" if missing else verdict, missing)
    assert (f"v2 lacks {missing} cases that v1 has" in found["summary"]) == bool(missing)
    assert judge(old[np.arange(kept)], new)["verdict"] == verdict


def test_missing_cases_hide_neither_a_regression_nor_behind_others():
    old, new = pairs(900, broke=100)
    assert judge(old, new[np.arange(500)])["verdict"] == "worse"
    old, new = pairs(held=1_000)
    assert judge(old, replace(new, case_key=new.case_key + 100))["missing_cases"] == 100
    assert judge(old, without_outcomes(new, slice(15))[np.arange(985)])["verdict"] == "inconclusive"


@pytest.mark.parametrize(("size", "kept", "missing"), [(7, 0, []), (8, 0, ["class-1"]), (15, 1, ["class-1"])])
def test_a_small_class_cannot_go_missing(size, kept, missing):
    old = replace(pairs(held=1_000, classes=2)[0], classes=(np.arange(1_000) < size).astype(int))
    found = judge(old, old[np.arange(size - kept, 1_000)])
    assert (found["verdict"], found["missing_classes"]) == (
        "inconclusive" if missing else "equivalent",
        missing,
    )


@pytest.mark.parametrize(("size", "verdict"), [(20, "equivalent"), (500, "inconclusive")])
def test_an_unpaired_candidate_may_lack_only_a_rare_class(size, verdict):
    old = replace(pairs(held=2_000, classes=2)[0], classes=(np.arange(2_000) < size).astype(int))
    found = judge(old, replace(old, case_key=old.case_key + 5_000)[old.classes == 0])
    assert (found["paired"], found["verdict"]) == (False, verdict)


def test_cases_outside_a_review_sample_are_not_missing():
    old, new = pairs(held=3_000)
    drawn = replace(new, weight=np.full(3_000, 4.0))[np.random.default_rng(0).random(3_000) < 0.25]
    assert judge(old, drawn)["verdict"] == "equivalent"
    assert judge(old, drawn[drawn.row < 1_500])["verdict"] == "inconclusive"


def test_abstaining_lowers_coverage():
    old, new = pairs(held=400)
    found = judge(old, without_outcomes(new, slice(100), abstained=True))["coverage"]
    assert (found["baseline"], found["candidate"], found["candidate_n"]) == (1, 0.75, 400)


def test_a_class_that_got_worse_fails_an_unchanged_total():
    old = side_of(np.full(2_000, 0.5), np.arange(2_000) // 5 % 2, classes=5)
    outcome = old.outcome.copy()
    outcome[np.flatnonzero((old.classes == 3) & (old.outcome == 1))[:20]] = 0
    for other in (0, 1, 2, 4):
        outcome[np.flatnonzero((old.classes == other) & (old.outcome == 0))[:5]] = 1
    found = judge(old, replace(old, outcome=outcome))
    assert (found["verdict"], found["hold_rate"]["difference"]) == ("worse", 0)
    assert (found["classes"][0]["class"], found["classes"][0]["alpha"]) == ("class-3", 0.005)
    assert "clearly worse in the class class-3" in found["summary"]


def test_partial_scores_count_by_their_size():
    old = side_of(np.full(200, 0.6), np.full(200, 0.6))
    found = judge(old, replace(old, outcome=np.repeat([0.61, 0.1], [150, 50])))
    assert (found["verdict"], found["broke"], found["fixed"]) == ("worse", 50, 150)


def test_a_case_counts_once_by_its_latest_scored_claim():
    old = side_of(np.full(30, 0.8), np.repeat([0, 1, np.nan], 10))
    found = judge(replace(old, case_key=np.tile(np.arange(1, 11), 3)), pairs(failed=10)[1])
    assert (found["pairs"], found["broke"], found["baseline"]["no_outcome"]) == (10, 10, 0)


def test_few_pairs_fall_back_aloud():
    old, new = pairs(700, 100, broke=200)
    found = judge(old, replace(new, case_key=new.case_key + 995))
    assert (found["verdict"], found["paired"], found["pairs"]) == ("worse", False, 5)
    assert "Only 5 cases paired, so this is an unpaired test, of 1,000 and 1,000 cases" in found["summary"]


def test_harder_work_does_not_make_an_unpaired_candidate_worse():
    def side(easy, hard, first_case):
        outcome = np.r_[np.arange(easy) % 10 > 0, np.arange(hard) % 2]
        made = side_of(np.full(easy + hard, 0.7), outcome, 2, first_case)
        return replace(made, classes=np.repeat([0, 1], [easy, hard]))

    found = judge(side(900, 100, 1), side(100, 900, 5_000))
    assert (found["verdict"], found["hold_rate"]["difference"]) == ("inconclusive", 0)


def test_pairs_are_weighted_by_both_sides():
    old, new = pairs(held=100, broke=100)
    weight = np.repeat([1.0, 3.0], 100)
    found = judge(replace(old, weight=weight), replace(new, weight=weight))
    assert found["hold_rate"]["candidate"] == pytest.approx(0.9)


def test_confident_failures_are_listed_first():
    old, new = side_of([0.9, 0.9, 0.2, 0.7], [1, 1, 0, 0]), side_of([0.6, 0.99, 0.9, 0.5], [0, 0, 1, 1])
    found = judge(old, new)
    assert [[one["case"] for one in found[kind]] for kind in ("broken_cases", "fixed_cases")] == [
        ["q2", "q1"],
        ["q4", "q3"],
    ]
    assert found["fixed_cases"][0]["baseline"] == {"id": "id-4", "confidence": 0.7, "outcome": 0}


@pytest.mark.slow
def test_equal_versions_with_five_classes_seldom_fail():
    assert benchmark.share_of(FAILING["worse"], lambda rng: versions(rng, 300), runs=200) <= 5
