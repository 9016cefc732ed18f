import json
import re

import pytest
from standardwebhooks import Webhook, WebhookVerificationError

from monitor.alerts import actions
from monitor.models.access import AuditEntry
from monitor.models.alerts import Alert
from monitor.notifications import channels, transports
from monitor.notifications.channels import broken_channels
from monitor.notifications.transports.webhook import new_secret
from tests.support.records import refresh_all
from tests.support.tallies import tallied
from tests.support.timeline import MILD, SUSPICIOUS, drawn

NAMES = [
    "<!channel> a&b @here",
    "<script>",
    "<a href=x>",
    "a\r\nBcc: b@example.com",
    "=?utf-8?q?a=0Ab?=",
    "é😀",
]


def bodies(mail):
    return [mail.get_body([form]).get_content() for form in ("plain", "html")]


def test_messages_say_which_agent_bins_rates_and_counts_and_link_to_the_page(time, slack, smtp, webhook):
    time.story(MILD, agent="triage", class_="disk")
    (mail,) = smtp.messages
    url = webhook.messages[0]["data"]["url"]
    assert re.fullmatch(r"https://calibsite\.test/alerts/\d+", url)
    assert mail["Subject"] == "[Calibsite] Warning: Inverted confidence in triage / disk"
    for text in [*bodies(mail), slack.messages[0]["text"], json.dumps(slack.messages[0]["blocks"])]:
        for part in [
            "triage / disk",
            "0.95 to 0.99 held 33% (n=15, 95% interval 15% to 58%)",
            "0.60 to 0.70",
            url,
        ]:
            assert part in text


def test_an_email_draws_the_diagram_with_nothing_to_fetch(time, smtp):
    time.story(MILD)
    text, html = bodies(smtp.messages[0])
    assert re.search(r"#{7}\.{13}  0\.95–0\.99: stated 95%, held 33% .* <- inverted", text)
    assert re.findall(r'presentation" width="(\d+)%', html) == ["60", "93", "95", "33"]
    assert "<img" not in html


def test_the_email_of_a_notice_says_possibly_inverted(time, smtp):
    channels.change_channel(smtp.channel, channels.Options(min_severity="notice"), "test")
    time.story(SUSPICIOUS)
    text, html = bodies(smtp.messages[0])
    assert "<- possibly inverted" in text
    assert "◆ possibly inverted" in html


@pytest.mark.parametrize("name", NAMES)
def test_a_name_stays_text_and_pings_nobody(time, slack, smtp, webhook, name):
    time.story(MILD, agent=name, class_=name)
    (mail,), (message,) = smtp.messages, slack.messages
    assert slack.pings == []
    assert "<" not in message["text"] + message["blocks"][0]["text"]["text"]
    assert (mail["Bcc"], mail["To"]) == (None, "on-call@example.com")
    assert " ".join(name.split()).replace("=?", "= ?") in mail["Subject"]
    assert not re.search("<script|<a href=x|<!channel", bodies(mail)[1])
    assert webhook.messages[0]["data"]["agent"] == name


def test_the_longest_names_fit_every_protocol(time, slack, smtp, webhook, pagerduty):
    time.story(drawn(100, lambda confidence: confidence < 0.9), agent="&" * 255, class_="😀" * 255)
    assert [len(receiver.messages) for receiver in (slack, smtp, webhook, pagerduty)] == [1] * 4
    assert "blocks" in slack.messages[0]


def test_slack_gets_plain_text_when_it_refuses_the_blocks(time, slack):
    slack.answer_next(400, "invalid_blocks")
    time.story(MILD)
    assert "blocks" not in slack.messages[0]
    assert broken_channels() == []


def test_a_webhook_verifies_with_its_own_secret_alone(time, webhook):
    time.story(MILD)
    (request,) = webhook.requests
    assert Webhook(webhook.secret).verify(request.body, dict(request.headers))["data"]["kind"] == "inversion"
    with pytest.raises(WebhookVerificationError):
        Webhook(new_secret()).verify(request.body, dict(request.headers))


def test_a_pagerduty_test_leaves_no_incident_open(time, pagerduty):
    assert channels.send_test(pagerduty.channel, "ana", time.now).answer.startswith("HTTP 202")
    assert (len(pagerduty.messages), pagerduty.incidents) == (2, {})


def test_smtp_4xx_is_retried_and_5xx_is_not(time, smtp):
    smtp.rate_limit()
    time.story(MILD).tick(minutes=1)
    assert len(smtp.messages) == 1
    smtp.unknown_recipients.add("on-call@example.com")
    time.story(MILD, agent="other")
    assert broken_channels()[0].broken_reason == "SMTP 550 5.1.1 No such user"


def test_an_address_that_is_deferred_gets_the_mail_later_and_the_others_get_it_once(time, smtp):
    smtp.greylisted.add("b@example.com")
    channels.change_channel(smtp.channel, channels.Options(), "ana", target="a@example.com b@example.com")
    time.story(MILD).tick(minutes=1)
    assert smtp.envelopes == [["a@example.com"]]
    assert smtp.channel.deliveries.get().state == "waiting"
    smtp.greylisted.clear()
    time.tick(minutes=3)
    assert smtp.envelopes == [["a@example.com"], ["b@example.com"]]
    assert smtp.channel.deliveries.get().state == "sent"


def test_an_email_channel_says_when_email_is_not_set_up(time):
    channel = time.add_channel("email", "a@example.com")
    assert "CALIBSITE_EMAIL_URL" in channels.send_test(channel, "ana", time.now).answer


def test_secrets_stay_out_of_answers_logs_and_the_audit_log(
    time, slack, webhook, pagerduty, caplog, monkeypatch
):
    secrets = ["s3cr3tT0k3nOfTheHook", "t0k3nOfTheEndpoint", webhook.secret, pagerduty.routing_key]
    shown = []
    for receiver in (slack, webhook, pagerduty):
        receiver.answer_next(403, f"{receiver.path} refused {receiver.channel.secret}")
        shown.append(channels.send_test(receiver.channel, "ana", time.now).answer)
        receiver.stop()
        shown.append(channels.send_test(receiver.channel, "ana", time.now).answer)
    monkeypatch.setitem(
        transports.TRANSPORTS, "slack", transports.Transport(lambda one, _: int(one.target), True)
    )
    shown.append(channels.send_test(slack.channel, "ana", time.now).answer)

    everything = repr([shown, caplog.text, list(AuditEntry.objects.values())])
    assert "ValueError" in caplog.text
    assert "[redacted]" in shown[0]
    assert [secret for secret in secrets if secret in everything] == []


def test_the_weekly_email_is_opt_in_and_says_what_changed(time, smtp):
    time.post(tallied((0.6, 14, 15)), agent="<triage>").post(tallied((0.9, 9, 10)), agent="steady")
    refresh_all(time.now)
    time.tick(days=7)
    assert smtp.messages == []

    channels.change_channel(smtp.channel, channels.Options(topics=["weekly"]), "ana")
    time.tick(days=7).tick(minutes=1).tick(days=3)
    assert len(smtp.messages) == 1
    refresh_all(time.post(tallied((0.95, 5, 15)), agent="<triage>").now)
    time.tick(days=4)
    text, html = bodies(smtp.messages[1])
    changes = ["2 agents, 1 with an open alert", "Its verdict was", "15 new outcomes", "opened this week"]
    overview = [
        "(needs you now)",
        "Answers alone: no, not earned yet.",
        "Merges alone: no.",
        "Last checked: 20",
    ]
    for part in changes + overview:
        assert part in text
        assert part in html
    assert text.index("<triage>") < text.index("steady")
    assert "<triage>" not in html


@pytest.mark.parametrize(
    ("status", "body", "state"),
    [
        (200, "ok\n", "sent"),
        (200, '{"ok":true}', "sent"),
        (200, '{"success": true}', "sent"),
        (200, "", "failed"),
        (202, "", "failed"),
        (204, "", "failed"),
        (200, "1", "failed"),
        (200, '{"ok":false,"error":"no_text"}', "failed"),
        (200, "<html>Welcome</html>", "failed"),
    ],
)
def test_slack_counts_as_sent_only_when_the_response_says_so(time, slack, status, body, state):
    slack.answer_next(status, body)
    time.story(MILD)
    assert (slack.channel.deliveries.get().state, bool(broken_channels())) == (state, state == "failed")


@pytest.mark.parametrize("name", ["@channel", "a @all b", "x.@here", "[see](https://example.com)"])
def test_the_text_that_mattermost_reads_as_markdown_mentions_and_links_nothing(time, slack, name):
    time.story(MILD, agent=name).post(MILD, agent=f"{name}2").story(MILD, agent=f"{name}3")
    assert len(slack.messages) == 2
    for message in slack.messages:
        assert not re.search(r"@\w|\]\(", message["text"])
        assert name in message["text"].replace("\N{ZERO WIDTH SPACE}", "")


def test_one_refused_address_is_shown_and_the_others_get_the_alert_and_its_end(time, smtp, signed_in):
    smtp.unknown_recipients.add("left@example.com")
    channels.change_channel(smtp.channel, channels.Options(), "ana", target="a@example.com left@example.com")
    time.story(MILD)
    sent, (broken,) = smtp.channel.deliveries.get(), broken_channels()
    assert (sent.state, "left@example.com" in sent.answer) == ("partial", True)
    assert "left@example.com" in broken.broken_reason
    assert "has an address that refuses mail" in signed_in("viewer").get("/").text
    actions.mark_fixed(Alert.objects.get(), time.now, "ana", time.now)
    time.deliver()
    assert channels.send_test(broken, "ana", time.now).state == "partial"
    assert smtp.envelopes == [["a@example.com"]] * 3
