"""Each version has its own record, and a fault in one does not stop another."""

import pytest

from ingest.housekeeping.agents import set_archived
from ingest.housekeeping.imports import delete_import
from monitor import recompute
from monitor.alerts import actions
from monitor.claims.segments import find_segment
from monitor.models.alerts import Alert
from monitor.models.channels import Delivery
from monitor.models.ledger import Agent, Load, Segment
from monitor.models.snapshots import Snapshot
from tests.support.production import Production, claims, unchecked
from tests.support.timeline import drawn, inverted

pytestmark = pytest.mark.slow

BREACH = claims(40, wrong=16)


@pytest.fixture
def bot(db, monkeypatch):
    """Version v1 is certified at 0.95, and may act alone."""
    bot = Production(monkeypatch)
    bot.add_channel("webhook", "https://hooks.example.com/x")
    return bot.load(claims(300), version="v1")


def reasons(bot, *versions):
    return [bot.reason(version=version) for version in versions]


def gates(bot, *versions):
    return [bot.gate(version=version) for version in versions]


def open_alerts():
    found = Alert.objects.filter(state="open").exclude(severity="notice")
    return sorted(found.values_list("kind", "segment__agent_version"), key=str)


def sent():
    return [(one.message["title"], one.message["agent_version"]) for one in Delivery.objects.order_by("pk")]


def test_a_new_version_earns_its_own_standing(bot):
    assert reasons(bot, "v1", "v2", None) == ["above_threshold", "new_version", "above_threshold"]
    assert (*gates(bot, "v1", "v2"), bot.gate(None, "v2")) == ("eligible", "new_version", "new_version")
    decision = bot.live(unchecked(50), version="v2").decide(version="v2")
    assert (decision.action, decision.threshold, decision.more_outcomes) == ("escalate", None, 59)
    assert decision.earned.value is None
    assert "at least 59 outcomes" in decision.message

    assert bot.load(claims(30), version="v2").decide(version="v2").more_outcomes == 29
    bot.load(claims(100), version="v2")
    assert (bot.reason(version="v2"), bot.gate(version="v2")) == ("above_threshold", "eligible")
    assert bot.budget(version="v2").curve.outcomes == 130
    assert bot.budget().curve.outcomes == 430


@pytest.mark.one_database
def test_an_early_mistake_does_not_write_a_version_off(bot):
    assert bot.live(claims(4, wrong=1), version="v2").reason(version="v2") == "new_version"
    bot.load(claims(400, wrong=60), version="v2")
    assert (bot.reason(version="v2"), bot.budget(version="v2").reason) == (
        "no_certified_threshold",
        "error_too_high",
    )


@pytest.mark.one_database
def test_a_canary_over_its_budget_stops_itself_and_pooled_requests_only(bot):
    bot.load(claims(300), version="v2").live(BREACH, version="v2")
    assert ("budget", "v2") in open_alerts()
    assert {version for _, version in open_alerts()} == {"v2"}
    assert reasons(bot, "v1", "v2", None) == ["above_threshold", "over_budget", "over_budget"]
    assert gates(bot, "v1", "v2", None) == ["eligible", "over_budget", "over_budget"]
    assert (bot.gate(None, "v1"), bot.gate(None)) == ("eligible", "over_budget")
    assert "version v2 has a warning open" in bot.decide().message
    assert {version for title, version in sent() if "granted" not in title} == {"v2"}


@pytest.mark.one_database
def test_marking_a_version_fixed_does_not_let_the_old_pool_vouch_for_it(bot):
    bot.live(BREACH, version="v1")
    actions.mark_fixed(Alert.objects.get(kind="budget"), bot.now, "ana", bot.now)
    bot.settle().load(claims(1_000), version="v1")
    assert reasons(bot, "v1", None) == ["no_certified_threshold", "version_stopped"]
    assert reasons(bot.live(claims(600), version="v1"), "v1", None) == ["above_threshold"] * 2


def test_an_inversion_and_its_restart_belong_to_the_version(bot):
    bot.live(drawn(400, inverted), version="v2")
    assert ("inversion", "v2") in open_alerts()
    assert reasons(bot, "v1", "v2", None) == ["above_threshold", "inverted", "inverted"]
    actions.mark_fixed(Alert.objects.get(kind="inversion"), bot.now, "ana", bot.now)
    assert [each.agent_version for each in Segment.with_versions.exclude(restarted_at=None)] == ["v2"]
    assert bot.settle().budget(version="v1").curve.outcomes == 300


def test_two_sound_versions_of_unlike_strength_are_no_inversion(db, monkeypatch):
    bot = Production(monkeypatch)
    bot.live(claims(300, wrong=15, confidence=0.6), version="v1")
    bot.live(claims(300, wrong=90, confidence=0.9), version="v2")
    assert not Alert.objects.filter(kind="inversion").exists()


def test_claims_with_no_version_answer_for_themselves(bot):
    bot.live(drawn(400, inverted))
    assert ("inversion", None) in open_alerts()
    assert reasons(bot, "v1", None) == ["above_threshold", "inverted"]


@pytest.mark.parametrize("action", ["answer", None])
@pytest.mark.one_database
def test_an_answer_given_by_the_pooled_threshold_is_watched_under_its_version(bot, action):
    bot.live(BREACH, version="v2", action=action)
    assert (("budget", "v2") in open_alerts()) == bool(action)


@pytest.mark.one_database
def test_a_lapsed_version_stops_pooled_requests(bot):
    bot.load(claims(300), version="v2").live(unchecked(600), version="v2").live(claims(20), version="v1")
    assert reasons(bot, "v1", "v2", None) == ["above_threshold", "unwatched", "version_stopped"]
    assert bot.gate() == "version_stopped"


def side_by_side(bot, rounds, **wrong_in_50):
    for _ in range(rounds):
        rows = [
            row | {"version": version}
            for version, wrong in wrong_in_50.items()
            for row in claims(50, wrong, confidence=0.8)
        ]
        bot.post(rows).wait(minutes=1)
    return bot.settle()


@pytest.mark.parametrize(
    ("v1", "v2", "charged"), [(10, 30, ["v2"]), (30, 10, ["v1"]), (25, 25, ["v1", "v2"])]
)
@pytest.mark.one_database
def test_a_drift_is_charged_to_the_version_that_explains_it(bot, v1, v2, charged):
    side_by_side(side_by_side(bot, 16, v1=10), 8, v1=v1, v2=v2)
    assert open_alerts() == [("drift", version) for version in charged]
    assert (bot.budget(version="v1").curve.outcomes == 1_500) == ("v1" not in charged)
    assert bot.reason() == "version_stopped"


@pytest.mark.one_database
def test_a_canarys_drift_does_not_hide_its_baselines(bot):
    side_by_side(side_by_side(bot, 16, v1=10), 4, v2=30)
    side_by_side(bot, 8, v1=30)
    assert open_alerts() == [("drift", "v1"), ("drift", "v2")]


@pytest.mark.parametrize(("wrong", "charged"), [(10, ["v2"]), (30, ["v2", "v3"])])
@pytest.mark.one_database
def test_the_next_version_is_charged_only_if_it_is_bad_too(bot, wrong, charged):
    side_by_side(side_by_side(bot, 16, v1=10), 4, v2=30)
    side_by_side(bot, 6, v3=wrong)
    assert open_alerts() == [("drift", version) for version in charged]


@pytest.mark.one_database
def test_a_fault_spread_over_short_versions_shows_and_spares_the_baseline(bot):
    side_by_side(bot, 16, v1=10)
    for number in range(8):
        bot.post(claims(10, wrong=6, confidence=0.8), version=f"c{number}").post(claims(5), version="v1")
    bot.settle()
    assert {(kind, version[0]) for kind, version in open_alerts()} == {("drift", "c")}
    assert bot.reason(version="v1") == "above_threshold"


@pytest.mark.one_database
def test_a_level_that_was_accepted_is_the_next_versions_baseline(bot):
    side_by_side(side_by_side(bot, 16, v1=10), 4, v1=25)
    actions.accept(Alert.objects.get(kind="drift"), "ana", bot.now)
    side_by_side(bot, 8, v2=25)
    assert open_alerts() == []


def test_a_bad_eval_that_never_ships_pages_nobody(bot):
    bot.live(claims(300), version="v1")
    Delivery.objects.all().delete()
    bot.load(claims(25, wrong=5), version="v2").load(claims(200, wrong=60), version="v3")
    assert (open_alerts(), bot.reason(version="v1"), bot.gate(version="v1")) == (
        [],
        "above_threshold",
        "eligible",
    )
    assert {version for _, version in sent()} <= {None}


def test_a_full_window_of_unsure_claims_is_not_a_new_version(bot):
    assert bot.live(claims(15, confidence=0.5), version="v1").gate(version="v1") == "too_few"


@pytest.mark.one_database
def test_a_retired_version_stops_nothing_and_is_still_stopped_if_it_comes_back(bot):
    bot.live(drawn(120, inverted), version="v2")
    assert bot.settle(days=30).reason() == "inverted"  # time alone retires nothing
    bot.live(claims(3_000), version="v1")
    assert find_segment("bot", "default", "v2").retired
    assert reasons(bot, "v2", None) == ["inverted", "above_threshold"]
    assert bot.live(unchecked(1), version="v2").reason() == "inverted"


@pytest.mark.one_database
def test_old_versions_cost_nothing(bot, monkeypatch, django_assert_num_queries):
    bot.post([row | {"version": f"old-{n}"} for n in range(8) for row in claims(2)]).settle()
    bot.settle(days=8).live(claims(1), version="v1")
    refreshed, refresh = [], recompute.refresh
    monkeypatch.setattr(recompute, "refresh", lambda one, now: refreshed.append(one) or refresh(one, now))
    bot.live(claims(1), version="v1").policy(max_error=0.1).settle()
    assert {each.agent_version for each in refreshed} == {"v1", None}
    with django_assert_num_queries(1):
        bot.decide(version="v1")


def test_one_change_is_one_message(bot):
    bot.live(claims(300), version="v1")
    Delivery.objects.all().delete()
    bot.policy(hold=True).settle()
    assert sorted(sent()) == [("Autonomy revoked", "v1"), ("Threshold lost", "v1")]


@pytest.mark.one_database
def test_deleting_an_import_takes_its_version_along(bot):
    bot.load(claims(300), version="v2").load(drawn(400, inverted), version="v3")
    for load in Load.objects.order_by("-pk")[:2]:
        delete_import(load, "ana")
    Segment.with_versions.update(not_before=bot.now)
    assert reasons(bot.settle(), "v1", "v2", "v3") == ["above_threshold", "new_version", "new_version"]
    assert set(Segment.with_versions.values_list("agent_version", flat=True)) == {None, "v1"}
    assert set(Snapshot.objects.values_list("claims", flat=True)) == {300}
    delete_import(Load.objects.get(), "ana")
    assert not Agent.objects.exists()


@pytest.mark.one_database
def test_archiving_closes_every_version(bot):
    bot.live(drawn(400, inverted), version="v2")
    set_archived(Agent.objects.get(), True, "ana", bot.now)
    assert (open_alerts(), bot.settle().reason(version="v1"), bot.gate(version="v1")) == (
        [],
        *["archived"] * 2,
    )


class TestProbation:
    @pytest.fixture(autouse=True)
    def _inherit(self, bot):
        bot.policy(new_version="inherit").settle()

    @pytest.mark.one_database
    def test_it_borrows_until_it_has_earned_its_own(self, bot):
        decision = bot.decide(version="v2")
        assert (decision.action, decision.reason, decision.inherited) == ("answer", "inherited", True)
        for confidence in (0.95, 0.9, 0.1):
            assert "from version v1. This version is on probation, and not certified" in (
                bot.decide(confidence, version="v2").message
            )
        budget = bot.live(claims(20), version="v2").budget(version="v2")
        assert (budget.certified, budget.inherited.threshold, budget.label) == (None, 0.95, "On probation")
        assert bot.live(claims(80), version="v2").reason(version="v2") == "above_threshold"

    def test_the_gate_is_never_borrowed(self, bot):
        assert bot.gate(version="v2") == "new_version"

    def test_its_very_first_claims_are_watched(self, bot):
        bot.live(BREACH, version="v2")
        assert ("budget", "v2") in open_alerts()
        assert bot.settle().live(unchecked(1), version="v2").reason(version="v2") == "over_budget"
        assert not Alert.objects.filter(resolution="retracted").exists()
        assert bot.reason(version="v1") == "above_threshold"

    def test_a_new_name_does_not_escape_an_alert(self, bot):
        bot.live(BREACH, version="v2")
        assert bot.reason(version="v3") == "new_version"
        assert "version v2 has a warning open" in bot.decide(version="v3").message

    def test_a_person_can_clear_the_way_for_the_next_version(self, bot):
        bot.live(claims(12, wrong=6), version="v2")
        actions.mark_fixed(Alert.objects.get(kind="budget"), bot.now, "ana", bot.now)
        bot.settle().live(claims(5), version="v3")
        assert reasons(bot, "v2", "v3") == ["no_certified_threshold", "inherited"]

    def test_a_new_name_does_not_escape_the_watch(self, bot):
        answered = 0
        while bot.reason(version=f"run-{answered}") == "inherited" and answered < 20:
            bot.live(claims(3, wrong=1), version=f"run-{answered}")
            answered += 1
        assert 1 < answered < 10
        assert open_alerts() == [("budget", f"run-{answered - 1}")]
        assert "Threshold lost" not in {title for title, version in sent() if version}
        assert "earlier versions" in Alert.objects.get(kind="budget").summary

    def test_a_new_name_does_not_escape_a_lapse(self, bot):
        bot.live(unchecked(300), version="v2").live(unchecked(300), version="v3")
        assert reasons(bot, "v3", "v4") == ["unwatched"] * 2

    def test_a_checked_baseline_does_not_hide_an_unchecked_canary(self, bot):
        bot.live(unchecked(600), version="v2").live(claims(50), version="v1")
        assert reasons(bot, "v1", "v2") == ["above_threshold", "unwatched"]

    def test_nothing_is_borrowed_that_is_not_in_force(self, bot):
        assert bot.policy(hold=True).reason(version="v2") == "held"
        assert bot.policy(hold=False).settle(days=91).reason(version="v2") == "new_version"

    def test_an_eval_that_is_over_the_budget_ends_it(self, bot):
        bot.load(claims(100, wrong=10), version="v2")
        decision = bot.decide(version="v2")
        assert (decision.action, decision.inherited) == ("escalate", False)
        assert "its claims were wrong 10%" in decision.message

    def test_it_does_not_last_for_ever(self, bot):
        assert bot.load(claims(200, wrong=10), version="v2").reason(version="v2") == "inherited"
        decision = bot.load(claims(100, wrong=5), version="v2").decide(version="v2")
        assert (decision.action, "probation has ended" in decision.message) == ("escalate", True)


def test_the_first_named_version_borrows_from_the_record_before_it(db, monkeypatch):
    bot = Production(monkeypatch).load(claims(300)).policy(new_version="inherit").settle()
    assert "borrowed from the record of all versions" in bot.decide(version="v2").message
    assert bot.live(BREACH, version="v2").reason(version="v2") == "over_budget"
