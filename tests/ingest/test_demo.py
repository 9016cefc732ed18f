"""Each demo agent gets the verdict, the alerts and the panels that its name promises."""

from datetime import timedelta

import pytest
from django.db import transaction
from django.utils import timezone

from ingest import demo
from ingest.demo.stories import STORIES
from monitor.breakdowns import coverage
from monitor.breakdowns.build import breakdown
from monitor.breakdowns.selection import Selection
from monitor.breakdowns.suspects import rank_suspects
from monitor.claims import freshness
from monitor.claims.comparison import compare_segments
from monitor.claims.segments import find_segment
from monitor.db import heartbeats
from monitor.decisions.budget import evaluate_budget
from monitor.decisions.evidence import class_evidence
from monitor.decisions.gate import gate_for
from monitor.models.alerts import Alert
from monitor.models.ledger import DRAWN, Agent, Claim
from tests.support.records import add_claims, refresh_all
from tests.support.tallies import tallied

pytestmark = [
    pytest.mark.django_db,
    pytest.mark.usefixtures("seeded"),
    pytest.mark.slow,
    pytest.mark.one_database,
]

# The ordering verdict, the level verdict, and the open alerts.
EXPECTED = {
    "demo/calibrated": ("rising", "calibrated", []),
    "demo/overconfident": ("rising", "overconfident", []),
    "demo/flat": ("flat", "overconfident", []),
    "demo/inverted": ("inverted", "overconfident", [("inversion", "critical")]),
    "demo/small-top-bin": ("suspected", "insufficient", [("inversion", "notice")]),
    "demo/drifted": ("rising", "calibrated", [("drift", "critical")]),
    "demo/class-mix": ("class_mix", "overconfident", []),
    "demo/trusted": ("rising", "calibrated", []),
    "demo/versioned": ("rising", "overconfident", [("drift", "critical")]),
}


@pytest.fixture(scope="module")
def seeded(django_db_setup, django_db_blocker):
    """Seeded once, in a transaction that is rolled back after the last test."""
    with django_db_blocker.unblock(), transaction.atomic():
        demo.add(now := timezone.now())
        lags = freshness.lag(now), freshness.report_lag(now)
        refresh_all()
        yield lags
        transaction.set_rollback(True)


def claims_of(name):
    return Selection(find_segment(name))


@pytest.mark.parametrize("name", STORIES)
def test_an_agent_gets_the_verdicts_and_alerts_that_its_name_promises(name):
    aggregate = find_segment(name)
    alerts = Alert.objects.filter(segment__agent=aggregate.agent).values_list("kind", "severity")
    assert (aggregate.snapshot.ordering_verdict, aggregate.snapshot.level_verdict, list(alerts)) == EXPECTED[
        name
    ]
    assert aggregate.agent.synthetic


def test_the_played_days_do_not_make_the_workers_look_behind(seeded):
    assert seeded == (timedelta(), timedelta())


def test_each_class_of_the_class_mix_rises():
    classes = claims_of("demo/class-mix").classes.values()
    assert [segment.snapshot.ordering_verdict for segment in classes] == ["rising", "rising"]


def test_the_trusted_agent_earns_a_threshold_and_the_gate():
    now = timezone.now()
    heartbeats.beat(heartbeats.SWEEP, now)
    assert evaluate_budget(class_evidence("demo/trusted", "refunds", now), None).certified.coverage > 0.8
    assert gate_for("demo/trusted", "refunds", now).eligible
    assert gate_for("demo/trusted", None, now).eligible
    assert not gate_for("demo/inverted", None, now).eligible


def test_the_production_agent_answered_alone_until_its_sample_stopped_it():
    claims = Claim.objects.filter(agent__name="demo/production")
    assert evaluate_budget(class_evidence("demo/production", None, timezone.now())).reason == "over_budget"
    assert claims.filter(action="answer").count() > 800
    assert claims.latest("claimed_at").action == "escalate"
    assert claims.filter(status="volunteered").exists()
    assert 25 < claims.filter(DRAWN, status="pending").count() < 55


def test_the_versioned_agent_has_a_retired_version_one_in_production_and_a_worse_canary():
    v1, v2, v3 = (find_segment("demo/versioned", None, name) for name in ("v1", "v2", "v3"))
    assert [one.retired for one in (v1, v2, v3)] == [True, False, False]
    assert Alert.objects.get(segment__agent=v3.agent).version == "v3"
    budgets = [
        evaluate_budget(class_evidence("demo/versioned", None, timezone.now(), v)) for v in ("v2", "v3")
    ]
    assert [budget.reason for budget in budgets] == ["certified", "error_too_high"]
    result = compare_segments(v2, v3)
    assert (result["verdict"], result["pairs"]) == ("worse", 400)


def test_there_are_claims_in_every_status_and_fifty_pending():
    counts = find_segment("demo/calibrated").snapshot.report["counts"]
    assert [name for name, count in counts.items() if not count] == ["sampled"]
    assert counts["pending"] >= 50


@pytest.mark.parametrize(
    ("name", "leads"),
    [
        ("demo/overconfident", [("dialect", "bigquery")]),
        ("demo/drifted", [("model", "v2")]),
        ("demo/calibrated", []),
        ("demo/flat", []),
    ],
)
def test_only_the_planted_tags_are_named(name, leads):
    assert [(lead.key, lead.group["name"]) for lead in rank_suspects(claims_of(name)).ranked] == leads


def test_the_overconfident_agent_shows_what_is_never_checked():
    claims = claims_of("demo/overconfident")
    assert breakdown(claims, "verified")["classes_without_checks"] == ["chart"]
    assert coverage.coverage(claims).bias
    assert 0.1 < coverage.self_reported(claims)["value"] < 0.4
    assert coverage.waiting(claims).count == 3
    assert not coverage.coverage(claims_of("demo/calibrated")).bias


def test_the_flat_agents_views_and_signals_beat_its_confidence():
    views, signals = (breakdown(claims_of("demo/flat"), by) for by in ("views", "signals"))
    assert (views["agreement"]["verdict"], views["pairs"][0]["rubber_stamps"]) == ("better", False)
    assert signals["blend"]["signals"] == ["consistency", "retrieval"]
    assert signals["blend"]["against_best_single"]["verdict"] == "better"


def test_the_inverted_agent_has_a_weak_part_a_blind_spot_and_a_rubber_stamp():
    claims = claims_of("demo/inverted")
    assert breakdown(claims, "parts")["groups"][0]["name"] == "cause"
    assert breakdown(claims, "candidates")["most_missing"][0]["answer"] == "network"
    views = breakdown(claims, "views")
    assert (views["pairs"][0]["rubber_stamps"], views["agreement"]["verdict"]) == (True, "uninformative")


def test_adding_the_demo_again_changes_nothing_and_removing_it_keeps_real_agents():
    add_claims(tallied((0.9, 1, 2)), agent="demo/real")
    claims = Claim.objects.count()
    assert (demo.add(timezone.now()), Claim.objects.count()) == (0, claims)
    assert demo.remove("test") > len(STORIES)
    assert (list(Agent.objects.values_list("name", flat=True)), Claim.objects.count()) == (["demo/real"], 2)
