"""Whatever a file holds, it is read correctly or refused with a message."""

import csv
import io
import json
from contextlib import suppress
from datetime import UTC, datetime

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from ingest.files.spreadsheet import escape_formula, unescape_formula
from ingest.files.values.cells import BadCell
from ingest.files.values.times import parse_time
from monitor.core.errors import BadInput
from tests.support.files import Files, jsonl, workbook

pytestmark = pytest.mark.slow

quick = settings(max_examples=80)
AWKWARD = [
    "0.9",
    "85",
    "85%",
    "0,5",
    "true",
    "NA",
    "",
    " ",
    '"',
    "\n",
    "\0",
    "high",
    "1e999",
    "03/04/2026",
    "Total",
]
cell = st.sampled_from(AWKWARD) | st.text(max_size=8)
name = st.sampled_from(
    ["agent", "class", "id", "date", "outcome", "tags", "parts", "text", "calibsite", "", "x"]
)
json_value = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | cell | st.just("\ud800"),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(name, inner, max_size=2),
    max_leaves=4,
)
BOOK = workbook(S=[["confidence", "outcome"], [0.9, True]])


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    return Files(tmp_path_factory.mktemp("any"))


def assert_read_or_refused(files, content):
    try:
        read = files.read(content, "--skip-bad")
    except BadInput as error:
        summary = str(error)
    else:
        summary = read.summary
        assert all(isinstance(each, str | None) or 0 <= each <= 1 for each in read.column("confidence"))
    assert summary.replace("\n", "").isprintable()


@quick
@given(
    st.sampled_from([b"", b"confidence,outcome\n", b"\xff\xfe", b"[{", b"PK\x03\x04", b"\x1f\x8b"]),
    st.binary(),
)
def test_any_bytes_are_read_or_refused(files, start, rest):
    assert_read_or_refused(files, start + rest)


@quick
@given(st.lists(name, max_size=4), st.lists(st.lists(cell, max_size=6), max_size=5), st.sampled_from(",;\t"))
def test_any_cells_are_read_or_refused(files, names, rows, separator):
    assert_read_or_refused(files, "\n".join(map(separator.join, [["confidence", *names], *rows])))


@quick
@given(st.lists(st.dictionaries(name | st.just("confidence"), json_value), max_size=3), st.booleans())
def test_any_json_is_read_or_refused(files, records, as_lines):
    records = [{"confidence": 0.5, "outcome": 1, **each} for each in records]
    assert_read_or_refused(files, jsonl(records) if as_lines else json.dumps(records))


@quick
@given(st.integers(0, len(BOOK) - 1), st.binary(min_size=1, max_size=4))
def test_a_damaged_workbook_is_read_or_refused(files, at, damage):
    assert_read_or_refused(files, BOOK[:at] + damage + BOOK[at + len(damage) :])


@quick
@given(
    st.lists(
        st.tuples(st.floats(0, 1), st.booleans(), st.text('ab ,;"\t\n|é', max_size=9)), min_size=1, max_size=6
    ),
    st.sampled_from(",;\t"),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    st.sampled_from(["\r\n", "\n"]),
)
def test_what_a_csv_writer_wrote_is_read_back(files, rows, separator, encoding, line_end):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator=line_end).writerows(
        [("confidence", "outcome", "text"), *rows]
    )
    read = files.read(text.getvalue().encode(encoding))
    assert read.column("confidence") == [round(confidence, 9) for confidence, _, _ in rows]
    assert read.column("outcome") == [outcome for _, outcome, _ in rows]


@quick
@given(
    st.datetimes(datetime.fromisoformat("1975-01-01"), datetime.fromisoformat("2060-01-01")),
    st.sampled_from(
        ["%d/%m/%Y %H:%M", "%d.%m.%y %H:%M:00", "%b %d, %Y %I:%M %p", "%Y/%m/%d %H:%M", "%Y%m%d%H%M00"]
    ),
)
def test_a_time_is_read_back_in_any_spelling(timestamp, spelling):
    assert parse_time(timestamp.strftime(spelling), "dmy") == timestamp.replace(
        second=0, microsecond=0, tzinfo=UTC
    )


@quick
@given(st.text("0123456789/.-: +TZeJan", max_size=24))
def test_any_time_is_in_utc_or_refused(text):
    with suppress(BadCell):
        assert parse_time(text, "mdy").tzinfo is UTC


@quick
@example(" \r")
@given(st.text("'=+-@\t\r a", max_size=5))
def test_escaped_text_is_not_a_formula_and_unescapes_to_the_original(text):
    assert not escape_formula(text).lstrip(" ").startswith(tuple("=+-@\t\r"))
    assert unescape_formula(escape_formula(text)) == text
