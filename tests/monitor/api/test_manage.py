"""The routes that need the `manage` scope."""

import pytest

from monitor.accounts import audit_log
from monitor.models.alerts import Alert
from monitor.models.policies import PolicyOverride
from tests.support.records import add_claims, refresh_all
from tests.support.timeline import MILD


@pytest.fixture
def manager(with_key):
    return with_key("manage")


def patch(client, query, body):
    return client.patch(f"/api/v1/policy?{query}", body, "application/json")


def test_no_default_key_has_it(command, client):
    headers = {"Authorization": f"Bearer {command('key', 'create', 'k').stdout.strip()}"}
    assert client.get("/api/v1/policy", headers=headers).status_code == 403


def test_a_policy_is_changed_a_setting_at_a_time(manager):
    patch(manager, "", {"max_error": "3%", "words": {"sure": 0.99}})
    patch(manager, "agent=new&class=db", {"max_error": 0.01, "hold": True, "min_coverage": 0})
    settings = patch(manager, "agent=new&class=db", {"max_error": None}).json()["settings"]
    assert settings == manager.get("/api/v1/policy?agent=new&class=db").json()["settings"]
    assert [tuple(settings[name].values()) for name in ("max_error", "hold", "min_coverage")] == [
        (0.03, "site"),
        (True, "class"),
        (0, "class"),
    ]
    assert settings["words"]["value"]["sure"] == 0.99
    assert audit_log.search("policy")[0].actor.startswith("key test")


@pytest.mark.parametrize(
    ("query", "body"),
    [
        ("agent=a", {"hold": True, "max_error": 5}),
        ("agent=a", {"max_eror": 0.1}),
        ("agent=a", {"max_error": [0.1]}),
        ("agent=a", {"reviews_per_day": True}),
        ("agent=a", [{"hold": True}]),
        ("agent=", {"hold": True}),
        ("class=db", {"hold": True}),
    ],
)
def test_a_bad_change_saves_nothing(manager, query, body):
    assert (patch(manager, query, body).status_code, PolicyOverride.objects.count()) == (400, 0)


def test_a_bound_key_changes_only_its_agent(with_key):
    assert patch(with_key("manage", agent_name="bot"), "", {"hold": True}).json()["agent"] == "bot"


def test_an_alert_is_acted_on(manager):
    add_claims(MILD)
    refresh_all()
    url = f"/api/v1/alerts/{Alert.objects.get().pk}"
    assert manager.generic("POST", f"{url}/acknowledge").json()["acknowledged_at"]
    assert manager.post(f"{url}/silence", {"until": "4h"}).json()["silenced_until"]
    refused = [manager.post(f"{url}/{action}", {}) for action in ("comment", "accept", "close")]
    assert [each.status_code for each in refused] == [400, 400, 400]
    assert manager.post(f"{url}/fixed", {}).json()["resolution"] == "fixed"
    assert manager.post(f"{url}0/fixed", {}).status_code == 404


def test_a_mistyped_agent_is_pointed_out(manager, with_key):
    add_claims(MILD, agent="triage")
    assert "Did you mean 'triage'?" in patch(manager, "agent=Triage", {"hold": True}).json()["notes"][0]
    assert "'triage'" not in with_key("manage", agent_name="triage2").get("/api/v1/policy").text
