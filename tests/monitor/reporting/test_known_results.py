"""Reports on data whose right results are published."""

import json
from datetime import UTC, datetime

import numpy as np
import pytest

from monitor.core.times import to_microseconds
from monitor.reporting.words import DEFAULT_WORDS
from monitor.stats.ordering import judge_ordering
from tests.support.series import llm_rows, llm_series, read_rows, report_of, series_of, undated
from tests.support.shared import CASES, shared_path


def scores(report, *names):
    return tuple(report["scores"][name]["value"] for name in names)


def occupied(report, *fields):
    return [tuple(each[field] for field in fields) for each in report["bins"] if each["n"]]


def column(rows, name, convert=float):
    return [convert(row[name]) for row in rows]


@pytest.fixture
def triage():
    rows = read_rows(CASES / "triage-70.csv")
    confidence = [DEFAULT_WORDS[row["confidence"].lower()] for row in rows]
    return undated(column(rows, "id", str), confidence, column(rows, "outcome"))


def test_triage_is_inverted(triage):
    report = report_of(triage, words={value: word for word, value in DEFAULT_WORDS.items()})
    assert occupied(report, "label", "n", "hold_rate", "inverted") == [
        ("Low", 34, pytest.approx(0.331, abs=5e-4), False),
        ("Medium", 15, pytest.approx(0.033, abs=5e-4), True),
        ("High", 21, pytest.approx(0.103, abs=5e-4), True),
    ]
    ordering = report["ordering"]
    assert (ordering["verdict"], ordering["gap"]) == ("inverted", pytest.approx(0.257, abs=5e-4))
    assert ordering["p"] == pytest.approx(0.0006, abs=0.0006)
    assert report["headline"] == "Inverted"
    assert report["summary"].startswith(
        "Confidence is inverted: claims stated at Medium or High held 7.4% (n=36"
    )
    assert report["words"] == DEFAULT_WORDS


def test_triage_low_against_high(triage):
    ordering = report_of(triage[triage.confidence != 0.6])["ordering"]
    assert ordering["gap"] == pytest.approx(0.228, abs=5e-4)
    assert ordering["ci"] == pytest.approx([0.065, 0.385], abs=0.02)
    assert ordering["p"] == pytest.approx(0.006, abs=0.003)


def test_the_ledger_is_suspected():
    rows = [json.loads(line) for line in (CASES / "ledger-57.jsonl").read_text().splitlines()]
    rows = [row for row in rows if row["scored_by"] == "measured" and "claim_kind" not in row]
    ids, classes = column(rows, "claim", str), column(rows, "change_class", str)
    report = report_of(undated(ids, column(rows, "confidence"), column(rows, "held"), classes))
    assert occupied(report, "low", "held", "n") == [(0.8, 1, 2), (0.85, 25, 29), (0.9, 19, 23), (0.95, 1, 3)]
    assert occupied(report, "ci")[-1] == (pytest.approx([0.0615, 0.7923], abs=5e-5),)
    assert (report["ordering"]["verdict"], report["ordering"]["p"]) == (
        "suspected",
        pytest.approx(0.063, abs=0.008),
    )
    assert "too few to confirm" in report["summary"]


def test_a_mix_of_classes_is_not_an_inversion():
    rows = read_rows(CASES / "class-mix.csv")
    held = [row["outcome"] == "true" for row in rows]
    series = undated(column(rows, "id", str), column(rows, "confidence"), held, column(rows, "class", str))
    report = report_of(series)
    assert report["ordering"]["verdict"] == "class_mix"
    assert not any(each["inverted"] for each in report["bins"])
    assert {judge_ordering(series[series.classes == code]).verdict for code in series.classes} == {"rising"}


@pytest.mark.parametrize(
    ("model", "question_set", "n", "figures", "verdict"),
    [
        ("o3-2025-04-16", None, 6459, (0.7215, 0.7665, 0.0920, 0.0552, 0.8658), "rising"),
        ("gemini-2.5-flash", None, 6644, (0.8553, 0.7557, 0.1312, 0.1159, 0.7677), "class_mix"),
        ("Meta-Llama-3.1-70B-Instruct", "sciq_test", 1000, (0.9466, 0.9530, 0.0455, 0.0068, 0.6290), None),
        ("claude-sonnet-4-20250514", "halu_eval_qa", 2000, (0.9569, 0.5, 0.4665, 0.4698, 0.5926), "inverted"),
    ],
)
def test_llm_figures(model, question_set, n, figures, verdict):
    report = report_of(llm_series(model, question_set), bins="10")
    found = (report["mean_confidence"], report["hold_rate"], *scores(report, "brier", "ece", "auroc"))
    assert (sum(each["n"] for each in report["bins"]), found) == (n, pytest.approx(figures, abs=5.1e-5))
    assert verdict in (None, report["ordering"]["verdict"])


@pytest.mark.slow
def test_one_llm_segment_of_55_is_inverted():
    segments = {(row["llm"], row["qset"]) for row in llm_rows()}
    inverted = [each for each in segments if judge_ordering(llm_series(*each)).verdict == "inverted"]
    assert (len(segments), inverted) == (55, [("claude-sonnet-4-20250514", "halu_eval_qa")])
    ordering = report_of(llm_series(*inverted[0]))["ordering"]
    assert [(side["held"], side["n"]) for side in ordering["contrast"].values()] == [(129, 267), (207, 616)]
    assert ordering["contrast"]["higher"]["label"] == "0.95 to 0.99"
    assert ordering["p"] == pytest.approx(0.0007, abs=0.0007)


def test_real_partial_scores():
    rows = read_rows(shared_path("data/llm-confidence/life_eval.csv"))
    rows = [row for row in rows if row["llm"] == "claude-3-7-sonnet-20250219"]
    confidence, outcome = np.array(column(rows, "stated_confidence")), np.array(column(rows, "prob"))
    report = report_of(series_of(confidence, outcome))
    assert scores(report, "brier", "unc") == pytest.approx(
        (np.mean((confidence - outcome) ** 2), outcome.var())
    )


@pytest.mark.parametrize(
    ("forecast", "mcb", "dsc"),
    [("ENS", 0.066, 0.044), ("EPC", 0.022, 0.032), ("EMOS", 0.018, 0.030), ("Logistic", 0.017, 0.056)],
)
def test_niamey_rain(forecast, mcb, dsc):
    rows = read_rows(shared_path("data/niamey-rain/precip_Niamey_2016.csv"))
    report = report_of(series_of(column(rows, forecast), column(rows, "obs")))
    assert scores(report, "mcb", "dsc", "unc") == pytest.approx((mcb, dsc, 0.244), abs=5e-4)


def test_nba_forecasts_slide_too_slowly_to_drift_and_the_trend_shows_it():
    rows = read_rows(shared_path("data/nba-forecasts/nba_games.csv"))
    time = [to_microseconds(datetime.fromisoformat(row["date"]).replace(tzinfo=UTC)) for row in rows]
    report = report_of(series_of(column(rows, "prob1"), column(rows, "prob1_outcome"), time=time), bins="10")
    assert scores(report, "brier", "ece", "auroc") == pytest.approx((0.2147, 0.0484, 0.7113), abs=5e-5)
    assert report["drift"]["verdict"] == "stable"
    trend = report["trend"]
    assert (trend["unit"], trend["periods"][0]["label"]) == ("quarter", "2015 Q4")
    assert (trend["line"]["gap_at_start"], trend["line"]["gap_at_end"]) == pytest.approx(
        (0.03, 0.08), abs=0.015
    )
    assert trend["line"]["ci"][0] > 0


def test_image_classifier():
    rows = read_rows(shared_path("data/image-classifiers/probs_resnet110_c100_logits.csv"))
    held = [row["true_label"] == row["pred_label"] for row in rows]
    report = report_of(series_of(column(rows, "confidence"), held), bins="10")
    assert scores(report, "ece", "auroc") == pytest.approx((0.1848, 0.8530), abs=5e-5)
