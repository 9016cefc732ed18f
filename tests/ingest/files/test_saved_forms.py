"""A file reads the same however a person or a program saved it."""

import gzip
import json
import unicodedata
from datetime import UTC, datetime

import openpyxl
import pytest

from tests.support.files import jsonl, saved, workbook

CLEAN = """\
agent,class,id,date,confidence,outcome
Zoé,billing,1,2026-01-31,0.85,true
Zoé,outage,2,2026-02-03,0.6,false
bot,billing,3,2026-02-04,1,
"""
HEADER, *ROWS = CLEAN.splitlines()
BODY = "\n".join(ROWS) + "\n"
EXPECTED = [
    ("Zoé", "billing", "1", datetime(2026, 1, 31, tzinfo=UTC), 0.85, 1.0),
    ("Zoé", "outage", "2", datetime(2026, 2, 3, tzinfo=UTC), 0.6, 0.0),
    ("bot", "billing", "3", datetime(2026, 2, 4, tzinfo=UTC), 1.0, None),
]
CELLS = [
    [agent, name, int(id_), day.date(), c, o if o is None else bool(o)]
    for agent, name, id_, day, c, o in EXPECTED
]
RECORDS = [
    {"agent": agent, "class": name, "id": int(id_), "date": f"{day:%F}", "confidence": c}
    | ({} if o is None else {"outcome": bool(o)})
    for agent, name, id_, day, c, o in EXPECTED
]


def replaced(*pairs):
    text = CLEAN
    for old, new in zip(pairs[::2], pairs[1::2], strict=True):
        assert old in text
        text = text.replace(old, new)
    return text


def dated(*days):
    return replaced("2026-01-31", days[0], "2026-02-03", days[1], "2026-02-04", days[2])


def percent_cells():
    book = openpyxl.Workbook()
    sheet = book.active
    for row, cells in enumerate(
        [["Results"], [], HEADER.split(","), *CELLS, ["Total", None, None, None, 2.45]], 2
    ):
        for column, value in enumerate(cells, 2):
            sheet.cell(row, column, value).number_format = {5: "dd/mm/yyyy", 6: "0%"}.get(column, "General")
    return saved(book)


FORMS = {
    "clean": CLEAN,
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "utf-16 with no mark": CLEAN.encode("utf-16-be"),
    "utf-32": CLEAN.encode("utf-32"),
    "windows-1252": CLEAN.encode("cp1252"),
    "split accents": unicodedata.normalize("NFD", CLEAN),
    "crlf": replaced("\n", "\r\n"),
    "cr": replaced("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "gzip": gzip.compress(CLEAN.encode()),
    "tabs": replaced(",", "\t"),
    "decimal commas": replaced(",", ";", ".", ","),
    "quoted decimal commas": replaced("0.85", '"0,85"', "0.6", '"0,6"'),
    "sep line": "sep=;\n" + replaced(",", ";"),
    "title rows": "Model results, January\nModel,gpt\nConfidence,stated\n\n" + CLEAN,
    "bracketed title": "[Draft] results\n" + CLEAN,
    "comments": f"# made by a script\n{HEADER}\n# first run\n{BODY}",
    "blank rows": replaced("\n", "\n\n,,,,,\n  \n"),
    "short row": replaced("1,\n", "1\n"),
    "long rows": replaced("true", "true,,", "false", "false,see the ticket"),
    "trailing separators": replaced("\n", ",\n"),
    "totals": CLEAN + "Total,,,,2.45,1\nAverage,,,,0.82,0.5\nExported by a tool\n",
    "labelled totals": CLEAN + "Total (3 rows),,,,0.82,0.5\n",
    "totals with no label": CLEAN + ",,,,0.82,50%\n",
    "subtotals": f"{HEADER}\n{ROWS[0]}\n{ROWS[1]}\nZoé Total,,,,1.45,1\n{ROWS[2]}\nbot Total,,,,1,0\n",
    "plain subtotals": f"{HEADER}\n{ROWS[0]}\nSubtotal,,,,0.85,1\n{ROWS[1]}\n{ROWS[2]}\n",
    "row names from R": HEADER + "".join(f'\n"{at}",{row}' for at, row in enumerate(ROWS, 1)),
    "joined files": f"{HEADER}\n{ROWS[0]}\n\ufeff{HEADER}\n{ROWS[1]}\n{ROWS[2]}\n",
    "stray spaces": replaced(",", " , "),
    "quotes and spaces": "".join('"' + line.replace(",", '" , "') + '"\n' for line in CLEAN.splitlines()),
    "markdown": f"| {HEADER} |\n|---|---|---|---|---|---|\n".replace(",", " | ")
    + "".join(f"| {row} |\n".replace(",", " | ") for row in ROWS),
    "code fence": f"```csv\n{CLEAN}```\n",
    "other names": "LLM,Task,ID,Created At,Stated Confidence,isCorrect\n" + BODY,
    "percent signs": replaced("0.85", "85%", "0.6", "60 %", ",1,\n", ",100%,\n"),
    "bare percents": replaced("0.85", "85", "0.6", "60", ",1,\n", ",100,\n"),
    "exponents": replaced("0.85", "8.5E-01", "0.6", ".6"),
    "ids with a point": replaced(",2,", ",2.0,"),
    "TRUE": replaced("true", "TRUE", "false", "FALSE", "1,\n", "1,NA\n"),
    "yes": replaced("true", "Yes", "false", "no", "1,\n", "1,#N/A\n"),
    "pass": replaced("true", "pass", "false", "FAIL", "1,\n", "1,pending\n"),
    "1 and 0": replaced("true", "1.0", "false", "0", "1,\n", "1,nan\n"),
    "day first": dated("31/01/2026", "03/02/2026", "4/2/2026"),
    "month first": dated("1/31/26", "2/3/26", "2/4/26"),
    "dots": dated("31.01.2026", "03.02.2026", "04.02.2026"),
    "month names": dated("31 Jan 2026", '"February 3, 2026"', "04-Feb-26"),
    "year first": dated("2026/01/31", "2026.2.3", "20260204"),
    "zones": dated(
        "2026-01-31T01:00+01:00", "2026-02-02 7:00 PM EST", "Wed Feb 04 2026 01:00:00 GMT+0100 (CET)"
    ),
    "epoch times": dated("1769817600", "1770076800000", "1770163200000000000"),
    "excel days": dated("46053", "46056.0", "46057"),
    "xlsx": workbook(Notes=[["Confidence is as stated"]], Claims=[HEADER.split(","), *CELLS]),
    "xlsx, formatted": percent_cells(),
    "xlsx, gzipped": gzip.compress(workbook(Claims=[HEADER.split(","), *CELLS])),
    "jsonl": jsonl(RECORDS),
    "jsonl, utf-16": jsonl(RECORDS).encode("utf-16"),
    "jsonl with comments and commas": "// a log\n" + jsonl(RECORDS).replace("\n", ",\n\n"),
    "jsonl, nested": jsonl(
        {"id": each["id"], "run": {k: v for k, v in each.items() if k != "id"}} for each in RECORDS
    ),
    "json": json.dumps(RECORDS),
    "json, indented": json.dumps(RECORDS, indent=2),
    "json, a record a line": "[\n" + jsonl(RECORDS).replace("\n", ",\n") + "]",
    "json, wrapped": json.dumps({"tasks": [{"name": "a"}], "data": {"results": RECORDS}}),
    "json, one after another": "\n".join(json.dumps(each, indent=1) for each in RECORDS),
    "json by column": json.dumps({key: [each.get(key, "") for each in RECORDS] for key in RECORDS[0]}),
    "json, names then rows": json.dumps(
        {"columns": HEADER.split(","), "index": [0, 1, 2], "data": [row.split(",") for row in ROWS]}
    ),
    "json by id": json.dumps({each["id"]: {k: v for k, v in each.items() if k != "id"} for each in RECORDS}),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_saved_form_gives_the_same_claims(files, form):
    claims = files.read(FORMS[form]).claims
    assert [(c.agent, c.class_name, c.id, c.claimed_at, c.confidence, c.outcome) for c in claims] == EXPECTED
    assert not claims[2].checks()


@pytest.mark.parametrize("form", ["TRUE", "percent signs", "day first", "decimal commas", "xlsx", "jsonl"])
def test_rows_with_no_id_keep_theirs_when_saved_another_way(files, form):
    ids = files.read(CLEAN, "--map", "id=").column("id")
    assert files.read(files.write(FORMS[form], "claims.xlsx"), "--map", "id=").column("id") == ids


def test_generated_ids_do_not_change(files):
    assert files.read("date,confidence\n2026-01-02,0.9\n").column("id") == [
        "0006475c63f7a0004dd4d3511d11f110652d-1"
    ]
    assert files.read("confidence,outcome\n0.9,1\n0.9,0\n").column("id") == [
        "4dd4d3511d11f110652d-1",
        "4dd4d3511d11f110652d-2",
    ]


def test_names_that_differ_only_in_case_are_pointed_out(files):
    summary = files.read("class,confidence,outcome\nOUTAGE,0.9,1\noutage,0.9,1\nother,0.9,1\n").summary
    assert "different classes: 'OUTAGE' and 'outage'." in summary


def test_a_merged_cell_counts_in_each_of_its_rows(files):
    book = openpyxl.Workbook()
    for row in [[], [None, "class", "confidence"], [None, "qa", 0.9], [None, None, 0.8], [None, None, 0.7]]:
        book.active.append(row)
    book.active.merge_cells("B3:B4")
    read = files.read(saved(book))
    assert read.column("segment_class") == ["qa", "qa", "default"]
    assert "1 row had no class" in read.summary


def test_a_class_may_be_called_average(files):
    read = files.read("class,confidence,outcome\naverage,0.5,1\neasy,0.9,1\naverage,0.6,0\n")
    assert read.column("class_name") == ["average", "easy", "average"]


def test_a_last_row_that_is_as_full_as_the_others_is_a_claim(files):
    read = files.read("class,id,confidence,outcome\nproduct,a,0.9,true\nsum,b,0.6,false\n")
    assert read.column("class_name") == ["product", "sum"]


@pytest.mark.parametrize(
    "rows", ["0.9,1\n0.7,0\n0.6,0.5\n", "0.9,0.2\n0.7,0.8\n0.8,\n0.8,0.5\n", "0.9,1\n0.9,1\n0.9,1\n"]
)
def test_a_last_row_that_only_resembles_the_mean_is_a_claim(files, rows):
    assert len(files.read("confidence,outcome\n" + rows).claims) == rows.count("\n")


def test_a_comment_in_the_confidence_column_is_ignored(files):
    assert files.read("confidence,outcome\n0.9,1\n# restarted\n0.8,0\n").column("confidence") == [0.9, 0.8]


def test_stray_quotes_hide_no_row_and_real_ones_may_span_lines(files):
    stray = 'text\tconfidence\tcorrect\n"Hello\t0.9\t1\nb\t0.8\t0\nbye"\t0.7\t1\n'
    assert "line 2: a quote opens" in files.refusal(stray)
    assert files.read('confidence,text,correct\n0.9,"x, y\nz, w",1\n').column("text") == ["x, y\nz, w"]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("confidence,correct,time\n0.9,1,41520\n", "41520 is 2013-09-03"),
        ("confidence,prediction,outcome\n0.9,0,0\n", "--map outcome=outcome==prediction"),
        (workbook(Run=[["confidence", "correct"], [0.9, "=1=1"]]), "formulas have no saved result"),
    ],
    ids=["durations", "what happened", "formulas"],
)
def test_a_doubtful_reading_gets_a_note(files, content, words):
    assert words in files.read(content).summary


def test_the_summary_lists_ignored_rows(files):
    assert "totals or footer ('Total', line 5)" in files.read(FORMS["totals"]).summary


def test_a_long_json_document_is_read_across_its_buffers(files, monkeypatch):
    monkeypatch.setattr("ingest.files.formats.json_stream.READ_CHARS", 7)
    records = [{"confidence": n / 97, "outcome": n % 2 == 0, "text": "é😀\n" * n} for n in range(1, 30)]
    read = files.read(json.dumps({"n": 1e10, "results": records}, indent=1))
    assert read.column("confidence") == [round(n / 97, 9) for n in range(1, 30)]
