"""`calibsite.report` and `calibsite.compare`."""

import json
import subprocess
import sys
from html import unescape
from pathlib import Path

import nbformat
import numpy as np
import pandas as pd
import polars as pl
import pytest
from nbclient import NotebookClient

import calibsite
from calibsite.cli import main
from tests.support.files import scores
from tests.support.shared import CASES

COLUMNS = {
    "model": ["owl"] * 40,
    "question": list(range(40)),
    "p": [0.6] * 20 + [0.9] * 20,
    "right": [True] * 12 + [False] * 8 + [True] * 18 + [False] * 2,
}
NAMED = {"confidence": "p", "outcome": "right", "agent": "model"}


@pytest.mark.parametrize(
    "shape",
    [
        dict,
        pd.DataFrame,
        pl.DataFrame,
        lambda columns: {name: np.array(values) for name, values in columns.items()},
        lambda columns: pd.DataFrame(columns).to_dict("records"),
        lambda columns: pd.DataFrame(columns).convert_dtypes(),
        lambda columns: (
            pd.DataFrame(columns).astype({"p": "float32", "model": "category"}).set_index("model")
        ),
    ],
)
def test_every_shape_gives_what_the_command_prints(shape, tmp_path, capsys):
    pl.DataFrame(COLUMNS).write_csv(path := tmp_path / "data.csv")
    main(["report", str(path), "--json", *(f"--map={field}={column}" for field, column in NAMED.items())])
    printed = json.loads(capsys.readouterr().out)
    assert scores(printed["reports"][0]) == (40, 0.75, 0.165, 0.7)
    assert calibsite.report(shape(COLUMNS), **NAMED).to_dict() == printed
    assert calibsite.report(path, **NAMED).to_dict() == printed


def test_missing_values_of_any_kind_are_pending_or_skipped():
    frame = pd.DataFrame(
        {
            "confidence": [0.9, np.nan, 0.8, 0.7],
            "outcome": pd.array([True, True, pd.NA, False]),
            "time": pd.to_datetime(["2026-01-02 03:00+02:00", None, None, "2026-01-03 00:00+02:00"]),
        }
    )
    for data in (frame, frame.to_dict("records"), frame.to_dict("list")):
        counts = calibsite.report(data).reports[0]["counts"]
        assert (counts["claims"], counts["resolved"], counts["pending"]) == (3, 2, 1)


def test_a_comparison_gives_what_the_command_prints(tmp_path, capsys, monkeypatch):
    old = pl.DataFrame(COLUMNS)
    new = old.with_columns(right=pl.col("right") & (pl.col("question") % 2 == 0)).reverse()
    monkeypatch.chdir(tmp_path)
    old.write_csv("old"), new.write_csv("new")
    main(
        [
            "compare",
            "old",
            "new",
            "--json",
            "--map=confidence=p",
            "--map=outcome=right",
            "--map=case_id=question",
        ]
    )
    result = calibsite.compare(old, new, case_id="question", **NAMED)
    assert result.to_dict() == json.loads(capsys.readouterr().out)
    assert (result.verdict, result.to_dict()["broke"]) == ("worse", 15)
    assert "Reliability diagrams of both" in result.to_html()


@pytest.mark.parametrize(
    ("data", "arguments", "advice"),
    [
        (CASES / "files/text-labels.csv", {}, "with outcome='label==fraud'; or use outcome=None if"),
        ({"it's p.": [0.5], "outcome": [1]}, {}, """with confidence="it's p."."""),
        ({"confidence": [3, 5]}, {}, "with scale=5, scale=10 or scale=100;"),
        ({"confidence": [0.5, "?!"]}, {}, "use skip_bad=True to"),
        ({"confidence": [0.5], "outcome": [1, 0]}, {}, "must have one length"),
        (COLUMNS, {"confidence": "pp"}, "no column 'pp' (confidence='pp'). Did you mean 'p'?"),
        (np.zeros(3), {}, "must be a DataFrame"),
        (pd.DataFrame({"confidence": []}), {}, "there are no rows"),
    ],
)
def test_bad_input_gets_advice_in_pythons_terms(data, arguments, advice):
    with pytest.raises(calibsite.BadInput) as refused:
        calibsite.report(data, **arguments)
    assert advice in str(refused.value)
    assert "--" not in str(refused.value)


@pytest.mark.parametrize("arguments", [{"confidense": "p"}, {"confidence": np.ones(40)}])
def test_a_mistaken_argument_is_a_type_error(arguments):
    with pytest.raises(TypeError, match="confiden"):
        calibsite.report(COLUMNS, **arguments)


def test_skipped_rows_are_listed_and_no_file_is_written(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = calibsite.report({"confidence": [0.5, "?!"], "outcome": [1, 0]}, skip_bad=True, name="owl")
    assert "line 2: column 'confidence', value '?!'" in repr(result)
    assert result.reports[0]["agent"] == "owl"
    assert not list(tmp_path.iterdir())


def test_inline_output_keeps_the_datas_text_as_text():
    shown = calibsite.report(COLUMNS | {"model": ['"><img src=x>'] * 40}, **NAMED)._repr_html_()
    page = unescape(shown.partition('srcdoc="')[2].partition('"')[0])
    assert "Reliability diagram of" in page
    assert "<img src=x>" not in shown + page


@pytest.mark.slow
def test_it_needs_no_django():
    script = "import sys, calibsite; calibsite.report({'confidence': [0.5]}); print('django' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\n"


@pytest.mark.slow
def test_a_server_that_reads_no_file_does_without_polars():
    script = (
        "import sys, calibsite.wsgi, calibsite.urls, calibsite.commands.serve; print('polars' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\n"


@pytest.mark.slow
def test_the_example_notebook_runs_and_shows_its_results_inline(tmp_path):
    notebook = nbformat.read(Path(__file__).parents[2] / "examples" / "notebook.ipynb", as_version=4)
    NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()
    shown = [output["data"] for cell in notebook.cells for output in cell.get("outputs", [])]
    pages = [each for each in shown if "<iframe" in each["text/html"]]
    assert ["Reliability diagram" in each["text/html"] for each in pages] == [True, True]
    assert "overconfident" in pages[0]["text/plain"].lower()


@pytest.mark.parametrize(
    ("data", "named"),
    [
        (pd.DataFrame(COLUMNS).to_dict(), NAMED),
        ({name: np.array(values)[:, None] for name, values in COLUMNS.items()}, NAMED),
        (pd.DataFrame(np.c_[COLUMNS["p"], COLUMNS["right"]]), {"confidence": 0, "outcome": 1}),
    ],
    ids=["keyed", "column vectors", "numbered"],
)
def test_columns_may_be_keyed_upright_or_numbered(data, named):
    assert scores(calibsite.report(data, **named).reports[0]) == (40, 0.75, 0.165, 0.7)


def test_series_in_different_orders_are_not_paired_by_position():
    frame = pd.DataFrame(COLUMNS)
    with pytest.raises(calibsite.BadInput, match="differ in their order"):
        calibsite.report({"confidence": frame["p"][::-1], "outcome": frame["right"]})
