"""Of the claims that share a case, the first counts, and afresh after a week."""

from datetime import UTC, datetime, timedelta
from itertools import count
from random import Random

import pytest

from ingest.housekeeping.imports import delete_import
from monitor.claims.segments import find_segment
from monitor.models.ledger import Claim, Load
from monitor.stats.series import tiebreak
from tests.support.records import TESTER, add_claims, add_outcomes, fresh_report, refresh_all
from tests.support.sampling import AGENT, fixed_draws, start_sampling, statuses

pytestmark = pytest.mark.django_db

START = datetime(2026, 1, 1, tzinfo=UTC)


def attempt(name, day, **fields):
    return {"id": name, "claimed_at": START + timedelta(days=day), "confidence": 0.9, "case_id": "q"} | fields


def counting(agent="bot"):
    return set(Claim.objects.filter(agent__name=agent, is_repeat=False).values_list("external_id", flat=True))


def test_the_first_counts_and_the_case_waits_for_it():
    add_claims([attempt("retry", 1, outcome=True), attempt("first", 0)])
    assert statuses() == {"first": "pending", "retry": "repeat"}
    add_outcomes([{"id": "first", "outcome": False}])
    report = fresh_report(find_segment("bot"))
    assert (report["counts"]["resolved"], report["counts"]["repeats"], report["hold_rate"]) == (1, 1, 0)


def test_claims_made_at_one_time_go_in_detector_order():
    add_claims([attempt(name, 0) for name in "abcdef"])
    assert counting() == {min("abcdef", key=tiebreak)}


def test_a_case_counts_afresh_a_week_after_the_one_that_counted():
    for day in (0, 6.99, 7, 13, 15, 21):
        add_claims([attempt(str(day), day)])
    assert counting() == {"0", "7", "15"}


def test_a_case_belongs_to_one_class_of_one_agent():
    add_claims([attempt("a", 0), attempt("b", 1, **{"class": "x"}), attempt("c", 1, agent="other")])
    add_claims([attempt("d", 1, case_id=None), attempt("e", 1, case_id=None), attempt("f", 1, case_id="Q")])
    assert "repeat" not in statuses().values()


def test_an_excluded_claim_is_no_attempt_but_an_abstention_is():
    add_claims([attempt("test", 0, excluded="a test"), attempt("declined", 1, abstained=True)])
    add_claims([attempt("retry", 2, outcome=True)])
    assert statuses() == {"test": "excluded", "declined": "abstained", "retry": "repeat"}


def test_an_earlier_claim_that_arrives_late_takes_over_and_the_report_follows():
    add_claims([attempt("5", 5, outcome=True), attempt("8", 8, outcome=False)])
    refresh_all()
    add_claims([attempt("0", 0, outcome=False)])
    refresh_all()
    assert statuses() == {"0": "resolved", "5": "repeat", "8": "resolved"}
    assert find_segment("bot").snapshot.report["hold_rate"] == 0


def test_an_outcome_in_the_same_batch_as_the_claim_that_displaces_it_is_kept():
    add_claims([attempt("late", 1)])
    add_claims([attempt("late", 1, outcome=False), attempt("first", 0)])
    assert Claim.objects.values_list("status", "outcome").get(external_id="late") == ("repeat", 0)


@pytest.mark.parametrize("seed", range(5))
def test_the_order_of_arrival_does_not_matter_for_a_trusted_sender(seed):
    random = Random(seed)
    rows = [
        attempt(f"c{at}", random.randrange(40), case_id=random.choice("pq"), outcome=True) for at in range(30)
    ]
    add_claims(rows, agent="at once")
    random.shuffle(rows)
    while rows:
        size = random.randint(1, 3)
        add_claims(rows[:size])
        del rows[:size]
    assert counting() == counting("at once")
    assert set(Claim.objects.values_list("is_repeat", "status")) == {(True, "repeat"), (False, "resolved")}


def test_an_agent_cannot_hide_a_failure_with_a_backdated_retry():
    add_claims([attempt("checked", 10)], origin=AGENT)
    add_outcomes([{"id": "checked", "outcome": False}])
    add_claims([attempt("backdated", 9, outcome=True)], origin=AGENT)
    assert counting() == {"checked"}


def test_a_backdated_retry_stays_a_repeat_when_a_trusted_sender_adds_older_claims():
    add_claims([attempt("failed", 10, outcome=False)])
    add_claims([attempt("backdated", 9, outcome=True)], origin=AGENT)
    add_claims([attempt("old", -30)])
    assert counting() == {"old", "failed"}


@pytest.mark.parametrize("origin", [AGENT, TESTER])
@pytest.mark.parametrize("number", [0.1, 0.9])
def test_a_case_gets_one_draw_however_it_is_retried(origin, number):
    start_sampling()
    names = count()
    with fixed_draws(number, 0.1, 0.9):
        for day in (10, 9, 11):
            add_claims([attempt(next(names), day)], origin=origin)
    assert [claim.is_drawn for claim in Claim.objects.order_by("pk")] == [number < 0.5, False, False]


def test_deleting_an_import_lets_the_next_claim_of_each_case_count(files):
    add_claims([attempt("1", 1, outcome=False), attempt("7", 7.5, outcome=True)])
    files.load("id,time,confidence,outcome,q\n0,2026-01-01,0.9,1,q\n", "--agent", "bot", "--map", "case_id=q")
    assert statuses() == {"0": "resolved", "1": "repeat", "7": "resolved"}
    delete_import(Load.objects.get(), "test")
    assert statuses() == {"1": "resolved", "7": "repeat"}


def test_deleting_an_imported_review_puts_the_claim_back_in_the_queue(files):
    start_sampling()
    with fixed_draws(0.1):
        add_claims([attempt("a", 0, outcome=False, volunteered=True)])
    files.load("id,outcome\na,1\n", "--agent", "bot", "--map", "confidence=")
    assert statuses() == {"a": "resolved"}
    delete_import(Load.objects.get(), "test")
    assert Claim.objects.values_list("status", "outcome").get() == ("volunteered", 0)
