"""GET /sample, the sample's fields on listed claims, and what an agent's key cannot learn."""

import re
from datetime import timedelta

import pytest
from django.db import transaction
from django.urls import reverse
from django.utils import timezone

from monitor.breakdowns.build import BY_FIELD
from tests.monitor.accounts.allowed import API
from tests.support.records import add_claims, add_outcomes, refresh_all
from tests.support.sampling import add_with_draws, fixed_draws, start_sampling, statuses

pytestmark = pytest.mark.django_db

BREAKDOWNS = ("class", "tag:probe", "views", *BY_FIELD)
# What differs between two runs a moment apart.
CLOCK = re.compile(r"\d{4}-\d\d-\d\dT[\d:.]+|seconds\S* [\d.e+-]+")


@pytest.fixture
def reviewer(with_key):
    start_sampling()
    return with_key("read", "outcomes")


def ids(response):
    return [claim["id"] for claim in response.json()["results"]]


def test_it_lists_waiting_claims_in_order_while_reviews_come_in(reviewer):
    add_with_draws({"e": 0.01, "f": 0.02}, now=timezone.now() - timedelta(days=1))
    add_with_draws({"d": 0.4, "undrawn": 0.5, "b": 0.2, "c": 0.2, "a": 0.1})
    add_outcomes([{"id": "b", "outcome": False, "volunteered": True}])
    address, order = "/api/v1/sample?limit=2", []
    while address:
        page = reviewer.get(address)
        order += ids(page)
        reviewer.post("/api/v1/outcomes", [{"agent": "bot", "id": ids(page)[-1], "outcome": True}])
        address = page.json()["next"]
    assert order == list("abcdef")
    assert ids(reviewer.get("/api/v1/sample")) == list("ace")
    assert statuses()["b"] == "resolved"


def test_it_gives_nothing_that_could_sway_a_review(reviewer):
    sways = {"action": "answer", "tags": {"a": 1}, "signals": {"a": 1}, "candidates": ["Paris", "Lyon"]}
    add_with_draws({"a": 0.1}, text="Capital?", claimed_at="2026-01-01", case_id=7, **sways)
    assert reviewer.get("/api/v1/sample").json()["results"] == [
        {
            "agent": "bot",
            "class": "default",
            "id": "a",
            "claimed_at": "2026-01-01T00:00:00Z",
            "text": "Capital?",
            "url": "",
            "case_id": "7",
            "answer": "Paris",
        }
    ]


def test_it_narrows_to_an_agent_or_class_and_to_a_bound_keys_own(reviewer, with_key):
    start_sampling("other")
    add_with_draws({"a": 0.1})
    add_with_draws({"b": 0.2}, class_="x")
    add_with_draws({"c": 0.3}, class_="x", agent="other")
    for query, expected in {"agent=bot": "ab", "class=x": "bc", "agent=bot&class=x": "b"}.items():
        assert ids(reviewer.get(f"/api/v1/sample?{query}")) == list(expected)
    for query, status in {"agent=nobody": 404, "after=999999": 400, "min_confidence=0.9": 400}.items():
        assert reviewer.get(f"/api/v1/sample?{query}").status_code == status
    bound = with_key("read", "outcomes", agent_name="other")
    assert ids(bound.get("/api/v1/sample")) == ["c"]
    assert bound.get("/api/v1/sample?agent=bot").status_code == 403


def test_listed_claims_have_their_action_case_and_draw(reviewer, with_key):
    add_claims([{"id": "plain", "confidence": 0.9, "outcome": True}], agent="other")
    add_with_draws({"drawn": 0.1}, action="answer", case_id="q")
    add_with_draws({"repeat": 0.1}, case_id="q")
    add_with_draws({"undrawn": 0.9}, outcome=False, volunteered=True)
    fields = ("status", "action", "case_id", "volunteered", "sampled", "sample_probability")
    for client in (reviewer, with_key(scorer=True)):
        assert [
            tuple(map(claim.get, fields)) for claim in client.get("/api/v1/claims").json()["results"]
        ] == [
            ("resolved", None, None, False, None, None),
            ("pending", "answer", "q", None, True, 0.5),
            ("repeat", None, "q", None, False, 0.5),
            ("volunteered", None, None, True, False, 0.5),
        ]
    assert ids(reviewer.get("/api/v1/claims?case_id=q")) == ["drawn", "repeat"]
    assert ids(reviewer.get("/api/v1/claims?action=answer")) == ["drawn"]


def all_that_an_agent_sees(agent, number):
    """Send a claim that gets this random number, probe it in every way, and return the responses."""
    claim = {"agent": "bot", "id": "probe", "confidence": 0.9, "tags": {"probe": 1}, "case_id": "q"}
    outcome = {"agent": "bot", "id": "probe"}
    steps = [
        [
            ("claims", claim),
            ("claims", claim | {"action": "answer"}),
            ("claims", claim | {"confidence": 0.8}),
        ],
        [("outcomes", outcome | {"outcome": None}), ("claims", claim | {"sample_rank": 5})],
        [("outcomes", outcome | {"outcome": held}) for held in (True, False)],
        [("claims", claim | {"id": "retry", "claimed_at": timezone.now() - timedelta(days=1)})],
    ]
    reads = [reverse(name) for name, methods in API.items() if "GET" in methods]
    reads = [f"{path}?agent=bot" for path in reads if path.startswith("/api/v1/")] + ["/metrics"]
    reads += [f"/api/v1/report?agent=bot&{query}" for query in ("tag=probe:1", "class=default", "bins=5")]
    reads += [f"/api/v1/breakdown?agent=bot&by={by}" for by in BREAKDOWNS]
    reads += [
        f"/api/v1/claims?{query}" for query in ("outcome=pending", "outcome=volunteered", "sampled=true")
    ]
    seen = []
    with transaction.atomic(), fixed_draws(number):
        for writes in steps:
            seen += [(route, agent.post(f"/api/v1/{route}", body).text) for route, body in writes]
            refresh_all()
            seen += [(address, agent.get(address).text) for address in reads]
            seen += [("decide", agent.post("/api/v1/decide", {"agent": "bot", "confidence": 0.9}).text)]
        transaction.set_rollback(True)
    return [(address, CLOCK.sub("", text)) for address, text in seen]


@pytest.mark.slow
@pytest.mark.parametrize("is_first_draw", [False, True])
@pytest.mark.one_database
def test_an_agents_key_sees_no_difference_between_a_drawn_claim_and_an_undrawn_one(api, is_first_draw):
    start_sampling(sample_rate=0 if is_first_draw else 0.5, max_error=0.2)
    add_with_draws({f"old{at}": at % 4 / 5 for at in range(120)}, tags={"probe": 1})
    add_outcomes([{"id": f"old{at}", "outcome": at % 30 > 0} for at in range(110)])
    start_sampling(sample_rate=0.5, max_error=0.2)
    refresh_all()
    for drawn, undrawn in zip(
        all_that_an_agent_sees(api, 0.1), all_that_an_agent_sees(api, 0.9), strict=True
    ):
        assert drawn == undrawn
