"""Exports keep the draw, actions, cases and volunteered outcomes. Other files give them only by a flag."""

import csv
import io
from datetime import timedelta
from random import Random

import pytest
from django.utils import timezone

from ingest.export.selection import select
from ingest.export.writers import WRITERS
from ingest.loading import load
from monitor.models.ledger import Agent, Claim, Segment, Status
from tests.support.files import exported_parquet, jsonl
from tests.support.records import add_claims, add_outcomes, fresh_report
from tests.support.sampling import AGENT, add_with_draws, seeded_draws, start_sampling, statuses

pytestmark = pytest.mark.django_db

KEPT = (
    *("external_id", "status", "action", "case_id", "is_repeat"),
    *("sample_probability", "sample_rank", "sample_regime"),
)
LOOKALIKE = """id,confidence,outcome,case_id,action,volunteered,repeat,sample_probability,sample_rank
a,0.9,1,7,refund,yes,yes,0.1,5
b,0.8,0,7,close,yes,yes,0.1,5
"""


def exported(form):
    if form == "parquet":
        return exported_parquet()
    return "".join(WRITERS[form](select(None, None)))


def state():
    return (
        sorted(Claim.objects.values_list(*KEPT)),
        sorted(Claim.objects.exclude(sample_rank=None).values_list("external_id", "received_at")),
        {str(segment): fresh_report(segment) for segment in Segment.objects.all()},
    )


def live_traffic():
    """Claims from before sampling and under it, in no order of time, with every kind of outcome."""
    random, start = Random(1), timezone.now() - timedelta(days=30)
    for number in range(160):
        if number == 40:
            start_sampling(sample_rate=0.37, review_below=0.6)
        claim = {
            "id": f"c{number}",
            "confidence": random.choice([0.5, 0.8, 0.95]),
            "claimed_at": (start - timedelta(days=random.uniform(0, 20))).isoformat(),
            "case_id": random.choice([None, None, "NA", "7.0", "=x", f"case {number % 9}"]),
            "action": random.choice([None, "answer", "escalate"]),
        }
        now = start + timedelta(hours=number)
        add_claims([claim], origin=AGENT, now=now)
        for sender in random.sample([{"origin": AGENT}, {"volunteered": True}, {}], random.randrange(4)):
            outcome = random.choice([True, True, False] + ([] if "volunteered" in sender else [None]))
            add_outcomes([{"id": claim["id"], "outcome": outcome}], now=now, **sender)


@pytest.mark.slow
@pytest.mark.parametrize("form", [*WRITERS, "parquet"])
@pytest.mark.one_database
def test_an_export_loads_into_an_empty_server_with_the_same_statuses_and_reports(form, files, monkeypatch):
    monkeypatch.setattr(load, "BATCH_ROWS", 25)
    with seeded_draws():
        live_traffic()
    before, path = state(), files.write(exported(form), f"all.{form}")
    assert set(statuses().values()) == set(Status.values) - {"abstained", "excluded"}
    Agent.objects.all().delete()

    assert "--map" not in files.load(path)

    assert state() == before


@pytest.mark.parametrize("as_json", [False, True])
def test_columns_that_only_share_a_name_are_left_alone(as_json, files):
    content = jsonl(csv.DictReader(io.StringIO(LOOKALIKE))) if as_json else LOOKALIKE
    summary = files.load(content)
    assert sorted(Claim.objects.values_list(*KEPT)) == [
        (name, "resolved", "", None, False, None, None, None) for name in "ab"
    ]
    for name in ("case_id", "action", "volunteered"):
        assert f"use --map {name}={name}." in summary
    assert files.reports(content)["claims", None]["counts"]["resolved"] == 2


def test_a_column_added_to_an_export_from_before_sampling_is_left_alone(files):
    summary = files.load(
        "id,confidence,confidence_word,outcome,status,self_reported,action\na,0.9,,1,resolved,false,refund\n"
    )
    assert "Calibsite export" in summary
    assert Claim.objects.get().action == ""


def test_a_flag_takes_cases_actions_and_complaints(files):
    files.load(
        "id,time,confidence,outcome,set,q,did,complaint\n"
        "a,2026-01-01,0.9,1,x,7,Answer,no\n"
        "b,2026-01-02,0.9,1,x,7.0,escalate,\n"
        "c,2026-01-02,0.9,0,y,7,,yes\n"
        "d,2026-01-02,0.9,1,,NA,,\n"
        "e,2026-01-02,0.9,1,,NA,,\n",
        *("--map", "case_id=set+q", "--map", "action=did", "--map", "volunteered=complaint"),
    )
    assert sorted(Claim.objects.values_list(*KEPT[:4])) == [
        ("a", "resolved", "answer", "x:7"),
        ("b", "repeat", "escalate", "x:7"),
        ("c", "volunteered", "", "y:7"),
        ("d", "resolved", "", None),
        ("e", "resolved", "", None),
    ]


def test_an_unknown_action_names_its_row_and_the_choices(files):
    error = files.refusal(LOOKALIKE, "--map", "action=action")
    assert "line 2: column 'action', value 'refund'" in error
    assert "escalate" in error


def test_a_files_claims_count_in_full_but_its_outcomes_never_make_an_undrawn_claim_count(files):
    start_sampling()
    add_with_draws({"drawn": 0.1, "undrawn": 0.9})
    rows = "".join(f"{name},0.9,1\n" for name in ("drawn", "undrawn", "new"))
    files.load(f"id,confidence,outcome\n{rows}", "--agent", "bot")
    assert statuses() == {"drawn": "resolved", "undrawn": "volunteered", "new": "resolved"}
    assert Claim.objects.get(external_id="new").sample_rank is None


def test_loading_an_export_never_replaces_a_stored_draw(files):
    start_sampling()
    add_with_draws({"a": 0.9})
    row = {"calibsite": "claim", "agent": "bot", "id": "a", "confidence": 0.9, "outcome": True}
    files.load(jsonl([row | {"sample_probability": 1, "sample_rank": 0.5}]))
    assert Claim.objects.values_list("status", "sample_rank").get() == ("volunteered", 1.8)


def test_no_key_can_download(api):
    add_claims([{"confidence": 0.9}])
    assert api.get("/download?format=jsonl").status_code == 302
