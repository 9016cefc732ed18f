from datetime import timedelta

import pytest
import time_machine
from axes.models import AccessAttempt
from django.test import Client
from django.utils import timezone

from monitor.accounts import one_time_links, people
from monitor.models.access import Purpose, User
from tests.support.team import (
    NEW_PASSWORD,
    PASSWORD,
    choose_password,
    is_signed_in,
    link_in,
    new_session,
    sign_in,
)


def sign_in_by_link(person):
    client = Client()
    client.link = one_time_links.path(
        Purpose.SIGN_IN, one_time_links.issue(person, Purpose.SIGN_IN, timezone.now())
    )
    client.get(client.link)
    return client


def guess(times, name="ada@example.com", **request):
    return [sign_in(Client(), name, "a wrong guess", **request).status_code for _ in range(times)]


def test_the_first_owner_is_prompted_to_set_a_password(db):
    owner = sign_in_by_link(people.first_admin()[0])
    assert "Set a password" in owner.get("/").text
    assert not people.an_admin_can_sign_in()

    choose_password(owner, "/account")
    assert "Set a password" not in owner.get("/").text
    assert is_signed_in(new_session("owner", NEW_PASSWORD))
    assert people.an_admin_can_sign_in()


def test_a_sign_in_link_works_once(ada):
    first, second = sign_in_by_link(ada), Client()
    assert "has been used" in second.get(first.link, follow=True).text
    assert (is_signed_in(first), is_signed_in(second)) == (True, False)


def test_a_sign_in_link_skips_the_current_password_for_an_hour(ada):
    client = sign_in_by_link(ada)
    with time_machine.travel(timezone.now() + timedelta(minutes=61)):
        assert choose_password(client, "/account").status_code == 200
    assert choose_password(client, "/account").status_code == 302
    assert "Current password" in client.get("/account").text


def test_changing_a_password_needs_the_old_one_and_ends_other_sessions(ada):
    here, elsewhere = new_session(), new_session()
    assert "not your current password" in choose_password(here, "/account", password="a wrong guess").text
    assert choose_password(here, "/account", password=PASSWORD).status_code == 302
    assert (is_signed_in(here), is_signed_in(elsewhere)) == (True, False)
    assert sign_in(Client()).status_code == 200


@pytest.mark.parametrize(
    ("password", "again", "error"),
    [
        ("short one", "short one", "too short"),
        ("password1234", "password1234", "too common"),
        ("ada@example.com", "ada@example.com", "too similar"),
        (NEW_PASSWORD, PASSWORD, "passwords differ"),
    ],
)
def test_a_weak_password_is_refused_and_the_link_kept(ada, password, again, error):
    link = one_time_links.path(Purpose.RESET, one_time_links.issue(ada, Purpose.RESET, timezone.now()))
    assert error in choose_password(Client(), link, password, new_password_again=again).text
    assert choose_password(Client(), link).status_code == 302


def test_changing_the_reset_address_needs_the_password(ada):
    client = new_session()
    for password, address in [("a wrong guess", "ada@example.com"), (PASSWORD, "new@example.com")]:
        client.post("/account", {"email": "new@example.com", "password": password})
        assert people.find("ada@example.com").email == address


def test_without_email_an_admin_makes_the_reset_link(ada, signed_in):
    new_session()
    assert "ask an admin" in Client().get("/password").text
    choose_password(Client(), link_in(signed_in("admin").post(f"/people/{ada.pk}/link").text))
    assert is_signed_in(new_session(password=NEW_PASSWORD))


@pytest.mark.parametrize(
    ("asked", "reached"), [("/alerts?state=open", "/alerts?state=open"), ("//x.test/", "/")]
)
def test_signing_in_redirects_only_to_this_site(ada, asked, reached):
    form = {"username": "ada@example.com", "password": PASSWORD}
    assert Client().post("/sign-in", form, query_params={"next": asked}).url == reached


def test_five_wrong_passwords_lock_a_name_however_it_is_spelled(ada):
    assert guess(3) + guess(2, "ADA@example.com") == [200, 200, 200, 200, 429]
    refused = sign_in(Client())
    assert (refused.status_code, refused["Retry-After"]) == (429, "900")


def test_more_guesses_do_not_lengthen_a_lockout(ada):
    start = timezone.now()
    guess(5)
    with time_machine.travel(start + timedelta(minutes=14)):
        assert guess(2) == [429, 429]
    with time_machine.travel(start + timedelta(minutes=16)):
        assert sign_in(Client()).status_code == 302


def test_a_stranger_at_the_same_address_locks_out_no_one_else_and_no_known_browser(ada):
    people.set_password(people.first_admin()[0], PASSWORD)
    usual = new_session()
    usual.post("/sign-out")
    guess(5)
    assert sign_in(Client(), "owner").status_code == 302
    assert sign_in(Client(), REMOTE_ADDR="192.0.2.9").status_code == 302
    assert sign_in(usual).status_code == 302
    assert guess(1) == [429]
    assert is_signed_in(sign_in_by_link(ada))


def test_a_browser_known_under_one_name_gets_no_more_guesses_at_another(ada):
    people.set_password(people.first_admin()[0], PASSWORD)
    insider = new_session()
    guess(5, "owner")
    assert sign_in(insider, "owner").status_code == 429


def test_wrong_current_passwords_are_throttled_and_never_stored(ada):
    client = new_session()
    form = {"password": "a wrong guess", "new_password": NEW_PASSWORD, "new_password_again": NEW_PASSWORD}
    assert [client.post("/account", form).status_code for _ in range(5)] == [200, 200, 200, 200, 429]
    guess(1, name="typed-in-the-wrong-box")
    stored = str(list(AccessAttempt.objects.values()))
    assert not [secret for secret in ("wrong guess", NEW_PASSWORD, "wrong-box") if secret in stored]


@pytest.fixture
def owner(db):
    person = people.first_admin()[0]
    people.set_password(person, NEW_PASSWORD)
    people.set_email(person, "Boss@example.com")
    return person


def signed_in_as(name, password):
    return new_session(name, password).get("/account").context["user"].username


def test_someone_signs_in_with_their_email_address_or_their_name(owner):
    assert signed_in_as("boss@EXAMPLE.com", NEW_PASSWORD) == signed_in_as("Owner", NEW_PASSWORD) == "owner"
    assert sign_in(Client(), "boss@example.com", PASSWORD).status_code == 200
    people.set_email(owner, "new@example.com")
    assert sign_in(Client(), "boss@example.com", NEW_PASSWORD).status_code == 200


def test_a_name_and_its_address_share_one_lockout_and_one_known_browser(owner):
    usual = new_session("owner", NEW_PASSWORD)
    assert guess(3, "owner") + guess(2, "boss@example.com") == [200, 200, 200, 200, 429]
    assert sign_in(Client(), "boss@example.com", NEW_PASSWORD).status_code == 429
    assert sign_in(usual, "boss@example.com", NEW_PASSWORD).status_code == 302


def test_the_password_picks_one_of_two_people_with_one_address(ada, owner):
    people.set_email(owner, ada.email)
    # More often than the lockout allows, to show that none counts as a failure for the other person.
    assert {signed_in_as(ada.email, NEW_PASSWORD) for _ in range(6)} == {"owner"}
    assert signed_in_as(ada.email, PASSWORD) == ada.username
    people.set_password(owner, PASSWORD)
    assert signed_in_as(ada.email, PASSWORD) == ada.username


def test_sharing_an_address_allows_no_more_guesses(ada, owner):
    people.set_email(ada, owner.email)
    guess(4, owner.email)
    assert signed_in_as(owner.email, PASSWORD) == ada.username
    assert guess(1, owner.email) == [429]
    assert sign_in(Client(), owner.email, NEW_PASSWORD).status_code == 429
    assert sign_in(Client(), "owner", NEW_PASSWORD).status_code == 429
    assert signed_in_as(owner.email, PASSWORD) == ada.username


def test_a_removed_person_cannot_sign_in_by_email(ada, owner):
    User.objects.filter(pk=owner.pk).update(is_active=False)
    assert sign_in(Client(), owner.email, NEW_PASSWORD).status_code == 200


@pytest.mark.parametrize(
    ("referer", "page"),
    [
        ("http://testserver/keys?page=1", "/keys?page=1"),
        ("http://testserver/people/1/link", "/people"),
        ("http://testserver//elsewhere.test/", "/"),
        ("", "/"),
    ],
)
def test_signing_in_after_a_post_on_an_ended_session_returns_to_the_forms_page(owner, referer, page):
    client = Client()
    refused = client.post("/keys/1/revoke", headers={"Referer": referer})
    assert "nothing was saved" in client.get(refused.url).text
    landed = client.post(refused.url, {"username": "owner", "password": NEW_PASSWORD}, follow=True)
    assert (landed.status_code, landed.redirect_chain[-1][0]) == (200, page)


def test_signing_out_of_an_ended_session_leads_to_the_plain_sign_in_page(db):
    assert Client().post("/sign-out").url == "/sign-in"
