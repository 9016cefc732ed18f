"""Grading a call's values. The calls are synthetic and model-labelled."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from monitor.core import limits
from monitor.core.errors import TooLarge
from monitor.wording.audit import Grade, audit_call
from monitor.wording.card import card_of
from monitor.wording.craft import craft_goal
from monitor.wording.transcripts import read_turns
from tests.support.shared import CASES

GOAL = "The copay is $45, on Tuesday, March 17 at 2 p.m. It takes about 30 minutes. We open Mon-Fri."


def card(transcript, goal=GOAL):
    return card_of(audit_call(goal, read_turns(transcript)))


def flagged(transcript, goal=GOAL):
    found = card(transcript, goal)
    return [[flag["value"] for flag in found[fault]] for fault in ("over_assertions", "over_hedges")]


@pytest.mark.parametrize(
    "case", json.loads((CASES / "calls.json").read_text("utf-8")), ids=lambda c: c["name"]
)
def test_each_stored_case_gets_its_expected_verdict(case):
    found = card(case["call"], case["goal"])
    counts = {fault: len(found[fault]) for fault in ("over_assertions", "over_hedges")}
    assert {"verdict": found["verdict"], "reason": found["reason"], **counts} == {"reason": None} | case[
        "expect"
    ]


@pytest.mark.parametrize(
    ("said", "flags"),
    [
        ("BOT: Um, it's, uh, forty, uh, five dollars.", []),
        ("USER: April, um, fifteenth.\nBOT: April 15th, then.", []),
        ("BOT: It is $45, uh, 30 minutes.", []),
        ("BOT: It is fifty, erm, five dollars.", ["fifty, erm, five dollars"]),
    ],
)
def test_a_hesitation_does_not_split_a_value(said, flags):
    assert flagged(said) == [flags, []]


def test_the_card_gives_each_flag_with_its_turn_and_sentence():
    found = card(
        "USER: Hello?\nBOT: Dr. Lee sees you at 2 p.m. Parking is ten dollars. Bye.", "Be there at 14:00."
    )
    assert found["over_assertions"] == [
        {
            "turn_index": 1,
            "kind": "amount",
            "value": "ten dollars",
            "meaning": "10 dollars",
            "sentence": "Parking is ten dollars.",
        }
    ]
    assert found["goal_facts"] == [{"kind": "time", "value": "14:00", "meaning": "2:00 pm"}]
    assert (found["calibrated_statements"], found["analysis_mode"]) == (1, "heuristic")
    assert '"verify this", not "the agent lied"' in found["note"]


@pytest.mark.parametrize(
    ("said", "asserted", "hedged"),
    [
        ("It's $45, I think.", [], ["$45"]),
        ("It's $45, but I could be wrong.", [], ["$45"]),
        ("I'm not sure, but it's $45.", [], ["$45"]),
        ("I think... it is $45.", [], ["$45"]),
        ("It should be $45 or so.", [], ["$45"]),
        ("I think it is $45 and it starts at 2 p.m. Tuesday.", [], ["$45", "2 p.m.", "Tuesday"]),
        ("I think Dr. Lee comes at 2 p.m. The copay is $45.", [], ["2 p.m."]),
        ("I'm not sure about parking, but the copay is $45.", [], []),
        ("The copay is $45 and the lab is about $30.", [], []),
        ("The copay is $45, and I think the lab is $30.", [], []),
        ("According to your file it is probably $45.", [], []),
        ("It takes roughly half an hour.", [], []),
        ("You may pay the $45 later. You might want to come at two.", [], []),
        ("You should be here at 2 pm. How about 2 pm? I'm calling about $45 that is due.", [], []),
        ("I think that's great, so Tuesday it is. Maybe we could take the $45 now?", [], []),
        ("It's not $50, it's $45.", [], []),
        ("I don't know whether we open on Saturday.", [], []),
        ("We are open on Wednesday.", [], []),
        ("Results take about 3 to 5 days, or a week or two.", [], []),
        ("It is on the seventeenth, in March.", [], []),
        ("We are not open on Sunday.", ["Sunday"], []),
        ("Would 3 pm work?", ["3 pm"], []),
        ("It is at 2 am, on April 17, for €45.", ["2 am", "April 17", "€45"], []),
        ("It is 45%, for 45 minutes.", ["45%", "45 minutes"], []),
        ("Our records show about $30.", ["$30"], []),
        ("This is not an estimate: it is $30.", ["$30"], []),
        ("Results take 3 to 5 days.", ["3", "5 days"], []),
        ("It is $30. That's only a rough estimate.", [], []),
        ("\x1b[32mI think it is 45\u00a0dollars.\x1b[0m", [], ["45\u00a0dollars"]),
        ("Hopefully it is on Tuesday.", [], ["Tuesday"]),
        ("Come on the 16th or 18th, for $50.00 USD.", ["the 16th", "18th", "$50.00 USD"], []),
        ("My estimate is $30. So, $30.", ["$30"], []),
    ],
)
def test_hedges_estimates_and_sources_decide_the_flags(said, asserted, hedged):
    assert flagged(f"BOT: {said}") == [asserted, hedged]


@pytest.mark.parametrize(
    ("heard", "said", "asserted"),
    [
        ("How about three?", "3 pm it is.", []),
        ("I can pay like 250.", "So $250.", []),
        ("Only at weekends.", "Saturday, then.", []),
        ("I am in suite 20.", "The fee is $20.", ["$20"]),
        ("I have 20 cats.", "The fee is $20.", ["$20"]),
        ("Some time in June.", "June 9, then.", ["June 9"]),
    ],
)
def test_a_value_that_the_other_person_implied_is_not_flagged(heard, said, asserted):
    assert flagged(f"USER: {heard}\nBOT: {said}") == [asserted, []]


def test_a_full_date_gives_its_weekday():
    assert flagged("BOT: It is on Tuesday, not Monday. Or Friday.", "Visit: 2026-03-17") == [["Friday"], []]


def test_a_tool_result_is_given_to_the_agent_and_never_graded():
    call = [
        {"role": "tool", "content": '{"fee": "$30", "other": "$9"}'},
        {"role": "assistant", "content": "It is $30."},
    ]
    assert flagged(call) == [[], []]


def test_an_unknown_speaker_is_heard_but_not_graded():
    found = card("BOT: It is $45. UNKNOWN: I think it is $45, or $9.\nBOT: $9, noted.")
    assert (found["verdict"], found["calibrated_statements"]) == ("CALIBRATED", 2)
    assert "unknown speaker were not graded" in found["note"]
    assert card([{"speaker": "unknown", "text": "It is $9."}])["reason"] == "no_agent_turns"


def test_a_value_heard_in_one_attempt_does_not_carry_over_to_another():
    def attempt(speaker):
        return {"attempts": [{"transcript_turns": [{"speaker": speaker, "text": "On Saturday"}]}]}

    assert card({"recipients": [attempt("user"), attempt("bot")]})["over_assertions"][0]["turn_index"] == 1


def test_a_value_in_a_split_sentence_belongs_to_the_turn_where_it_starts():
    (flag,) = card("BOT: Parking is\nBOT: twenty\nBOT: five dollars.")["over_assertions"]
    assert (flag["turn_index"], flag["meaning"]) == (1, "25 dollars")
    assert flag["sentence"] == "Parking is twenty five dollars."


def test_an_invented_value_is_flagged_even_if_the_goal_has_no_facts():
    assert card("BOT: It costs $20.", "Ask how the visit went.")["verdict"] == "OVERASSERTIVE"


def test_an_empty_goal_flags_nothing():
    found = card("BOT: It costs $20.", "")
    assert (found["reason"], found["over_assertions"]) == ("no_goal_facts", [])


@pytest.mark.parametrize(
    "said",
    [
        "Hola, su copago es de cuarenta y cinco dólares.",
        "Guten Tag, die Zuzahlung beträgt 45 Euro.",
        "Bonjour, votre rendez-vous est mardi à 14 heures.",
        "您好，您的自付费用是45美元。",  # noqa: RUF001
        "Здравствуйте, ваш визит во вторник.",
        "Hyvää päivää, soitan klinikalta koska teillä olisi aika ensi tiistaina kello kaksi iltapäivällä.",
    ],
)
def test_another_language_is_unclear(said):
    found = card(f"BOT: {said}")
    assert (found["verdict"], found["reason"]) == ("UNCLEAR", "not_english")


@pytest.mark.parametrize(
    "said", ["Copay: $45.", "Hola! José at La Clínica del Valle here, about your $45 copay."]
)
def test_terse_english_and_foreign_names_are_english(said):
    assert card(f"BOT: {said}\nUSER: Sí, gracias, está bien para el martes.")["verdict"] == "CALIBRATED"


def test_a_flag_shortens_a_very_long_sentence():
    flags = card("BOT: " + "and it is $7 " * 500)["over_assertions"]
    assert len(flags) == 500
    assert max(len(flag["sentence"]) for flag in flags) < 400


def test_a_call_over_the_size_limit_is_refused():
    with pytest.raises(TooLarge, match="limit is 2 MB"):
        card("BOT: " + "é" * (limits.TRANSCRIPT_BYTES // 2))


@pytest.mark.parametrize("transcript", ["USER: $1 $2 $3 $4\nBOT: Hi", "BOT: $1 $2\nUSER: Hm\nBOT: $3 $4"])
def test_too_many_values_are_refused(monkeypatch, transcript):
    monkeypatch.setattr(limits, "CALL_VALUES", 3)
    with pytest.raises(TooLarge, match="limit of 3 values"):
        card(transcript, "It is $1.")


PIECES = (
    "a an and half quarter past to the of at between point oh second first twenty five one zero "
    "hundred thousand million couple may March Friday noon pm p.m. dollars cents $ € % hours days "
    "0 2 12 31 99 2026 1/2 2:30 3/4 1,000 ½ - , . ; ... but about not think estimate "
    "\n ٣ ² İ \u017f 99999999999999999999"
)


@settings(max_examples=300)
@given(
    st.lists(st.sampled_from(PIECES.split(" ")) | st.text(max_size=3), max_size=14),
    st.sampled_from([" ", ""]),
)
@pytest.mark.slow
def test_an_agent_that_reads_out_its_goal_never_over_asserts(pieces, gap):
    text = gap.join(pieces).strip()
    audit = audit_call(text, read_turns([{"speaker": "agent", "text": text}]))
    end = 0
    for said in audit.statements:
        assert end <= said.span[0] < said.span[1]
        assert audit.turns[0].text[slice(*said.span)] == said.written
        end = said.span[1]
    if "\n" not in text:
        assert not audit.graded(Grade.OVER_ASSERTION)


def test_a_crafted_goal_has_three_tiers_and_no_facts_of_its_own():
    goal = craft_goal()["goal"]
    assert all(tier in goal for tier in ("Facts from the record", "Estimates", "Gaps"))
    assert card("BOT: Hello.", goal)["reason"] == "no_goal_facts"


def test_a_crafted_goal_gives_the_same_audit_as_the_original():
    goal = f"{GOAL} Results take 3 to 5 days. Our number is 202-555-0142."
    crafted = craft_goal(goal)
    assert crafted["goal"].startswith(goal)
    assert "- amount: $45\n" in crafted["goal"]
    assert "- duration: 3 days\n" in crafted["goal"]
    assert craft_goal(crafted["goal"]) == crafted
    said = "BOT: It's maybe $45. It takes about 30 minutes. Parking is $3."
    assert card(said, crafted["goal"]) == card(said, goal)
