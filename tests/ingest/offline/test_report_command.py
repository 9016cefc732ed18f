"""`calibsite report` prints verdicts for files, with no database."""

import csv
import json

import pytest

from calibsite.cli import main
from tests.support.shared import CASES, shared_path

TRIAGE = CASES / "triage-70.csv"


@pytest.fixture
def report(capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        status = main(["report", *map(str, arguments)])
        return status, *capsys.readouterr()

    return run


def test_prints_the_verdict_in_words_and_the_bins(report):
    status, out, _ = report(TRIAGE)
    assert status == 0
    assert "triage: Inverted" in out
    assert ["High", "21", "0.900", "10%", "3%", "to", "30%", "inverted"] in map(str.split, out.splitlines())


def test_json_is_sorted_and_the_same_each_time(report, files):
    _, out, err = report(TRIAGE, CASES / "class-mix.csv", "--json")
    reports = json.loads(out)["reports"]
    assert [(each["agent"], each["class"]) for each in reports] == [
        *(("router", None), ("router", "easy"), ("router", "hard")),
        *(("triage", None), ("triage", "incident")),
    ]
    assert (reports[0]["ordering"]["verdict"], reports[3]["ordering"]["verdict"]) == ("class_mix", "inverted")
    assert not {"stale", "computed_at"} & reports[0].keys()
    assert "70 new" in err
    header, *rows = TRIAGE.read_text().splitlines()
    backwards = files.write("\n".join([header, *reversed(rows)]))
    assert report(CASES / "class-mix.csv", backwards, "--json")[1] == out


def test_the_ledger_gives_its_stated_result(files):
    aggregate = files.reports(CASES / "ledger-57.jsonl", "--agent", "coder")["coder", None]
    assert [(each["held"], each["n"]) for each in aggregate["bins"] if each["n"]] == [
        (1, 2),
        (25, 29),
        (19, 23),
        (1, 3),
    ]
    assert (aggregate["counts"]["excluded"], aggregate["ordering"]["verdict"]) == (4, "suspected")


@pytest.mark.parametrize(
    ("name", "verdict", "status"),
    [
        ("triage-70.csv", "inverted", 1),
        ("class-mix.csv", "inverted", 0),
        ("class-mix.csv", "underconfident", 1),
        ("ledger-57.jsonl", "inverted", 0),
        ("ledger-57.jsonl", "suspected", 1),
    ],
)
def test_fail_on_exits_1_for_the_named_verdict(report, name, verdict, status):
    assert report(CASES / name, "--fail-on", verdict)[0] == status


def test_fail_on_does_not_pass_a_file_with_no_outcomes(report, files):
    assert report(files.write("confidence,outcome\n0.9,\n"), "--fail-on", "inverted")[0] == 2


def test_bad_input_exits_2_with_nothing_on_stdout(report, files):
    status, out, err = report(files.write("confidence,outcome\n0.9,eh\n"), "--json")
    assert (status, out, "line 2" in err) == (2, "", True)
    assert report(TRIAGE, "--bins", "many")[0] == 2
    assert report(TRIAGE, "--html", files.folder / "no" / "such.html")[0] == 2


def test_bins_can_be_chosen(report):
    assert len(json.loads(report(TRIAGE, "--json", "--bins", "10")[1])["reports"][0]["bins"]) == 10


def test_a_copy_of_a_file_counts_once(report, files):
    content = "confidence,outcome\n0.9,1\n"
    _, out, err = report(
        files.write(content, "a.csv"), files.write(content, "b.csv"), "--json", "--agent", "x"
    )
    assert json.loads(out)["reports"][0]["counts"]["claims"] == 1
    assert "identical to" in err


def test_skip_bad_writes_the_rejects(report, files):
    status, out, _ = report(files.write("confidence,outcome\n0.9,1\n=1+1,0\n"), "--skip-bad")
    with (files.folder / "claims.rejects.csv").open(encoding="utf-8-sig") as rejects:
        (row,) = csv.DictReader(rejects)
    assert (status, row["rejected_line"], row["confidence"], row["outcome"]) == (0, "3", "'=1+1", "0")
    assert "claims.rejects.csv" in out


def test_the_niamey_forecasts_give_the_papers_figures(files):
    path = shared_path("data/niamey-rain/precip_Niamey_2016.csv")
    reports = files.reports(path, "--map", "confidence=ENS+EPC+EMOS+Logistic")
    published = {
        "ENS": (0.066, 0.044),
        "EPC": (0.022, 0.032),
        "EMOS": (0.018, 0.030),
        "Logistic": (0.017, 0.056),
    }
    for agent, figures in published.items():
        scores = reports[agent, None]["scores"]
        assert (scores["mcb"]["value"], scores["dsc"]["value"]) == pytest.approx(figures, abs=6e-4)


@pytest.mark.parametrize(
    ("name", "flags", "n", "figures"),
    [
        ("image-classifiers/probs_resnet110_c100_logits.csv", [], 10_000, {"ece": 0.1848, "auroc": 0.8530}),
        (
            "nba-forecasts/nba_games.csv",
            ["--map", "confidence=prob1", "--map", "outcome=prob1_outcome"],
            8886,
            {"brier": 0.2147, "ece": 0.0484, "auroc": 0.7113},
        ),
        ("llm-confidence/life_eval.csv", ["--map", "outcome=prob", "--agent", "all"], 8831, {}),
    ],
)
@pytest.mark.slow
def test_real_files_give_their_known_figures(files, name, flags, n, figures):
    aggregate, _ = files.reports(shared_path(f"data/{name}"), *flags, bins="10").values()
    assert aggregate["counts"]["resolved"] == n
    assert {score: aggregate["scores"][score]["value"] for score in figures} == pytest.approx(
        figures, abs=6e-5
    )


def test_classes_whose_errors_cancel_do_not_make_a_calibrated_agent(report, files):
    rows = [f"bot,{name},0.78,{i < held}" for name, held in [("z", 120), ("a", 190)] for i in range(200)]
    _, out, _ = report(files.write("\n".join(["agent,class,confidence,outcome", *rows])), "--json")
    pooled = json.loads(out)["reports"][0]
    assert (pooled["headline"], pooled["level"]["uneven_class"]) == ("Unevenly calibrated", "z")
