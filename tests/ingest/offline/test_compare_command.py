"""`calibsite compare` judges one file against another, with no database."""

import json
import subprocess
import sys

import pytest

from calibsite.cli import main
from tests.support.shared import shared_path


@pytest.fixture
def compare(capsys, monkeypatch, tmp_path, files):
    """Runs the command on two texts, saved under one name in two folders."""
    monkeypatch.chdir(tmp_path)

    def run(old, new, *flags):
        files.write(old, "old/run.csv")
        files.write(new, "new/run.csv")
        status = main(["compare", "old/run.csv", "new/run.csv", *flags])
        out, err = capsys.readouterr()
        return status, json.loads(out) if "--json" in flags and out else out, err

    return run


def run_of(n, failures=0, key="case_id"):
    return f"{key},confidence,outcome\n" + "".join(f"q{i},0.9,{int(i >= failures)}\n" for i in range(n))


@pytest.mark.parametrize(
    ("n", "failures", "verdict", "codes"),
    [(300, 0, "equivalent", [0, 0, 0]), (20, 0, "inconclusive", [0, 0, 1]), (100, 20, "worse", [0, 1, 1])],
)
def test_exit_codes(compare, n, failures, verdict, codes):
    gates = [[], ["--fail-on", "worse"], ["--fail-on", "unproven"]]
    done = [compare(run_of(n), run_of(n, failures), "--json", *gate) for gate in gates]
    assert [(status, found["verdict"]) for status, found, _ in done] == [(code, verdict) for code in codes]


@pytest.mark.parametrize("key", ["case_id", "id"])
def test_pairs_on_case_id_or_else_id(compare, key):
    found = compare(run_of(40, key=key), run_of(30, 9, key), "--json")[1]
    assert (found["paired_on"], found["pairs"], found["baseline"]["unpaired"]) == (key, 30, 10)
    assert {one["case"] for one in found["broken_cases"]} == {f"q{i}" for i in range(9)}


@pytest.mark.parametrize("time", ["", "2026-01-05"])
def test_rows_with_no_id_never_pair(compare, time):
    text = "confidence,outcome,time\n" + f"0.9,1,{time}\n" * 300
    found = compare(text, text, "--json")[1]
    assert (found["paired"], found["pairs"], found["hold_rate"]["baseline_n"]) == (False, 0, 300)


def test_pairs_within_a_class_and_counts_repeats_once(compare):
    head = "case_id,class,confidence,outcome,time,abstained\n"
    old = head + "1,a,0.9,1,2026-01-01,\n1,a,0.9,0,2026-01-02,\n1,a,,,2026-01-03,1\n1,b,0.9,0,2026-01-01,\n"
    found = compare(old, head + "1,a,0.9,1,2026-02-01,\n1,c,0.9,1,2026-02-01,\n", "--json")[1]
    assert (found["pairs"], found["broke"], found["fixed"], found["baseline"]["scored"]) == (1, 0, 0, 2)
    assert "only old/run.csv has scored cases there: the class b" in " ".join(found["notes"])


HEAD = "case_id,class,confidence,outcome\n"
EVAL = [f"{i},{'ab'[i // 250]},0.9,1\n" for i in range(500)]


@pytest.mark.parametrize(
    ("rows", "why"),
    [
        ([row.replace("0.9,1", ",0") if i % 2 else row for i, row in enumerate(EVAL)], "lacks 250 cases"),
        ([row.replace("b,0.9,1", "B,0.9,0") for row in EVAL], "all or most cases of the class b"),
        (EVAL[:200], "lacks 300 cases"),
    ],
    ids=["no confidence", "renamed class", "stopped"],
)
def test_half_a_run_is_unproven(compare, rows, why):
    status, found, _ = compare(HEAD + "".join(EVAL), HEAD + "".join(rows), "--json", "--fail-on", "unproven")
    assert (status, found["verdict"], why in found["summary"]) == (1, "inconclusive", True)


def test_undated_repeats_are_counted_and_the_outcome_does_not_choose(compare):
    held, failed = ("".join(f"q{i},a,0.9,{outcome}\n" for i in range(60)) for outcome in (1, 0))
    found = [compare(HEAD + held, HEAD + rows, "--json")[1] for rows in (held + failed, failed + held)]
    assert (found[0]["baseline"]["repeats"], found[0]["candidate"]["repeats"]) == (0, 60)
    assert "Left out of new/run.csv: 60 repeats of a case." in found[0]["notes"]
    broken = [one["case"] for each in found for one in each["broken_cases"]]
    assert sorted(broken) == sorted(f"q{i}" for i in range(60))


@pytest.mark.parametrize("keys", [("id", "case_id"), ("case_id", "id")])
def test_ids_pair_with_case_ids(compare, keys):
    found = compare(run_of(40, key=keys[0]), run_of(40, 9, keys[1]), "--json")[1]
    assert (found["pairs"], found["broke"]) == (40, 9)
    assert {one["case"] for one in found["broken_cases"]} == {f"q{i}" for i in range(9)}


def test_text_lists_broken_cases_without_control_characters(compare):
    head = "id,confidence,outcome,text\n"
    out = compare(head + "a,0.6,1,\n", head + "a,0.95,0,\x1b[2Jwrong\n")[1]
    assert "held at 0.60  failed at 0.95  \\x1b[2Jwrong" in out


@pytest.mark.parametrize(
    ("new", "flags", "cause"),
    [
        ("", [], "new/run.csv"),
        ("agent,id,confidence,outcome\na,1,0.9,1\nb,1,0.9,0\n", [], "holds several agents (a and b)"),
        (run_of(3), ["--margin", "2"], "--margin is a share"),
        (run_of(3), ["--margin", "nan"], "--margin is a share"),
        (run_of(3), ["--max-error", "5"], "--max-error is a share"),
    ],
)
def test_bad_input_exits_2(compare, new, flags, cause):
    status, out, err = compare(run_of(3), new, *flags)
    assert (status, out, cause in err) == (2, "", True)


def test_a_file_with_no_outcomes_passes_no_gate(compare):
    gates = [[], ["--fail-on", "worse"], ["--fail-on", "unproven"]]
    assert [compare(run_of(300), "id,confidence\nq1,0.9\n", *gate)[0] for gate in gates] == [0, 2, 1]


def test_each_file_has_its_own_rejects(compare, tmp_path):
    compare(run_of(30, 3) + "x,0.9,perhaps\n", run_of(30, 3) + "y,0.9,unsure\n", "--skip-bad")
    assert "perhaps" in (tmp_path / "run.old.rejects.csv").read_text()
    assert "unsure" in (tmp_path / "run.new.rejects.csv").read_text()


@pytest.mark.slow
def test_imports_no_database_or_charts():
    code = "import sys, calibsite.commands.compare; print({'django.db', 'plotly'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


@pytest.mark.slow
@pytest.mark.parametrize("form", [[], ["--json"]])
def test_a_closed_pipe_does_not_pass_the_gate(files, form):
    paths = files.write(run_of(200), "old.csv"), files.write(run_of(200, 150), "new.csv")
    command = [sys.executable, "-m", "calibsite", "compare", *paths, "--fail-on", "worse", *form]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        process.stdout.close()
        assert process.stderr.read().endswith("Failed on worse: the verdict is worse.\n")
    assert process.returncode == 1


def public_run(file, model, questions):
    head, *lines = (
        shared_path(f"data/llm-confidence/llm-confidence-correct.{file}.csv").read_text().split("\n")
    )
    return "\n".join([head, *(line for line in lines if line.startswith(f"{model},{questions},"))])


@pytest.mark.slow
def test_real_regressions(compare):
    flags = "--map", "case_id=question_id", "--json", "--fail-on", "worse"
    runs = [public_run("boolq", model, "boolq_valid") for model in ("o3-2025-04-16", "gemini-2.5-pro")]
    status, found, _ = compare(*runs, *flags)
    assert [status, *(found[name] for name in ("verdict", "pairs", "broke", "fixed"))] == [
        1,
        "worse",
        3000,
        157,
        109,
    ]
    assert (round(found["hold_rate"]["p"], 4), round(found["brier"]["difference"], 4)) == (0.0039, 0.0463)
    runs = [
        public_run("other4", model, "sciq_test") for model in ("deepseek-r1", "Meta-Llama-3.1-8B-Instruct")
    ]
    found = compare(*runs, *flags)[1]
    assert [found[name] for name in ("verdict", "pairs", "broke", "fixed")] == ["worse", 997, 69, 3]
