"""Loading is all or nothing, and loading again adds only what is missing."""

import csv
from datetime import timedelta

import pytest
from django.utils import timezone

from ingest.housekeeping.agents import delete_agent
from ingest.housekeeping.imports import delete_import
from ingest.loading import load
from monitor.models.ledger import Agent, Claim, Load, Outcome, Segment
from monitor.models.snapshots import Snapshot
from tests.support.files import jsonl
from tests.support.records import add_claims, fresh_report, refresh_all
from tests.support.shared import CASES

pytestmark = pytest.mark.django_db

LOG = "confidence,outcome\n0.9,true\n0.9,true\n0.9,\n0.6,false\n"


def outcomes():
    return list(Claim.objects.order_by("pk").values_list("outcome", flat=True))


def stop_after_one_batch(step, done, _total):
    if step == "Storing" and done:
        raise KeyboardInterrupt


def test_identical_rows_are_separate_claims_that_share_one_time(files):
    assert "4 new, 0 repeated, 1 pending, 0 skipped" in files.load(LOG)
    assert outcomes() == [1, 1, None, 0]
    assert {claim.claimed_at for claim in Claim.objects.all()} == {Load.objects.get().started_at}
    assert all(Outcome.objects.values_list("independent", flat=True))


def test_a_byte_identical_copy_is_skipped_with_a_note(files):
    files.load(LOG)
    summary = files.load(files.write(LOG, "copy.csv"))
    assert "identical to claims.csv" in summary
    assert "--source" in summary
    assert (Claim.objects.count(), Load.objects.count()) == (4, 1)


@pytest.mark.parametrize("flag", ["--source", "--agent"])
def test_the_same_bytes_can_be_loaded_as_new(files, flag):
    files.load(LOG)
    assert "4 new" in files.load(LOG, flag, "second run")


def test_a_file_whose_agent_was_deleted_loads_again(files):
    files.load(LOG)
    Agent.objects.all().delete()
    assert "4 new" in files.load(LOG)


def test_a_grown_log_loads_again_once_the_import_of_its_first_rows_is_deleted(files):
    add_claims([{"confidence": 0.5}] * 10, agent="claims")
    grown = LOG + "0.7,true\n"
    files.load(LOG)
    files.load(grown)
    delete_import(Load.objects.earliest("pk"), "ana")
    assert "4 new, 1 repeated" in files.load(grown)
    assert "identical" in files.load(grown)


def test_a_file_loads_again_after_rows_it_shared_with_another_are_deleted(files):
    first = files.write("agent,id,confidence\nbot,1,0.9\n", "first.csv")
    second = files.write("agent,id,confidence\nbot,1,0.9\nother,1,0.8\nother,1,0.8\n", "second.csv")
    files.load(first, second)
    delete_agent(Agent.objects.get(name="bot"), "ana")
    assert "1 new" in files.load(second)


def test_outcomes_that_waited_load_again_once_their_agent_is_deleted(files):
    outcomes_alone = ("id,passed\n1,yes\n", "--agent", "bot", "--map", "confidence=")
    files.load(*outcomes_alone)
    delete_agent(Agent.objects.get(), "ana")
    files.load(*outcomes_alone)
    assert Outcome.objects.count() == 1


def test_a_grown_log_adds_its_new_rows_and_filled_in_outcomes(files):
    files.load(LOG)
    summary = files.load(LOG.replace("0.9,\n", "0.90,FALSE\n") + "0.9,true\n")
    assert outcomes() == [1, 1, 0, 0, 1]
    assert "1 new, 4 repeated" in summary
    assert "Took 4 rows as already loaded" in summary
    assert "--source NAME" in summary
    assert "Added 1 outcome" in summary


def test_files_of_one_name_in_two_folders_are_both_loaded(files):
    first, second = files.write(LOG, "a/run.csv"), files.write(LOG + "0.1,0\n", "b/run.csv")
    files.load(first)
    files.load(first, second)
    files.load(first, second)
    assert Claim.objects.count() == 9


def test_a_bad_row_anywhere_stores_nothing(files, monkeypatch):
    monkeypatch.setattr(load, "BATCH_ROWS", 2)
    bad = files.write(LOG + "0.9,eh\n", "bad.csv")
    assert "bad.csv, line 6" in files.refusal(LOG, bad, by=files.load)
    assert not any(model.objects.exists() for model in (Claim, Agent, Load))


def test_an_unknown_word_stores_nothing(files):
    assert "low, medium, high" in files.refusal("confidence,outcome\nhigh,1\nsure,1\n", by=files.load)
    assert not Agent.objects.exists()


@pytest.mark.parametrize(
    ("row", "words"),
    [
        ("9,qa,0.8,true", "another confidence"),
        ("9,other,0.9,true", "another class"),
        ("9,qa,0.9,no", "--correct"),
    ],
)
def test_a_row_that_contradicts_the_store_stores_nothing(files, monkeypatch, row, words):
    monkeypatch.setattr(load, "BATCH_ROWS", 2)
    add_claims([{"id": 9, "confidence": 0.9, "outcome": True}], agent="claims", class_="qa")
    content = "id,class,confidence,outcome\n" + "".join(f"{n},qa,0.5,1\n" for n in range(5)) + row
    message = files.refusal(content, by=files.load)
    assert "line 7" in message
    assert words in message
    assert Claim.objects.count() == 1

    assert "5 new, 0 repeated, 0 pending, 0 skipped, 1 bad" in files.load(content, "--skip-bad")
    with (files.folder / "rejects.csv").open(encoding="utf-8-sig") as rejects:
        assert [(each["id"], each["rejected_line"]) for each in csv.DictReader(rejects)] == [("9", "7")]


def test_a_fixed_row_is_added_without_repeating_the_others(files):
    files.load("confidence,outcome\n0.9,eh\n0.9,false\n", "--skip-bad")
    assert "1 new, 1 repeated" in files.load("confidence,outcome\n0.9,true\n0.9,false\n")
    assert outcomes() == [0, 1]


def test_correct_dates_changed_outcomes_and_a_replay_undoes_nothing(files):
    changed = LOG.replace("false", "true")
    files.load(LOG)
    files.load(changed, "--correct")
    files.load(changed, "--correct")
    files.load(LOG + "\n")
    assert outcomes() == [1, 1, None, 1]
    history = Outcome.objects.filter(external_id=Claim.objects.latest("pk").external_id).order_by("pk")
    assert [(each.value, bool(each.checked_at)) for each in history] == [(0, False), (1, True)]


def test_an_outcome_corrected_within_a_file_is_loaded_once(files):
    content = "id,confidence,outcome\n1,0.9,true\n1,0.9,false\n"
    files.load(content, "--correct")
    files.load(content, "--correct")
    assert (outcomes(), Outcome.objects.count()) == ([0], 1)


def test_a_file_of_only_outcomes_resolves_claims_by_id(files):
    files.load("id,confidence\n1,0.9\n", "--agent", "bot")
    summary = files.load("id,passed\n1,yes\n2,no\n3,\n", "--agent", "bot", "--map", "confidence=")
    assert "1 outcome will wait" in summary
    files.load("id,confidence\n2,0.9\n", "--agent", "bot")
    assert outcomes() == [1, 0]


def test_a_stopped_load_holds_its_segments_until_its_lease_ends_and_can_be_finished(files, monkeypatch):
    monkeypatch.setattr(load, "BATCH_ROWS", 2)
    with pytest.raises(KeyboardInterrupt):
        files.load(LOG, progress=stop_after_one_batch)
    now = timezone.now()
    assert Load.objects.running(now).get().segments.count() == 1
    assert not Load.objects.running(now + Load.LEASE + timedelta(seconds=1)).exists()

    assert "2 new, 2 repeated" in files.load(LOG)
    assert Load.objects.get().finished_at
    assert len({claim.claimed_at for claim in Claim.objects.all()}) == 1


def test_alerts_wait_for_the_end_of_the_last_file(files):
    alerts_at_each_batch = []

    def look(step, _done, _total):
        if step == "Storing":
            refresh_all()
            alerts_at_each_batch.append(Segment.objects.filter(alerts__isnull=False).count())

    files.load(CASES / "triage-70.csv", files.write(LOG), progress=look)
    assert alerts_at_each_batch == [0, 0]
    assert Snapshot.objects.filter(ordering_verdict="inverted").exists()
    refresh_all()
    assert Segment.objects.filter(alerts__isnull=False).exists()


def test_report_and_the_server_agree(files):
    rows = [
        {"agent": "bot", "class": "ba"[n % 2], "id": n, "confidence": [0.55, 0.9, "high"][n % 3]}
        | ({"outcome": None if n % 31 == 0 else n % 5 < (4 if n < 400 else 1)} if n % 11 else {})
        | {"claimed_at": f"2026-01-{1 + n // 40:02}", "abstained": n % 50 == 1, "excluded": n % 70 == 3}
        for n in range(800)
    ]
    rows += [rows[1], rows[11] | {"outcome": 0.5}, rows[2] | {"outcome": False, "checked_at": "2026-02-01"}]
    paths = files.write(jsonl(rows), "log.jsonl"), CASES / "ledger-57.jsonl", files.write(LOG * 30)
    files.load(*paths)
    served = {(each.agent.name, each.class_name): fresh_report(each) for each in Segment.objects.all()}
    assert files.reports(*paths) == served
