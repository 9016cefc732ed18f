import threading
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import Mock

import pytest
from django.db import connection

from monitor.alerts import lifecycle
from monitor.alerts.evidence import AlertContent
from monitor.core.errors import BadInput
from monitor.models.alerts import Alert
from monitor.models.channels import Channel, Delivery
from monitor.models.ledger import Segment
from monitor.notifications import channels, delivery, outbox, transports
from monitor.notifications.channels import broken_channels
from monitor.notifications.transports.errors import SendFailed
from tests.support.services import wait_for
from tests.support.timeline import MILD, types


def states(receiver):
    return list(receiver.channel.deliveries.order_by("pk").values_list("state", flat=True))


def open_alert(time, agent):
    time.post([{"confidence": 0.9}], agent=agent)
    segment = Segment.objects.classes().get(agent__name=agent)
    lifecycle.open_alert(segment, "inversion", AlertContent("warning", "It is inverted.", {}), time.now)


@pytest.mark.slow
@pytest.mark.one_database
def test_sixty_segments_that_invert_together_are_one_digest(time, slack, smtp):
    for number in range(60):
        time.post(MILD, agent=f"{number} " + "&" * 250, class_="<" * 255)
    time.look()
    time.deliver()
    (digest,), (mail,) = slack.messages, smtp.messages
    assert digest["text"].startswith("60 updates: 60 warnings")
    assert "40 more left out" in digest["blocks"][-2]["text"]["text"]
    assert mail.get_body(["plain"]).get_content().count("Warning: Inverted confidence") == 60


def test_a_digest_waits_for_a_pause_up_to_a_limit(time, slack):
    for number in range(15):
        open_alert(time, f"agent {number}")
        assert slack.messages == []
        delivery.deliver_due(time.wait(seconds=2).now)
    assert len(slack.messages) == 1


def test_a_webhook_does_not_wait(time, webhook):
    open_alert(time, "bot")
    assert delivery.deliver_due(time.now)
    assert types(webhook) == ["opened"]


def test_an_alert_goes_ahead_of_waiting_gate_changes_which_keep_their_order(
    time, webhook, slack, monkeypatch
):
    monkeypatch.setattr(delivery, "BATCH_DELIVERIES", 4)
    time.post([{"confidence": 0.9}], agent="busy")
    titles = [f"Change {number}" for number in range(6)]
    for title in titles:
        news = {"kind": "autonomy", "severity": "warning", "title": title, "summary": "", "now": time.now}
        outbox.announce(Segment.objects.classes().get(), **news)
    open_alert(time, "bot")
    time.deliver()
    first, *rest = webhook.messages
    assert (first["type"], [each["data"]["title"] for each in rest]) == ("alert.opened", titles)
    assert "It is inverted." in str(slack.messages[0])


def test_retry_after_is_obeyed_and_the_message_arrives_once(time, slack):
    slack.rate_limit(seconds=30)
    open_alert(time, "bot")
    assert delivery.deliver_due(time.wait(seconds=3).now)
    assert not delivery.deliver_due(time.wait(seconds=29.9).now)
    time.tick(seconds=20).tick(hours=1)
    assert (len(slack.requests), len(slack.messages), states(slack)) == (2, 1, ["sent"])


def test_a_channel_that_is_down_backs_off_shows_as_broken_and_catches_up(time, smtp, slack):
    smtp.stop()
    open_alert(time, "bot")
    for _ in range(20):
        time.deliver().wait(seconds=15)
    assert (len(slack.messages), broken_channels()) == (1, [smtp.channel])
    assert smtp.channel.deliveries.get().attempts in (8, 9)
    smtp.start()
    time.tick(minutes=3)
    assert (len(smtp.messages), broken_channels()) == (1, [])


def test_a_message_is_given_up_after_three_days(time, webhook):
    webhook.answer_next(503, times=2)
    open_alert(time, "bot")
    assert delivery.deliver_due(time.now)
    time.tick(days=3)
    assert states(webhook) == ["failed"]


def test_a_message_that_keeps_failing_makes_way_for_others(time, webhook):
    webhook.answer_next(500)
    open_alert(time, "first")
    open_alert(time, "second")
    time.deliver().deliver()
    assert [message["data"]["agent"] for message in webhook.messages] == ["second", "first"]
    assert webhook.requests[0].headers["webhook-id"] == webhook.requests[2].headers["webhook-id"]


def test_a_permanent_error_breaks_the_channel_until_a_message_arrives(time, slack):
    slack.answer_next(404, "channel_not_found")
    open_alert(time, "bot")
    time.deliver().tick(hours=1)
    assert (states(slack), broken_channels()[0].broken_reason) == (["failed"], "HTTP 404 channel_not_found")
    channels.resend(Delivery.objects.get(), "ana", time.now)
    time.deliver()
    assert (states(slack), broken_channels()) == (["failed", "sent"], [])


def test_gone_disables_a_webhook_until_a_test_passes(time, webhook):
    webhook.answer_next(410)
    open_alert(time, "first")
    open_alert(time, "second")
    time.deliver()
    assert (len(webhook.requests), states(webhook)) == (1, ["failed", "failed"])
    with pytest.raises(BadInput, match="disabled"):
        channels.resend(Delivery.objects.first(), "ana", time.now)
    channels.send_test(Channel.objects.get(), "ana", time.now)
    assert not Channel.objects.get().disabled


@pytest.mark.parametrize("failure", [SendFailed("410", gone=True), SendFailed("429", retry_after=3600)])
def test_a_failure_at_the_old_target_does_not_break_the_new_one(time, webhook, failure):
    open_alert(time, "bot")
    in_flight = Channel.objects.get()
    channels.change_channel(Channel.objects.get(), channels.Options(), "ana", target=webhook.url)
    in_flight.target += "&old"
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(
            transports.TRANSPORTS, "webhook", transports.Transport(Mock(side_effect=failure), False)
        )
        delivery.attempt(in_flight, list(Delivery.objects.all()), lambda: time.now)
    time.deliver()
    assert (types(webhook), broken_channels()) == (["opened"], [])


def test_a_worker_killed_in_mid_send_loses_nothing(time, webhook):
    open_alert(time, "bot")
    Channel.objects.update(leased_until=time.now + delivery.LEASE)
    assert not delivery.deliver_due(time.wait(seconds=9).now)
    assert delivery.deliver_due(time.wait(seconds=1).now)
    assert types(webhook) == ["opened"]


def test_a_send_that_never_ends_is_abandoned(time, webhook, monkeypatch):
    monkeypatch.setattr(delivery, "DEADLINE_SECONDS", 0)
    monkeypatch.setattr(delivery, "HEARTBEAT_SECONDS", 0.01)
    release = threading.Event()
    monkeypatch.setitem(
        transports.TRANSPORTS, "webhook", transports.Transport(lambda *_: release.wait(), False)
    )
    open_alert(time, "bot")
    delivery.deliver_due(time.now)
    release.set()
    assert (states(webhook), Delivery.objects.get().answer) == (["waiting"], "No answer in 0 s")


@pytest.mark.django_db(transaction=True)
def test_a_slow_channel_keeps_its_lease_and_holds_up_no_other(time, webhook, slack, monkeypatch):
    monkeypatch.setattr(delivery, "HEARTBEAT_SECONDS", 0.02)
    release, respond = threading.Event(), webhook.respond
    webhook.respond = lambda request: webhook.contacted.set() or (release.wait(30) and respond(request))
    open_alert(time, "bot")

    def work():
        try:
            return delivery.deliver_due(time.now)
        finally:
            connection.close()

    with ThreadPoolExecutor() as pool:
        slow = pool.submit(work)
        assert webhook.contacted.wait(30)
        first_lease_ends = Channel.objects.get(pk=webhook.channel.pk).leased_until
        wait_for(Channel.objects.filter(leased_until__gt=first_lease_ends).exists, "the lease to be renewed")
        assert delivery.deliver_due(first_lease_ends)
        assert not delivery.deliver_due(first_lease_ends)
        assert (len(slack.messages), states(webhook)) == (1, ["waiting"])
        release.set()
        assert slow.result()
    assert (len(webhook.requests), states(webhook)) == (1, ["sent"])


def resolve_open_alert(time, agent):
    alert = Alert.objects.get(state="open", segment__agent__name=agent)
    lifecycle.resolve_alert(alert, "recovered", "It recovered.", time.now)


def test_a_digest_logs_the_messages_of_a_replaced_alert_as_skipped(time, slack):
    open_alert(time, "bot")
    resolve_open_alert(time, "bot")
    open_alert(time, "bot")
    time.deliver()
    assert (states(slack), len(slack.messages)) == (["skipped", "skipped", "sent"], 1)
    assert (
        Delivery.objects.earliest("pk").answer
        == f"Not sent: replaced by alert {Alert.objects.latest('pk').pk}"
    )


def test_an_alert_that_opens_and_ends_within_a_digest_counts_as_resolved(time, smtp):
    for agent in ("brief", "second", "third"):
        open_alert(time, agent)
    resolve_open_alert(time, "brief")
    time.deliver()
    (mail,) = smtp.messages
    assert mail["Subject"] == "[Calibsite] 3 updates: 2 warnings and 1 resolved"
    assert "It is inverted. It has since ended. It recovered." in mail.get_body(["plain"]).get_content()
