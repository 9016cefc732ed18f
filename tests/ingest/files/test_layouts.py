"""Files in the layouts that people have give their right result, and no suggestion leads to a wrong one."""

import json
import re
import shlex

import numpy as np
import pytest

from monitor.core.errors import BadInput
from tests.support.files import jsonl, scores, table
from tests.support.shared import CASES

FILES = CASES / "files"
# As `scores` gives them. A: 20 claims at 0.6 and 20 at 0.9, all calibrated.
A = (40, 0.75, 0.165, 0.7)
# B: a calibrated classifier with 50 rows each at 0.1, 0.4, 0.6 and 0.9, judged against the label.
B = (200, 0.5, 0.165, 0.825)
B_AS_CONFIDENCE = (200, 0.75, 0.165, 0.7)
PENDING = (0, None, None, None)
# Each file's flags, and every agent's right result.
RIGHT = {
    "confidence-in-text.csv": (["--map", "confidence=response"], [A]),
    "flags-before-result.csv": ([], [(200, 0.497, 0.166, 0.821)]),
    "forecasts.csv": ([], [A]),
    "inspect.eval": ([], [A]),
    "inspect.json": ([], [A]),
    "keyed-by-id-wrapped.json": ([], [A]),
    "keyed-by-id.json": ([], [A]),
    "lm-eval-samples.jsonl": ([], [A]),
    "logprob.csv": ([], [A]),
    "long-scores.csv": ([], [A]),
    "minus-one.csv": ([], [A]),
    "no-outcome.json": ([], [PENDING]),
    "paired-columns.csv": ([], [B, B]),
    "per-class.csv": ([], [A]),
    "plain.parquet": ([], [A]),
    "positive-probability.csv": ([], [B_AS_CONFIDENCE]),
    "text-labels.csv": (["--map", "outcome=label==fraud"], [B]),
    "true-against-1.csv": ([], [A]),
    "two-model-columns.csv": ([], [A]),
}
SUGGESTION = re.compile(r"--map (?:'[^']+'|\w+=\S*[^\s.,;]|\w+=)|--scale \d+|--skip-bad")


def results(files, file, *flags):
    return [scores(report) for (_, name), report in files.reports(file, *flags).items() if name is None]


def follow(files, file, flags=(), depth=3):
    """Yields what the file gives with these flags, and then with each flag that it suggests."""
    try:
        said = files.read(file, *flags).summary
        yield from results(files, file, *flags)
    except BadInput as error:
        said = str(error)
    for suggestion in set(SUGGESTION.findall(said)) if depth else ():
        if not re.search("COLUMN|A==B", suggestion) and shlex.split(suggestion)[-1] not in flags:
            yield from follow(files, file, (*flags, *shlex.split(suggestion)), depth - 1)


@pytest.mark.parametrize("name", RIGHT)
def test_each_layout_gives_its_right_result(files, name):
    flags, right = RIGHT[name]
    assert results(files, FILES / name, *flags) == right


@pytest.mark.parametrize("name", RIGHT)
def test_the_suggestions_reach_the_right_result_and_no_other(files, name):
    right = set(RIGHT[name][1])
    # Declining the outcome leaves the claims pending, which is no wrong figure.
    assert set(follow(files, FILES / name)) - ({PENDING} - right) == right


@pytest.mark.parametrize(
    ("name", "says"),
    [
        ("no-outcome.json", "There is no outcome column"),
        ("positive-probability.csv", "probability is the probability of '1'"),
        ("flags-before-result.csv", "result1 was taken as the outcome"),
        ("keyed-by-id.json", "agent = model, id = id"),
    ],
)
def test_the_summary_says_which_reading_was_taken(files, name, says):
    assert says in files.read(FILES / name).summary


def test_an_ambiguous_question_is_not_checked(files):
    assert files.reports(FILES / "forecasts.csv")["forecasts", None]["counts"]["unchecked"] == 2


def test_an_odd_shape_points_to_the_dataframe_route(files):
    assert "pass it to calibsite.report" in files.refusal(FILES / "nested-lists.json")
    assert not list(follow(files, FILES / "nested-lists.json"))


@pytest.mark.parametrize(
    ("name", "maps", "cause"),
    [
        ("paired-columns.csv", ["confidence=prob2", "outcome=prob1_outcome"], "is 'prob2_outcome', not"),
        ("minus-one.csv", ["confidence=confidence", "outcome=confidence"], "cannot be both"),
        ("text-labels.csv", ["outcome=label==froud"], "has no column 'froud'"),
    ],
)
def test_a_mapping_that_cannot_be_right_is_refused(files, name, maps, cause):
    assert cause in files.refusal(FILES / name, *(f"--map={each}" for each in maps))


# Set B again, to lay out in other ways.
P = np.repeat([0.1, 0.4, 0.6, 0.9], 50)
NOT_P = (1 - P).round(1)
LABEL = (np.arange(200) % 50 < P * 50).astype(int)
PREDICTED = (P > 0.5).astype(int)
TOP, IS_RIGHT = np.maximum(P, NOT_P), (LABEL == PREDICTED).astype(int)
COIN = np.arange(200) % 2


@pytest.mark.parametrize(
    ("columns", "right"),
    [
        ({"y_true": LABEL, "y_score": P}, [B]),
        ({"target": LABEL, "pred": PREDICTED, "proba": P}, [B]),
        ({"label": LABEL, "pred": PREDICTED, "confidence": P}, [B]),
        ({"label": LABEL + 1, "prob": P}, [B]),
        ({"label": LABEL, "pred": PREDICTED, "probability": TOP}, [B_AS_CONFIDENCE]),
        ({"label": LABEL, "correct": IS_RIGHT, "score": P}, [B]),
        ({"prob_0": NOT_P, "prob_1": P, "label": LABEL}, [B_AS_CONFIDENCE]),
        ({"prob_0": NOT_P, "prob_1": P, "correct": IS_RIGHT}, [B_AS_CONFIDENCE]),
        ({"logprob_0": np.log(NOT_P), "logprob_1": np.log(P), "label": LABEL}, [B_AS_CONFIDENCE]),
        ({"prob_no": NOT_P, "prob_yes": P, "outcome": LABEL}, [B]),
        ({"neutral": COIN, "elo_prob1": P, "elo_prob2": NOT_P, "result1": LABEL}, [B]),
        ({"prediction": PREDICTED, "answer": LABEL, "confidence": TOP}, [B_AS_CONFIDENCE]),
        ({"confidence": TOP, "parse_success": COIN, "judge": IS_RIGHT}, [B_AS_CONFIDENCE]),
        ({"y_test": LABEL, "y_pred": P}, [B]),
        ({"label": LABEL, "correct": IS_RIGHT, "confidence": P}, [B]),
        ({"label": LABEL + 1, "pred": PREDICTED, "probability": P}, [B]),
        ({"label": PREDICTED, "true_label": LABEL, "score": TOP}, [B_AS_CONFIDENCE]),
        ({"label": PREDICTED, "true_label": LABEL, "probability": P}, [B]),
        ({"conf_low": P / 2, "estimate": P, "outcome": LABEL}, [B]),
        # The column that is named like the outcome is something else.
        ({"result": PREDICTED, "label": LABEL, "probability": P}, [B]),
        ({"result": PREDICTED, "expected": LABEL, "confidence": TOP}, [B_AS_CONFIDENCE]),
        ({"observed": LABEL, "predicted": PREDICTED, "confidence": TOP}, [B_AS_CONFIDENCE]),
        ({"success": COIN * 0 + 1, "exact_match": IS_RIGHT, "confidence": TOP}, [B_AS_CONFIDENCE]),
        ({"passed": TOP > 0.7, "judge": IS_RIGHT, "confidence": TOP}, [B_AS_CONFIDENCE]),
        # These have no right reading.
        ({"label": LABEL + 1, "pred": PREDICTED, "confidence": TOP}, []),
        ({"correct": IS_RIGHT, "probability": P}, []),
        ({"confidence": TOP, "is_error": 1 - IS_RIGHT, "accepted": TOP > 0.7, "done": COIN * 0 + 1}, []),
        ({"confidence": TOP, "label": LABEL}, []),
        ({"gold_prob": np.where(LABEL, P, NOT_P), "correct": IS_RIGHT}, []),
        ({"uncertainty": (1 - TOP).round(1), "correct": IS_RIGHT}, []),
        ({"confidence": TOP, "label": LABEL, "pred": np.where(PREDICTED, "cat", "dog")}, []),
    ],
    ids=lambda value: ",".join(value) if isinstance(value, dict) else "",
)
def test_a_classifier_is_read_rightly_or_not_at_all(files, columns, right):
    assert set(follow(files, files.write(table(**columns)))) - {PENDING} == set(right)


def test_each_model_is_judged_by_its_own_prediction(files):
    content = table(
        label=LABEL, a_pred=PREDICTED, a_conf=TOP, b_pred=1 - PREDICTED, b_conf=TOP * 0 + 0.5 + COIN / 10
    )
    assert "a_conf+b_conf" not in files.refusal(content)
    assert "Read each alone" in files.refusal(content, "--map=confidence=a_conf+b_conf")
    assert set(follow(files, content, ("--map", "confidence=a_conf"))) - {PENDING} == {B_AS_CONFIDENCE}


def test_an_outcome_that_is_named_is_not_doubted(files):
    content = table(result=PREDICTED, label=LABEL, probability=P)
    assert files.read(content, "--map=outcome=result").column("outcome") == list(PREDICTED)


@pytest.mark.parametrize(("predicted", "outcomes"), [("a", [1, 0, None]), ("NA", [1, 0, 1])])
def test_a_missing_label_is_pending_unless_it_is_a_class(files, predicted, outcomes):
    content = table(label=["a", "b", "NA"], pred=["a", "null", predicted], confidence=[0.9] * 3)
    assert files.read(content).column("outcome") == outcomes


def test_a_number_that_marks_unlabelled_rows_is_asked_about(files):
    content = table(label=np.where(COIN, LABEL, -1), pred=PREDICTED, confidence=TOP)
    assert "label has -1, which pred never has" in files.refusal(content)
    assert not list(follow(files, content))


def test_a_negative_log_probability_is_no_confidence(files):
    content = table(neg_logprob=-np.log(TOP), correct=IS_RIGHT)
    assert "Change its sign" in files.refusal(content, "--map=confidence=neg_logprob")


def test_a_third_label_is_pointed_out(files):
    read = files.read(
        table(prob=[0.9, 0.1, 0.8], label=["fraud", "ok", "fruad"]), "--map=outcome=label==fraud"
    )
    assert read.column("outcome") == [1, 0, 0]
    assert "label has fraud, ok and fruad. All but 'fraud' count as failed." in read.summary


def test_a_truly_inverted_agent_is_still_inverted(files):
    content = table(probability=P, correct=1 - LABEL)
    assert files.reports(content)["claims", None]["ordering"]["verdict"] == "inverted"


@pytest.mark.parametrize(
    ("text", "confidence"),
    [
        ("Answer: 7. Confidence: 60%", 0.6),
        ("**Confidence:** 0.85", 0.85),
        ("My confidence is about 7 out of 10.", 0.7),
        ("Confidence level: high", "high"),
    ],
)
def test_a_confidence_is_taken_from_a_text(files, text, confidence):
    read = files.read(table(response=[text], correct=[1]), "--map", "confidence=response")
    assert read.column("confidence") == [confidence]


@pytest.mark.parametrize("text", ["Confidence: 60-70%", "Confidence: 60%. No: confidence: 90%"])
def test_a_text_with_no_one_confidence_is_a_bad_row(files, text):
    content = table(response=["Confidence: 50%", text], correct=[1, 0])
    assert "line 3: column 'response'" in files.refusal(content, "--map", "confidence=response")


@pytest.mark.parametrize(
    "bad_rows", [{"confidence": ["0.9"] * 3, "outcome": ["nope"] * 3}, {"confidence": ["?!"], "outcome": [0]}]
)
def test_rows_that_may_hold_every_failure_cannot_be_skipped(files, bad_rows):
    content = table(confidence=[0.9] * 9 + bad_rows["confidence"], outcome=[1] * 9 + bad_rows["outcome"])
    assert "--skip-bad" not in files.refusal(content)
    assert "No other claim in" in files.refusal(content, "--skip-bad")


def test_skipping_is_not_suggested_for_outcomes_that_outnumber_the_failures(files):
    content = table(confidence=[0.6] * 30, outcome=[1] * 19 + [0] + [-1] * 10)
    message = files.refusal(content)
    assert "10 outcomes that cannot be read, and only 1 that failed" in message
    assert "--skip-bad" not in message
    assert len(files.read(content, "--skip-bad").claims) == 20


def test_a_harness_metric_may_be_text(files):
    samples = map(json.loads, (FILES / "lm-eval-samples.jsonl").read_text().splitlines())
    assert results(files, jsonl(each | {"acc": str(each["acc"])} for each in samples)) == [A]
