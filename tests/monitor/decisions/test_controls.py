"""Holds, saving the budget from the Decisions tab, and the history of policy changes."""

import html
import re
from importlib import import_module
from types import SimpleNamespace

import pytest
from django.apps import apps
from django.db import connection
from django.utils.html import strip_tags

from monitor.claims.policies import policy_for
from monitor.claims.segments import find_segment
from monitor.decisions.overrides import override_of
from monitor.models.alerts import Alert
from monitor.models.policies import PolicyChange
from tests.support.records import add_claims
from tests.support.tallies import tallied
from tests.support.timeline import MILD


def text_of(page):
    return " ".join(html.unescape(strip_tags(page.text)).split())


def form_for(page, route):
    """Return the address and the fields of the page's form that posts to a route."""
    address, body = re.search(rf'action="(/policies/{route}.*?)">(.*?)</form>', page.text, re.S).groups()
    fields = re.findall(r'name="(\w+)" value="(.*?)"', body)
    return html.unescape(address), {name: html.unescape(value) for name, value in fields}


@pytest.fixture
def two_classes(settle):
    add_claims([{"confidence": 0.9, "class": name, "outcome": True} for name in ("code", "a&b")])
    settle()


def test_a_member_holds_and_only_an_admin_lifts(signed_in, two_classes):
    member, admin = signed_in("member"), signed_in()
    assert "/policies/hold" not in signed_in("viewer").get("/agent?agent=bot").text
    member.post(*form_for(member.get("/agent?agent=bot&class=a%26b"), "hold"))
    assert [policy_for(find_segment("bot", name)).hold for name in ("a&b", "code")] == [True, False]

    admin.post("/policies?agent=bot&class=a%26b", {"max_error": "1%"})
    for tab in ("agent", "why", "decisions", "claims", "policies"):
        page = member.get(f"/{tab}?agent=bot")
        assert "bot / a&b is on hold" in text_of(page)
        assert f"Held by {member.user}," in text_of(page)
        assert "/policies/lift" not in page.text
    assert "on hold" not in member.get("/agent?agent=bot&class=code").text
    assert text_of(member.get("/")).count(f"On hold by {member.user}") == 1

    lift = form_for(admin.get("/agent?agent=bot"), "lift")
    assert member.post(*lift).status_code == 403
    admin.post(*lift)
    assert override_of(find_segment("bot", "a&b")) == {"max_error": 0.01}


def test_the_page_of_an_only_class_holds_its_agent(signed_in):
    add_claims([{"confidence": 0.9}])
    admin = signed_in()
    admin.post(*form_for(admin.get("/agent?agent=bot&class=default"), "hold"))
    assert override_of(find_segment("bot")) == {"hold": True}


def test_an_inherited_hold_says_where_it_is_lifted(signed_in, two_classes, set_policy):
    admin = signed_in()
    admin.post(*form_for(admin.get("/policies"), "hold"))
    set_policy("bot", hold=True)
    page = admin.get("/decisions?agent=bot&class=code")
    assert re.search(rf"Every agent is on hold.*?{admin.user}.*?lifts it on the Policies page", text_of(page))
    assert "lifts it on the agent’s page" in text_of(page)
    assert "/policies/lift" not in page.text


@pytest.mark.parametrize("form", [{"max_error": "0.1", "hold": "False"}, {"clear": ""}])
def test_the_policy_form_leaves_a_hold_alone(signed_in, set_policy, form):
    set_policy(hold=True)
    assert signed_in().post("/policies", form | {"seen": "{}"}).status_code == 302
    assert override_of(None)["hold"] is True


def test_a_repeated_hold_and_an_old_lift_change_nothing(signed_in, two_classes, set_policy):
    admin = signed_in()
    hold = form_for(admin.get("/agent?agent=bot"), "hold")
    admin.post(*hold)
    old_lift = form_for(admin.get("/agent?agent=bot"), "lift")
    set_policy("bot")
    admin.post(*hold)
    assert override_of(find_segment("bot")) == {}
    set_policy("bot", hold=True)
    assert "was not lifted" in admin.post(*old_lift, follow=True).text
    assert override_of(find_segment("bot")) == {"hold": True}


def test_the_budget_on_the_slider_is_saved_as_a_percent(signed_in, settle, set_policy):
    add_claims(tallied((0.9, 20, 20)))
    set_policy("bot", "default", hold=True)
    settle()
    admin = signed_in()
    assert "/policies/budget" not in signed_in("member").get("/decisions?agent=bot").text
    address, form = form_for(admin.get("/decisions?agent=bot&max_error=0.07"), "budget")
    assert form["percent"] == "7"
    assert "The budget in force is 7%" in admin.post(address, form, follow=True).text
    assert override_of(find_segment("bot", "default")) == {"hold": True, "max_error": 0.07}


@pytest.mark.parametrize(
    ("meanwhile", "percent", "words"),
    [
        ({}, "", "Enter a percent"),
        ({}, "100", "Enter a percent"),
        ({"max_error_ceiling": 0.1}, "20", "ceiling is 10%"),
        ({"max_error": 0.01}, "20", "Its budget is now 1%"),
    ],
)
@pytest.mark.one_database
def test_a_bad_or_outdated_budget_is_not_saved(signed_in, two_classes, set_policy, meanwhile, percent, words):
    admin = signed_in()
    address, form = form_for(admin.get("/decisions?agent=bot"), "budget")
    set_policy("bot", **meanwhile)
    assert words in text_of(admin.post(address, form | {"percent": percent}, follow=True))
    assert override_of(find_segment("bot")) == meanwhile


def test_the_history_names_who_changed_each_policy_that_applies(signed_in, settle, set_policy):
    add_claims(tallied((0.9, 20, 20)))
    add_claims([{"confidence": 0.9, "class": "other"}])
    settle()
    admin = signed_in()
    set_policy(max_error=0.1)
    set_policy("bot", "other", escalation_band=0.3)
    admin.post("/policies?agent=bot", {"max_error": "2%", "gate_rule": "proven"})
    settle()
    history = text_of(admin.get("/decisions?agent=bot&class=default"))
    expected = [
        "Autonomy revoked",
        f"The agent’s policy changed by {admin.user} Budget: 10% (inherited) → 2% Rule: record (inherited) →",
        "The site’s defaults changed by test Budget: 5% (built in) → 10%",
        "Autonomy granted",
    ]
    assert re.search(".*".join(map(re.escape, expected)), history)
    assert "Escalation band" not in history
    assert "The policy of the class other changed" in admin.get("/decisions?agent=bot").text


def test_an_alerts_timeline_has_the_changes_made_while_it_was_open(signed_in, settle, set_policy):
    set_policy(max_error=0.2)
    add_claims(MILD)
    settle()
    set_policy("bot", hold=True)
    timeline = text_of(signed_in().get(Alert.objects.first().get_absolute_url()))
    assert re.search("changed by test Hold: no → yes .* Opened", timeline)
    assert "Budget:" not in timeline


def test_an_upgrade_takes_earlier_changes_from_the_audit_log(two_classes, set_policy):
    set_policy(max_error=0.1)
    set_policy("bot", "code", max_error=0.2)
    PolicyChange.objects.all().delete()
    migration = import_module("monitor.migrations.0004_upgrade_decisions")
    migration.copy_policy_changes(apps, SimpleNamespace(connection=connection))
    assert list(PolicyChange.objects.order_by("pk").values_list("segment__class_name", "changes")) == [
        (None, {"max_error": {"from": None, "to": 0.1}}),
        ("code", {"max_error": {"from": None, "to": 0.2}}),
    ]
