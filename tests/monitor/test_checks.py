"""The safety queue: what a check may skip, what it reads, and whose turn it is."""

from datetime import timedelta
from itertools import count
from random import Random
from types import SimpleNamespace
from unittest.mock import patch

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from ingest.origin import Origin
from monitor.alerts import windows
from monitor.claims import missing
from monitor.claims.segments import find_segment
from monitor.claims.series import has_sample
from monitor.decisions import refresh as decisions
from monitor.decisions import routine
from monitor.models.alerts import Alert
from monitor.models.decisions import Certification, DecisionEvent, DecisionState, ThresholdPeriod
from monitor.models.ledger import Claim, Load, Segment
from monitor.models.policies import PolicyOverride
from monitor.stats import drift
from monitor.work import checks
from tests.support.records import add_claims, add_outcomes, in_refresh_order
from tests.support.tallies import tallied

pytestmark = pytest.mark.django_db

START = timezone.now()
SOUND = tallied((0.95, 200, 200))
INVERTED = tallied((0.6, 45, 50), (0.95, 10, 50))


def at(seconds):
    return START + timedelta(seconds=seconds)


def work(seconds):
    """Runs the checks that are due, and returns the ids of the segments that needed one in full."""
    with patch.object(decisions, "assess", wraps=decisions.assess) as in_full:
        while checks.check_next(checks.due(at(seconds)), at(seconds), checks.BATCH):
            pass
    assert not Segment.with_versions.exclude(failure="").exists()
    return {call.args[0].pk for call in in_full.call_args_list}


def all_that_is_decided():
    states = DecisionState.objects.order_by("pk")
    return (
        list(
            Alert.objects.exclude(severity="notice").order_by("pk").values_list("kind", "severity", "state")
        ),
        [model.objects.count() for model in (Certification, DecisionEvent, ThresholdPeriod)],
        list(
            states.values_list(
                "eligible", "streak", "coverage_low", "threshold_status", "oversight__unwatched"
            )
        ),
        list(Segment.with_versions.order_by("pk").values_list("first_claim_at", "last_claim_at", "retired")),
    )


@pytest.mark.parametrize(
    ("seed", "policy", "versions"),
    [
        pytest.param(0, {"max_unchecked": 30}, [None], marks=pytest.mark.one_database),
        pytest.param(
            1,
            {"min_coverage": 0.7, "gate_rule": "proven", "gate_target": 0.8},
            [None],
            marks=pytest.mark.one_database,
        ),
        (2, {"max_unchecked": 30}, [None, "v1"]),
    ],
)
def test_a_full_check_finds_nothing_that_the_routine_ones_skipped(seed, policy, versions):
    PolicyOverride.objects.create(values={"max_error": 0.2} | policy, changed_at=START, changed_by="test")
    random, pending, carried = Random(seed), [], 0
    for version in versions:
        add_claims(tallied((0.95, 60, 60)), version=version, now=at(0))
    # Spells in which it is sound, goes unchecked, hedges, and fails.
    spells = [(0.95, 0.8, 1), (0.95, 0, 1), (0.95, 1, 1), (0.3, 0.8, 0.3), (0.95, 0.8, 0.4)]
    for step in range(40):
        now, (confidence, checked, chance) = 30 * (step + 1), spells[step // 8]
        rows = [{"id": f"{step}-{n}", "confidence": confidence} for n in range(random.randint(1, 10))]
        for row in rows:
            if random.random() < checked:
                row["outcome"] = random.random() < chance
            else:
                pending.append(row["id"])
        add_claims(rows, version=random.choice(versions), now=at(now))
        if checked and pending and random.random() < 0.3:
            add_outcomes([{"id": pending.pop(), "outcome": random.random() < chance}], now=at(now))
        carried += find_segment("bot", "default").pk not in work(now + 10)
        work(now + 20)

        decided = all_that_is_decided()
        undo = connection.savepoint()
        for segments in in_refresh_order():
            for segment in segments.order_by("pk"):
                checks.check(segment, at(now + 20))
        assert all_that_is_decided() == decided, step
        connection.savepoint_rollback(undo)
    assert carried >= 8
    assert DecisionEvent.objects.count() >= 4


def test_a_claim_with_no_outcome_reads_no_claims_and_still_gets_its_report():
    add_claims(SOUND, now=at(0))
    work(10), work(20)
    Segment.objects.update(report_stale_since=None)
    add_claims([{"confidence": 0.95}], now=at(30))
    with CaptureQueriesContext(connection) as queries:
        assert not work(40)
    assert not [each for each in queries if "monitor_claim" in each["sql"]]
    assert set(Segment.objects.values_list("stale_since", "report_stale_since")) == {(None, at(40))}


def test_what_was_carried_over_is_checked_in_full_within_the_hour():
    add_claims(SOUND, now=at(0))
    work(10)
    add_claims([{"confidence": 0.5}], now=at(30))
    assert (len(work(40)), len(work(3610) | work(3620)), len(work(9000))) == (0, 2, 0)
    assert find_segment("bot", "default").decision_state.recent_covered == 199


def test_the_news_is_not_lost_with_a_worker_or_during_a_load():
    for agent in ("killed", "loaded"):
        add_claims(SOUND, agent=agent, now=at(0))
    work(10)
    failures = tallied((0.95, 0, 3))
    add_claims(failures, agent="killed", now=at(20))
    with patch.object(checks, "_assess", side_effect=SystemExit), pytest.raises(SystemExit):
        work(21)
    add_claims(failures, agent="loaded", now=at(22), origin=Origin("file", load=Load.objects.create()))
    work(23)
    assert DecisionState.objects.filter(eligible=True).count() == 4
    work(60)
    assert not DecisionState.objects.filter(eligible=True).exists()


def test_the_most_urgent_go_first_and_none_waits_for_ever():
    writes = {
        "old": (0, SOUND[:1]),
        "held": (70, SOUND[:1]),
        "failed": (71, INVERTED[-1:]),
        "burst": (72, INVERTED),
    }
    for class_name in writes:
        add_claims(SOUND[:1], class_=class_name, now=at(-20))
    work(-10)
    for class_name, (second, rows) in writes.items():
        add_claims(rows, class_=class_name, now=at(second))
    queue = checks.most_urgent_first(checks.due(at(80)), at(80))
    assert [each.class_name for each in queue] == ["burst", "old", "failed", "held"]


@pytest.mark.parametrize(
    ("history", "failures", "waits"),
    [(checks.LARGE_CLASS, 1, True), (checks.LARGE_CLASS, 5, False), (checks.LARGE_CLASS // 5, 1, False)],
)
def test_only_a_large_class_gathers_its_ordinary_writes(history, failures, waits):
    add_claims(tallied((0.95, history, history)), now=at(0))
    work(10)
    add_claims(tallied((0.95, 0, failures)), now=at(100))

    def is_left(seconds):
        return Segment.objects.filter(checks.gathering(at(seconds))).exists()

    assert (is_left(102.5), checks.are_behind(at(104)), is_left(103.5)) == (waits, not waits, False)


def test_what_a_batch_has_no_time_for_goes_back_as_it_was(monkeypatch):
    add_claims(SOUND, now=at(0))
    work(10)
    add_claims(INVERTED, now=at(20))
    before = list(Segment.objects.values("news", "attempts", "not_before", "stale_since"))
    monkeypatch.setattr(checks, "BATCH_SECONDS", -1)
    assert checks.check_next(checks.due(at(30)), at(30), checks.BATCH)
    assert list(Segment.objects.values("news", "attempts", "not_before", "stale_since")) == before


def test_a_full_window_knows_its_place_as_it_moves_on(monkeypatch):
    monkeypatch.setattr(drift, "WINDOW", 20)
    total = 0
    for second, n in enumerate([15, 5, 1, 33, 7, 2, 20, 1]):
        add_claims(SOUND[:n], now=at(second * 10))
        work(second * 10 + 5)
        window = windows.read_window(find_segment("bot", "default"), None, windows.Maturity())
        assert window.skipped + len(window.series) == (total := total + n)


def test_the_usual_delay_is_not_swayed_by_the_quick_outcomes_of_the_latest_claims(monkeypatch):
    for start, delay, n in [(0, 1000, 300), (2000, 1, missing.DELAY_SAMPLE)]:
        ids = add_claims([{"confidence": 0.9}] * n, now=at(start)).ids
        add_outcomes([{"id": each, "outcome": True} for each in ids], now=at(start + delay))
    assert missing.usual_delay(find_segment("bot", "default")) == timedelta(seconds=1000)


def test_a_routine_check_closes_a_gate_and_says_so():
    strict = {"gate_rule": "proven", "gate_target": 0.98}
    PolicyOverride.objects.create(values=strict, changed_at=START, changed_by="test")
    add_claims(SOUND, now=at(0))
    work(10), work(20)
    add_claims(tallied((0.95, 0, 1)), now=at(30))
    assert not work(40) | work(50)
    assert not DecisionState.objects.filter(eligible=True).exists()
    assert DecisionEvent.objects.filter(change="revoked").count() == 2


@pytest.mark.parametrize(("news", "ends"), [(SOUND[:1], False), (INVERTED, True)])
def test_a_batch_that_waits_for_a_core_ends_early_only_for_an_alarm(monkeypatch, news, ends):
    add_claims(news, now=at(0))
    monkeypatch.setattr(
        checks, "time", SimpleNamespace(monotonic=count(0, 5).__next__, thread_time=lambda: 0)
    )
    assert checks._batch_timer([], at(10))() == ends


@pytest.mark.parametrize(("version", "records", "reads_of_claims"), [(None, 1, 3), ("v1", 2, 9)])
def test_a_batch_reads_all_but_the_claims_once_for_all_its_classes(version, records, reads_of_claims):
    def queries_for(n, seconds):
        for number in range(n):
            add_claims(SOUND[:1], agent=f"agent {number}", version=version, now=at(seconds))
        with CaptureQueriesContext(connection) as queries, patch.object(decisions, "assess") as in_full:
            taken = checks.check_next(checks.due(at(seconds + 10)).classes(), at(seconds + 10), checks.BATCH)
        assert (len(taken), in_full.called) == (n * records, False)
        return sum(each["sql"].startswith("SELECT") for each in queries)

    if connection.vendor != "postgresql":
        pytest.skip("SQLite reads nothing ahead")
    for number in range(4):
        add_claims(SOUND, agent=f"agent {number}", version=version, now=at(0))
    work(10), work(20), work(30)
    # Each record also asks whether a load is running.
    assert queries_for(4, 40) - queries_for(3, 60) == reads_of_claims + records


def test_a_gate_is_not_opened_on_a_streak_that_was_read_under_an_earlier_policy():
    add_claims(SOUND + tallied((0.95, 0, 2)), now=at(0))
    work(10), work(20)
    add_claims(SOUND[:20], now=at(30))
    carry_over = routine.carry_over

    def overtaken(segment, now):
        carried = carry_over(segment, now)
        assert carried.gate_moves
        PolicyOverride.objects.create(values={"gate_confidence": 0.99}, changed_at=START, changed_by="test")
        return carried

    with patch.object(routine, "carry_over", side_effect=overtaken) as called:
        checks.check_next(checks.due(at(31)), at(31))
    assert called.call_count == 1
    assert not Segment.objects.exclude(failure="").exists()
    assert not DecisionEvent.objects.filter(change="granted").exists()


def test_a_routine_check_follows_a_versions_last_claim_and_an_earlier_one_needs_a_full_check():
    def dates():
        return (
            Segment.with_versions.classes()
            .filter(agent_version="v1")
            .values_list("first_claim_at", "last_claim_at")
            .get()
        )

    add_claims(SOUND, version="v1", now=at(0))
    work(10), work(20), work(30)
    add_claims(SOUND[:1], version="v1", now=at(40))
    assert (work(50) | work(60), dates()) == (set(), (at(0), at(40)))
    add_claims([SOUND[0] | {"claimed_at": at(-100)}], version="v1", now=at(70))
    assert find_segment("bot", "default", "v1").pk in work(80)
    assert dates() == (at(-100), at(40))


def test_a_version_that_only_routine_writes_have_passed_is_retired_within_the_hour():
    week = timedelta(days=7).total_seconds()
    add_claims([row | {"claimed_at": at(30 - week)} for row in SOUND], version="v1", now=at(0))
    add_claims(SOUND, version="v2", now=at(0))
    work(10), work(20), work(30)
    add_claims(SOUND[:1], version="v2", now=at(40))
    work(50), work(60)
    work(3640), work(3650)
    assert set(Segment.with_versions.filter(retired=True).values_list("agent_version", flat=True)) == {"v1"}


def test_a_class_with_no_sample_is_not_searched_for_one_beside_a_class_that_has_one():
    for class_name in ("plain", "sampled"):
        add_claims(tallied((0.9, 1_000, 1_000)), class_=class_name)
    Claim.objects.filter(segment__class_name="sampled").update(sample_rank=0.5)
    plain = find_segment("bot", "plain")
    with connection.cursor() as cursor:
        cursor.execute("ANALYZE monitor_claim")
        with CaptureQueriesContext(connection) as queries:
            assert not has_sample([plain.pk])
        cursor.execute(f"{connection.ops.explain_query_prefix()} {queries[0]['sql']}")
        assert "claim_sample" in str(cursor.fetchall())
