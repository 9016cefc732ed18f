from datetime import timedelta

import pytest
from django.utils import timezone

from monitor.claims.segments import find_segment
from monitor.db import heartbeats
from monitor.decisions.overrides import void
from monitor.models.alerts import Alert
from monitor.models.ledger import Load, Segment
from tests.support.records import add_claims
from tests.support.tallies import tallied

UNKNOWN = {"value": None, "lower": None, "n": 0, "borrowed": False}


def ruling(decision):
    return decision["action"], decision["reason"]


@pytest.fixture
def trusted(settle):
    """Certified at 0.9."""
    add_claims(tallied((0.9, 200, 200), (0.5, 25, 50)))
    settle()


@pytest.mark.usefixtures("trusted")
class TestATrustedClass:
    def test_the_threshold_and_its_band_include_their_lower_ends(self, decide):
        assert [ruling(decide(stated)) for stated in (1, 0.9, "90%", "High", 0.8999, 0.75, 0.7499, 0)] == [
            *[("answer", "above_threshold")] * 4,
            *[("escalate", "near_threshold")] * 2,
            *[("abstain", "below_threshold")] * 2,
        ]

    def test_an_answer_carries_its_evidence(self, decide):
        assert decide(0.92) == {
            "action": "answer",
            "reason": "above_threshold",
            "message": "0.92 reaches the threshold of 0.90, certified at an error budget of 5%.",
            "confidence": 0.92,
            "earned": pytest.approx(
                {"value": 0.9975, "lower": 0.9851, "n": 200, "borrowed": False}, abs=1e-4
            ),
            "threshold": 0.9,
            "max_error": 0.05,
        }

    def test_the_first_rule_that_matches_decides(self, decide):
        views = {"metrics": "node-5", "traces": "cart"}
        assert ruling(decide(None, verified=False, views=views)) == ("abstain", "declined")
        failed = decide(0.95, verified=False, views=views)
        assert (*ruling(failed), failed["confidence"]) == ("abstain", "check_failed", 0.15)
        disputed = decide(0.95, verified=True, views=views)
        assert ruling(disputed) == ("escalate", "views_disagree")
        assert disputed["message"] == 'The views disagree: metrics says "node-5" and traces says "cart".'

    def test_neither_an_absent_check_nor_spelling_stops_an_answer(self, decide):
        assert decide(0.9, verified=None, views={"a": " Cart", "b": "CART "})["action"] == "answer"
        assert decide(0.5, verified=True)["action"] == "abstain"
        assert decide(0.1, verified=False)["confidence"] == 0.1

    def test_the_budget_may_come_with_the_case(self, decide):
        assert decide(0.5, max_error=0.2)["action"] == "answer"
        assert ruling(decide(1, max_error=0.001)) == ("escalate", "no_certified_threshold")

    def test_an_unknown_agent_or_class_is_escalated(self, decide):
        for stranger in (decide("high", agent="other"), decide(0.9, class_="other")):
            assert (*ruling(stranger), stranger["earned"]) == ("escalate", "no_certified_threshold", UNKNOWN)

    def test_nothing_is_earned_where_there_is_no_data(self, decide):
        assert decide(0.99)["earned"] == decide(None)["earned"] == UNKNOWN

    def test_the_policy_sets_the_band_and_the_cap(self, decide, set_policy):
        set_policy("bot", escalation_band=0.5, failed_check_cap=0.3)
        assert decide(0.4)["action"] == "escalate"
        assert decide(0.9, verified=False)["confidence"] == 0.3

    def test_it_reads_no_claim_and_writes_nothing(self, decide, django_assert_max_num_queries):
        decide(0.9)
        with django_assert_max_num_queries(2) as captured:
            decide(0.9)
        assert all(
            query["sql"].startswith("SELECT") and "monitor_claim" not in query["sql"] for query in captured
        )

    def test_a_fresh_write_does_not_make_decisions_stale(self, decide):
        add_claims([{"confidence": 0.9}])
        assert decide(0.9)["action"] == "answer"

    @pytest.mark.parametrize("fault", ["stopped", "behind", "failed", "long load"])
    def test_stale_evidence_fails_closed(self, decide, settle, fault):
        long_ago = timezone.now() - timedelta(hours=1)
        if fault == "stopped":
            heartbeats.beat(heartbeats.SWEEP, long_ago)
        elif fault == "behind":
            add_claims([{"confidence": 0.9}], now=long_ago)
        elif fault == "failed":
            Segment.objects.classes().update(failure="MemoryError")
        else:
            load = Load.objects.create(started_at=long_ago, lease_until=timezone.now() + timedelta(hours=1))
            load.segments.add(find_segment("bot", "default"))
            add_claims([{"confidence": 0.9}])
            settle()
        assert ruling(decide(0.9)) == ("escalate", "stale")
        assert fault in decide(0.9)["message"].replace("not running", "stopped")

    def test_void_evidence_answers_nothing_until_it_is_refreshed(self, decide):
        void(Segment.objects.values_list("pk", flat=True), timezone.now())
        assert (decide(0.9)["action"], decide(0.9)["earned"]) == ("escalate", UNKNOWN)

    @pytest.mark.parametrize(("severity", "action"), [("notice", "answer"), ("warning", "escalate")])
    def test_a_warning_on_the_whole_agent_binds_its_classes(self, decide, severity, action):
        whole, now = find_segment("bot"), timezone.now()
        Alert.objects.create(segment=whole, kind="inversion", severity=severity, opened_at=now)
        assert decide(0.9)["action"] == action


def test_an_inverted_class_escalates_whatever_its_confidence(settle, decide):
    add_claims(tallied((0.5, 200, 200), (0.95, 30, 100)))
    settle()
    assert {ruling(decide(stated, max_error=0.5)) for stated in (0, 0.5, 1)} == {("escalate", "inverted")}
    assert decide(0.95)["earned"]["value"] == pytest.approx(0.3, abs=0.01)


def test_sixty_of_a_hundred_at_095_earn_no_answer(settle, decide):
    add_claims(tallied((0.95, 60, 100)))
    settle()
    decision = decide(0.95, max_error=0.05)
    assert ruling(decision) == ("escalate", "no_certified_threshold")
    assert decision["earned"] == pytest.approx(
        {"value": 0.6, "lower": 0.513, "n": 100, "borrowed": False}, abs=2e-3
    )


def test_a_thin_class_borrows_the_agents_estimate_but_not_its_lower_bound(settle, decide):
    add_claims(tallied((0.9, 90, 100)), class_="usual")
    add_claims(tallied((0.9, 1, 2)), class_="rare")
    settle()
    expected = {"value": 0.888, "lower": 0.025, "n": 2, "borrowed": True}
    assert decide(0.9, class_="rare")["earned"] == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize(
    ("body", "field"),
    [
        ({"agent": "bot"}, "confidence"),
        ({"agent": "bot", "confidence": 85}, "confidence"),
        ({"agent": "bot", "confidence": "sure"}, "confidence"),
        ({"agent": "bot", "confidence": 0.9, "max_error": 5}, "max_error"),
        ({"agent": "bot", "confidence": 0.9, "max_error": 0}, "max_error"),
        ({"agent": "bot", "confidence": 0.9, "verified": "no"}, "verified"),
        ({"agent": "bot", "confidence": 0.9, "verifed": False}, "verifed"),
        ({"confidence": 0.9}, "agent"),
    ],
)
def test_a_bad_case_names_its_field(api, body, field):
    response = api.post("/api/v1/decide", body)
    assert (response.status_code, response.json()["error"]["details"][0]["field"]) == (400, field)


def test_who_may_ask(with_key):
    def status(client, **body):
        return client.post("/api/v1/decide", {"confidence": 0.9, **body}).status_code

    assert [status(with_key(scope), agent="bot") for scope in ("claims", "read", "outcomes")] == [
        200,
        200,
        403,
    ]
    bound = with_key("claims", agent_name="bot")
    assert (status(bound), status(bound, agent="other")) == (200, 403)


def test_a_class_with_no_claims_is_told_which_classes_exist(settle, decide, gate):
    add_claims(tallied((0.9, 150, 150)), class_="code")
    settle()
    named = "This agent has no claims in the class 'default'. Its only class is 'code'."
    assert (decide(0.9)["action"], decide(0.9)["message"]) == ("escalate", named)
    assert (gate()["eligible"], gate()["message"].startswith(named)) == (False, True)
    add_claims([{"confidence": 0.9}], class_="docs")
    assert decide(0.9)["message"].endswith("Its classes include 'code' and 'docs'.")
