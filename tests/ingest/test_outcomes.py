from datetime import UTC, datetime, timedelta
from itertools import permutations

import pytest
from django.core.management import call_command
from django.db import connection
from django.urls import reverse
from django.utils import timezone

from ingest.export.selection import select
from ingest.export.writers import WRITERS
from ingest.files.options import Options
from ingest.files.source import Source
from ingest.loading.load import plan_load, store
from ingest.origin import Origin
from ingest.write.precedence import Result, admit, effective
from monitor.models.ledger import Agent, Claim, Load, Outcome, Segment
from tests.support.records import add_claims, add_outcomes, refresh_all

URL = "/api/v1/outcomes"
A = {"agent": "bot", "id": "a"}
MARCH, APRIL = datetime(2026, 3, 1, tzinfo=UTC), datetime(2026, 4, 1, tzinfo=UTC)


def counted():
    return Claim.objects.values_list("status", "outcome", "independent").get()


def history():
    return list(Outcome.objects.order_by("pk").values_list("value", flat=True))


def test_an_outcome_with_no_claim_is_counted_as_waiting(api):
    answer = api.post(URL, A | {"outcome": True})
    assert (answer.status_code, answer.json()) == (
        201,
        {"created": 1, "duplicates": 0, "waiting": 1, "outranked": 0},
    )
    assert api.get("/api/v1/agents").json()["results"][0]["waiting_outcomes"] == 1

    api.post("/api/v1/claims", A | {"confidence": 0.9})
    assert counted() == ("resolved", 1, False)
    assert api.get("/api/v1/agents").json()["results"][0]["waiting_outcomes"] == 0


def test_replaying_the_first_message_does_not_undo_its_correction(api):
    first = A | {"confidence": 0.9, "outcome": True}
    api.post("/api/v1/claims", first)
    api.post(URL, A | {"outcome": False, "checked_at": "2026-03-01"})
    assert api.post("/api/v1/claims", first).status_code == 200
    assert api.post(URL, A | {"outcome": True}).json() == {
        "created": 0,
        "duplicates": 1,
        "waiting": 0,
        "outranked": 0,
    }
    assert (counted(), history()) == (("resolved", 0, False), [1, 0])


def test_a_tie_says_to_send_checked_at_and_stores_nothing(api):
    api.post(URL, A | {"outcome": True})
    answer = api.post(URL, [{"agent": "bot", "id": "b", "outcome": True}, A | {"outcome": False}])
    assert answer.status_code == 409
    assert "row 1" in answer.json()["error"]["message"]
    assert "checked_at" in answer.json()["error"]["message"]
    assert history() == [1]


def test_a_missing_outcome_is_not_taken_for_unchecked(api):
    assert api.post(URL, A).json()["error"]["details"][0]["field"] == "outcome"


@pytest.mark.parametrize(
    ("scopes", "scorer", "independent"),
    [
        (["claims", "outcomes"], False, False),
        (["outcomes"], False, True),
        (["claims", "outcomes"], True, True),
    ],
)
def test_a_key_that_can_claim_only_self_reports(with_key, scopes, scorer, independent):
    add_claims([A | {"confidence": 0.9}])
    with_key(*scopes, scorer=scorer).post(URL, A | {"outcome": True})
    assert counted() == ("resolved", 1, independent)


def test_the_same_outcome_counts_in_any_order_of_arrival():
    weakest_first = [
        Result(None, independent=True, checked_at=APRIL),
        Result(0.1, independent=False, checked_at=APRIL),
        Result(0.2, independent=True),
        Result(0.3, independent=True, checked_at=MARCH),
        Result(0.4, independent=True, checked_at=APRIL),
    ]
    for count in range(1, len(weakest_first) + 1):
        for arrivals in permutations(weakest_first[:count]):
            kept = []
            for result in arrivals * 2:
                kept += filter(None, [admit(result, kept)])
            assert (effective(kept), len(kept)) == (weakest_first[count - 1], count)


def test_a_correction_wins_even_over_an_outcome_dated_ahead(db):
    add_claims([A | {"confidence": 0.9, "outcome": True, "checked_at": "2100-01-01"}])
    for outcome in (False, False, True):
        add_outcomes([A | {"outcome": outcome}], origin=Origin("member", corrects=True))
        assert counted() == ("resolved", outcome, True)
    assert history() == [1, 0, 1]


def test_delay_is_measured_to_the_first_result_on_the_servers_clock(db):
    now = timezone.now()
    load = Origin("file", load=Load.objects.create(source="file"))
    add_claims([{"id": "late"}, {"id": "at once", "outcome": True}], confidence=0.9, now=now)
    add_claims([{"id": "loaded"}], confidence=0.9, now=now, origin=load)
    for minutes, change in enumerate(
        [{"outcome": None}, {"outcome": True}, {"outcome": 0, "checked_at": MARCH}]
    ):
        rows = [{"id": name} | change for name in ("late", "at once", "loaded")]
        add_outcomes(rows, now=now + timedelta(minutes=minutes))
    delays = dict(Claim.objects.values_list("external_id", "outcome_delay"))
    assert delays == {"late": 60, "at once": None, "loaded": None}


AHEAD = {"id": "a", "outcome": True, "checked_at": "2062-01-01"}


def correct_an_outcome_dated_ahead():
    add_claims([{"id": "a", "confidence": 0.9}], now=MARCH)
    add_outcomes([AHEAD], now=MARCH)
    add_outcomes([{"id": "a", "outcome": False, "checked_at": APRIL}], now=APRIL)


def test_an_outcome_dated_ahead_ranks_by_its_arrival_and_its_replay_undoes_nothing(db):
    correct_an_outcome_dated_ahead()
    assert counted() == ("resolved", 0, True)
    assert add_outcomes([AHEAD]).duplicates == 1
    assert (counted(), history()) == (("resolved", 0, True), [1, 0])


@pytest.mark.parametrize("together", [False, True])
def test_a_sender_with_a_fast_clock_can_correct_itself(db, together):
    add_claims([{"id": "a", "confidence": 0.9}], now=MARCH)
    rows = [
        {"id": "a", "outcome": held, "checked_at": APRIL + timedelta(hours=1, seconds=at)}
        for at, held in enumerate([True, False])
    ]
    for at, batch in enumerate([rows[::-1]] if together else [rows[:1], rows[1:]]):
        add_outcomes(batch, now=APRIL + timedelta(seconds=at))
    assert counted() == ("resolved", 0, True)


def send(outcome, dated, arrives):
    """Both times are in minutes after APRIL."""
    row = {"id": "a", "outcome": outcome, "checked_at": APRIL + timedelta(minutes=dated)}
    return add_outcomes([row], now=APRIL + timedelta(minutes=arrives))


YEARS = 36 * 365 * 24 * 60
# (outcome, dated, arrives). In each, False is the one that should count.
CONTESTS = {
    "a fast clock's delayed older message": [(False, 66, 6), (True, 60, 7)],
    "a slightly fast clock after a very fast one": [(True, 60, 0), (False, 10.1, 10)],
    "today's date alone after an impossible one": [(True, YEARS, 600), (False, 0, 601)],
    "together with an impossible date": [(True, YEARS, 600), (False, 599.99, 600)],
    "an impossible date on the correction": [(True, 0, 1), (False, YEARS, 2)],
}


@pytest.mark.parametrize("contest", CONTESTS)
def test_a_wrong_clock_loses_no_correction_even_after_an_export(db, tmp_path, contest):
    add_claims([{"id": "a", "confidence": 0.9}], now=MARCH)
    for message in CONTESTS[contest]:
        recorded = send(*message)
    assert (counted(), recorded.outranked) == (("resolved", 0, True), int(message[0]))
    (path := tmp_path / "export").write_text("".join(WRITERS["jsonl"](select(None, None))))
    Agent.objects.all().delete()
    store(plan_load([Source(path.name, path)], Options()), "grace")
    assert counted() == ("resolved", 0, True)


def test_the_page_of_a_claim_says_why_an_outcome_lost(db, signed_in):
    add_claims([{"id": "a", "confidence": 0.9}], now=MARCH)
    assert [send(True, 5, 5).outranked, send(False, 0, 6).outranked] == [0, 1]
    page = signed_in("viewer").get(reverse("claim", args=[Claim.objects.get().pk]))
    assert page.text.count("It does not count: the other is dated later.") == 1


@pytest.mark.parametrize("form", WRITERS)
def test_the_correction_still_counts_after_an_export_and_a_load(db, tmp_path, form):
    correct_an_outcome_dated_ahead()
    add_outcomes([AHEAD | {"id": "waiting"}], now=MARCH)
    (path := tmp_path / "export").write_text("".join(WRITERS[form](select(None, None))))
    Agent.objects.all().delete()
    store(plan_load([Source(path.name, path)], Options()), "grace")
    assert counted() == ("resolved", 0, True)


@pytest.mark.slow
def test_an_upgrade_ranks_the_outcomes_that_format_1_stored_again(transactional_db):
    correct_an_outcome_dated_ahead()
    refresh_all()
    call_command("migrate", "monitor", "0001", verbosity=0)
    connection.cursor().execute("UPDATE monitor_claim SET outcome = 1")  # as format 1 ranked them
    call_command("migrate", verbosity=0)
    assert counted() == ("resolved", 0, True)
    assert Segment.objects.classes().get().stale_since is not None
