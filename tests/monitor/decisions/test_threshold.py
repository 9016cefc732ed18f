from datetime import timedelta

import pytest
from django.utils import timezone

from monitor.alerts import actions
from monitor.claims.policies import MAX_BUDGET, MIN_BUDGET
from monitor.models.alerts import Alert
from monitor.models.channels import Delivery
from monitor.models.decisions import Certification, DecisionEvent
from monitor.notifications import channels
from tests.support.records import add_claims, add_outcomes
from tests.support.series import llm_rows
from tests.support.tallies import tallied


def history(*fields):
    return list(Certification.objects.order_by("pk").values_list(*fields, flat=len(fields) == 1))


def coverage_changes():
    changes = DecisionEvent.objects.filter(change__startswith="coverage").order_by("pk")
    return list(changes.values_list("change", flat=True))


def test_a_real_model_gets_its_published_thresholds(settle, threshold):
    rows = [row for row in llm_rows() if (row["llm"], row["qset"]) == ("o3-2025-04-16", "boolq_valid")]
    add_claims(
        {
            "id": row["question_id"],
            "confidence": row["stated_confidence"],
            "outcome": row["correct"] == "TRUE",
        }
        for row in rows
    )
    settle()
    assert threshold(max_error=0.05)["certified"] is None
    answer = threshold(max_error=0.1)
    figures = [answer["certified"][name] for name in ("threshold", "coverage", "error")]
    assert figures == pytest.approx([0.81, 0.593, 0.078], abs=5e-4)
    assert (
        answer["message"]
        == "At confidence 0.81 or more, it answers 59% of cases, and at most 10% of those are wrong."
    )
    assert answer["empirical"]["coverage"] > answer["certified"]["coverage"]
    assert answer["certified"] in answer["curve"]


def test_abstentions_cost_coverage_and_pending_claims_do_not(settle, threshold):
    add_claims(tallied((0.9, 150, 150)) + [{"confidence": 0.9}] * 150 + [{"abstained": True}] * 100)
    add_claims([{"confidence": 0.9, "outcome": False, "excluded": "pin"}] * 50)
    settle()
    assert (threshold()["certified"]["coverage"], threshold()["certified"]["error"]) == (0.75, 0)


@pytest.mark.parametrize(
    ("claims", "reason", "more", "words"),
    [
        ([{"confidence": 0.9}], "too_few_outcomes", 59, "it has no outcomes"),
        (tallied((0.9, 50, 50)), "too_few_outcomes", 13, "50 outcomes cannot prove it"),
        (tallied((0.95, 60, 100)), "error_too_high", None, "0.95 or more were wrong 40% (n=100"),
    ],
)
def test_it_says_why_nothing_is_certified(settle, threshold, claims, reason, more, words):
    add_claims(claims)
    settle()
    answer = threshold()
    assert (answer["certified"], answer["reason"], answer["more_outcomes"]) == (None, reason, more)
    assert words in answer["message"]


def test_the_class_must_be_named_where_there_are_several(api):
    add_claims([{"confidence": 0.9, "class": "code"}, {"confidence": 0.9, "class": "prose"}])
    unnamed = api.get("/api/v1/threshold?agent=bot")
    assert (unnamed.status_code, "'code', 'prose'" in unnamed.json()["error"]["message"]) == (400, True)
    assert api.get("/api/v1/threshold?agent=bot&class=code").json()["stale"] is True
    assert api.get("/api/v1/threshold?agent=bot&class=sql").status_code == 404
    assert {
        api.get(f"/api/v1/threshold?agent=bot&class=code&max_error={bad}").status_code
        for bad in ("0", "1e-320", "5", "nan", "x")
    } == {400}


@pytest.mark.parametrize("budget", [MIN_BUDGET, MAX_BUDGET])
def test_extreme_budgets_get_an_answer(settle, threshold, budget):
    add_claims([{"confidence": 0.9, "class": "new"}, *tallied((0.9, 50, 50))])
    settle()
    assert all("reason" in threshold(max_error=budget, **{"class": name}) for name in ("new", "default"))


def test_certification_keeps_to_its_schedule(settle, threshold, time_machine):
    add_claims([{"id": "first", "confidence": 0.9, "outcome": True}, *tallied((0.9, 49, 49))])
    settle()
    add_claims(tallied((0.9, 12, 12)))
    settle()
    assert (threshold()["n"], threshold()["certified"]) == (50, None), "62 would pass, but it is frozen"
    add_claims(tallied((0.9, 1, 1)))
    settle()
    add_claims(tallied((0.9, 5, 5)))
    settle()
    time_machine.move_to(timezone.now() + timedelta(days=7))
    settle()
    time_machine.move_to(timezone.now() + timedelta(days=7))
    settle()
    add_outcomes([{"id": "first", "outcome": False, "checked_at": timezone.now()}])
    settle()
    assert history("cause", "threshold") == [
        ("first", None),
        ("growth", 0.9),
        ("weekly", 0.9),
        ("revision", None),
    ]


def test_an_inversion_withdraws_the_threshold_and_a_fix_starts_afresh(settle, threshold):
    add_claims(tallied((0.8, 500, 500)))
    settle()
    add_claims(tallied((0.99, 10, 40)))
    settle()
    assert (threshold()["certified"], threshold()["reason"]) == (None, "inverted")
    assert history("withdrawn_at")[0] is not None

    for alert in Alert.objects.filter(kind="inversion", state="open"):
        actions.mark_fixed(alert, timezone.now(), "test", timezone.now())
    assert threshold()["certified"] is None
    add_claims(tallied((0.99, 130, 130)))
    settle()
    assert (threshold()["n"], threshold()["certified"]["threshold"], history("cause")[-1]) == (
        130,
        0.99,
        "restart",
    )


@pytest.mark.one_database
def test_a_drift_warning_certifies_again_on_what_came_since(settle, threshold, decide):
    add_claims(tallied((0.9, 990, 1000)), class_="code")
    add_claims(tallied((0.5, 5, 10)), class_="a steady class")
    settle()
    add_claims(tallied((0.9, 90, 150)), class_="code", action="escalate")  # or a budget alert would open
    settle()
    assert Alert.objects.get(kind="drift").severity != "notice"
    answer = threshold(**{"class": "code"})
    assert (answer["n"], answer["certified"], answer["reason"]) == (150, None, "error_too_high")
    assert decide(0.9, class_="code")["earned"]["value"] == pytest.approx(0.6, abs=0.01)
    assert decide(0.9, class_="a steady class")["earned"]["value"] == pytest.approx(0.6, abs=0.01)


def test_a_collapse_of_coverage_warns_once_and_needs_no_outcomes(settle, set_policy):
    channels.add_channel("email", "team@example.org", channels.Options(), "test", timezone.now())
    set_policy(min_coverage=0.5)
    add_claims(tallied((0.9, 50, 50)))
    settle()
    add_claims(tallied((0.9, 150, 150)))
    settle()
    add_claims([{"confidence": 0.6}] * 104)
    settle()
    assert coverage_changes() == [], "neither a new class nor 48% of 200 is a collapse"
    for _ in range(2):
        add_claims([{"abstained": True}] * 40)
        settle()
    assert coverage_changes() == ["coverage_low"]
    assert "28% (n=200" in Delivery.objects.get(type="segment.coverage").message["summary"]
    add_claims([{"confidence": 0.95}] * 100)
    settle()
    assert coverage_changes() == ["coverage_low", "coverage_restored"]


def test_losing_the_threshold_is_a_collapse_of_coverage(settle, set_policy):
    add_claims(tallied((0.9, 150, 150)))
    settle()
    set_policy(min_coverage=0.5, max_error=0.01)
    settle()
    assert coverage_changes() == ["coverage_low"]
