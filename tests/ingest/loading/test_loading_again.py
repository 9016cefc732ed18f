"""Loading a file again never doubles its claims in silence."""

import io
import sys
from argparse import ArgumentParser

import numpy as np
import pytest

from calibsite.commands import load as command
from ingest.loading.lookalikes import NO_TIME, ROW, count_alike
from monitor.core.errors import BadInput
from monitor.models.ledger import Claim, Load
from tests.support.files import sheet

pytestmark = pytest.mark.django_db


@pytest.fixture
def load(files, capsys):
    """Runs `calibsite load`, and returns all that it printed."""

    def run(content, *flags, name="run.csv"):
        command.add_arguments(parser := ArgumentParser())
        command.run(parser.parse_args([str(files.write(content, name)), *flags]))
        return "".join(capsys.readouterr())

    return run


def test_the_column_chosen_last_time_is_remembered(load):
    load(sheet(200), "--map", "id=ticket")
    assert "Read with the choices of import" in load(sheet(300, notes=range(50)))
    assert Claim.objects.count() == 300


@pytest.mark.parametrize(
    ("first", "content", "then"),
    [
        (["--map", "id=ticket"], sheet(5), ["--map", "id="]),
        (["--map", "id=ticket", "--agent", "a"], sheet(5), []),
        (["--map", "id=ticket"], sheet(5).replace("ticket", "item"), []),
    ],
)
def test_choices_are_set_aside_for_other_flags_or_columns(load, first, content, then):
    load(sheet(3), *first)
    said = load(content, *then)
    assert ("choices of import" in said, "id = ticket" in said) == (False, False)


def without_every_30th(content):
    return "".join(line for at, line in enumerate(content.splitlines(True)) if at % 30 != 29)


@pytest.mark.parametrize(
    ("content", "name", "warning"),
    [
        (sheet(200, notes=range(0, 200, 4)), "run.csv", "50 of the 50 new"),
        (sheet(300), "run (1).csv", "200 of the 300 new"),
        (sheet(300).replace("ticket", "case"), "run.csv", "200 of the 300 new"),
        (without_every_30th(sheet(300)), "edited.csv", " of the 290 new"),
    ],
    ids=["notes", "renamed", "header", "rows deleted"],
)
def test_a_script_is_warned_of_the_import_that_it_repeats_and_goes_on(load, content, name, warning):
    load(sheet(200))
    first = Load.objects.get()
    assert f"{warning} rows look like claims of import {first.pk} (run.csv, " in load(content, name=name)
    assert Claim.objects.count() > 200


def test_rows_that_are_really_new_draw_no_warning(load):
    load(sheet(200))
    assert "look like" not in load(sheet(300)) + load(sheet(200, seed=1), name="other.csv")
    assert "look like" not in load(sheet(250), "--allow-copy", name="copy.csv")


@pytest.mark.parametrize("levels", [2, 10, 1000])
@pytest.mark.parametrize("is_dated", [False, True])
def test_another_run_on_the_same_questions_is_no_lookalike(levels, is_dated):
    chance = np.random.default_rng(0)

    def run(size):
        rows = np.zeros(size, ROW)
        rows["time"] = np.arange(size) if is_dated else NO_TIME
        rows["confidence"] = 0.5 + chance.integers(levels, size=size) / levels / 2
        rows["outcome"] = chance.random(size) < rows["confidence"]
        return rows

    assert not any(
        count_alike(run(new), run(old)) for new in (20, 2000) for old in (20, 2000) for _ in range(5)
    )
    old = run(300)
    assert count_alike(np.concatenate([run(50), old, run(50)]), old) >= 300


@pytest.mark.parametrize(("answer", "claims"), [("\n", 20), ("yes\n", 50)])
def test_a_terminal_is_asked_first(load, monkeypatch, answer, claims):
    load(sheet(20))
    for name, stream in (("stdin", io.StringIO(answer)), ("stderr", io.StringIO())):
        stream.isatty = lambda: True
        monkeypatch.setattr(sys, name, stream)
    if claims == 20:
        with pytest.raises(BadInput, match="Nothing was stored"):
            load(sheet(30), name="renamed.csv")
    else:
        load(sheet(30), name="renamed.csv")
    assert "30 new, 0 known, 0 changed. 20 of the 30 new rows" in sys.stderr.getvalue()
    assert Claim.objects.count() == claims


def test_a_dry_run_counts_and_stores_nothing(load):
    load("id,confidence,outcome\na,0.9,1\nb,0.8,\n")
    said = load("id,confidence,outcome\na,0.9,1\nb,0.8,0\nc,0.7,1\nd,?!,1\n", "--dry-run", "--skip-bad")
    assert "1 new, 1 known, 1 changed, 1 bad" in said
    assert "line 5: column 'confidence'" in said
    assert (Load.objects.count(), Claim.objects.count(), Claim.objects.filter(outcome=0).count()) == (1, 2, 0)


def test_a_unique_column_is_offered_as_the_id_only_while_taking_it_doubles_nothing(load):
    assert "With --map id=ticket" in load(sheet(20), "--dry-run")
    assert "delete this import first" in load(sheet(20))
    assert "--map id=ticket" not in load(sheet(25), "--dry-run")


def test_a_sheet_that_was_sorted_and_renamed_is_recognised(load):
    levels = [each / 100 for each in range(50, 100)]
    load(sheet(200, confidences=levels))
    header, *rows = sheet(300, confidences=levels).splitlines(keepends=True)
    rows.sort(key=lambda row: row.split(",")[1])
    assert "200 of the 300 new rows look like" in load("".join([header, *rows]), "--dry-run", name="copy.csv")
    assert "look like" not in load(sheet(300, seed=1, confidences=levels), "--dry-run", name="other.csv")
