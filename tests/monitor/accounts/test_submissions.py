"""A form that is sent twice takes effect once."""

import re
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from threading import Barrier

import pytest
import time_machine
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import connection
from django.test import Client
from django.utils import timezone

from monitor.models.access import ApiKey, FormSubmission
from monitor.models.alerts import Alert
from monitor.models.channels import Channel, Delivery
from monitor.models.uploads import Upload
from monitor.notifications import channels
from monitor.pages import submissions
from tests.support.receivers import SlackReceiver, WebhookReceiver
from tests.support.records import add_claims, refresh_all
from tests.support.team import link_in, new_session
from tests.support.timeline import MILD

KEY_FORM = {"name": "ci", "scopes": ["read"]}
SECRET = re.compile(r"cs_\w{48}")


@pytest.fixture
def admin(signed_in):
    return signed_in("admin")


@pytest.fixture
def slack(db, settings):
    settings.ALLOW_PRIVATE_TARGETS = True
    with SlackReceiver() as receiver:
        receiver.channel = channels.add_channel(
            "slack", receiver.url, channels.Options(), "t", timezone.now()
        )
        yield receiver


def token_on(client, page, action=""):
    """Read the token from the page's form that posts to `action`."""
    start = f'action="{action}"' if action else "<main"
    pattern = rf'{start}(?:(?!</form>).)*?name="submission" value="([\w-]+)"'
    return {"submission": re.search(pattern, client.get(page).text, re.DOTALL)[1]}


def post_twice(client, path, form):
    return client.post(path, form), client.post(path, form, follow=True)


def post_at_once(client, path, form, times=4):
    """Send the same form from one session on several connections, and follow each redirect."""
    barrier = Barrier(times)

    def post(_):
        tab = Client()
        tab.cookies.load({name: cookie.value for name, cookie in client.cookies.items()})
        barrier.wait()
        try:
            return tab.post(path, form, follow=True).text
        finally:
            connection.close()

    with ThreadPoolExecutor(times) as pool:
        return list(pool.map(post, range(times)))


def test_a_reload_makes_no_second_key_and_names_the_first(admin):
    form = KEY_FORM | token_on(admin, "/keys", "/keys")
    first, repeat = post_twice(admin, "/keys", form)
    assert f"The {ApiKey.objects.get()} was created, and its secret is shown only once" in repeat.text
    assert not SECRET.search(repeat.text)
    stored = str(list(FormSubmission.objects.values()))
    assert not [secret for secret in (SECRET.search(first.text)[0], form["submission"]) if secret in stored]


def test_requests_at_once_make_one_key(transactional_db, admin):
    pages = post_at_once(admin, "/keys", KEY_FORM | token_on(admin, "/keys", "/keys"))
    assert sum(bool(SECRET.search(page)) for page in pages) == 1
    assert sum(f"The {ApiKey.objects.get()} was created" in page for page in pages) == 3


def test_a_post_with_no_token_always_runs(admin):
    assert all(SECRET.search(response.text) for response in post_twice(admin, "/keys", KEY_FORM))
    assert (ApiKey.objects.count(), FormSubmission.objects.count()) == (2, 0)


def test_new_content_a_new_token_or_another_person_makes_a_new_submission(admin, signed_in):
    form = KEY_FORM | token_on(admin, "/keys", "/keys")
    for change in ({}, {"name": "prod"}, token_on(admin, "/keys", "/keys"), {"csrfmiddlewaretoken": "new"}):
        admin.post("/keys", form | change)
    signed_in("admin").post("/keys", form)
    assert list(ApiKey.objects.order_by("pk").values_list("name", flat=True)) == ["ci", "prod", "ci", "ci"]


def test_a_refused_form_shows_its_error_again(admin):
    form = KEY_FORM | {"scorer": "on"} | token_on(admin, "/keys", "/keys")
    for response in post_twice(admin, "/keys", form):
        assert "must hold the outcomes scope" in response.text
        assert "already sent" not in response.text


def test_a_form_can_be_retried_after_an_exception(admin, monkeypatch):
    form = KEY_FORM | token_on(admin, "/keys", "/keys")
    with monkeypatch.context() as patch:
        patch.setattr("monitor.pages.team.keys.create_key", lambda *args, **kwargs: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            admin.post("/keys", form)
    assert SECRET.search(admin.post("/keys", form).text)


def test_a_form_whose_process_died_is_not_run_again(admin):
    form = KEY_FORM | token_on(admin, "/keys", "/keys")
    admin.post("/keys", form)
    FormSubmission.objects.update(location="", started_at=timezone.now() - timedelta(minutes=1))
    repeat = admin.post("/keys", form, headers={"Referer": "http://testserver/keys"}, follow=True)
    assert "has not finished" in repeat.text
    assert (repeat.redirect_chain, ApiKey.objects.count()) == ([("/keys", 302)], 1)


def test_old_submissions_are_deleted(admin):
    with time_machine.travel(timezone.now() - submissions.KEPT_FOR - timedelta(hours=1)):
        admin.post("/keys", KEY_FORM | {"submission": "old"})
    admin.post("/keys", KEY_FORM | {"submission": "new"})
    assert FormSubmission.objects.count() == 1


def test_a_reload_keeps_the_invitation_and_sends_one_email(admin, smtp):
    form = {"name": "grace@example.com", "role": "member"} | token_on(admin, "/people", "/people")
    first, repeat = post_twice(admin, "/people", form)
    assert "select Invite again for a new one. It was also emailed" in repeat.text
    assert (Client().get(link_in(first.text)).status_code, len(smtp.messages)) == (200, 1)
    assert link_in(first.text).split("/")[-1] not in str(list(FormSubmission.objects.values()))


@pytest.mark.parametrize(("has_joined", "button"), [(False, "Invite again"), (True, "Reset password")])
def test_a_reload_keeps_a_new_link(admin, ada, has_joined, button):
    if has_joined:
        new_session()
    path = f"/people/{ada.pk}/link"
    first, repeat = post_twice(admin, path, token_on(admin, "/people", path))
    assert f"select {button} for a new one" in repeat.text
    assert (Client().get(link_in(first.text)).status_code, ada.sign_in_links.count()) == (200, 1)


def test_a_comment_sent_twice_is_added_once(admin):
    add_claims(MILD)
    refresh_all()
    alert = Alert.objects.get()
    form = {"action": "comment", "text": "On it"} | token_on(
        admin, f"/alerts/{alert.pk}", f"/alerts/{alert.pk}/act"
    )
    _, repeat = post_twice(admin, f"/alerts/{alert.pk}/act", form)
    assert repeat.redirect_chain == [(f"/alerts/{alert.pk}", 302)]
    assert alert.events.filter(text="On it").count() == 1


def test_a_reload_of_the_webhook_secret_leads_to_the_channel(admin, settings):
    settings.ALLOW_PRIVATE_TARGETS, path = True, "/channels/add?kind=webhook"
    with WebhookReceiver() as receiver:
        form = {"target": receiver.url, "min_severity": "warning", "topics": channels.DEFAULT_TOPICS}
        first, repeat = post_twice(admin, path, form | token_on(admin, path))
    channel = Channel.objects.get()
    assert channel.secret in first.text
    assert channel.secret not in repeat.text + str(list(FormSubmission.objects.values()))
    assert repeat.redirect_chain == [(channel.get_absolute_url(), 302)]
    assert "If you did not copy it" in repeat.text


def test_a_repeat_waits_for_a_slow_test_message_and_shows_its_result(transactional_db, admin, slack):
    page, slack.delay = slack.channel.get_absolute_url(), 0.3
    pages = post_at_once(admin, f"{page}/test", token_on(admin, page, f"{page}/test"))
    assert [page.count("The test was delivered") for page in pages] == [1, 1, 1, 1]
    assert len(slack.messages) == 1


def test_a_repeat_shows_the_first_result_once(admin, slack):
    page = slack.channel.get_absolute_url()
    slack.answer_next(500)
    _, repeat = post_twice(admin, f"{page}/test", token_on(admin, page, f"{page}/test"))
    assert (repeat.text.count("The test failed"), Delivery.objects.count()) == (1, 1)


def test_a_resend_sent_twice_queues_one_message(admin, slack):
    add_claims(MILD)
    refresh_all()
    Delivery.objects.update(state="failed")
    path = f"/deliveries/{Delivery.objects.get().pk}/resend"
    post_twice(admin, path, token_on(admin, slack.channel.get_absolute_url(), path))
    assert Delivery.objects.filter(state="waiting").count() == 1


def test_a_file_sent_twice_is_uploaded_once_unless_it_was_edited(admin):
    token = token_on(admin, "/upload")
    contents = [b"confidence\n0.9\n", b"confidence\n0.9\n", b"confidence\n0.8\n"]
    urls = [
        admin.post("/upload", token | {"file": SimpleUploadedFile("a.csv", each)}).url for each in contents
    ]
    assert urls[0] == urls[1] != urls[2]
    assert [upload.path.read_bytes() for upload in Upload.objects.order_by("pk")] == contents[1:]
