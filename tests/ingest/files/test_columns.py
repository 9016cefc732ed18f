"""Columns are matched to fields by name or by flag, and the summary says how."""

from datetime import UTC, datetime

import pytest

from tests.support.files import jsonl, workbook
from tests.support.shared import CASES


def test_the_summary_says_what_was_taken_and_what_became_of_the_rows(files):
    summary = files.read(
        "Model,id,note,Probability,passed\na,1,x,0.9,1\na,1,x,0.9,1\na,2,,0.8,\na,3,,,1\n"
    ).summary
    assert "4 rows: 2 new, 1 repeated, 1 pending, 1 skipped" in summary
    assert "agent = Model, id = id, confidence = Probability, outcome = passed" in summary
    assert "Not used: note" in summary
    assert "Skipped 1 row with no confidence, first on line 5" in summary


def test_the_agent_is_the_files_name_unless_given(files):
    path = files.write("confidence,outcome\n0.9,1\n", "gpt-4.1.csv.gz")
    assert files.read(path).column("agent") == ["gpt-4.1"]
    claim = files.read(path, "--agent", "bot", "--class", "qa").claims[0]
    assert (claim.agent, claim.class_name) == ("bot", "qa")


@pytest.mark.parametrize(
    ("header", "flags"),
    [
        ("confidence,probability,outcome", ["--map confidence=confidence", "--map confidence=probability"]),
        ("confidence,is correct,passed", ["--map 'outcome=is correct'", "--map outcome=passed"]),
        ("confidence,outcome,model,llm", ["--map agent=model", "--map agent=llm"]),
        ("confidence,confidence,outcome", ["--map 'confidence=confidence (2)'"]),
        ("p,outcome", ["--map confidence=p"]),
        ("confidence,won", ["--map outcome=won"]),
        ("probability,y_true,y_pred", ["--map outcome=y_true==y_pred"]),
    ],
)
def test_an_ambiguous_column_is_refused_with_the_flag_to_use(files, header, flags):
    message = files.refusal(f"{header}\n0.5{',1' * header.count(',')}\n")
    assert all(flag in message for flag in flags)


def test_a_column_with_the_fields_own_name_wins_and_the_summary_says_so(files):
    read = files.read("agent,model,confidence,outcome\nbot,v2,0.9,1\n")
    assert read.column("agent") == ["bot"]
    assert "--map agent=model" in read.summary


def test_map_overrides_in_any_case_and_joins_columns(files):
    content = "Set,Q Id,confidence,p+,ok?\nmath,7,0.1,0.9,y\n"
    flags = ["id=set+q_id", "class=set", "Confidence=p+", "outcome=ok?"]
    claim = files.read(content, *(f"--map={flag}" for flag in flags)).claims[0]
    assert (claim.id, claim.class_name, claim.confidence, claim.outcome) == ("math:7", "math", 0.9, 1)


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--map", "confidence=scor"], "Did you mean 'score'?"),
        (["--map", "confidance=score"], "Did you mean confidence?"),
        (["--map", "score"], "FIELD=COLUMN"),
        (["--map", "outcome=a+b"], "outcome=A==B"),
        (["--map", "id=a", "--map", "id=b"], "id=A+B"),
        (["--map", "agent=a", "--agent", "x"], "not both"),
        (["--tag", "colour"], "no column 'colour'"),
        (["--scale", "0"], "--scale"),
    ],
)
def test_a_mistaken_flag_is_explained(files, flags, words):
    assert words in files.refusal("score,a,b\n0.9,1,1\n", *flags)


def test_the_outcome_can_be_whether_two_columns_are_equal(files):
    content = "true_label,pred_label,confidence\n3,3.0,0.9\ncat,Cat,0.8\n4,5,0.7\n,5,0.6\n"
    assert files.read(content).column("outcome") == [1, 1, 0, None]
    assert files.read("a,b,probability\nx,y,0.9\n", "--map", "outcome=a==b").column("outcome") == [0]


def test_each_of_several_confidence_columns_is_an_agent(files):
    content = "A,B,obs\n0.9,60,1\n0.2,,0\n"
    read = files.read(content, "--map", "confidence=A+B")
    assert [(claim.agent, claim.confidence) for claim in read.claims] == [("A", 0.9), ("B", 0.6), ("A", 0.2)]
    assert files.read(content, "--map", "confidence=A+B", "--agent", "rain").claims[0].agent == "rain/A"


def test_a_date_and_a_clock_time_are_joined(files):
    read = files.read("date,time,confidence,outcome\n31/01/2026,9:30 pm,0.9,1\n")
    assert read.column("claimed_at") == [datetime(2026, 1, 31, 21, 30, tzinfo=UTC)]


def test_columns_that_only_share_a_name_are_left_alone(files):
    read = files.read("time,tags,verified,result,confidence,correct\n1.52,a;b,by Ann,Paris,0.9,1\n")
    assert read.column("claimed_at") == [None]
    assert "Not used: time, tags, verified and result" in read.summary


def test_details_are_kept(files):
    content = "confidence,outcome,version,n,logs,views.traces,verified,excluded,abstained\n"
    content += "0.9,1,1.10,3,cart,db,yes,,no\n,,,,,,,,yes\n0.5,1,,,,,,true,\n"
    first, declined, left_out = files.read(content, "--tag", "version", "--tag", "n").claims
    assert (first.tags, first.views, first.verified) == ({"version": "1.10", "n": 3}, {"traces": "db"}, True)
    assert (declined.abstained, declined.confidence, left_out.excluded) == (True, None, "excluded")
    assert files.read(content, "--map", "views=logs").claims[0].views == {"logs": "cart"}


def test_the_apis_own_json_is_read_as_the_api_would(files):
    details = {"tags": {"v": 2}, "candidates": ["a"], "signals": {"s": 0.5}, "parts": {"p": 1.0}}
    rows = [{"outcome": True, **details}, {"outcome": None}, {"reason": "not run yet"}]
    full, unchecked, pending = files.read(jsonl({"confidence": "High", **row} for row in rows)).claims
    assert full.model_dump(include=set(details)) == details
    assert (len(unchecked.checks()), unchecked.outcome, len(pending.checks())) == (1, None, 0)


def test_an_outcome_that_first_appears_late_in_a_log_is_found(files):
    read = files.read(jsonl([*[{"confidence": 0.9}] * 1100, {"confidence": 0.9, "held": False}]))
    assert read.claims[-1].outcome == 0


def test_columns_that_are_filled_only_far_down_are_taken(files):
    late = '0.9,1,2026-01-02,2026-01-03,"{""v"": 2}"\n'
    last = files.read("confidence,outcome,date,checked_at,tags\n" + "0.9,1\n" * 1100 + late).claims[-1]
    assert (last.claimed_at.day, last.checked_at.day, last.tags) == (2, 3, {"v": 2})


def test_a_claim_is_not_mistaken_for_the_header(files):
    content = "topic,confidence,grade\nprobability,0.9,correct\nprobability,high,correct\n"
    assert "--map outcome=grade" in files.refusal(content)


def test_a_very_long_text_is_truncated_with_a_note(files):
    read = files.read(f"confidence,outcome,text\n0.9,1,{'x' * 200_000}\n")
    assert len(read.claims[0].text) == 20_000
    assert "Truncated 1 long text in text" in read.summary


def test_two_sheets_or_lists_of_claims_need_a_choice(files):
    book = workbook(May=[["confidence", "outcome"], [0.1, 1]], June=[["confidence", "outcome"], [0.2, 1]])
    lists = '{"May": [{"confidence": 0.1, "outcome": 1}], "June": [{"confidence": 0.2, "outcome": 1}]}'
    for content in (book, lists):
        assert "--sheet May" in files.refusal(content)
        assert files.read(content, "--sheet", "June").column("confidence") == [0.2]
        assert "May and June" in files.refusal(content, "--sheet", "July")


def test_a_signalbrain_ledger_is_read_as_it_is(files):
    read = files.read(CASES / "ledger-57.jsonl", "--agent", "coder")
    assert sorted(filter(None, read.column("excluded"))) == [*["invariant_pin"] * 3, "unmeasured"]
    assert (read.claims[1].id, read.claims[1].reason) == ("0002-tooling-change", "pytest -> exit 1")


def test_a_receipt_that_is_measured_later_counts(files):
    row = {"claim": "0001-fix", "confidence": 0.9, "held": True, "scored_by": "self"}
    rows = [
        row,
        row | {"scored_by": "measured", "held": False},
        row | {"claim": "2-trust_pin", "scored_by": "measured"},
    ]
    assert files.read(jsonl(rows)).column("excluded") == ["unmeasured", None, "invariant_pin"]
