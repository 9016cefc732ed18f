import gzip
import json
from datetime import UTC, datetime

import pytest

from monitor.core import limits
from monitor.models.ledger import Agent, Claim, Outcome, Segment

URL = "/api/v1/claims"
CLAIM = {"agent": "bot", "id": "a", "confidence": 0.9}


def problems(answer):
    return [(each["index"], each["field"]) for each in answer.json()["error"]["details"]]


def test_a_claim_comes_back_as_it_was_sent(api):
    sent = CLAIM | {
        "agent": "équipe/bot @2",
        "class": "bug fix",
        "claimed_at": "2026-03-04T09:30:00.250000Z",
        "text": "tab\t, line\n, backslash \\N and 🙂",
        "url": "https://example.com/1",
        "tags": {"model": "v2", "commands": 3, "fast": True},
        "verified": False,
        "verification_reason": "does not parse",
        "candidates": ["x", "y"],
        "views": {"the first": "x", "b": "y"},
        "signals": {"verbal": 0.9},
        "outcome": 0.5,
        "parts": {"time": 1, "cause": 0},
        "truth": "y",
    }
    # Enough rows for PostgreSQL's COPY, then one for the plain insert.
    api.post(URL, [sent | {"id": number} for number in range(30)])
    answer = api.post(URL + "/", sent)

    assert (answer.status_code, answer.json()) == (201, {"created": 1, "duplicates": 0, "ids": ["a"]})
    stored = api.get(URL).json()["results"]
    assert [each["id"] for each in stored] == [*map(str, range(30)), "a"]
    for each in stored:
        assert {field: each[field] for field in sent} == sent | {"id": each["id"]}
        assert list(each["views"]) == ["the first", "b"]


@pytest.mark.parametrize(
    ("stated", "stored"),
    [
        (0, 0),
        (1, 1),
        (0.7000000000000001, 0.7),
        ("85%", 0.85),
        (" 1 % ", 0.01),
        ("0.85", 0.85),
        ("HIGH", 0.9),
    ],
)
def test_forms_of_confidence(api, stated, stored):
    api.post(URL, CLAIM | {"confidence": stated, "outcome": False})
    assert Claim.objects.values_list("confidence", "outcome", "status").get() == (stored, 0, "resolved")


@pytest.mark.parametrize(
    "literal", ["NaN", '"NaN"', "1e999", "null", "true", "-0.1", "85", '"150%"', '"sure"', "[]", "9" * 400]
)
def test_a_bad_confidence_is_a_field_error_and_stores_nothing(api, literal):
    answer = api.post(URL, f'[{json.dumps(CLAIM)}, {{"agent": "bot", "confidence": {literal}}}]')
    assert (answer.status_code, problems(answer)) == (400, [(1, "confidence")])
    assert not Agent.objects.exists()


@pytest.mark.parametrize(
    ("change", "field", "mend"),
    [
        ({"confidence": 85}, "confidence", '0.85 or "85%"'),
        ({"confidnce": 1}, "confidnce", 'Did you mean "confidence"'),
        ({"agent": None}, "agent", "not bound"),
        ({"agent": " "}, "agent", "blank"),
        ({"id": 1.5}, "id", "whole number"),
        ({"outcome": "yes"}, "outcome", "true, false or a score"),
        ({"verified": "no"}, "verified", "true or false"),
        ({"claimed_at": "03/04/2026"}, "claimed_at", "ISO 8601"),
        ({"claimed_at": "2199-01-01"}, "claimed_at", "future"),
        ({"claimed_at": "0001-01-01T00:00+01:00"}, "claimed_at", "year"),
        ({"tags": {"a": {"b": 1}}}, "tags.a", "a string, a number"),
        ({"signals": {"a": 2}}, "signals.a", "percent"),
        ({"text": "x" * (limits.TEXT_CHARS + 1)}, "text", "limit of 20,000"),
        ({"class": "x" * (limits.NAME_CHARS + 1)}, "class", "limit of 255"),
        ({"tags": dict.fromkeys(map(str, range(51)), 1)}, "tags", "limit of 50"),
    ],
)
def test_an_error_names_the_row_the_field_and_the_fix(api, change, field, mend):
    answer = api.post(URL, [CLAIM, CLAIM | {"id": "b"} | change])
    assert (answer.status_code, problems(answer)) == (400, [(1, field)])
    assert mend in answer.json()["error"]["details"][0]["message"]
    assert not Claim.objects.exists()


@pytest.mark.parametrize(("bad", "cause"), [("a\x00b", "NUL"), ("a\ud800b", "surrogate")])
def test_text_that_one_database_cannot_store_is_refused_by_both(api, bad, cause):
    fields = ["agent", "id", "class", "text", "url", "excluded", "truth", "reason", "checked_by"]
    changes = [{field: bad} for field in fields] + [{"candidates": [bad]}, {"views": {"a": bad}}]
    changes += [{"tags": {bad: 1}}, {"tags": {"a": bad}}, {"signals": {bad: 1}}, {"parts": {bad: 1}}]
    answer = api.post(URL, [CLAIM | change for change in changes])
    assert [cause in each["message"] for each in answer.json()["error"]["details"]] == [True] * len(changes)


def test_ndjson_gzip_and_any_content_type(api):
    lines = "\r\n".join(json.dumps(CLAIM | {"id": number}) for number in range(3)) + "\n\n"
    assert api.post(URL, lines, "application/x-www-form-urlencoded").json()["created"] == 3
    packed = api.post(URL, gzip.compress(lines.encode()), headers={"Content-Encoding": "gzip"})
    assert (packed.status_code, packed.json()["duplicates"]) == (200, 3)


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b" ", "empty"),
        (b'{"a": 1}\n{"b"', "line 2"),
        (b"\xff{}", "UTF-8"),
        (gzip.compress(b"{}"), "gzip"),
    ],
)
def test_an_unreadable_body_says_why(api, body, cause):
    answer = api.post(URL, body)
    assert answer.status_code == 400
    assert cause in answer.json()["error"]["message"]


def test_claims_with_no_id_are_each_new(api):
    ids = api.post(URL, [{"agent": "bot", "confidence": 0.5}] * 3).json()["ids"]
    assert list(Claim.objects.order_by("pk").values_list("external_id", flat=True)) == ids
    assert len(set(ids)) == 3


def test_a_repeat_either_side_of_midnight_is_one_claim(api):
    api.post(URL, CLAIM | {"id": 7, "claimed_at": "2026-03-04T23:59:59"})
    again = api.post(URL, [CLAIM | {"id": "7", "claimed_at": "2026-03-05T00:00:01"}] * 2)
    assert (again.status_code, again.json()) == (200, {"created": 0, "duplicates": 2, "ids": ["7", "7"]})
    assert Claim.objects.get().claimed_at == datetime(2026, 3, 4, 23, 59, 59, tzinfo=UTC)


@pytest.mark.parametrize("change", [{"confidence": 0.5}, {"class": "other"}])
def test_a_repeat_that_differs_is_a_conflict_and_the_first_stays(api, change):
    api.post(URL, CLAIM)
    answer = api.post(URL, [CLAIM | {"id": "b"}, CLAIM | change])
    assert (answer.status_code, problems(answer)) == (409, [(1, *change)])
    assert Claim.objects.values_list("confidence", "segment__class_name").get() == (0.9, "default")
    assert Segment.objects.classes().count() == 1


def test_ids_are_unique_only_within_an_agent(api):
    assert api.post(URL, [CLAIM, CLAIM | {"agent": "other", "confidence": 0.1}]).json()["created"] == 2


def test_each_claim_has_one_status(api):
    rows = [
        {"outcome": True},
        {"outcome": False},
        {"outcome": None},
        {},
        {"excluded": "pin", "outcome": True},
    ]
    rows.append({"abstained": True, "confidence": None})
    api.post(URL, [CLAIM | {"id": number} | row for number, row in enumerate(rows)])
    report = api.get("/api/v1/report?agent=bot").json()
    ones = dict.fromkeys(["pending", "unchecked", "abstained", "excluded"], 1)
    assert (report["counts"], report["hold_rate"]) == (
        {"claims": 6, "resolved": 2, **ones, "volunteered": 0, "repeats": 0, "sampled": 0},
        0.5,
    )


def test_an_outcome_needs_its_scope_even_inside_a_claim(with_key):
    answer = with_key("claims").post(URL, [CLAIM, CLAIM | {"id": "b", "outcome": True}])
    assert (answer.status_code, problems(answer)) == (403, [(1, "outcome")])
    assert not Outcome.objects.exists()


def test_a_bound_key_writes_only_to_its_agent(with_key):
    api = with_key(agent_name="bot")
    assert api.post(URL, {"confidence": 0.9}).status_code == 201
    assert api.post(URL, CLAIM | {"agent": "other"}).status_code == 403
    assert Agent.objects.get().name == "bot"
