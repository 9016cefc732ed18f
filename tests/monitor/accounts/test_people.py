from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from threading import Barrier

import pytest
import time_machine
from django.db import connection
from django.test import Client
from django.utils import timezone

from monitor.accounts import people
from monitor.core.errors import BadInput
from monitor.models.access import Role, SignInLink, User
from tests.support.team import (
    NEW_PASSWORD,
    choose_password,
    is_signed_in,
    link_in,
    logged,
    new_session,
    sign_in,
)


@pytest.fixture
def admin(signed_in):
    client = signed_in("admin")
    client.user.refresh_from_db()
    return client


def invite(admin, name="Grace@Example.com", role="member"):
    return admin.post("/people", {"name": name, "role": role})


def test_an_invitation_survives_a_preview_and_then_works_once(admin):
    response = invite(admin)
    link, grace = link_in(response.text), Client()
    assert "no-store" in response["Cache-Control"]
    assert link.split("/")[-1] not in SignInLink.objects.get().digest
    assert "member role" in Client().get(link).text

    assert choose_password(grace, link).url == "/"
    assert is_signed_in(grace)
    assert choose_password(Client(), link, "a different long phrase").status_code == 410
    assert is_signed_in(new_session("GRACE@example.com", NEW_PASSWORD))
    assert logged("person.invited") == [(str(admin.user), "grace@example.com", {"role": "member"})]


def test_an_invitation_expires_is_replaced_and_can_be_withdrawn(admin):
    first, second = link_in(invite(admin).text), link_in(invite(admin).text)
    assert [Client().get(link).status_code for link in (first, second)] == [410, 200]
    with time_machine.travel(timezone.now() + timedelta(days=7, minutes=1)):
        assert Client().get(second).status_code == 410
    admin.post(f"/people/{people.find('grace@example.com').pk}/remove")
    assert Client().get(second).status_code == 410


def test_an_invitation_is_not_a_sign_in_link(admin):
    client = Client()
    client.get(link_in(invite(admin).text).replace("password", "sign-in"))
    assert not is_signed_in(client)


def test_an_invitation_is_emailed_and_still_shown_if_that_fails(admin, smtp):
    shown = link_in(invite(admin).text)
    (mail,) = smtp.wait_for(1)
    assert mail["To"] == "grace@example.com"
    assert link_in(mail.get_content()) == shown

    smtp.answer_next("550 No such user")
    response = invite(admin, "alan@example.com")
    assert "could not be emailed" in response.text
    assert Client().get(link_in(response.text)).status_code == 200


def test_inviting_someone_who_has_joined_changes_nothing(admin, ada):
    browser = new_session()
    assert "has already joined" in invite(admin, "ADA@example.com", "admin").text
    ada.refresh_from_db()
    assert ada.role == "member"
    assert is_signed_in(browser)


@pytest.mark.parametrize(
    "name",
    [
        "two words",
        "<script>",
        "a\nb@example.com",
        '"a\x07"@example.com',
        "x" * 151,
        "\u017fam",
        "-x",
        "\udc80",
    ],
)
def test_a_name_that_could_mislead_is_refused(name):
    with pytest.raises(BadInput, match="email address"):
        people.parse_username(name)


@pytest.mark.parametrize("name", ["o'brien@example.com", "zoë", "ci.bot-2"])
def test_ordinary_names_can_join_and_sign_in(admin, name):
    choose_password(Client(), link_in(invite(admin, name).text))
    assert is_signed_in(new_session(name, NEW_PASSWORD))


def test_a_new_role_applies_from_the_next_request(admin, ada):
    browser = new_session()
    assert browser.get("/keys").status_code == 403
    admin.post(f"/people/{ada.pk}/role", {"role": "admin"})
    assert browser.get("/keys").status_code == 200
    assert logged("person.role_changed") == [
        (str(admin.user), "ada@example.com", {"role": {"from": "member", "to": "admin"}})
    ]
    assert "A role is one of" in admin.post(f"/people/{ada.pk}/role", {"role": "god"}, follow=True).text


def test_an_old_page_does_not_undo_a_newer_change_of_role(admin, ada):
    assert 'name="seen" value="member"' in admin.get("/people").text
    people.set_role(ada, "viewer", "another admin")

    def save(role, seen):
        return admin.post(f"/people/{ada.pk}/role", {"role": role, "seen": seen}, follow=True).text

    assert "was changed to viewer after you opened this page" in save("member", seen="member")
    assert "is now viewer" in save("viewer", seen="member")
    assert "is now admin" in save("admin", seen="viewer")
    assert [details["role"]["to"] for *_, details in logged("person.role_changed")] == ["viewer", "admin"]


def test_removal_ends_sessions_even_if_the_name_is_invited_again(admin, ada):
    browser, idle = new_session(), new_session()
    admin.post(f"/people/{ada.pk}/remove")
    assert not is_signed_in(browser)
    assert sign_in(Client()).status_code == 200

    choose_password(Client(), link_in(invite(admin, "ada@example.com", "viewer").text))
    assert people.find("ada@example.com").role == "viewer"
    assert not is_signed_in(idle)


@pytest.mark.parametrize(("action", "form"), [("remove", {}), ("role", {"role": "member"})])
def test_the_last_admin_stays_until_another_has_joined(admin, action, form):
    link = link_in(invite(admin, role="admin").text)
    response = admin.post(f"/people/{admin.user.pk}/{action}", form, follow=True)
    assert "is the last admin" in response.text

    choose_password(Client(), link)
    admin.post(f"/people/{admin.user.pk}/{action}", form)
    assert [str(each) for each in people.everyone().filter(role="admin")] == ["grace@example.com"]


def test_the_owner_cannot_be_demoted_by_an_invitation(db):
    people.first_admin()
    with pytest.raises(BadInput, match="last admin"):
        people.invite("owner", Role.VIEWER, "test", timezone.now())


def test_two_admins_cannot_remove_each_other_at_once(transactional_db):
    admins = [User.objects.create(username=name, role="admin", last_login=timezone.now()) for name in "ab"]
    barrier = Barrier(2)

    def remove(person):
        barrier.wait()
        try:
            people.remove(person, "test")
        finally:
            connection.close()

    with ThreadPoolExecutor(2) as pool:
        errors = [attempt.exception() for attempt in [pool.submit(remove, each) for each in admins]]
    assert {type(error) for error in errors} == {BadInput, type(None)}
    assert people.everyone().count() == 1
