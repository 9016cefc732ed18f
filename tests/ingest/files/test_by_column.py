"""Reading a column at a time gives what the rules for one row and one cell give."""

import csv
import io
from random import Random

import pytest

from ingest.files.formats import delimited, table, text
from ingest.files.values import cells
from tests.support.files import jsonl

ODD = [
    *(
        "",
        "NA",
        "none",
        "007",
        "7.0",
        "1e3",
        "0.50",
        "0.123456789012",
        "0.00001234",
        "-0",
        "1,5",
        "85%",
        "5.",
    ),
    *(
        "Two  words",
        "A sentence.",
        "e\u0301",
        "x\xa0y",
        'a"b',
        " pad ",
        "TRUE",
        "inf",
        "12345678901234567890",
    ),
]
TIMES = ["2026-01-02T03:04:05Z", "2026-01-02 03:04:05.1234567", "2026-01-02T03:04:05+05:30", "1700000000", ""]
CLUTTER = ["", "note,time,confidence,outcome", "Subtotal,,3,2", '"two\nlines",,0.5,1', "'=A1,,0.5,1"]


def untidy_file(seed):
    chance, content = Random(seed), io.StringIO()
    writer = csv.writer(content, lineterminator=chance.choice(["\n", "\r\n"]))
    writer.writerow(["note", "time", "confidence", "outcome"])
    for _ in range(300):
        confidence = chance.choice([chance.random(), "0.5", "85%", "high", "NA", "1e-3", "oops"])
        writer.writerow(
            [chance.choice(ODD), chance.choice(TIMES), confidence, chance.choice(["1", "no", ""])]
        )
        content.write(f"{chance.choice(CLUTTER)}\n" * (chance.random() < 0.03))
    return content.getvalue() + "Total,,12,7\n"


@pytest.mark.parametrize("seed", range(3))
def test_blocks_and_chunks_change_nothing(files, monkeypatch, seed):
    with monkeypatch.context() as patch:
        patch.setattr(delimited, "MIN_BLOCK_ROWS", 10**9)
        by_row = files.read(untidy_file(seed), "--skip-bad")
    monkeypatch.setattr(text, "FIRST_BLOCK_CHARS", 100)
    monkeypatch.setattr(text, "BLOCK_CHARS", 500)
    monkeypatch.setattr(table, "CHUNK_ROWS", 70)
    assert files.read(untidy_file(seed), "--skip-bad") == by_row
    assert len(by_row.claims) > 150


def test_a_cell_and_its_canonical_form_give_one_id(files):
    def ids(notes):
        return files.read(jsonl({"note": each, "confidence": 0.5, "outcome": 1} for each in notes)).column(
            "id"
        )

    # In capitals and with a final period, no cell takes the path for usual ones.
    assert ids(ODD) == ids(f"{cells.canonicalize(each).upper()}." if each else "" for each in ODD)


def test_rows_keep_the_ids_that_the_first_release_stored(files):
    content = (
        "Note,time,confidence,outcome\n"
        "Some words here,2026-01-02T03:04:05Z,0.90,1\n"
        "007,,0.123456789012,0\n"
        "É,,85%,\n"
        "É,,85%,1\n"
    )
    assert files.read(content).column("id") == [
        "0006475ef64cf340f5f9f43dc2b7ee5e6319-1",
        "0f246b367f5b149aaecb-1",
        "9cf921ffdfa2e80327b5-1",
        "9cf921ffdfa2e80327b5-2",
    ]
