import random

import pytest
from pydantic import TypeAdapter

from monitor.api.breakdown import ServedBreakdown
from monitor.core import limits
from monitor.stats.intervals import wilson
from monitor.stats.series import tiebreak
from tests.support.records import add_claims
from tests.support.tallies import tallied

KINDS = ["class", "tag:model", "verified", "views", "parts", "signals", "candidates"]


@pytest.fixture
def ask(api):
    def ask(by, **query):
        answer = api.get("/api/v1/breakdown", {"agent": "bot", "by": by, **query})
        assert answer.status_code == 200, answer.content
        TypeAdapter(ServedBreakdown).validate_python(answer.json(), strict=True)
        return answer.json()

    return ask


def tallies(found):
    return [(group["name"], group["held"], group["n"]) for group in found["groups"]]


def counted(share):
    return share["count"], share["n"]


def test_each_class_has_the_curve_of_its_own_report(api, ask):
    add_claims(
        tallied((0.7, 1, 3), (0.85, 2, 2), (0.9, 3, 4), (0.94, 1, 3), (1, 0, 1), (0, 1, 1)), class_="a"
    )
    add_claims([*tallied(("high", 1, 3), ("low", 1, 1)), {"confidence": "low", "outcome": 0.25}], class_="b")
    unscored = [{}, {"outcome": None}, {"outcome": False, "excluded": "pin"}, {"abstained": True}]
    add_claims(unscored, class_="b", confidence="high")
    found = ask("class")
    assert tallies(found) == [("a", 8, 14), ("b", 2.25, 5)]
    for group in found["groups"]:
        report = api.get("/api/v1/report", {"agent": "bot", "class": group["name"]}).json()
        assert group["bins"] == report["bins"]
        assert group["ci"] == pytest.approx(wilson(group["held"], group["n"]))


@pytest.mark.parametrize("key", ["model", "a.b", "0", "k:v", "é \"'%s"])
def test_any_tag_slices_with_its_values_as_text(ask, key):
    values = ["v1", "v1", "v1", 3, "3", True, 0.5, ""]
    add_claims([{"tags": {key: value}} for value in values] + [{}], confidence=0.9, outcome=True)
    found = ask(f"tag:{key}")
    assert tallies(found) == [("v1", 3, 3), ("3", 2, 2), ("", 1, 1), ("0.5", 1, 1), ("true", 1, 1)]
    assert (found["untagged"], found["scored"]) == (1, 9)


@pytest.mark.parametrize("rare", [0, 1, 60])
def test_a_tag_with_too_many_values_says_how_many_it_leaves_out(ask, monkeypatch, rare):
    monkeypatch.setattr(limits, "BREAKDOWN_GROUPS", 2)
    add_claims(
        [{"tags": {"run": run}} for run in [*"cccbb", *range(rare)]] + [{}], confidence=0.9, outcome=True
    )
    found = ask("tag:run")
    assert (tallies(found), found["groups_left_out"], found["untagged"]) == (
        [("c", 3, 3), ("b", 2, 2)],
        rare,
        1,
    )


def test_not_checked_is_its_own_group_and_uncovered_classes_are_named(ask):
    add_claims(tallied((0.9, 4, 5)), class_="code", verified=True)
    add_claims(tallied((0.9, 1, 3)), class_="prose")
    add_claims([{"confidence": 0.9}], class_="young", verified=False)
    found = ask("verified")
    assert tallies(found) == [("true", 4, 5), ("false", 0, 0), ("null", 1, 3)]
    assert found["groups"][1]["hold_rate"] is None
    assert found["classes_without_checks"] == ["prose"]


def test_views_agree_whatever_their_case_and_one_view_agrees_with_nothing(ask):
    add_claims(tallied((0.9, 27, 30)), views={"traces": "Cart ", "logs": "cart"}, truth="CART", class_="a")
    add_claims(tallied((0.9, 4, 20)), views={"traces": "db", "logs": "cart"}, truth="cart", tags={"v": 2})
    add_claims(tallied((0.9, 5, 5)), views={"traces": "db"})
    found = ask("views")
    assert tallies(found) == [("agree", 27, 30), ("disagree", 4, 20)]
    assert [counted(group["share"]) for group in found["groups"]] == [(30, 50), (20, 50)]
    assert (found["agreement"]["baseline"], found["agreement"]["verdict"]) == (0.5, "better")
    [pair] = found["pairs"]
    assert (pair["views"], pair["rubber_stamps"]) == (["traces", "logs"], False)
    assert (counted(pair["differ"]), counted(pair["differ_on_failures"])) == ((20, 50), (16, 19))
    traces, logs = found["accuracy"]
    assert (counted(traces["right"]), counted(logs["right"])) == ((30, 50), (50, 50))
    assert {name: counted(one) for name, one in traces["slices"].items()} == {
        "a": (30, 30),
        "default": (0, 20),
    }
    assert counted(ask("views", within="tag:v")["accuracy"][0]["slices"]["2"]) == (0, 20)


@pytest.mark.parametrize(("held", "rubber_stamps"), [(60, True), (99, False)])
def test_a_judge_is_a_rubber_stamp_only_if_it_had_failures_to_catch(ask, held, rubber_stamps):
    add_claims(tallied((0.9, held, 100)), views={"solver": "x", "judge": "x"})
    assert ask("views")["pairs"][0]["rubber_stamps"] is rubber_stamps


def test_parts_come_weakest_first(ask):
    parts = [{"time": 1, "cause": 0}, {"time": 1, "cause": 0.5}, {"time": 0}, None]
    add_claims([{"parts": each} for each in parts], confidence=0.9, outcome=0.5)
    assert tallies(ask("parts")) == [("cause", 0.5, 2), ("time", 2, 3)]


def test_it_counts_the_rank_of_the_truth_among_the_candidates(ask):
    truths = ["A", "c", "d", "dns", "dns", "disk", None]
    add_claims([{"truth": each} for each in truths], confidence=0.9, outcome=False, candidates=list("abcd"))
    add_claims([{"truth": "dns", "candidates": ["dns"]}, {"truth": "dns"}], confidence=0.9, outcome=True)
    found = ask("candidates")
    assert tallies(found) == [("listed", 4, 7), ("top_three", 3, 7), ("first", 2, 7)]
    missing = [(one["answer"], counted(one["missing"])) for one in found["most_missing"]]
    assert missing == [("dns", (2, 3)), ("disk", (1, 1))]


def test_each_signal_is_scored_on_its_own_claims(ask):
    add_claims(tallied((0.9, 20, 20)), signals={"sharp": 0.8, "rare": 0.1})
    add_claims(tallied((0.9, 0, 20)), signals={"sharp": 0.2})
    sharp, rare = ask("signals")["groups"]
    assert (sharp["name"], sharp["auroc"]["value"], sharp["against_stated"]["difference"]) == (
        "sharp",
        1,
        0.5,
    )
    assert [(point["coverage"], point["error"]) for point in sharp["risk_coverage"]] == [(0.5, 0), (1, 0.5)]
    assert (rare["n"], rare["auroc"]["value"], rare["against_stated"]) == (20, None, None)


def test_a_blend_is_judged_on_claims_that_did_not_choose_it(ask):
    """The signal is perfect on the half that chooses, and backwards on the other."""
    seeded = random.Random(0)
    rows = [{"id": f"c{number}", "outcome": seeded.random() < 0.5} for number in range(200)]
    for row in rows:
        row["signals"] = {"fickle": float(row["outcome"] ^ (tiebreak(row["id"]) % 2))}
    add_claims(rows, confidence=0.9)
    blend = ask("signals")["blend"]
    assert (blend["signals"], blend["against_stated"]["auroc"]) == ([None, "fickle"], 0)
    assert blend["chosen_on"] + blend["against_stated"]["n"] == 200


@pytest.mark.parametrize("by", KINDS)
def test_an_agent_with_nothing_scored_has_no_rates(ask, by):
    add_claims([{"confidence": 0.9}])
    assert all(group["hold_rate"] is None for group in ask(by)["groups"])


def test_it_takes_the_same_filters_as_the_report(ask):
    days = [{"claimed_at": f"2026-01-0{day}", "tags": {"odd": day % 2}} for day in range(1, 8)]
    add_claims(days, confidence=0.9, outcome=True)
    assert tallies(ask("class", since="2026-01-02", until="2026-01-07", tag="odd:1")) == [("default", 2, 2)]


@pytest.mark.parametrize(("limit", "value", "read"), [("BREAKDOWN_CLAIMS", 4, 4), ("BREAKDOWN_CHARS", 1, 1)])
def test_past_a_limit_the_latest_claims_are_read_and_the_response_says_so(
    ask, monkeypatch, limit, value, read
):
    add_claims([{"claimed_at": "2026-01-01", "parts": {"old": 1}}] * 5, confidence=0.9, outcome=True)
    add_claims([{"claimed_at": "2026-02-01", "parts": {"new": 1}}] * 6, confidence=0.9, outcome=True)
    monkeypatch.setattr(limits, limit, value)
    found = ask("parts")
    assert (tallies(found), found["read"], found["scored"]) == ([("new", read, read)], read, 11)
    assert ask("class")["read"] == 11


@pytest.mark.parametrize(
    ("query", "field"),
    [({}, "by"), ({"by": "model"}, "by"), ({"by": "tag:"}, "by"), ({"by": "tag:\0"}, "by"),
     ({"by": "parts", "within": "tag:a"}, "within"), ({"by": "views", "within": "views"}, "within")],
)  # fmt: skip
def test_a_bad_parameter_is_named(api, query, field):
    add_claims(tallied((0.9, 1, 1)))
    answer = api.get("/api/v1/breakdown", {"agent": "bot", **query})
    assert (answer.status_code, answer.json()["error"]["details"][0]["field"]) == (400, field)


def test_it_needs_a_key_that_may_read_that_agent(with_key):
    add_claims(tallied((0.9, 1, 1)))
    asked = [(with_key("claims"), "bot"), (with_key("read", agent_name="x"), "bot"), (with_key("read"), "x")]
    answers = [key.get("/api/v1/breakdown", {"agent": agent, "by": "class"}) for key, agent in asked]
    assert [answer.status_code for answer in answers] == [403, 403, 404]
