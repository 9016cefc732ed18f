"""The draw, and which outcomes count under it."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime, timedelta
from itertools import permutations

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from monitor.models.ledger import DRAWN, Claim
from monitor.models.sampling import SampleDay
from tests.support.records import add_claims, add_outcomes
from tests.support.sampling import AGENT, add_with_draws, fixed_draws, seeded_draws, start_sampling, statuses

pytestmark = pytest.mark.django_db

MONDAY = datetime(2026, 3, 2, tzinfo=UTC)
REVIEW, COMPLAINT, SELF_REPORT = {}, {"volunteered": True}, {"origin": AGENT}


@pytest.fixture(autouse=True)
def _seeded():
    with seeded_draws():
        yield


def live_day(day, count, batches=5, **shared):
    """Send a day's claims, and return them."""
    start = MONDAY + timedelta(days=day)
    for batch in range(batches):
        now = start + timedelta(hours=12, minutes=batch)
        add_claims([{"confidence": 0.9}] * (count // batches), now=now, **shared)
    return Claim.objects.filter(received_at__gte=start)


def probabilities(claims):
    return sorted(set(claims.values_list("sample_probability", flat=True)), reverse=True)


def test_a_fixed_rate_draws_that_share():
    start_sampling(sample_rate=0.1)
    claims = live_day(0, 2000)
    assert probabilities(claims) == [0.1]
    assert 160 < claims.filter(DRAWN).count() < 240


def test_a_claim_is_never_drawn_again():
    add_claims([{"id": "before", "confidence": 0.9}])
    start_sampling(reviews_per_day=1)
    add_with_draws({"a": 0.1, "b": 0.9})
    before = [list(model.objects.order_by("pk").values()) for model in (Claim, SampleDay)]
    start_sampling(reviews_per_day=1000)
    add_with_draws({"b": 0.0, "a": 0.99, "before": 0.0})
    assert [list(model.objects.order_by("pk").values()) for model in (Claim, SampleDay)] == before


def test_sending_a_claim_twice_in_one_batch_gives_it_one_draw():
    start_sampling()
    with fixed_draws(0.9, 0.1):
        add_claims([{"id": "a", "confidence": 0.9}] * 2)
    assert Claim.objects.get().is_drawn is False


def test_a_caller_cannot_choose_its_draw(api):
    start_sampling()
    for field in ("sample_probability", "sample_rank", "sampled", "sampled_at", "repeat"):
        assert api.post("/api/v1/claims", {"agent": "bot", "confidence": 0.9, field: 1}).status_code == 400


def test_abstentions_exclusions_and_other_agents_get_no_draw():
    start_sampling()
    add_claims(
        [{"abstained": True}, {"confidence": 1, "excluded": "a test"}, {"confidence": 1, "agent": "x"}]
    )
    assert probabilities(Claim.objects.all()) == [None]


def test_claims_under_review_below_are_all_drawn_and_use_no_quota():
    start_sampling(reviews_per_day=10, review_below=0.9)
    for day in (0, 1):
        add_claims([{"confidence": "medium"}] * 100, now=MONDAY + timedelta(days=day))
        claims = live_day(day, 100)
    assert claims.filter(DRAWN, word="medium").count() == 100
    assert probabilities(claims.filter(word=None)) == [0.1]


def test_on_the_first_day_the_probability_falls_as_claims_come():
    start_sampling(reviews_per_day=50)
    claims = live_day(0, 1000, batches=20)
    assert probabilities(claims)[:2] == [1, 0.5]
    assert 50 <= claims.filter(DRAWN).count() <= 150


def test_turning_it_on_for_a_running_agent_meets_the_quota_at_once():
    live_day(0, 500)
    start_sampling(reviews_per_day=50)
    assert probabilities(live_day(1, 500)) == [0.1]


def test_a_week_with_a_quiet_weekend_has_one_probability_and_meets_the_quota():
    start_sampling(reviews_per_day=20)
    days = [probabilities(live_day(day, 200 if day % 7 < 5 else 60, batches=1)) for day in range(14)]
    assert days[7:] == [[pytest.approx(20 / 160)]] * 7
    second_week = Claim.objects.filter(DRAWN, received_at__gte=MONDAY + timedelta(days=7))
    assert 110 < second_week.count() < 170


def test_a_burst_is_braked_but_never_stops_the_draw():
    start_sampling(reviews_per_day=10)
    live_day(0, 100)
    burst = live_day(1, 5000, batches=2)
    assert probabilities(burst) == pytest.approx([0.1, 0.025, 0.00625, 0.0015625])
    assert burst.filter(DRAWN).count() < 80
    assert probabilities(live_day(2, 100)) == [pytest.approx(10 / 2550)]


def test_backdated_claims_count_toward_the_volume_of_the_day_they_arrived():
    start_sampling(reviews_per_day=10)
    live_day(0, 20)
    live_day(0, 180, claimed_at="2020-01-01")
    assert probabilities(live_day(1, 20)) == [0.05]


def test_repeats_do_not_shrink_the_sample():
    start_sampling(reviews_per_day=10)
    live_day(0, 200, case_id="one")
    assert probabilities(live_day(1, 5)) == [1]


@pytest.mark.parametrize(
    ("number", "sender", "outcome", "status"),
    [
        (0.1, REVIEW, False, "resolved"),
        (0.1, REVIEW, None, "unchecked"),
        (0.1, COMPLAINT, False, "volunteered"),
        (0.1, COMPLAINT, None, "pending"),
        (0.1, SELF_REPORT, True, "volunteered"),
        (0.1, SELF_REPORT, None, "pending"),
        (0.5, REVIEW, False, "volunteered"),
        (0.5, REVIEW, None, "pending"),
        (0.5, COMPLAINT, False, "volunteered"),
        (0.5, SELF_REPORT, True, "volunteered"),
    ],
)
def test_only_a_review_of_a_drawn_claim_counts_whenever_it_comes(number, sender, outcome, status):
    start_sampling(sample_rate=0.5)
    add_outcomes([{"id": "before", "outcome": outcome}], **sender)
    add_with_draws({"before": number, "after": number})
    add_outcomes([{"id": "after", "outcome": outcome}], **sender)
    add_with_draws({"with": number}, outcome=outcome, **sender)
    assert statuses() == dict.fromkeys(("before", "after", "with"), status)


def test_a_review_is_what_counts_in_any_order_with_a_complaint_and_a_self_report():
    start_sampling()
    outcomes = [(0.5, REVIEW), (0, COMPLAINT | {"checked_at": MONDAY}), (1, SELF_REPORT)]
    for name, order in enumerate(permutations(outcomes)):
        add_with_draws({name: 0.1})
        for value, sender in order:
            add_outcomes([{"id": name, "outcome": value}], **sender)
    assert set(Claim.objects.values_list("status", "outcome", "independent")) == {("resolved", 0.5, True)}


def test_a_review_that_agrees_with_a_complaint_is_no_duplicate_and_sets_the_delay():
    start_sampling()
    add_with_draws({"a": 0.1}, now=MONDAY)
    add_outcomes([{"id": "a", "outcome": False}], now=MONDAY + timedelta(seconds=1), **COMPLAINT)
    assert add_outcomes([{"id": "a", "outcome": False}], now=MONDAY + timedelta(seconds=60)).created == 1
    assert Claim.objects.values_list("status", "outcome_delay").get() == ("resolved", 60)


def test_a_complaint_is_not_scored_with_sampling_off():
    add_claims([{"id": "a", "confidence": 0.9, "outcome": False}], **COMPLAINT)
    assert statuses() == {"a": "volunteered"}
    add_outcomes([{"id": "a", "outcome": True}], **SELF_REPORT)
    assert Claim.objects.values_list("status", "outcome").get() == ("resolved", 1)


def test_a_duplicate_fills_in_an_action_only_while_there_is_none_and_no_outcome():
    add_claims(
        [{"id": "a"}, {"id": "b", "action": "escalate"}, {"id": "c", "outcome": False}], confidence=0.9
    )
    add_claims([{"id": name} for name in "abc"], confidence=0.9, action="answer")
    assert list(Claim.objects.order_by("pk").values_list("action", flat=True)) == ["answer", "escalate", ""]


def test_sampling_and_cases_cost_a_batch_nothing_unless_used_and_little_if_so():
    def queries(**shared):
        add_claims([{"confidence": 0.9}], **shared)
        with CaptureQueriesContext(connection) as captured:
            add_claims([{"confidence": 0.9}] * 200, **shared)
        return [query["sql"] for query in captured]

    plain = queries()
    assert not [sql for sql in plain if "sampleday" in sql or '"case_id" IN' in sql]
    start_sampling(reviews_per_day=10)
    assert len(queries(case_id="q")) <= len(plain) + 4


@pytest.mark.slow
def test_concurrent_writers_draw_each_claim_once_and_count_one_of_each_case(transactional_db):
    start_sampling(reviews_per_day=5)

    def write(writer):
        with closing(connection):
            for at in range(15):
                rows = [{"id": f"shared-{at}"}, {"id": f"{writer}-{at}", "case_id": at}]
                add_claims(rows, confidence=0.9, now=MONDAY)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(write, range(4)))
    firsts = Claim.objects.filter(is_repeat=False)
    assert (Claim.objects.count(), firsts.count(), firsts.exclude(case_id=None).count()) == (75, 30, 15)
    assert SampleDay.objects.values_list("claims", "drawn").get() == (30, firsts.filter(DRAWN).count())
