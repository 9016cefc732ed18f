"""Who OpenID Connect signs in, and with which roles. The browser tests cover its failures."""

import base64
import hashlib
from urllib.parse import parse_qs, urlsplit

import pytest
import requests
from django.contrib.auth import get_user
from django.test import Client
from django.utils import timezone

from monitor.accounts import oidc_provider, people, projects
from monitor.accounts.single_sign_on import set_group_role
from monitor.core.current_project import in_project
from monitor.models.access import User
from tests.support.identity import provider

pytestmark = [pytest.mark.django_db, pytest.mark.slow]

GRACE = {"email": "Grace@example.com", "email_verified": True}


@pytest.fixture(scope="module")
def running():
    with pytest.MonkeyPatch.context() as monkeypatch, provider(monkeypatch) as started:
        yield started


@pytest.fixture
def idp(running, settings):
    settings.OIDC_ISSUER, settings.OIDC_CLIENT_ID, settings.OIDC_CLIENT_SECRET = running.url, "app", "secret"
    oidc_provider._discover.cache_clear()
    return running


def sign_in(idp, subject, start="/oidc/start", **claims):
    idp.set_person(subject, **claims)
    client = Client()
    client.arrived = client.get(idp.authorize(client.get(start).url, subject))
    client.person = get_user(client)
    return client


def test_the_code_is_bound_by_pkce(idp, client, monkeypatch):
    bodies, send = [], requests.Session.send
    monkeypatch.setattr(
        requests.Session,
        "send",
        lambda self, sent, **more: bodies.append(sent.body) or send(self, sent, **more),
    )
    address = client.get("/oidc/start").url
    client.get(idp.authorize(address, "pkce"))
    asked, [verifier] = (
        parse_qs(urlsplit(address).query),
        parse_qs(next(filter(None, bodies)))["code_verifier"],
    )
    challenge = base64.urlsafe_b64encode(hashlib.sha256(verifier.encode()).digest()).decode().rstrip("=")
    assert (asked["code_challenge_method"], asked["code_challenge"]) == (["S256"], [challenge])


def test_a_person_is_known_by_subject_and_not_by_address(idp):
    first = sign_in(idp, "1", **GRACE).person
    assert (first.username, first.projects) == ("grace@example.com", [])
    assert sign_in(idp, "1", email="hopper@example.com", email_verified=True).person == first
    assert sign_in(idp, "2", **GRACE).person != first


@pytest.mark.parametrize("verified", [{}, {"email_verified": False}])
def test_an_unverified_address_neither_joins_an_account_nor_takes_its_name(idp, verified):
    invited, _ = people.invite("grace@example.com", "admin", "test", timezone.now())
    stranger = sign_in(idp, "1", email="grace@example.com", **verified).person
    assert (stranger != invited, "@" in stranger.username, stranger.projects) == (True, False, [])
    assert sign_in(idp, "2", **GRACE).person == invited
    assert not invited.sign_in_links.exists()


def test_an_address_typed_under_account_joins_nothing(idp):
    squatter = User.objects.create(username="mallory", email="grace@example.com")
    assert sign_in(idp, "1", **GRACE).person != squatter


@pytest.mark.one_database
def test_groups_decide_roles_at_each_sign_in_and_only_where_they_are_mapped(idp):
    billing, search = (projects.create(name, "test") for name in ("billing", "search"))
    with in_project(billing.pk):
        set_group_role("everyone", "viewer", "test")
        set_group_role("leads", "admin", "test")
    with in_project(search.pk):
        people.set_role(sign_in(idp, "1").person, "member", "test")

    def roles(*groups):
        person = sign_in(idp, "1", groups=groups).person
        return person.role_in(billing.pk), person.role_in(search.pk)

    assert [roles("leads", "everyone"), roles("everyone"), roles()] == [
        ("admin", "member"),
        ("viewer", "member"),
        ("", "member"),
    ]
    roles("leads")
    with in_project(billing.pk):
        set_group_role("everyone", "", "test")
        set_group_role("leads", "", "test")
    assert roles("leads") == ("", "member")


def test_the_last_site_admin_is_not_demoted_by_a_group(idp):
    set_group_role("platform", "admin", "test")
    assert sign_in(idp, "1", groups=["platform"]).person.is_site_admin
    assert sign_in(idp, "1", groups=[]).person.is_site_admin


def test_groups_that_were_left_out_for_their_number_are_not_read_as_none(idp):
    client = sign_in(idp, "1", _claim_names={"groups": "src1"})
    assert "too many groups" in client.get(client.arrived.url).text
    assert not client.person.is_authenticated


@pytest.mark.parametrize(("wanted", "reached"), [("/alerts/7", "/alerts/7"), ("//example.com/", "/")])
def test_it_returns_only_to_a_page_of_this_site(idp, wanted, reached):
    assert sign_in(idp, "1", f"/oidc/start?next={wanted}").arrived.url == reached


def test_someone_from_the_provider_is_not_offered_a_password_and_cannot_get_one(idp, signed_in):
    set_group_role("team", "viewer", "test")
    client = sign_in(idp, "1", groups=["team"], **GRACE)
    assert "Set a password" not in client.get("/").text
    assert "/password/" not in signed_in("admin").post(f"/people/{client.person.pk}/link", follow=True).text
    client.post("/account", dict.fromkeys(["new_password", "new_password_again"], "a long new phrase"))
    person = User.objects.get(pk=client.person.pk)
    assert (person.has_usable_password(), people.can_reset_by_email(person, timezone.now())) == (False, False)


def test_with_passwords_off_only_a_sign_in_link_is_another_way_in(settings, client, command):
    User.objects.create_user("ada", password="a long old phrase", role="admin")
    invitation = command("user", "invite", "new").stdout.strip()
    settings.PASSWORD_SIGN_IN = False
    assert command("user", "invite", "newer").stdout == ""
    assert 'type="password"' not in client.get("/sign-in").text
    client.post("/sign-in", {"username": "ada", "password": "a long old phrase"})
    client.post(
        urlsplit(invitation).path, dict.fromkeys(["new_password", "new_password_again"], "a long phrase!")
    )
    assert not get_user(client).is_authenticated
    client.get(urlsplit(command("login-link").stdout.strip()).path)
    assert get_user(client).username == "ada"
