import html
import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import fields
from threading import Barrier

import pytest
from django.db import connection
from django.utils import timezone

from monitor.accounts import audit_log
from monitor.claims.policies import NO_CEILING, Policy, policy_for
from monitor.claims.policy_settings import SETTINGS
from monitor.claims.segments import find_segment
from monitor.decisions.overrides import StaleOverride, override_of, update_override
from monitor.models.access import AuditEntry
from monitor.models.ledger import Claim
from monitor.models.policies import PolicyOverride
from tests.support.records import add_claims
from tests.support.tallies import tallied


def confidences():
    return dict(Claim.objects.values_list("external_id", "confidence"))


def test_a_class_overrides_its_agent_which_overrides_the_site(set_policy):
    add_claims(
        [{"confidence": 0.9, "class": "code"}, {"confidence": 0.9}, {"confidence": 0.9, "agent": "other"}]
    )
    set_policy(max_error=0.1, escalation_band=0.2, words={"sure": 0.99})
    set_policy("bot", max_error=0.2, words={"high": 0.8})
    set_policy("bot", "code", max_error=0.3)
    names = [("other", "default"), ("bot",), ("bot", "default"), ("bot", "code")]
    policies = [policy_for(find_segment(*each)) for each in names]
    assert [policy.max_error for policy in policies] == [0.1, 0.2, 0.2, 0.3]
    assert policies[-1].escalation_band == 0.2
    assert policies[-1].words == {"low": 0.3, "medium": 0.6, "high": 0.8, "sure": 0.99}


def test_a_new_number_for_a_word_updates_the_claims_already_stored(api, settle, set_policy):
    add_claims([{"id": "word", "confidence": "High"}, {"id": "number", "confidence": 0.9}], outcome=True)
    add_claims([{"id": "pinned", "confidence": "high", "class": "own"}])
    set_policy("bot", "own", words={"high": 0.95})
    settle()
    set_policy(words={"high": 0.8})
    assert confidences() == {"word": 0.8, "number": 0.9, "pinned": 0.95}
    assert add_claims([{"id": "word", "confidence": "high"}]).duplicates == 1
    settle()
    assert api.get("/api/v1/report?agent=bot").json()["mean_confidence"] == 0.85
    set_policy()
    assert confidences()["word"] == 0.9


def test_claims_keep_the_number_of_a_word_that_is_removed(set_policy):
    set_policy(words={"sure": 0.99})
    add_claims([{"id": "a", "confidence": "sure"}])
    set_policy()
    assert confidences() == {"a": 0.99}


def test_raising_a_word_does_not_lift_it_over_the_old_threshold(settle, set_policy, decide):
    add_claims(tallied((0.9, 200, 200), ("medium", 10, 20)))
    settle()
    set_policy(words={"medium": 0.9})
    assert decide("medium")["action"] == "escalate"
    settle()
    assert decide("medium")["reason"] == "no_certified_threshold"


def test_the_page_offers_every_setting(signed_in):
    page = signed_in().get("/policies")
    assert list(SETTINGS) == [field.name for field in fields(Policy)]
    assert [name for name in SETTINGS if f'name="{name}"' not in page.text] == ["hold"]
    assert 'action="/policies/hold"' in page.text


def test_a_form_that_is_saved_unedited_changes_nothing(signed_in, set_policy):
    values = {"max_error": 0.0123456789, "max_error_ceiling": NO_CEILING, "sample_rate": 0.07}
    set_policy(**values, max_unchecked=0, min_coverage=0, outcomes_are_random=False, words={"a": 0, "b": 1})
    admin = signed_in()
    page = admin.get("/policies")
    assert ('value="7%"' in page.text, 'value="none"' in page.text) == (True, True)
    assert admin.post("/policies", form_on(page)).status_code == 302
    assert AuditEntry.objects.count() == 1


def test_an_override_is_saved_and_cleared(signed_in):
    add_claims([{"confidence": 0.9, "class": "a&b <i>"}])
    admin, address = signed_in(), "/policies?agent=bot&class=a%26b+%3Ci%3E"
    form = {
        "max_error": "0.1",
        "escalation_band": "0",
        "gate_trusts_self_reports": "False",
        "words": "Very  High: 97%\n",
    }
    assert admin.post(address, form).status_code == 302
    saved = {
        "max_error": 0.1,
        "escalation_band": 0,
        "gate_trusts_self_reports": False,
        "words": {"very high": 0.97},
    }
    assert PolicyOverride.objects.get(segment__class_name="a&b <i>").values == saved
    assert AuditEntry.objects.get(action="policy.changed").details["max_error"] == audit_log.change(None, 0.1)
    page = admin.get(address).text
    assert "very high = 0.97</textarea>" in page
    assert '<option value="False" selected>' in page
    assert "bot / a&amp;b &lt;i&gt;" in admin.get("/policies").text
    admin.post(address, {"clear": "", "max_error": "nonsense"})
    assert not PolicyOverride.objects.exists()


def form_on(page):
    """Return what a browser would send from this page, if nothing were edited."""
    values = {field.name: field.value() for field in page.context["form"] if field.value() is not None}
    return values | {"seen": html.unescape(re.search(r'name="seen" value="(.*?)"', page.text)[1])}


def test_an_old_form_does_not_reopen_a_gate_and_keeps_both_edits(signed_in, settle, set_policy, gate):
    add_claims(tallied((0.9, 20, 20)))
    set_policy("bot", "default", escalation_band=0.2, min_coverage=0.1, words={"sure": 0.99})
    admin, address = signed_in(), "/policies?agent=bot&class=default"
    old = form_on(admin.get(address))
    set_policy("bot", "default", escalation_band=0.2, min_coverage=0.1, gate_rule="proven")

    refused = admin.post(address, old | {"max_error": "0.1", "min_coverage": ""})
    assert refused.status_code == 409
    assert "It now has Rule: proven; Words and their numbers: inherited." in refused.text
    settle()
    assert gate()["eligible"] is False

    assert admin.post(address, form_on(refused)).status_code == 302
    saved = {"escalation_band": 0.2, "gate_rule": "proven", "max_error": 0.1}
    assert override_of(find_segment("bot", "default")) == saved


@pytest.mark.parametrize("before", [{}, {"max_error": 0.1}])
def test_an_old_form_cannot_clear_a_newer_policy(signed_in, set_policy, before):
    set_policy(**before)
    admin = signed_in()
    old = form_on(admin.get("/policies"))
    set_policy(gate_rule="proven")
    refused = admin.post("/policies", old | {"clear": ""})
    assert (refused.status_code, override_of(None)) == (409, {"gate_rule": "proven"})
    admin.post("/policies", form_on(refused) | {"clear": ""})
    assert override_of(None) == {}


def test_an_old_form_stays_old_after_a_validation_error(signed_in, set_policy):
    admin = signed_in()
    old = form_on(admin.get("/policies"))
    set_policy(gate_rule="proven")
    invalid = admin.post("/policies", old | {"max_error": "5"})
    assert admin.post("/policies", form_on(invalid) | {"max_error": "0.5"}).status_code == 409
    assert admin.post("/policies", old | {"seen": "[]"}).status_code == 400


def test_a_policy_form_sent_twice_is_no_conflict(signed_in):
    admin = signed_in()
    form = form_on(admin.get("/policies")) | {"max_error": "0.1"}
    assert [admin.post("/policies", form).status_code for _ in range(2)] == [302, 302]
    assert AuditEntry.objects.count() == 1


@pytest.mark.parametrize(("claims", "before"), [(1, {}), (0, {}), (0, {"max_error": 0.5})])
def test_only_one_of_two_saves_at_once_is_stored(transactional_db, set_policy, claims, before):
    add_claims([{"confidence": 0.9}] * claims)
    set_policy(**before)
    barrier = Barrier(2)

    def save(budget):
        barrier.wait()
        try:
            update_override(None, {"max_error": budget}, "test", timezone.now(), seen=before)
        finally:
            connection.close()

    with ThreadPoolExecutor(2) as pool:
        errors = [each.exception() for each in [pool.submit(save, budget) for budget in (0.1, 0.2)]]
    assert {type(error) for error in errors} == {StaleOverride, type(None)}


@pytest.mark.parametrize(
    ("form", "words"),
    [
        ({"max_error": "5"}, "such as 0.05 for 5%."),
        ({"reviews_per_day": "5", "sample_rate": "1%"}, "not both"),
        ({"gate_target": "nan"}, "Enter a number"),
        ({"gate_record_window": "5"}, "does not fit"),
        ({"gate_rule": "proven", "gate_proven_window": "58"}, "cannot prove"),
        ({"gate_proven_window": "5001"}, "less than or equal to 5000"),
        ({"words": "high"}, "Cannot read"),
        ({"words": "high = 90"}, "Cannot read"),
        ({"words": "0.5 = 0.9"}, "Cannot read"),
        ({"words": "high = 0.9\nHigh = 0.8"}, "listed twice"),
    ],
)
def test_a_bad_policy_is_refused_with_its_cause(signed_in, form, words):
    response = signed_in().post("/policies", form)
    assert (response.status_code, words in response.text, PolicyOverride.objects.exists()) == (
        400,
        True,
        False,
    )


@pytest.mark.parametrize("role", ["viewer", "member"])
def test_only_an_admin_changes_a_policy(signed_in, role):
    person = signed_in(role)
    assert (person.get("/policies").status_code, person.post("/policies", {}).status_code) == (200, 403)
