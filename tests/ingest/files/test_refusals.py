"""An ambiguous or bad file is refused with a message that names the cause."""

import gzip
import io
import zipfile
from datetime import date

import openpyxl
import pytest

from monitor.core import limits
from tests.support.files import jsonl, saved, workbook


def confidences(*values, name="confidence"):
    return f"{name},outcome\n" + "".join(f"{value},1\n" for value in values)


def dates(*values):
    return "date,confidence,outcome\n" + "".join(f"{value},0.9,1\n" for value in values)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (confidences(0.85, 85), ["'0.85' (line 2)", "'85' (line 3)", "--scale 100"]),
        (confidences(*[0.85] * 2000, 85), ["line 2002", "--scale"]),
        (confidences(85, 1), ["mixes", "--scale 100"]),
        (confidences(3, 7, 10), ["a rating or a percent", "--scale 10"]),
        (confidences(0.5, 1.5), ["'1.5' (line 3)", "--scale 1 --skip-bad"]),
        (dates("03/04/2026", "05/05/2026"), ["'03/04/2026'", "--date-order dmy", "--date-order mdy"]),
        (dates("10:30 03/04/2026"), ["--date-order"]),
        (dates("26-03-04"), ["--date-order ymd"]),
        (dates("13/04/2026", "04/13/2026"), ["different orders", "line 2", "line 3"]),
    ],
)
def test_ambiguity_stops_even_with_skip_bad(files, content, words):
    message = files.refusal(content, "--skip-bad")
    assert all(word in message for word in words), message


def test_the_scale_flag_resolves_an_ambiguous_column(files):
    assert files.read(confidences(85, 1), "--scale", 100).column("confidence") == [0.85, 0.01]
    assert files.read(confidences(7, "50%", "9/10"), "--scale", 10).column("confidence") == [0.7, 0.5, 0.9]
    assert files.read(confidences(3, 7, name="Confidence (%)")).column("confidence") == [0.03, 0.07]


def test_a_column_that_runs_to_100_is_read_as_percent_with_a_note(files):
    read = files.read(confidences(0, 1, 5, 57.3, 100))
    assert read.column("confidence") == [0, 0.01, 0.05, 0.573, 1]
    assert "read as percent" in read.summary


@pytest.mark.parametrize(
    ("content", "flags", "first"),
    [
        (dates("03/04/2026"), ["--date-order", "mdy"], date(2026, 3, 4)),
        (dates("03/04/2026"), ["--date-order", "dmy"], date(2026, 4, 3)),
        (dates("03/04/2026", *["05/05/2026"] * 2000, "13/04/2026"), [], date(2026, 4, 3)),
        (dates("03.04.2026"), [], date(2026, 4, 3)),
        (dates("05/05/2026"), [], date(2026, 5, 5)),
    ],
)
def test_the_date_order_comes_from_the_flag_or_the_column(files, content, flags, first):
    assert files.read(content, *flags).claims[0].claimed_at.date() == first


@pytest.mark.parametrize(
    ("row", "column", "value"),
    [
        *(
            (f"a,2026-01-02,{bad},1", "confidence", bad)
            for bad in ["-0.1", "1e999", "true", "120%", "sure", "#DIV/0!"]
        ),
        *((f"a,2026-01-02,0.9,{bad}", "outcome", bad) for bad in ["maybe", "2", "-2", "error"]),
        *((f"a,{bad},0.9,1", "date", bad) for bad in ["soon", "Jan 2026", "2026-02-30", "12", "2199-01-01"]),
        ("a,2026-01-02 10:00 IST,0.9,1", "date", "2026-01-02 10:00 IST"),
    ],
)
def test_a_bad_row_is_named_by_file_line_column_and_value(files, row, column, value):
    message = files.refusal(f'agent,date,confidence,outcome\n"a\nb",2026-01-01,0.9,1\n\n{row}\n')
    assert f"claims.csv, line 5: column '{column}', value '{value}'" in message
    assert "--skip-bad" in message


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("agent,confidence,outcome\n,0.9,1\n", "line 2: column 'agent': is empty"),
        ("id,confidence,outcome\n1,0.9,1\n,0.8,0.5\n", "line 3: column 'id': is empty"),
        ("outcome,confidence\n1,0,85\n", "more cells than the header"),
        ("outcome,confidence,note\n1,0,85,fine\n", "more cells than the header"),
        ('text,confidence,outcome\n"open,0.9,1\nb,0.8,0\n', "line 2: a quote opens"),
        ('text,confidence,outcome\n"open,0.9,1\n"b",0.8,0\n', "line 2: a quote opens"),
        ('{"confidence": 0.9}\n{"confidence": 0.\n', "line 2: not valid JSON"),
        ('{"confidence": 0.9}\n[1]\n', "line 2: a record must be a JSON object"),
        ('[\n{"confidence": 0.9},\n{"confidence" 0.9}]', "line 3: not valid JSON"),
        ('[{"confidence": 0.9}', "not valid JSON"),
        (workbook(S=[[], ["confidence", "outcome"], [0.9, 1], [0.9, "eh"]]), "line 4: column 'outcome'"),
        (workbook(S=[["confidence", "outcome"], [0.9, "#N/A"], [0.9, "#REF!"]]), "1 bad row"),
        (workbook(S=[["confidence", "outcome"], ["#DIV/0!", 1], [0.9, 1]]), "value '#DIV/0!'"),
        ("0.9,true\n0.8,false\n", "no header"),
        ("id confidence outcome\n1 0.9 true\n", "separated by spaces"),
        ("Run 7\nid  confidence   note\n1   0.9          so, so\n", "separated by spaces"),
        ('"confidence" "outcome"\n"1" 0.9 TRUE\n', "separated by spaces"),
        ("confidence outcome\n0,9 true\n0,8 false\n", "separated by spaces"),
        ("confidence:outcome\n0.9:true\n", "separated by colons"),
        ("Model confidence\nrun name,p\nfirst run,0.9\n", "no column is named like a confidence"),
        ("my confidence\n0.9\n", "no column is named like a confidence"),
        ("", "is empty"),
        ("[]", "no records"),
        ("confidence,outcome\n", "no rows"),
        ("confidence,outcome\nNA,1\n", "lack a confidence"),
        (gzip.compress(b"confidence,outcome\n0.9,1\n")[:-9], "cut short"),
        (workbook(S=[["confidence"]])[:-40], "not a workbook"),
        (b"\xd0\xcf\x11\xe0 old", "Save it as plain xlsx"),
        (bytes(range(256)) * 4, "not text"),
    ],
)
def test_a_damaged_file_is_refused_with_its_cause(files, content, words):
    assert words in files.refusal(content)


def test_a_missing_file_and_a_folder_are_named(files):
    assert "No such file" in files.refusal(files.folder / "gone.csv")
    assert "is a folder" in files.refusal(files.folder)


def test_control_characters_are_escaped_in_messages(files):
    assert "\x1b" not in files.refusal("\x1b[2Jp,outcome\n0.5,1\n")
    assert "\x1b" not in files.read("\x1b[2Jp,confidence,outcome\nx,0.5,1\n").summary


def test_skip_bad_also_gets_past_a_damaged_first_line(files):
    assert len(files.read('{"confidence": 0.\n' + jsonl([{"confidence": 0.9}] * 2), "--skip-bad").claims) == 2


@pytest.mark.parametrize("second", ["1,b,0.8,1", "1,b,0.9,0"])
def test_conflicting_ids_are_refused_with_a_suggested_id_flag(files, second):
    content = f"id,run,confidence,outcome\n1,a,0.9,1\n{second}\n"
    message = files.refusal(content)
    assert "line 3" in message
    assert "--map id=A+B, here perhaps --map id=id+run" in message
    assert len(files.read(content, "--map", "id=id+run").claims) == 2


def test_an_id_may_repeat_across_agents(files):
    assert len(files.read("agent,id,confidence,outcome\na,1,0.9,1\nb,1,0.8,0\n").claims) == 2


def far_cell():
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1048576"] = "confidence", "stray"
    return saved(book)


def padded_workbook(padding):
    content = io.BytesIO(workbook(S=[["confidence"], [0.9]]))
    with zipfile.ZipFile(content, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/padding.xml", bytes(padding))
    return content.getvalue()


def workbook_that_reuses_a_text(size, times):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr("xl/workbook.xml", "")
        archive.writestr("xl/sharedStrings.xml", f"<sst><si><t>a</t></si><si><t>{'x' * size}</t></si></sst>")
        archive.writestr("xl/worksheets/sheet1.xml", '<c r="A1" t="s"><v>1</v></c>' * times)
    return content.getvalue()


OVERSIZED = {
    "line": lambda: "confidence,text\n0.9," + "x" * limits.LINE_BYTES,
    "row over many lines": lambda: 'confidence,text\n0.9,"' + ("x" * 999 + "\n") * 5000,
    "json line": lambda: '{"confidence": 0.9}\n{"text": "' + "x" * limits.LINE_BYTES + '"}',
    "json item": lambda: '[{"text": "' + "x" * 2 * limits.LINE_BYTES + '"}]',
    "nesting": lambda: '{"confidence": 0.9}\n{"a": ' + "[" * 40 + "]" * 40 + "}",
    "endless lists": lambda: "[" * 100_000,
    "endless objects": lambda: '{"a":' * 100_000,
    "columns": lambda: "confidence," + ",".join(map(str, range(limits.COLUMNS))),
    "segments": lambda: (
        "class,confidence,outcome\n" + "".join(f"{n},1,1\n" for n in range(limits.SEGMENTS + 1))
    ),
    "sheet": far_cell,
}


@pytest.mark.parametrize("what", OVERSIZED)
def test_a_file_over_a_limit_is_refused_with_that_limit(files, what):
    assert "limit" in files.refusal(OVERSIZED[what]())


def test_size_is_limited_after_unpacking(files, monkeypatch):
    monkeypatch.setattr(limits, "FILE_BYTES", limits.MEGABYTE)
    monkeypatch.setattr(limits, "WORKBOOK_BYTES", limits.MEGABYTE)
    assert "limit of 1 MB a file" in files.refusal(gzip.compress(b"\n" * 2 * limits.MEGABYTE))
    assert "limit of 1 MB for a workbook" in files.refusal(padded_workbook(2 * limits.MEGABYTE))
    assert "limit of 1 MB for a workbook" in files.refusal(workbook_that_reuses_a_text(30_000, 50))
