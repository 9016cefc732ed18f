from datetime import timedelta
from unittest.mock import patch

import pytest
from django.utils import timezone

from ingest.origin import Origin
from ingest.write.news import LARGE_BATCH
from monitor import recompute
from monitor.claims import freshness, reports
from monitor.claims.reports import compute_report
from monitor.claims.segments import find_segment
from monitor.db import heartbeats
from monitor.models.alerts import Alert
from monitor.models.ledger import Load, Segment
from monitor.models.snapshots import Snapshot
from monitor.stats import ordering
from monitor.work import reports as report_queue
from tests.support.records import add_claims, add_outcomes, fresh_report
from tests.support.tallies import tallied

pytestmark = pytest.mark.django_db

INVERTED = tallied((0.6, 45, 50), (0.95, 10, 50))
START = timezone.now()


def at(seconds):
    return START + timedelta(seconds=seconds)


def drain(seconds):
    """Runs the workers at that moment, and returns how many refreshes they made."""
    return sum(iter(lambda: recompute.refresh_due(at(seconds)), False))


def claims_seen(agent="bot", class_name="default"):
    return Snapshot.objects.get(segment=find_segment(agent, class_name)).claims


def during_the_next_report(monkeypatch, act):
    real = compute_report

    def report(*args, **options):
        monkeypatch.setattr(report_queue, "compute_report", real)
        computed = real(*args, **options)
        act()
        return computed

    monkeypatch.setattr(report_queue, "compute_report", report)


def test_a_burst_of_writes_is_one_refresh_of_the_class_and_one_of_the_agent():
    for _ in range(5):
        add_claims(tallied((0.9, 1, 1)), now=at(1))
    assert (drain(1.1), drain(2), drain(100)) == (0, 2, 0)
    assert claims_seen() == claims_seen(class_name=None) == 5


def test_a_late_outcome_changes_its_own_month_and_touches_no_other_segment():
    add_claims([{"id": "january", "claimed_at": "2026-01-10", "confidence": 0.9}], now=at(1))
    add_claims(tallied((0.9, 1, 1)), class_="other", now=at(1))
    add_claims(tallied((0.9, 1, 1)), agent="other", now=at(1))
    drain(2)
    add_outcomes([{"id": "january", "outcome": False, "checked_at": "2026-03-10"}], now=at(100))
    drain(101)

    refreshed = Snapshot.objects.filter(computed_at__gte=at(101))
    assert sorted(str(each.segment) for each in refreshed) == ["bot", "bot / default"]
    february = START.replace(year=2026, month=2, day=1)
    assert fresh_report(find_segment("bot"), until=february)["hold_rate"] == 0


def test_a_repeat_asks_for_no_refresh():
    for moment in (1, 100):
        add_claims([{"id": 1, "confidence": 0.9, "outcome": True}], now=at(moment))
        refreshes = drain(moment + 1)
    assert refreshes == 0


def test_a_write_during_a_refresh_is_not_forgotten(monkeypatch):
    add_claims(tallied((0.9, 1, 1)), now=at(1))
    during_the_next_report(monkeypatch, lambda: add_claims(tallied((0.9, 1, 1)), now=at(2)))
    drain(2)
    assert (claims_seen(), freshness.is_stale(find_segment("bot"))) == (1, True)
    drain(100)
    drain(200)
    assert (claims_seen(), freshness.is_stale(find_segment("bot"))) == (2, False)


def test_an_overtaken_worker_adds_no_alert_and_no_older_snapshot(monkeypatch):
    def overtake():
        drain(3)
        assert not Snapshot.objects.filter(segment__class_name="default").exists()  # the lease still holds
        add_claims(tallied((0.9, 1, 1)), now=at(3))
        drain(60)

    add_claims(INVERTED, now=at(1))
    during_the_next_report(monkeypatch, overtake)
    recompute.refresh_due(at(2))
    assert (claims_seen(), Alert.objects.count()) == (101, 1)


def test_a_persons_change_voids_the_refresh_in_flight(monkeypatch):
    add_claims(tallied((0.9, 1, 1)), now=at(1))
    segment = find_segment("bot", "default")
    during_the_next_report(monkeypatch, lambda: freshness.interrupt(segment, at(2)))
    recompute.refresh_due(at(2))
    assert not Snapshot.objects.exists()
    assert (drain(2), claims_seen()) == (2, 1)


def test_a_failing_segment_is_shown_blocks_no_other_and_recovers(monkeypatch, api, signed_in):
    add_claims(tallied((0.9, 1, 1)), agent="broken", now=at(1))
    add_claims(tallied((0.9, 1, 1)), now=at(1))
    during_the_next_report(monkeypatch, lambda: 1 / 0)
    drain(2)

    segments = api.get("/api/v1/segments").json()["results"]
    assert [(each["agent"], each["failing"]) for each in segments] == [("broken", True), ("bot", False)]
    assert "calibsite_segments_failing 1.0" in api.get("/metrics").text
    assert "failing" in signed_in().get("/").text.lower()
    assert (claims_seen(), drain(3)) == (1, 0)
    drain(60)
    assert (claims_seen("broken"), Segment.objects.exclude(failure="").count()) == (1, 0)


def test_alerts_wait_for_a_load_until_its_lease_runs_out():
    add_claims(INVERTED, now=at(1), origin=Origin("file", load=Load.objects.create(source="file")))
    drain(2)
    assert (claims_seen(), Alert.objects.count()) == (100, 0)
    drain(2 + Load.LEASE.total_seconds())
    assert Alert.objects.get().severity != "notice"


def test_the_periodic_job_runs_once_a_period():
    turns = [
        heartbeats.start_if_due("job", timedelta(seconds=60), at(second)) for second in (0, 0, 59, 60, 61)
    ]
    assert turns == [True, False, False, True, False]


def test_stopped_workers_show_on_pages_and_in_the_probes(api, client, signed_in):
    def seen():
        banner = "background work" in signed_in("viewer").get("/alerts").text.lower()
        ready = client.get("/readyz")
        return (
            banner,
            ready.status_code,
            ready.json()["workers"],
            "workers_up 1.0" in api.get("/metrics").text,
        )

    heartbeats.beat(heartbeats.SWEEP, timezone.now() - timedelta(minutes=2))
    assert seen() == (True, 503, "stopped", False)
    assert client.get("/healthz").status_code == 200
    heartbeats.beat(heartbeats.SWEEP, timezone.now())
    assert seen() == (False, 200, "ok", True)


def test_a_refresh_permutes_once_and_reads_a_one_class_agent_once():
    add_claims(INVERTED, now=at(1))
    ordering._null_distribution.cache_clear()
    with (
        patch.object(ordering, "permuted_sums", wraps=ordering.permuted_sums) as permute,
        patch.object(reports, "as_series", wraps=reports.as_series) as read,
    ):
        assert drain(2) == 2
    assert (permute.call_count, read.call_count) == (1, 1)
    aggregate = find_segment("bot")
    assert aggregate.snapshot.report == fresh_report(aggregate)
    assert aggregate.decision_state.track_record == find_segment("bot", "default").decision_state.track_record


def test_an_aggregate_does_not_copy_a_class_that_has_not_been_refreshed_since():
    add_claims(tallied((0.9, 1, 1)), now=at(1))
    drain(2)
    add_claims(tallied((0.9, 1, 1)), now=at(3))
    recompute.refresh(find_segment("bot"), at(4))
    assert (claims_seen(), claims_seen(class_name=None)) == (1, 2)


def test_results_of_an_earlier_format_are_recomputed_for_idle_agents_after_new_writes(api):
    add_claims(tallied((0.9, 1, 1)), agent="idle", now=at(1))
    drain(2)
    Snapshot.objects.update(format=Snapshot.FORMAT - 1, claims=0)
    add_claims(tallied((0.9, 1, 1)), now=at(10))

    def stale():
        listed = [
            api.get(f"/api/v1/{name}?agent=idle").json()["results"][0] for name in ("agents", "segments")
        ]
        return [each["stale"] for each in (*listed, api.get("/api/v1/report?agent=idle").json())]

    assert stale() == [True] * 3
    assert recompute.refresh_due(at(11))
    assert (claims_seen(), claims_seen("idle")) == (1, 0)
    drain(20), drain(30)
    assert (claims_seen("idle"), claims_seen("idle", None), drain(100)) == (1, 1, 0)
    assert stale() == [False] * 3


@pytest.mark.one_database
def test_a_class_waits_for_a_pause_in_large_batches_but_not_for_ever():
    checked = []
    for second in range(10):
        add_claims([{"confidence": 0.9}] * LARGE_BATCH, now=at(second))
        add_claims([{"confidence": 0.9}], agent="other", now=at(second))
        drain(second + 0.5)
        checked.append(find_segment("bot", "default").stale_since is None)
        assert second or claims_seen("other") == 1
    assert checked.index(True) == 7
