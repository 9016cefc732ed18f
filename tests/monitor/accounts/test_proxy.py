import pytest
from django.test import Client

from calibsite import environment
from monitor.accounts import people
from monitor.core.errors import BadInput
from monitor.models.access import User
from tests.support.team import choose_password, is_signed_in, logged, sign_in

SECRET = "s" * 32


@pytest.fixture
def proxy(settings, db):
    settings.PROXY_SECRET, settings.PROXY_USER_HEADER = SECRET, "X-Forwarded-Email"


def through_proxy(name, secret=SECRET):
    return {"headers": {"X-Forwarded-Email": name, "X-Calibsite-Proxy-Secret": secret}}


def test_the_header_is_ignored_unless_configured(ada, settings):
    assert not is_signed_in(Client(), **through_proxy("ada@example.com", ""))
    settings.PROXY_SECRET = SECRET
    assert not is_signed_in(Client(), **through_proxy("ada@example.com"))


@pytest.mark.parametrize("secret", ["", "t" * 32, SECRET[:-1], "é"])
def test_a_direct_caller_cannot_sign_in_with_the_header(proxy, ada, secret):
    client = Client(**through_proxy("ada@example.com", secret))
    assert not is_signed_in(client)
    assert client.get("/api/v1/agents").status_code == 401


def test_a_known_person_keeps_their_role_and_a_stranger_joins_as_a_viewer(proxy, ada):
    assert Client().get("/upload", **through_proxy("Ada@example.com")).status_code == 200
    assert Client().get("/upload", **through_proxy("zoë".encode().decode("latin-1"))).status_code == 403
    assert logged("person.joined") == [("proxy", "zoë", {"role": "viewer"})]


def test_the_proxy_grants_no_session_and_no_password(proxy):
    client = Client()
    assert is_signed_in(client, **through_proxy("sso@example.com"))
    assert not is_signed_in(client)
    choose_password(Client(**through_proxy("sso@example.com")), "/account")
    assert not User.objects.get().has_usable_password()


@pytest.mark.parametrize("name", ["owner", "ada@example.com", "mallory, ada@example.com"])
def test_the_owner_a_removed_person_and_a_doubled_header_are_refused(proxy, ada, name):
    people.first_admin()
    people.remove(ada, "test")
    assert Client().get("/", **through_proxy(name)).status_code == 403


def test_the_api_still_needs_a_csrf_token_from_a_browser(proxy, ada):
    browser = Client(enforce_csrf_checks=True, **through_proxy("ada@example.com"))
    assert browser.get("/api/v1/agents").status_code == 200
    claim = {"agent": "bot", "confidence": 0.9}
    assert browser.post("/api/v1/claims", claim, "application/json").status_code == 403


def test_a_request_with_a_key_is_authenticated_in_one_query(proxy, api, django_assert_num_queries):
    api.put("/api/v1/claims")
    with django_assert_num_queries(1):
        assert api.put("/api/v1/claims", **through_proxy("sso@example.com")).status_code == 405


@pytest.mark.parametrize(
    ("secret", "guessed_from", "signs_in_from", "status"),
    [
        (SECRET, "192.0.2.1", "192.0.2.2", 302),
        (SECRET, "192.0.2.7, 192.0.2.1", "192.0.2.8, 192.0.2.1", 429),
        (SECRET, "2001:db8::1", "2001:db8::2", 429),
        (SECRET, "::ffff:192.0.2.1", "::ffff:192.0.2.2", 302),
        (SECRET, "unknown", "nonsense", 429),
        ("", "192.0.2.1", "192.0.2.2", 429),
    ],
)
@pytest.mark.one_database
def test_the_lockout_trusts_a_forwarded_address_only_from_the_proxy(
    proxy, ada, secret, guessed_from, signs_in_from, status
):
    def client(address):
        return Client(headers={"X-Forwarded-For": address, "X-Calibsite-Proxy-Secret": secret})

    for _ in range(5):
        sign_in(client(guessed_from), password="a wrong guess")
    assert sign_in(client(signs_in_from)).status_code == status


@pytest.mark.parametrize(
    ("header", "secret", "error"),
    [
        ("X-User", "", "needs CALIBSITE_PROXY_SECRET"),
        ("X-User", "short", "32"),
        ("X_USER", SECRET, "a name like"),
    ],
)
def test_unsafe_proxy_settings_are_refused_at_startup(monkeypatch, header, secret, error):
    monkeypatch.setenv("CALIBSITE_PROXY_USER_HEADER", header)
    monkeypatch.setenv("CALIBSITE_PROXY_SECRET", secret)
    with pytest.raises(BadInput, match=error):
        environment.proxy_user_header()


@pytest.mark.parametrize("path", ["/api/docs", "/api/schema", "/api/v1/agents"])
def test_the_proxys_own_bearer_token_is_not_taken_for_a_key(proxy, signed_in, path):
    def status(client, token):
        return client.get(path, headers={"Authorization": f"Bearer {token}"}).status_code

    for person in (Client(**through_proxy("sso@example.com")), signed_in()):
        assert status(person, "eyJ.proxy.token") == 200
        assert status(person, "cs_revoked") == 401
    assert status(Client(), "eyJ.proxy.token") == 401


def test_the_proxys_bearer_token_does_not_turn_off_the_csrf_check(proxy, ada):
    client = Client(enforce_csrf_checks=True, **through_proxy("ada@example.com"))
    claim, token = {"agent": "bot", "confidence": 0.9}, {"Authorization": "Bearer eyJ.proxy.token"}
    assert client.post("/api/v1/claims", claim, "application/json", headers=token).status_code == 403
