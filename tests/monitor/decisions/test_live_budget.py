from datetime import timedelta

import pytest

from ingest.origin import Origin
from monitor.alerts import actions
from monitor.claims.segments import find_segment
from monitor.decisions.gate import gate_for
from monitor.models.alerts import Alert
from monitor.models.channels import Delivery
from monitor.models.decisions import Certification
from tests.support.production import claims, threshold_events, unchecked
from tests.support.timeline import alerts

BREACH = claims(40, wrong=16)


def budget_alerts():
    return [state for _, _, state in alerts(kind="budget")]


def sent(kind="budget"):
    return [one.message["title"] for one in Delivery.objects.order_by("pk") if one.message["kind"] == kind]


@pytest.mark.one_database
def test_answers_over_the_budget_withdraw_the_threshold_and_close_the_gate(bot):
    bot.add_channel("webhook", "https://hooks.example.com/x")
    assert (bot.reason(), bot.gate()) == ("above_threshold", "eligible")
    bot.live(BREACH)
    assert (bot.reason(), bot.reason(max_error=0.5), bot.gate(), bot.gate(None)) == ("over_budget",) * 4
    assert (bot.decide().action, bot.decide().threshold, bot.budget().reason) == (
        "escalate",
        None,
        "over_budget",
    )
    assert "against a budget of 5%" in Alert.objects.get(kind="budget").summary
    assert sent() == ["Critical: Over the error budget"]
    assert threshold_events() == ["lost"]
    assert bot.decide().earned.value < 0.96  # the failures still count toward what a claim is worth
    assert Certification.objects.exclude(threshold=None).get().withdrawn_at


def test_answers_within_the_budget_raise_nothing(bot):
    bot.live(claims(2_000, wrong=100))
    assert budget_alerts() == []


@pytest.mark.parametrize(
    "fields", [{"confidence": 0.9}, {"action": "escalate"}, {"verified": False}, {"volunteered": True}]
)
def test_claims_that_were_not_answered_or_do_not_count_are_not_watched(bot, fields):
    bot.live([row | fields for row in BREACH])
    assert budget_alerts() == []


def test_a_loaded_file_is_not_watched(bot):
    bot.load(BREACH)
    assert budget_alerts() == []


def test_a_claim_is_judged_by_the_budget_in_force_when_it_arrived(bot):
    bot.policy(max_error=0.5).settle().live(unchecked(40)).policy(max_error=0.05).settle()
    bot.check({300 + index: row["outcome"] for index, row in enumerate(BREACH)})
    assert budget_alerts() == []


@pytest.mark.slow
@pytest.mark.one_database
def test_only_later_live_claims_certify_it_again(bot):
    bot.add_channel("webhook", "https://hooks.example.com/x")
    before = bot.now
    bot.live(BREACH).load(claims(3_000)).live(claims(500, claimed_at=before - timedelta(days=3)))
    assert (bot.reason(), bot.gate(), bot.budget().curve.outcomes) == ("over_budget", "over_budget", 0)
    bot.live(claims(30))
    assert bot.reason() == "over_budget"
    bot.live(claims(170))
    assert (bot.reason(), budget_alerts()) == ("above_threshold", ["recovered"])
    assert sent() == ["Critical: Over the error budget", "Resolved: Over the error budget"]

    bot.live(BREACH)
    assert (bot.reason(), budget_alerts()) == ("over_budget", ["recovered", "open"])


@pytest.mark.one_database
def test_marking_it_fixed_drops_the_claims_before_the_fix_and_certifies_nothing(bot):
    bot.add_channel("webhook", "https://hooks.example.com/x")
    bot.live(BREACH).live(claims(200, wrong=80))
    actions.mark_fixed(Alert.objects.get(kind="budget"), bot.now, "ada", bot.now)
    bot.settle().load(claims(3_000))
    assert (bot.reason(), bot.gate()) == ("no_certified_threshold", "below_target")
    bot.live(claims(100))
    assert (bot.reason(), budget_alerts()) == ("above_threshold", ["fixed"])
    assert sent()[-1] == "Threshold restored"


@pytest.mark.one_database
def test_a_file_loaded_before_the_alert_does_not_reopen_the_gate(bot):
    bot.live(unchecked(40)).load(claims(300)).check(
        {300 + at: row["outcome"] for at, row in enumerate(BREACH)}
    )
    actions.mark_fixed(Alert.objects.get(kind="budget"), bot.now, "ada", bot.now)
    assert not bot.settle().decide().threshold
    assert bot.gate() in ("below_target", "warning_open")
    assert gate_for("bot", "default", bot.now).tally.held < 15
    assert "only claims since 2026-03-02" in bot.budget().message


def test_complaints_after_an_eval_make_the_report_selective(bot):
    bot.live([*claims(40, wrong=40), *unchecked(760)])
    assert find_segment("bot").snapshot.report["selective"]


def test_corrections_retract_it(bot):
    bot.live(BREACH)
    bot.check(dict.fromkeys(range(300, 340), True), checked_at=bot.now)
    assert (bot.reason(), budget_alerts()) == ("above_threshold", ["retracted"])


def test_failures_that_are_reported_first_wait_for_the_successes(bot):
    bot.live(unchecked(50)).wait(days=1).check(dict.fromkeys(range(300, 350), True))
    bot.live(unchecked(400)).wait(hours=1).check(dict.fromkeys(range(350, 750, 40), False))
    bot.wait(hours=22).check({pk: True for pk in range(350, 750) if pk % 40 != 30}).settle(hours=2)
    assert budget_alerts() == []


def test_failures_sent_with_their_claims_are_weighed_against_young_successes(bot):
    bot.live(unchecked(50)).wait(days=1).check(dict.fromkeys(range(300, 350), True))
    bot.post([*unchecked(401), *claims(10, wrong=10)]).check(dict.fromkeys(range(350, 750), True))
    assert budget_alerts() == []


def test_complaints_alone_give_a_selective_warning_that_still_stops_the_answering(bot):
    bot.live([*claims(8, wrong=8), *unchecked(400)])
    alert = Alert.objects.get(kind="budget")
    assert (alert.severity, alert.selective, bot.reason()) == ("warning", True, "over_budget")
    bot.check(dict.fromkeys(range(308, 708), True))
    assert (bot.reason(), budget_alerts()) == ("above_threshold", ["retracted"])


@pytest.mark.parametrize(("wrong", "policy"), [(100, {}), (8, {"outcomes_are_random": True})])
def test_a_breach_that_unchecked_claims_cannot_explain_is_not_selective(bot, wrong, policy):
    bot.policy(**policy).live([*claims(wrong, wrong=wrong), *unchecked(300)])
    alert = Alert.objects.get(kind="budget")
    assert (alert.severity, alert.selective) == ("critical", False)


def test_under_sampling_complaints_raise_nothing_and_reviews_do(bot):
    bot.policy(sample_rate=0.1).live(unchecked(400))
    drawn = bot.drawn()
    bot.check({pk: False for pk in range(300, 700, 4) if str(pk) not in drawn})
    assert alerts() == []
    bot.check({pk: index % 2 for index, pk in enumerate(drawn)})
    assert bot.reason() == "over_budget"


def test_cannot_tell_counts_against_a_threshold_and_a_gate_but_raises_no_alert(bot):
    bot.policy(sample_rate=1.0).live(unchecked(100)).check(dict.fromkeys(bot.drawn()))
    assert (bot.reason(), bot.gate(), alerts()) == ("no_certified_threshold", "below_target", [])
    assert bot.budget(0.5).cannot_tell == 100


def test_coverage_is_of_all_claims_and_not_of_the_checked_ones(bot):
    bot.live([*unchecked(600, confidence=0.5), *claims(100)])
    assert bot.budget().certified.coverage == pytest.approx(0.4)


def test_a_threshold_can_refuse_self_reports(bot):
    bot.live(claims(200, confidence=0.94), origin=Origin(sent_by="bot", independent=False))
    assert (bot.budget().certified.threshold, bot.budget().self_reported) == (0.94, 200)
    assert bot.policy(threshold_trusts_self_reports=False).decide(0.94).action == "escalate"
    assert (bot.settle().budget().certified.threshold, bot.budget().self_reported) == (0.95, 0)


def test_the_pages_of_a_budget_alert(bot, signed_in):
    browser = signed_in()
    bot.live(BREACH)
    page = browser.get(Alert.objects.get(kind="budget").get_absolute_url()).text
    assert "Answered" in page
    assert "It has been fixed" in page
    assert "Withdrawn" in browser.get("/decisions?agent=bot").text
