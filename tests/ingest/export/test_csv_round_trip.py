"""A CSV export loads back with the same claims, whatever their text and however it was saved again."""

import csv
import io
from datetime import UTC, datetime

import pytest
from django.db import transaction
from django.utils import timezone
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from ingest.export.selection import select
from ingest.export.writers import csv_chunks
from ingest.origin import Origin
from monitor.db import heartbeats
from monitor.decisions.gate import gate_for
from monitor.models.ledger import Agent, Claim, Outcome
from tests.support.files import exported_parquet, jsonl, workbook
from tests.support.records import add_claims, refresh_all
from tests.support.tallies import tallied

pytestmark = [pytest.mark.django_db, pytest.mark.one_database]

SELF_REPORTED = Origin("bot", independent=False)
CLAIM_FIELDS = (
    *("agent__name", "segment__class_name", "external_id", "claimed_at", "confidence", "word", "status"),
    *("outcome", "independent", "abstained", "excluded", "text", "url", "tags", "verified"),
    *("verification_reason", "candidates", "views", "signals"),
)
OUTCOME_FIELDS = (
    *("agent__name", "external_id", "value", "independent", "checked_at", "checked_by", "reason"),
    *("parts", "truth"),
)
# Values that an ordinary table would have tidied, or taken for something else.
ODD = [
    *("7", "7.0", "007", "1e3", "no", "false", "0", "yes", "NA", "null", "-", "?", "Total", "average", "# x"),
    *(
        "---",
        "=1+1",
        "'=1",
        "''",
        "e\u0301",
        "é",
        "a\xa0b",
        "\u200ba",
        "\ufeffa",
        "a\n\ufeffb",
        "a\r\nb",
        "a\rb",
    ),
    *(" a ", "a\x1a", '"', 'a,"b";c|d\te', "sep=;", "{", "agent", "✓", "€5", "\x01\x02\x03"),
]
text = st.sampled_from(ODD) | st.text(st.characters(codec="utf-8", exclude_characters="\0"), min_size=1)
name = text.filter(str.strip)
share = st.floats(0, 1)
time = st.datetimes(datetime.fromisoformat("1950-01-01"), datetime.fromisoformat("2026-01-01"))
check = st.fixed_dictionaries(
    {"outcome": st.none() | st.booleans() | share},
    optional={
        **dict.fromkeys(("checked_by", "reason", "truth"), text),
        "checked_at": time,
        "parts": st.dictionaries(name, share, min_size=1, max_size=2),
    },
)
claim = st.fixed_dictionaries(
    {"agent": name, "class": name, "id": name, "claimed_at": time},
    optional={
        **dict.fromkeys(("excluded", "text", "url", "verification_reason"), text | st.just(" ")),
        "verified": st.booleans(),
        "tags": st.dictionaries(name, text | share | st.integers() | st.booleans(), max_size=2),
        "candidates": st.lists(text, max_size=2),
        "views": st.dictionaries(name, text, max_size=2),
        "signals": st.dictionaries(name, share, max_size=2),
    },
)
statement = st.fixed_dictionaries({"confidence": share | st.just("high")}) | st.just({"abstained": True})
row = st.tuples(claim, statement, st.just({}) | check).map(lambda parts: parts[0] | parts[1] | parts[2])


def exported():
    return "".join(csv_chunks(select(None, None)))


def stored():
    return [
        list(model.objects.order_by("pk").values(*fields))
        for model, fields in ((Claim, CLAIM_FIELDS), (Outcome, OUTCOME_FIELDS))
    ]


def cells_of(content):
    return list(csv.reader(io.StringIO(content, newline="")))


def saved_again(content, separator=",", encoding="utf-8-sig", title=(), footer=(), reverse=False):
    """As a spreadsheet saves it: quotes only where they are needed, and booleans in capitals."""
    header, *rows = cells_of(content)
    flags = [header.index(column) for column in ("self_reported", "abstained", "verified")]
    rows = [[cell.upper() if at in flags else cell for at, cell in enumerate(cells)] for cells in rows]
    table = [cells[::-1] if reverse else cells for cells in [header, *rows]]
    saved = io.StringIO()
    csv.writer(saved, delimiter=separator).writerows([*title, *table, *footer])
    return saved.getvalue().encode(encoding)


FORMS = {
    "as exported": lambda content: content,
    "as downloaded": lambda content: content.encode("utf-8-sig"),
    "as Parquet": lambda _: exported_parquet(),
    "saved again": saved_again,
    "semicolons": lambda content: saved_again(content, ";", title=[["sep=;"]]).replace(
        b'"sep=;"', b"sep=;", 1
    ),
    "unicode text": lambda content: saved_again(content, "\t", "utf-16"),
    "columns moved": lambda content: saved_again(content, reverse=True),
    "title and total": lambda content: saved_again(
        content, title=[["Claims"], []], footer=[["Total", "", 3]]
    ),
}


def assert_round_trip(files, form):
    before, content = stored(), form(exported())
    assert " 0 new" in files.load(content, "--source", "the same server")
    assert stored() == before
    Agent.objects.all().delete()
    files.load(content)
    assert stored() == before


@pytest.mark.slow
@settings(max_examples=60, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(
        st.tuples(row, st.booleans()), min_size=1, max_size=4, unique_by=lambda each: each[0]["id"].strip()
    ),
    st.sampled_from(list(FORMS)),
)
def test_any_claims_load_back_unchanged(files, rows, form):
    with transaction.atomic():
        for fields, independent in rows:
            add_claims([fields], origin=Origin("test", independent=independent))
        assert_round_trip(files, FORMS[form])
        transaction.set_rollback(True)


def add_odd_claims(values):
    for value in values:
        fields = dict.fromkeys(("id", "class", "excluded", "text", "truth"), value)
        add_claims(
            [{"confidence": 0.9, "outcome": True, "tags": {"v": value}, **fields}], origin=SELF_REPORTED
        )
    add_claims([{"confidence": 0.9}], agent="Total")


@pytest.mark.parametrize("form", FORMS)
def test_odd_values_load_back_unchanged(files, form):
    add_odd_claims(ODD)
    assert_round_trip(files, FORMS[form])


def test_an_export_saved_as_a_workbook_loads_back_unchanged(files):
    add_odd_claims(["7", "7.0", "no", "NA", "=1+1", " a ", "e\u0301"])
    assert_round_trip(files, lambda content: workbook(Claims=cells_of(content)))


def test_two_downloads_can_be_joined(files):
    add_odd_claims(["7", "7.0"])
    assert_round_trip(files, lambda content: content.encode("utf-8-sig") * 2)


def test_a_file_that_the_release_wrote_loads_as_it_was_stored(files):
    files.load(
        "agent,class,id,claimed_at,confidence,confidence_word,outcome,status,self_reported,abstained,verified,"
        "excluded,text,url,tags,verification_reason,candidates,views,signals,checked_at,checked_by,reason,"
        "parts,truth\r\n"
        '"bot","default","7","2026-01-02T00:00:00Z",0.9,"",1.0,"resolved","true"' + ',""' * 15 + "\r\n"
        '"bot","default","7.0","2026-01-02T00:00:00Z",0.9,"",1.0,"excluded","false","","","no"' + ',""' * 12
    )
    claims = Claim.objects.order_by("pk").values_list("external_id", "status", "excluded", "independent")
    assert list(claims) == [("7", "resolved", "", False), ("7.0", "excluded", "no", True)]
    assert Claim.objects.first().claimed_at == datetime(2026, 1, 2, tzinfo=UTC)


@pytest.mark.slow
@pytest.mark.parametrize("independent", [True, False])
def test_the_gate_is_the_same_after_loading_elsewhere(files, independent):
    def is_eligible():
        refresh_all()
        heartbeats.beat(heartbeats.SWEEP, timezone.now())
        return gate_for("bot", None, timezone.now()).eligible

    add_claims(tallied((0.99, 300, 300)), origin=Origin("test", independent=independent))
    before, content = is_eligible(), exported()
    Agent.objects.all().delete()
    files.load(content)
    assert (before, is_eligible()) == (independent, independent)


@pytest.mark.parametrize(
    ("content", "flags"),
    [
        ("id,confidence,outcome,self_reported\n1,0.9,1,TRUE\n2,0.9,1,\n", []),
        (jsonl({"id": n, "confidence": 0.9, "outcome": 1, "self_reported": n == 1} for n in (1, 2)), []),
        ("id,outcome,own\n1,1,yes\n2,1,no\n", ["--map", "confidence=", "--map", "self_reported=own"]),
    ],
    ids=["some columns", "json lines", "outcomes alone"],
)
def test_any_file_can_mark_an_outcome_as_self_reported(files, content, flags):
    files.load(content, *flags)
    assert list(Outcome.objects.order_by("pk").values_list("independent", flat=True)) == [False, True]


def test_a_column_that_is_kept_as_a_tag_still_fills_its_field(files):
    add_claims([{"confidence": 0.9, "outcome": True, "excluded": "no"}], origin=SELF_REPORTED)
    (claim,) = files.read(exported(), "--tag", "self_reported", "--tag", "excluded").claims
    assert (claim.excluded, claim.checks()[0].self_reported) == ("no", True)


def test_a_damaged_self_reported_cell_is_a_bad_row(files):
    add_claims([{"confidence": 0.9, "outcome": True}], origin=SELF_REPORTED)
    assert "column 'self_reported', value 'tru'" in files.refusal(exported().replace('"true"', '"tru"'))


def test_an_outcome_typed_into_an_export_resolves_its_claim(files):
    add_claims([{"id": "7.0", "confidence": 0.9}])
    files.load(exported().replace('"","pending"', 'yes,"pending"'))
    assert list(Claim.objects.values_list("external_id", "outcome")) == [("7.0", 1)]
