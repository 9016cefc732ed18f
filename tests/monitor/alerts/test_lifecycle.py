"""Acknowledging, silencing and reminding, and who is notified of what."""

from datetime import timedelta

import pytest

from ingest.origin import Origin
from monitor.alerts import actions, lifecycle, periodic
from monitor.core.errors import BadInput
from monitor.models.alerts import Alert, Severity
from monitor.models.ledger import Agent, Load, Segment
from monitor.notifications import channels, outbox
from tests.support.timeline import MILD, SCORED, SUSPICIOUS, alerts, drawn, types

CRITICAL = drawn(100, lambda confidence: confidence < 0.9)


def fix(time):
    actions.mark_fixed(Alert.objects.get(), time.now, "ana", time.now)
    time.deliver()


def refilter(receiver, **options):
    receiver.channel.refresh_from_db()
    channels.change_channel(receiver.channel, channels.Options(**options), "test")


def test_a_critical_alert_sends_a_daily_reminder_until_acknowledged(time, webhook, pagerduty):
    time.story(CRITICAL).tick(hours=23)
    assert types(webhook) == ["opened"]
    periodic.run(time.wait(hours=1).now)
    time.tick(minutes=1).tick(days=1)
    assert types(webhook) == ["opened", "reminder", "reminder"]

    actions.acknowledge(Alert.objects.get(), "ana", time.now)
    time.tick(days=2)
    assert (len(webhook.messages), list(pagerduty.incidents.values())) == (3, ["acknowledged"])
    fix(time)
    assert pagerduty.incidents == {}


def test_a_warning_sends_no_reminder_and_a_rise_needs_acknowledging_again(time, webhook):
    time.story(MILD).tick(days=3)
    assert types(webhook) == ["opened"]
    actions.acknowledge(Alert.objects.get(), "ana", time.now)
    time.story(CRITICAL[:60])
    assert (types(webhook), Alert.objects.get().acknowledged_at) == (["opened", "raised"], None)


def test_a_rise_pages_again_after_the_warning_was_acknowledged(time, pagerduty):
    refilter(pagerduty, min_severity="warning")
    time.story(MILD)
    actions.acknowledge(Alert.objects.get(), "ana", time.now)
    time.deliver()
    assert list(pagerduty.incidents.values()) == ["acknowledged"]
    time.story(CRITICAL[:60])
    assert list(pagerduty.incidents.values()) == ["triggered"]
    fix(time)
    assert pagerduty.incidents == {}


def test_an_incident_ends_though_its_channel_missed_the_rise(time, pagerduty):
    refilter(pagerduty, min_severity="warning")
    time.story(MILD)
    actions.silence(Alert.objects.get(), time.now + timedelta(days=2), "ana", time.now)
    time.story(CRITICAL[:60])
    refilter(pagerduty, min_severity="critical")
    actions.acknowledge(Alert.objects.get(), "ana", time.now)
    time.deliver()
    assert list(pagerduty.incidents.values()) == ["acknowledged"]
    fix(time)
    assert pagerduty.incidents == {}


def test_a_silence_holds_back_a_rise_until_it_expires(time, webhook):
    time.story(MILD)
    actions.silence(Alert.objects.get(), time.now + timedelta(days=2), "ana", time.now)
    time.story(CRITICAL[:60]).tick(hours=47)
    assert types(webhook) == ["opened"]
    time.tick(hours=1).tick(minutes=1)
    assert types(webhook) == ["opened", "raised"]


@pytest.mark.parametrize("days", [-1, 91])
def test_a_silence_must_end(time, days):
    time.story(MILD)
    with pytest.raises(BadInput, match="90 days"):
        actions.silence(Alert.objects.get(), time.now + timedelta(days=days), "ana", time.now)


def test_only_channels_that_got_the_alert_get_its_resolution(time, webhook, slack, pagerduty):
    slack.answer_next(403, "action_prohibited")
    time.story(MILD)
    actions.silence(Alert.objects.get(), time.now + timedelta(days=1), "ana", time.now)
    refilter(webhook, min_severity="critical")
    fix(time)
    assert (types(webhook), slack.messages, pagerduty.requests) == (["opened", "resolved"], [], [])


def test_a_resolution_is_never_sent_before_its_opening(time, pagerduty):
    pagerduty.answer_next(500, times=3)
    time.post(CRITICAL).look()
    fix(time)
    time.tick(minutes=1).tick(minutes=1)
    assert [event["event_action"] for event in pagerduty.messages] == ["trigger", "resolve"]


def test_a_resolution_is_skipped_when_its_opening_failed_permanently(time, webhook):
    webhook.answer_next(400)
    time.post(MILD).look()
    fix(time)
    assert list(webhook.channel.deliveries.order_by("pk").values_list("state", flat=True)) == [
        "failed",
        "skipped",
    ]


def test_resending_an_old_opening_repeats_its_end(time, pagerduty):
    time.story(CRITICAL)
    fix(time)
    channels.resend(pagerduty.channel.deliveries.get(type="alert.opened"), "ana", time.now)
    time.deliver()
    assert (len(pagerduty.messages), pagerduty.incidents) == (4, {})


@pytest.mark.parametrize(
    ("options", "told"),
    [
        ({}, ["warned"]),
        ({"min_severity": "notice"}, ["suspected", "warned"]),
        ({"min_severity": "critical"}, []),
        ({"min_severity": "notice", "agent": "suspected"}, ["suspected"]),
        ({"topics": ["drift"]}, []),
    ],
)
def test_filters(time, webhook, options, told):
    refilter(webhook, **options)
    time.story(SUSPICIOUS, agent="suspected").story(MILD, agent="warned")
    assert [message["data"]["agent"] for message in webhook.messages] == told


def test_archiving_an_agent_closes_its_incident(time, pagerduty):
    time.story(CRITICAL)
    Agent.objects.update(archived_at=time.now)
    time.tick(minutes=1).look()
    assert (alerts(), pagerduty.incidents) == ([("inversion", "critical", "archived")], {})


def test_a_resolution_is_still_sent_after_its_agent_is_deleted(time, webhook, slack):
    slack.rate_limit(seconds=60)
    time.story(MILD)
    lifecycle.resolve_alert(Alert.objects.get(), "retracted", "Deleted.", time.now)
    outbox.keep_pending_deliveries(Segment.objects.values_list("pk", flat=True))
    Agent.objects.all().delete()
    time.tick(minutes=2)
    assert (types(webhook), slack.messages) == (["opened", "resolved"], [])


def announce(time, *severities):
    segment = Segment.objects.classes().get()
    for severity in severities:
        title = "Granted" if severity == Severity.NOTICE else "Revoked"
        outbox.announce(segment, kind="autonomy", severity=severity, title=title, summary="So.", now=time.now)
    time.deliver()


def test_the_last_message_about_a_gate_gives_its_present_state(time, webhook, slack):
    webhook.answer_next(500)
    announce(time.post(SCORED), Severity.NOTICE, Severity.WARNING)
    time.deliver()
    assert [message["data"]["title"] for message in webhook.messages] == ["Granted", "Revoked"]
    assert [message["text"].partition("\n")[0] for message in slack.messages] == ["Revoked in bot / default"]


def test_a_grant_pages_nobody_and_ends_the_incident_of_a_revocation(time, pagerduty):
    refilter(pagerduty, min_severity="warning")
    announce(time.post(SCORED), Severity.NOTICE)
    assert pagerduty.incidents == {}
    announce(time, Severity.WARNING)
    assert list(pagerduty.incidents.values()) == ["triggered"]
    announce(time, Severity.NOTICE)
    assert pagerduty.incidents == {}


def test_resending_an_old_warning_does_not_hide_a_rise_in_the_same_digest(time, slack):
    time.story(MILD).post(CRITICAL[:60]).look()
    channels.resend(slack.channel.deliveries.get(type="alert.opened"), "ana", time.now)
    time.deliver()
    assert slack.messages[-1]["text"].startswith("Now critical")


def test_resending_an_old_grant_leaves_the_incident_of_a_later_revocation_open(time, pagerduty):
    refilter(pagerduty, min_severity="warning")
    announce(time.post(SCORED), Severity.NOTICE, Severity.WARNING)
    channels.resend(pagerduty.channel.deliveries.earliest("pk"), "ana", time.now)
    time.deliver()
    assert list(pagerduty.incidents.values()) == ["triggered"]


def test_a_file_sends_its_revocations_and_keeps_its_grants_for_those_who_take_notices(time, webhook, slack):
    refilter(slack, min_severity="notice")
    time.post(SCORED, origin=Origin("file", load=Load.objects.create(source="history.csv")))
    announce(time, Severity.NOTICE)
    announce(time, Severity.WARNING)
    assert ([message["data"]["severity"] for message in webhook.messages], len(slack.messages)) == (
        ["warning"],
        2,
    )


def test_a_grant_of_autonomy_goes_where_warnings_go(time, webhook, pagerduty):
    announce(time.post(SCORED), Severity.NOTICE)
    assert (types(webhook), pagerduty.requests) == (["segment.autonomy"], [])
    assert webhook.messages[0]["data"]["url"].endswith("?agent=bot&class=default")


def test_a_digest_leaves_out_the_end_of_an_alert_that_a_new_one_has_followed(time, slack, webhook):
    time.story(MILD).wait(seconds=1)
    actions.mark_fixed(Alert.objects.get(), time.now, "ana", time.now)
    time.story(CRITICAL)
    assert types(webhook) == ["opened", "resolved", "opened"]
    assert slack.messages[-1]["text"].startswith("Critical: Inverted confidence")
    assert "Resolved" not in str(slack.messages)


def test_resending_an_ended_alert_repeats_the_one_that_is_open_now(time, slack):
    fix(time.story(MILD).wait(seconds=1))
    time.story(CRITICAL)
    channels.resend(slack.channel.deliveries.get(type="alert.resolved"), "ana", time.now)
    time.deliver()
    assert [message["text"].partition(":")[0] for message in slack.messages[-2:]] == ["Critical"] * 2


def test_a_grant_from_a_file_still_resolves_the_incident_of_a_revocation(time, pagerduty):
    refilter(pagerduty, min_severity="warning")
    announce(time.post(SCORED), Severity.WARNING)
    assert len(pagerduty.incidents) == 1
    announce(time.post(SCORED, origin=Origin("file", load=Load.objects.create())), Severity.NOTICE)
    assert pagerduty.incidents == {}
