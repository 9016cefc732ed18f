from html import escape

import pytest
from django.urls import reverse

from monitor.alerts import actions
from monitor.core.errors import BadInput
from monitor.models.access import AuditEntry
from monitor.models.alerts import Alert
from monitor.models.channels import Channel, Delivery
from monitor.notifications import channels, delivery
from tests.support.receivers import WebhookReceiver
from tests.support.timeline import MILD, SCORED, SUSPICIOUS, alerts, steady, types

FILTERS = {"min_severity": "warning", "topics": ["inversion"]}


def act(client, action, **fields):
    url = reverse("alert-act", args=[Alert.objects.get().pk])
    return client.post(url, {"action": action, **fields}, follow=True)


def test_the_list_is_worst_first_and_filters(time, signed_in):
    time.story(SUSPICIOUS, agent="doubtful").story(MILD, agent="<b>bad</b>")
    client = signed_in("viewer")
    page = client.get("/alerts").text
    assert "1 warning is open" in page
    assert page.index(escape("<b>bad</b>")) < page.index("Possibly inverted confidence in doubtful")
    assert "bad&lt;" not in client.get("/alerts", {"agent": "doubtful"}).text
    assert (
        "No resolved alert" in client.get("/alerts", {"state": "resolved", "page": "x", "class": "\0"}).text
    )


@pytest.mark.one_database
def test_each_kind_of_alert_shows_its_evidence(time, signed_in):
    time.post_twice_a_day(SCORED, days=9)
    time.tick(days=2).story(MILD, agent="a").story(steady(300, 9), agent="b").story(steady(200, 5), agent="b")
    client = signed_in("viewer")
    pages = {alert.kind: client.get(alert.get_absolute_url()).text for alert in Alert.objects.all()}
    assert "5 of 15" in pages["inversion"]
    assert "Drift began" in pages["drift"]
    assert "50% (n=200" in pages["drift"]
    assert "12 hours" in pages["no_data"]
    assert "Acknowledge" not in pages["inversion"]


def test_a_notice_says_possibly_inverted(time, signed_in):
    time.story(SUSPICIOUS)
    page = signed_in().get(Alert.objects.get().get_absolute_url()).text
    assert "Too few to confirm" in page
    assert "◆ possibly inverted" in page
    assert "◆ inverted" not in page


def test_a_member_responds_and_the_timeline_says_who_did_and_who_was_notified(time, slack, signed_in):
    time.story(MILD)
    client = signed_in("member")
    assert act(signed_in("viewer"), "acknowledge").status_code == 403
    act(client, "acknowledge")
    act(client, "comment", text="<script>rolled back</script>")
    assert "Silenced until" in act(client, "silence", length="1d").text
    act(client, "unsilence")
    page = act(client, "fixed").text

    assert alerts() == [("inversion", "warning", "fixed")]
    assert page.count(f"by {client.user}") == 5
    assert escape("<script>rolled back") in page
    assert page.count(slack.channel.label) == 2
    assert "already resolved" in act(client, "acknowledge").text


@pytest.mark.parametrize(
    ("action", "fields", "cause"),
    [
        ("silence", {"until": "soon"}, "or a duration like 4h"),
        ("silence", {"length": "9999w"}, "90 days"),
        ("fixed", {"as_of": "2001-13-01"}, "is not a time"),
        ("comment", {"text": " "}, "is empty"),
        ("comment", {"text": "a\0b"}, "NUL"),
        ("explode", {}, "must be one of"),
    ],
)
def test_a_bad_action_says_why_and_changes_nothing(time, signed_in, action, fields, cause):
    time.story(MILD)
    assert cause in act(signed_in(), action, **fields).text
    assert Alert.objects.get().events.count() == 1


def test_the_api_lists_alerts_and_keeps_a_bound_key_to_its_agent(time, api, with_key):
    time.story(MILD, agent="a", class_="disk").story(MILD, agent="b")
    first, _ = api.get("/api/v1/alerts?state=open").json()["results"]
    expected = {"kind": "inversion", "agent": "a", "class": "disk", "severity": "warning", "state": "open"}
    assert first.items() >= expected.items()
    assert api.get("/api/v1/alerts/?state=resolved").json() == {"results": [], "next": None}
    assert api.get("/api/v1/alerts?state=all").json() == api.get("/api/v1/alerts").json()
    assert api.get("/api/v1/alerts?state=ajar").status_code == 400
    bound = with_key(agent_name="b")
    assert [item["agent"] for item in bound.get("/api/v1/alerts").json()["results"]] == ["b"]
    assert bound.get("/api/v1/alerts?agent=a").status_code == 403


def test_an_admin_adds_tests_changes_and_removes_a_channel(time, signed_in):
    client = signed_in()
    with WebhookReceiver() as receiver:
        added = client.post("/channels/add?kind=webhook", {"target": receiver.url, **FILTERS})
        channel = Channel.objects.get()
        receiver.secret, url = channel.secret, channel.get_absolute_url()
        assert channel.secret in added.text
        assert "The test was delivered: HTTP 200 ok" in client.post(f"{url}/test", follow=True).text
        assert types(receiver) == ["channel.test"]

    client.post(f"{url}/edit", {**FILTERS, "name": "ops"})
    for path in ["/channels", url, f"{url}/edit"]:
        page = client.get(path).text
        assert "Webhook ops" in page
        assert channel.secret not in page
        assert "t0k3n" not in page
    client.post(f"{url}/remove")
    logged = AuditEntry.objects.order_by("pk").values_list("action", flat=True)
    assert list(logged) == ["channel.added", "channel.changed", "channel.removed"]


def test_a_failed_test_is_shown_and_a_broken_channel_is_on_every_page(time, slack, signed_in):
    slack.answer_next(400, "user_not_found")
    page = signed_in().post(f"{slack.channel.get_absolute_url()}/test", follow=True).text
    assert "The test failed: HTTP 400 user_not_found" in page
    assert "is broken" in signed_in("viewer").get("/").text


def test_the_log_resends(time, webhook, signed_in):
    time.story(MILD)
    signed_in().post(reverse("delivery-resend", args=[webhook.channel.deliveries.get().pk]))
    time.deliver()
    assert len({request.headers["webhook-id"] for request in webhook.requests}) == 2


def test_a_refused_form_says_why_and_keeps_what_was_pasted_out_of_caches(db, signed_in):
    answer = signed_in().post("/channels/add?kind=slack", {"target": "https://localhost/s3cr3t", **FILTERS})
    assert "CALIBSITE_ALLOW_PRIVATE_TARGETS" in answer.text
    assert (answer.text.count("s3cr3t"), 'value="https://localhost/s3cr3t"' in answer.text) == (1, True)
    assert "no-store" in answer["Cache-Control"]
    assert not Channel.objects.exists()


def test_an_old_channel_form_does_not_undo_a_newer_change(time, slack, signed_in):
    admin, address = signed_in(), f"/channels/{Channel.objects.get().pk}/edit"

    def form_on(page):
        return {field.name: field.value() or "" for field in page.context["form"]} | {
            "seen": page.context["seen"]
        }

    old = form_on(admin.get(address))
    assert [admin.post(address, old | {"agent": "triage"}).status_code for _ in range(2)] == [302, 302]
    refused = admin.post(address, old | {"name": "ops"})
    assert (refused.status_code, Channel.objects.get().name) == (409, old["name"])
    assert admin.post(address, form_on(refused)).status_code == 302
    assert Channel.objects.values_list("agent", "name").get() == ("triage", "ops")


def test_editing_never_shows_the_stored_address_and_refuses_a_duplicate(time, slack, signed_in):
    other, admin = time.add_channel("slack", slack.url, agent="triage"), signed_in()
    assert "s3cr3t" not in admin.get(f"/channels/{other.pk}/edit").text
    answer = admin.post(f"/channels/{other.pk}/edit", FILTERS | {"agent": ""})
    assert f"Channel {slack.channel.pk} already sends there" in answer.text
    assert "s3cr3t" not in answer.text
    assert Channel.objects.get(pk=other.pk).agent == "triage"


def test_the_same_addresses_in_another_order_or_case_are_a_duplicate(time):
    time.add_channel("email", "a@example.com, b@example.com")
    other = time.add_channel("email", "c@example.com")
    with pytest.raises(BadInput, match="already sends there"):
        channels.change_channel(other, channels.Options(), "ana", target="B@example.com a@example.com")


def test_a_removed_channel_stays_in_timelines_without_its_secret_and_gets_no_more(time, slack, signed_in):
    alert, admin = time.story(MILD) and Alert.objects.get(), signed_in()
    admin.post(f"/channels/{slack.channel.pk}/remove")
    page = admin.get(alert.get_absolute_url()).text
    assert (f"{slack.channel.label} <span" in page, "Sent" in page, "No channel" in page) == (
        True,
        True,
        False,
    )
    assert "s3cr3t" not in str(list(Channel._base_manager.values()))
    assert admin.get(f"/channels/{slack.channel.pk}").status_code == 404
    assert admin.post(f"/deliveries/{Delivery.objects.get().pk}/resend").status_code == 404
    actions.mark_fixed(alert, time.now, "ana", time.now)
    time.deliver().add_channel("slack", slack.url)
    assert (len(slack.messages), delivery.backlog()) == (1, 0)
