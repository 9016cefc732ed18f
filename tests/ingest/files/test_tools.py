"""Eval tools' logs, beyond the one of each in `test_layouts.py`."""

import io
import json
import math
import zipfile

import polars as pl
import pytest

from monitor.core import limits
from tests.support.files import jsonl, scores
from tests.support.shared import CASES

FILES = CASES / "files"


@pytest.mark.parametrize("name", ["mock-stated.eval", "mock-stated.json.gz"])
def test_a_log_that_inspect_wrote_has_a_claim_for_each_epoch(files, name):
    claims = files.read(FILES / name).claims
    assert {(each.agent, each.class_name) for each in claims} == {("mockllm/model", "trees")}
    assert sorted((each.case_id, each.confidence, each.outcome) for each in claims) == sorted(
        (f"q{at}", confidence, float(at < held))
        for confidence, held in [(0.6, 6), (0.9, 9)]
        for at in range(10)
    )
    report = files.reports(FILES / name)["mockllm/model", None]
    assert (scores(report)[:2], report["counts"]["repeats"]) == ((10, 0.6), 10)


def test_an_inspect_log_with_no_confidence_says_how_to_record_one(files):
    assert 'metadata={"confidence": 0.8}' in files.refusal(FILES / "mock-no-confidence.eval")


def inspect_archive(members):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, member in members.items():
            archive.writestr(name, member if isinstance(member, str) else json.dumps(member))
    return content.getvalue()


def inspect_sample(name, **values):
    graded = {scorer: {"value": value} for scorer, value in values.items()}
    return {"id": name, "epoch": 1, "output": {"completion": "Confidence: 70%"}, "scores": graded}


START = {"_journal/start.json": {"eval": {"task": "t", "model": "m"}}}


def test_an_unfinished_inspect_run_is_read_as_far_as_it_went(files):
    grades = {"a": "C", "b": "P", "c": "N", "d": math.nan}
    samples = {
        f"samples/{name}_epoch_1.json": inspect_sample(name, f1=grade) for name, grade in grades.items()
    }
    read = files.read(inspect_archive(START | samples))
    assert read.column("outcome") == [1, 0.5, 0, None]
    assert "1 pending" in read.summary
    assert "did not finish" in read.summary


def test_two_inspect_scorers_need_a_choice(files):
    log = inspect_archive(START | {"samples/a_epoch_1.json": inspect_sample("a", match="C", judge="I")})
    assert "--map outcome=scores.match.value or --map outcome=scores.judge.value" in files.refusal(log)
    assert files.read(log, "--map", "outcome=scores.judge.value").column("outcome") == [0]


@pytest.mark.parametrize("sample", ["{", "[]", '{"scores": 1}'])
def test_a_damaged_inspect_log_is_refused(files, sample):
    assert "claims.csv" in files.refusal(inspect_archive(START | {"samples/a_epoch_1.json": sample}))


def harness_sample(number, *chances, **metrics):
    return {
        "doc_id": number,
        "filtered_resps": [[str(math.log(each)), "False"] for each in chances],
        **metrics,
    }


@pytest.mark.parametrize("write", [jsonl, lambda samples: json.dumps(samples, indent=2)])
def test_a_harness_samples_file_is_named_for_its_task(files, write):
    content = write(
        [harness_sample(0, 0.3, 0.1, acc=1.0, acc_norm=0.0), harness_sample(1, 0.1, 0.4, acc=0.0)]
    )
    claims = files.read(files.write(content, "samples_arc_easy_2026-01-02T03-04-05.678.jsonl")).claims
    assert [(each.class_name, each.case_id, each.confidence, each.outcome) for each in claims] == [
        ("arc_easy", "0", 0.75, 1),
        ("arc_easy", "1", 0.8, 0),
    ]


def test_a_harness_results_file_gives_its_samples_or_says_how_to_get_them(files):
    results = {
        "results": {"a": {"acc,none": 1}},
        "configs": {},
        "config": {"model_args": "pretrained=owl,x=1"},
    }
    assert "--log_samples" in files.refusal(json.dumps(results))
    samples = {task: [harness_sample(0, 0.3, 0.1, acc=1)] for task in "ab"}
    claims = files.read(json.dumps(results | {"samples": samples})).claims
    assert [(each.agent, each.class_name, each.confidence) for each in claims] == [
        ("owl", "a", 0.75),
        ("owl", "b", 0.75),
    ]


@pytest.mark.parametrize("indent", [None, 2])
def test_results_keyed_by_id_may_be_larger_than_any_one_record(files, indent):
    record = {
        "model": "owl",
        "response": "x" * 50_000,
        "judge_response": {"correct": "yes", "confidence": 90},
    }
    ids = [f"q{at}" for at in range(limits.LINE_BYTES // 50_000 + 20)]
    assert files.read(json.dumps(dict.fromkeys(ids, record), indent=indent)).column("id") == ids


LANGFUSE = [
    {"trace_id": "t1", "name": "confidence", "value": 0.8, "data_type": "NUMERIC", "string_value": None},
    {"trace_id": "t2", "name": "confidence", "value": 0.6, "data_type": "NUMERIC", "string_value": None},
    # A category's number is only its place in a list.
    {"trace_id": "t1", "name": "correct", "value": 1.0, "data_type": "CATEGORICAL", "string_value": "wrong"},
    {"trace_id": None, "name": "correct", "value": 1.0, "data_type": "BOOLEAN", "string_value": "True"},
]


@pytest.mark.parametrize("write", ["write_csv", "write_json", "write_ndjson", "write_parquet"])
def test_langfuse_scores_pair_by_trace_in_any_format(files, write):
    getattr(pl.DataFrame(LANGFUSE), write)(content := io.BytesIO())
    read = files.read(content.getvalue())
    assert [(each.id, each.confidence, each.outcome) for each in read.claims] == [
        ("t1", 0.8, 0),
        ("t2", 0.6, None),
    ]
    assert "Ignored 1 row: score with no trace" in read.summary


def test_a_space_after_each_comma_is_not_the_separator(files):
    assert len(files.read((FILES / "long-scores.csv").read_text().replace(",", ", ")).claims) == 40


def test_two_langfuse_scores_that_differ_are_a_bad_row(files):
    assert "value '0.8 or 0.3'" in files.refusal(jsonl([*LANGFUSE, LANGFUSE[0] | {"value": 0.3}]))


def test_damaged_parquet_is_refused(files):
    assert "is not Parquet that can be read" in files.refusal((FILES / "plain.parquet").read_bytes()[:-20])
