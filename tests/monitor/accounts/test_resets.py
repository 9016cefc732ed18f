"""Asking for a password link on the sign-in page, with a real SMTP server."""

import threading
from datetime import timedelta

import pytest
import time_machine
from django.test import Client
from django.utils import timezone

from monitor.accounts import mail, one_time_links, people
from monitor.models.access import Purpose, SignInLink
from tests.support.team import NEW_PASSWORD, choose_password, is_signed_in, link_in, logged, new_session

# The email is sent by a thread, which sees only committed rows.
pytestmark = pytest.mark.django_db(transaction=True)


@pytest.fixture
def ask(smtp):
    """Send the form, wait for any delivery to end, and return the links in the new emails."""

    def run(address="ada@example.com"):
        before = len(smtp.messages)
        response = Client().post("/password", {"email": address}, follow=True)
        assert "If an account has that address" in response.text
        wait_for_deliveries()
        return [link_in(message.get_content()) for message in smtp.messages[before:]]

    return run


@pytest.fixture
def proxy(settings):
    settings.PROXY_SECRET, settings.PROXY_USER_HEADER = "s" * 32, "X-Forwarded-Email"


def wait_for_deliveries():
    for thread in threading.enumerate():
        if thread.name == mail.RESET_THREAD:
            thread.join()


def later(**delta):
    return time_machine.travel(timezone.now() + timedelta(**delta))


def works(link):
    return Client().get(link).status_code == 200


def link_from_admin(person):
    token = people.issue_link(person, Purpose.RESET, "admin", timezone.now())
    return one_time_links.path(Purpose.RESET, token)


def invite(name="grace@example.com"):
    return people.invite(name, "member", "admin", timezone.now())[0]


def test_a_reset_is_emailed_once_and_does_not_reveal_who_has_an_account(ada, ask, smtp, settings):
    settings.BASE_URL, stolen = "http://calibsite.test", new_session()
    (link,) = ask("ADA@example.com")
    assert ask() == ask("nobody@example.com") == []
    assert f"http://calibsite.test{link}" in smtp.messages[0].get_content()
    assert logged("person.link_issued") == [("reset form", "ada@example.com", {"purpose": "reset"})]

    assert is_signed_in(stolen)
    choose_password(Client(), link)
    assert not is_signed_in(stolen)
    assert is_signed_in(new_session(password=NEW_PASSWORD))


def test_asking_again_while_the_email_is_on_its_way_sends_no_other(ada, ask, smtp):
    smtp.delay = 0.2
    Client().post("/password", {"email": ada.email})
    ask()
    assert (len(smtp.messages), SignInLink.objects.count()) == (1, 1)


def test_each_new_reset_link_revokes_the_one_before(ada, ask):
    links = [link_from_admin(ada), link_from_admin(ada), *ask()]
    with later(minutes=16):
        links += ask()
        assert [works(link) for link in links] == [False, False, False, True]
        links.append(link_from_admin(ada))
        assert [works(link) for link in links[-2:]] == [False, True]


def test_a_failed_email_keeps_the_earlier_link_and_can_be_retried_at_once(ada, ask, smtp):
    earlier = link_from_admin(ada)
    smtp.answer_next("451 Try again later")
    assert ask() == []
    smtp.stop()
    assert ask() == []
    assert (works(earlier), SignInLink.objects.count()) == (True, 1)

    smtp.start()
    (link,) = ask()
    assert (works(earlier), works(link)) == (False, True)


def test_an_owner_who_never_set_a_password_gets_a_link_even_behind_a_proxy(ask, proxy):
    people.set_email(people.first_admin()[0], "boss@example.com")
    choose_password(Client(), *ask("boss@example.com"))
    assert is_signed_in(new_session("boss@example.com", NEW_PASSWORD))


def test_someone_whose_invitation_expired_gets_a_link_unless_they_were_removed(ask):
    invite()
    people.remove(invite("alan@example.com"), "admin")
    with later(days=8):
        assert ask("alan@example.com") == []
        choose_password(Client(), *ask("grace@example.com"))
        assert is_signed_in(new_session("grace@example.com", NEW_PASSWORD))


def test_someone_who_only_ever_used_a_sign_in_link_gets_a_link(ask):
    token = people.issue_link(invite(), Purpose.SIGN_IN, "command line", timezone.now())
    Client().get(one_time_links.path(Purpose.SIGN_IN, token))
    assert works(*ask("grace@example.com"))


@pytest.mark.parametrize("header", ["X-Forwarded-Email", ""])
@pytest.mark.parametrize("was_invited", [False, True])
def test_someone_who_comes_through_the_proxy_gets_no_link_even_while_it_is_off(
    ask, proxy, settings, header, was_invited
):
    if was_invited:
        invite("sso@example.com")
    people.get_or_create_from_proxy("sso@example.com", timezone.now())
    settings.PROXY_USER_HEADER = header
    assert ask("sso@example.com") == []
    assert not SignInLink.objects.exists()


def test_behind_a_proxy_a_newcomer_gets_a_link_only_while_invited(ask, proxy):
    invite()
    assert works(*ask("grace@example.com"))
    with later(days=8):
        assert ask("grace@example.com") == []


def test_two_people_with_one_address_each_get_their_own_link(ada, ask):
    people.set_email(people.first_admin()[0], ada.email)
    names = {Client().get(link).context["person"].username for link in ask()}
    assert names == {"owner", ada.username}


def test_the_link_goes_to_the_saved_address_and_not_to_the_name(ada, ask, smtp):
    people.set_email(ada, "")
    assert ask("ada@example.com") == []
    people.set_email(ada, "new@example.com")
    ask("ada@example.com")
    assert [message["To"] for message in smtp.messages] == ["new@example.com"]
