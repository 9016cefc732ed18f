"""Exports and downloads hold the stored claims, and load back."""

import csv
import io
import json
from datetime import UTC, datetime

import pytest

from ingest.export import selection
from ingest.export.batches import OPTIONAL_CHECK_FIELDS, OPTIONAL_CLAIM_FIELDS, BatchReader
from ingest.export.selection import select
from ingest.export.writers import WRITERS
from ingest.origin import Origin
from monitor.db.storage import read_raw
from monitor.models.ledger import Agent, Claim, Outcome, Segment
from tests.support.records import add_claims, add_outcomes, fresh_report
from tests.support.tallies import tallied

pytestmark = pytest.mark.django_db

FORMULAS = ["=1+1", "+1", "-1", "@SUM(A1)", "\tx", "\rx", " =1"]


def exported(form):
    return "".join(WRITERS[form](select(None, None)))


def reports():
    return {str(segment): fresh_report(segment) for segment in Segment.objects.all()}


def contents(model, *left_out):
    own = {"id", "agent", "segment", "load", "received_at", *left_out}
    fields = ["agent__name", *(field.name for field in model._meta.fields if field.name not in own)]
    return list(model.objects.order_by("agent__name", "external_id", "pk").values(*fields))


def downloaded(client, query):
    response = client.get(f"/download?{query}")
    assert response.streaming
    return response.getvalue().decode("utf-8-sig")


@pytest.fixture
def stored(monkeypatch):
    monkeypatch.setattr(selection, "BATCH_ROWS", 7)
    details = {
        "text": 'a "b",\nc\u2028é',
        "url": "https://example.org/1",
        "tags": {"v": 2},
        "verified": False,
    }
    details |= {"candidates": ["x"], "views": {"logs": "x"}, "signals": {"verbal": 0.5}}
    add_claims(tallied((0.9, 3, 12), (0.6, 9, 12)), class_="=qa")
    add_claims(
        tallied(("high", 2, 5), ("low", 4, 5)), agent="demo/words", origin=Origin("demo", synthetic=True)
    )
    add_claims(
        [{"id": "full", "confidence": 0.8, "outcome": True, **details}],
        origin=Origin("bot", independent=False),
    )
    add_claims([{"id": "own", "confidence": 0.8, "outcome": 0.5}], origin=Origin("bot", independent=False))
    add_claims([{"abstained": True}, {"confidence": 0.7}, {"confidence": 0, "outcome": None}])
    add_claims([{"confidence": 1, "outcome": True, "excluded": "invariant_pin"}])
    add_outcomes([{"id": "full", "outcome": None, "reason": "timed out"}, {"id": "full", "outcome": True}])
    correction = {
        "checked_at": "2026-02-01T10:00:00.5Z",
        "checked_by": "Ann",
        "parts": {"a": 0},
        "truth": "y",
    }
    add_outcomes([{"id": "full", "outcome": False, **correction}])
    add_outcomes([{"id": "early", "outcome": True}], origin=Origin("bot", independent=False))
    add_outcomes([{"id": "early", "outcome": False}])


def test_a_jsonl_export_loads_into_an_empty_server_unchanged(stored, files):
    def everything():
        synthetic = dict(Agent.objects.values_list("name", "synthetic"))
        return reports(), contents(Claim), contents(Outcome, "sent_by"), synthetic, exported("jsonl")

    before = everything()
    path = files.write(exported("jsonl"), "export.jsonl")
    assert "0 new" in files.load(path, "--source", "into the same server")
    Agent.objects.all().delete()
    files.load(path)
    assert everything() == before
    assert Outcome.objects.filter(waiting=True).count() == 2
    assert list(files.reports(path).values()) == [report for _, report in sorted(before[0].items())]


@pytest.mark.parametrize(
    ("model", "optional"),
    [(Claim, OPTIONAL_CLAIM_FIELDS), (Outcome, OPTIONAL_CHECK_FIELDS)],
    ids=["claim", "outcome"],
)
def test_a_field_is_read_from_the_first_batch_that_has_it(model, optional):
    """Each is alone on its row, and as near to empty as a value can be."""
    add_claims([{"confidence": 0.9, "outcome": True}] * (len(optional) + 1))
    rows = model.objects.order_by("pk")
    for pk, name in zip(rows.values_list("pk", flat=True)[1:], optional, strict=True):
        field = model._meta.get_field(name)
        assert field.get_default() == optional[name]
        value = {"": " ", False: True, None: False if name == "verified" else 0}[optional[name]]
        rows.filter(pk=pk).update(**{name: datetime.fromtimestamp(0, UTC) if name == "checked_at" else value})
    ids, expected = (
        list(Claim.objects.order_by("pk").values_list("pk", flat=True)),
        read_raw(rows.values_list(*optional)),
    )
    for batches in ([ids], [[pk] for pk in ids]):
        found = [each.claims if model is Claim else each.checks for each in map(BatchReader().read, batches)]
        assert [row for each in found for row in zip(*map(each.get, optional), strict=True)] == expected


def test_csv_gives_the_same_reports_back(stored, files):
    before, claims, content = reports(), contents(Claim), exported("csv")
    Agent.objects.all().delete()
    files.load(content)
    assert (reports(), contents(Claim)) == (before, claims)


def test_csv_shows_the_outcome_that_counts(stored):
    rows = {row["id"]: row for row in csv.DictReader(io.StringIO(exported("csv")))}
    assert [rows["full"][name] for name in ("outcome", "checked_by", "self_reported")] == [
        "0.0",
        "Ann",
        "false",
    ]
    assert rows["own"]["self_reported"] == "true"


def test_text_stays_text_in_a_spreadsheet():
    add_claims([{"confidence": 0.9, "text": text} for text in FORMULAS], agent="=cmd", class_="@c")
    rows = list(csv.DictReader(io.StringIO(exported("csv"), newline="")))
    assert [row["text"] for row in rows] == [f"'{text}" for text in FORMULAS]
    assert (rows[0]["agent"], rows[0]["class"], rows[0]["confidence"]) == ("'=cmd", "'@c", "0.9")


def test_a_download_follows_the_pages_filters(signed_in):
    rows = [
        ("a", "qa", "2026-01-01", 1),
        ("b", "qa", "2026-02-01", 1),
        ("c", "qa", "2026-02-01", 2),
        ("d", "x", "2026-02-01", 1),
    ]
    add_claims(
        [
            {"id": i, "class": c, "claimed_at": at, "tags": {"v": v}, "confidence": v / 2}
            for i, c, at, v in rows
        ]
    )
    add_claims([{"id": "e", "confidence": 0.9}], agent="other")
    add_outcomes([{"id": "w", "outcome": True}])
    viewer = signed_in("viewer")

    def ids(query):
        return "".join(
            json.loads(line)["id"] for line in downloaded(viewer, f"format=jsonl&{query}").splitlines()
        )

    assert ids("") == "wabcde"
    assert ids("agent=bot") == "wabcd"
    assert ids("agent=bot&class=qa") == "abc"
    assert ids("agent=bot&class=qa&since=2026-01-15&tag=v:1") == "b"
    assert ids("agent=bot&min_confidence=0.9&outcome=pending") == "c"
    assert downloaded(viewer, "agent=bot&until=2020-01-01").count("\n") == 1


@pytest.mark.parametrize(
    ("query", "status"),
    [("agent=nobody", 404), ("agent=%00", 404), ("class=qa", 400), ("format=xml", 400), ("since=soon", 400)],
)
def test_a_mistaken_download_is_refused(signed_in, query, status):
    assert signed_in("viewer").get(f"/download?{query}").status_code == status


def test_a_download_needs_a_login_and_has_a_plain_name(client, signed_in):
    add_claims([{"confidence": 0.9}], agent='team/"bot"\nx')
    assert client.get("/download").status_code == 302
    response = signed_in("viewer").get("/download", {"agent": 'team/"bot"\nx'})
    assert response["Content-Disposition"] == 'attachment; filename="team-bot-x-claims.csv"'
