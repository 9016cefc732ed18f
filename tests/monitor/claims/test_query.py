"""The API, the claims page and downloads read the same filters, and select the same claims."""

import json

import pytest

from tests.support.records import add_claims

CLAIMS = [
    {"id": "a", "confidence": 0.5, "claimed_at": "2026-01-01", "outcome": True, "text": "disk full"},
    {"id": "b", "confidence": 0.9, "claimed_at": "2026-01-02", "outcome": False, "tags": {"a:b": 1}},
    {"id": "c", "confidence": 1.0, "claimed_at": "2026-01-03T10:00:00+02:00", "verified": False},
]


@pytest.fixture
def ask(signed_in):
    add_claims(CLAIMS)
    person = signed_in()
    routes = ("/api/v1/claims?", "/claims?", "/download?format=jsonl&")
    return lambda query: [person.get(f"{route}agent=bot&{query}") for route in routes]


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("since=2026-01-02", "bc"),
        ("until=2026-01-02", "a"),
        ("since=2026-01-02&until=2026-01-02", ""),
        ("since=2026-01-03T10:00:00+02:00", "c"),
        (r"tag=a\:b:1", "b"),
        ("min_confidence=0.9", "bc"),
        ("below_confidence=1", "ab"),
        ("outcome=failed", "b"),
        ("outcome=pending", "c"),
        ("verified=false", "c"),
        ("verified=null", "ab"),
        ("q=FULL+disk", "a"),
        ("id=b", "b"),
        ("since=&tag=", "abc"),
    ],
)
def test_all_three_select_the_same_claims(ask, query, expected):
    api, page, download = ask(query)
    assert [claim["id"] for claim in api.json()["results"]] == list(expected)
    assert sorted(claim.external_id for claim in page.context["claims"]) == list(expected)
    assert [json.loads(line)["id"] for line in download.getvalue().splitlines()] == list(expected)


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ("since=2026-01-03&until=2026-01-01", "until: must not be earlier"),
        ("min_confidence=0.9&below_confidence=0.5", "must not be lower than min_confidence"),
        ("min_confidence=nan", "min_confidence: must be a number"),
        ("tag=model", "tag: must be KEY:VALUE"),
        ("outcome=good", "outcome: must be"),
        ("q=%00", "q: holds a NUL"),
    ],
)
def test_all_three_refuse_the_same_filters(ask, query, cause):
    assert [(response.status_code, cause in response.text) for response in ask(query)] == [(400, True)] * 3


def test_max_confidence_is_included_by_the_api_and_is_a_bins_open_edge_on_a_page(ask):
    api, page, _ = ask("max_confidence=0.9")
    assert [claim["id"] for claim in api.json()["results"]] == ["a", "b"]
    assert [claim.external_id for claim in page.context["claims"]] == ["a"]
