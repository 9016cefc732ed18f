from datetime import timedelta

import pytest

from monitor.models.channels import Delivery
from tests.support.production import Production, claims, threshold_events, unchecked

ANSWERS = "above_threshold"


@pytest.mark.one_database
def test_a_threshold_lapses_after_too_many_unchecked_claims_and_comes_back_with_checks(bot):
    assert bot.live(unchecked(499)).reason() == ANSWERS
    assert bot.live(unchecked(1)).reason() == "unwatched"
    assert (bot.gate(), bot.gate(None), bot.budget().reason) == ("unwatched",) * 3
    assert bot.live(claims(9)).load(claims(500)).reason() == "unwatched"
    assert (bot.live(claims(1)).reason(), bot.gate(), bot.gate(None)) == (ANSWERS, "eligible", "eligible")


@pytest.mark.one_database
def test_the_overview_and_the_agent_page_show_a_lapse(bot, signed_in):
    browser = signed_in()
    bot.live(unchecked(500))
    assert "1 of 1 agent needs you now" in browser.get("/").text
    assert "Threshold lapsed in default" in browser.get("/agent?agent=bot").text
    bot.live(claims(10))
    assert "Threshold lapsed" not in browser.get("/").text


def test_checks_below_the_threshold_do_not_watch_it(bot):
    bot.live([*unchecked(500), *claims(3_000, wrong=1_500, confidence=0.5)])
    assert bot.reason() == "unwatched"


def test_each_budget_has_its_own_threshold_watched(bot):
    bot.load(claims(300, wrong=60, confidence=0.8)).live([*unchecked(500), *claims(20, 4, confidence=0.8)])
    assert (bot.reason(), bot.reason(max_error=0.2)) == ("unwatched", ANSWERS)


@pytest.mark.one_database
def test_claims_are_not_unchecked_until_their_usual_delay_has_passed(bot):
    bot.live(unchecked(20)).wait(days=2).check(dict.fromkeys(range(300, 320), True))
    assert bot.live(unchecked(2_000)).settle(days=1).reason() == ANSWERS
    assert bot.settle(days=1, hours=3).reason() == "unwatched"


@pytest.mark.slow
@pytest.mark.one_database
def test_a_busy_agent_whose_reviews_are_done_never_lapses(bot):
    bot.policy(sample_rate=0.01)
    for _ in range(4):
        assert bot.live(unchecked(1_000)).check(dict.fromkeys(bot.drawn(), True)).reason() == ANSWERS
    bot.policy(sample_rate=0.1)
    assert bot.live(unchecked(1_000)).settle(hours=1).reason() == "unwatched"
    assert bot.check(dict.fromkeys(bot.drawn(), True)).reason() == ANSWERS


def test_turning_sampling_on_does_not_end_a_lapse(bot):
    assert bot.live(unchecked(500)).policy(sample_rate=0.1).live(unchecked(100)).reason() == "unwatched"


@pytest.mark.parametrize("policy", [{}, {"sample_rate": 0.5}])
def test_reusing_one_case_id_hides_nothing(bot, policy):
    bot.policy(**policy).live(claims(20)).live(claims(600, case_id="same"))
    assert bot.reason() == "unwatched"


def test_the_checks_that_end_a_lapse_can_withdraw_the_threshold(bot):
    bot.policy(outcomes_are_random=True).live(unchecked(500)).live(claims(10, wrong=8, action="escalate"))
    assert bot.reason() == "over_budget"


@pytest.mark.one_database
def test_repeated_lapses_send_one_message_until_it_has_held_for_a_day(bot):
    bot.add_channel("webhook", "https://hooks.example.com/x")
    for _ in range(3):
        bot.live(unchecked(500)).wait(hours=20).live(claims(10))
    assert threshold_events() == ["lost"]
    bot.settle(days=1)
    messages = Delivery.objects.filter(type="segment.threshold").order_by("pk")
    assert [one.message["title"] for one in messages] == ["Threshold lost", "Threshold restored"]


@pytest.mark.one_database
def test_with_lapses_off_it_warns_once_and_answers(bot):
    bot.policy(max_unchecked=0).live(unchecked(500)).live(unchecked(500))
    assert (bot.reason(), bot.gate(), threshold_events()) == (ANSWERS, "eligible", ["unwatched"])
    assert "Set max_unchecked" in bot.budget().warning
    assert bot.policy(max_unchecked=500).reason() == "unwatched"


@pytest.mark.one_database
def test_old_evidence_lapses_and_fresh_outcomes_below_the_threshold_do_not_renew_it(bot):
    loaded_at = bot.budget().newest_evidence
    assert bot.settle(days=89).reason() == ANSWERS
    bot.live(claims(500, wrong=250, confidence=0.5)).settle(days=1)
    assert (bot.reason(), bot.budget().newest_evidence) == ("evidence_too_old", loaded_at)
    assert threshold_events() == ["lost"]
    assert bot.load(claims(1)).reason() == "evidence_too_old"
    assert bot.live(claims(10)).reason() == ANSWERS


def test_with_no_age_limit_old_evidence_only_warns(db, monkeypatch):
    bot = Production(monkeypatch).policy(threshold_max_age_days=0)
    bot.load(claims(300, claimed_at=bot.now - timedelta(days=700)))
    assert (bot.reason(), "from 2024-04-01" in bot.budget().warning) == (ANSWERS, True)


@pytest.mark.one_database
def test_a_hold_takes_effect_before_any_refresh_and_closes_the_whole_agent_gate(bot):
    bot.policy("bot", "default", hold=True)
    assert (bot.reason(), bot.gate(), bot.gate(None), bot.budget().reason) == ("held",) * 4
    assert bot.settle().policy("bot", "default", hold=False).settle().reason() == ANSWERS
    assert threshold_events() == ["lost", "restored"]


def test_a_hold_applies_to_an_agent_that_has_not_reported(db, monkeypatch):
    bot = Production(monkeypatch).policy(hold=True)
    assert (bot.reason(), bot.gate()) == ("held", "held")


def test_a_caller_cannot_loosen_the_budget_past_the_ceiling(bot):
    bot.load(claims(300, wrong=60, confidence=0.7))
    assert bot.decide(0.7, max_error=0.3).action == "answer"
    decision = bot.policy(max_error_ceiling=0.08).decide(0.7, max_error=0.3)
    assert (decision.action, decision.max_error, bot.budget(0.3).max_error) == ("abstain", 0.08, 0.08)


def test_a_threshold_lost_to_a_tighter_budget_is_announced(bot):
    bot.policy(max_error=0.001).settle().settle()
    assert threshold_events() == ["lost"]
