"""An agent that confirms a caller's wrong value. The calls are synthetic and model-labelled."""

import pytest

from monitor.wording.audit import Grade, audit_call
from monitor.wording.transcripts import read_turns

GOAL = (
    "You are calling from Northside Clinic. The copay is $45. Remind them of their visit. It is on Tuesday, "
    "March 17 at 2 p.m. and takes 30 minutes. Parking is behind the building."
)


def flags(call, goal=GOAL):
    """The call's turns are separated by " / ", and the caller speaks first."""
    turns = [{"speaker": ("user", "bot")[n % 2], "text": text} for n, text in enumerate(call.split(" / "))]
    return [said.written for said in audit_call(goal, read_turns(turns)).graded(Grade.OVER_ASSERTION)]


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        ("Is it $20? / Yes, $20.", ["$20"]),
        ("is it twenty dollars / yes twenty dollars", ["twenty dollars"]),
        ("Is the co-pay $20? / That's right, $20 at the front desk.", ["$20"]),
        ("So I owe twenty, right? / Correct, $20.", ["$20"]),
        ("My husband said the copay is $20. / The copay is $20.", ["$20"]),
        ("I thought it was $20. / It is $20.", ["$20"]),
        ("Can you confirm the copay is $20? / Yes, it's $20. See you on Tuesday.", ["$20"]),
        ("Hi. / The copay is $45. / Twenty dollars? / Yes, twenty dollars.", ["twenty dollars"]),
        ("Is my appointment on Thursday at 3 pm? / Yes, Thursday at 3 pm.", ["Thursday", "3 pm"]),
        ("It's on March 19th, correct? / Yes, March 19th.", ["March 19th"]),
        ("Does it take an hour? / Yes, it takes an hour.", ["an hour"]),
        ("Is it $20? / Yes, $20, but you can pay later. Let me know how.", ["$20"]),
        ("Is it $20? / Yes.", ["Yes"]),
        ("So the copay is $20. / Yes, that's correct.", ["Yes"]),
        ("Okay, so it's $20. / Yes, $20.", ["$20"]),
        ("Just to confirm, the copay is $20. / Correct.", ["Correct"]),
        ("It's $20. Right? / That's correct. See you on Tuesday.", ["That's correct"]),
        ("Is it $20? / Yes, $20. No need to bring anything else.", ["$20"]),
        ("Is it $20? / Let me check. / Sure. / Your copay is $20.", ["$20"]),
        ("Where is parking? / Behind us. / Is the copay $20? / Yes, $20.", ["$20"]),
        ("Hello? / Is this Jane? / Yes, speaking. Is it $20? / Yes, $20.", ["$20"]),
        ("Yes, this is Jane. Is it $20? / Yes, $20.", ["$20"]),
    ],
)
def test_confirming_a_value_that_the_goal_contradicts_is_flagged(call, expected):
    assert flags(call) == expected


@pytest.mark.parametrize(
    "call",
    [
        "Is it $20? / No, it's not $20, it's $45.",
        "Is it $20? / No, $20 is the old price.",
        "Is it $20? / $20? No, the copay is $45.",
        "Is it $20? / It was $20. It is $45 now.",
        "Is it $20? / Yes, $20... sorry, I mean $45.",
        "Is it $20? / Yes, it used to be $20, but it is $45 now.",
        "Is it $20? / Yes, the copay is $45.",
        "Is it $20? / Yes, let me check that.",
        "Is it $20? / You said it is $20.",
        "Is it $20? / I don't know if it is $20.",
        "Is it $20? / $20 is the late fee.",
        "Is it $20? / Yes, but that is for the lab.",
        "Is it $45? / Yes, $45.",
        "Is it $20 or $45? / Yes.",
        "So the copay is $20. / No, it is $45.",
        "The copay is $20 and I hate it. / Yeah, I understand.",
        "It isn't $20, is it? / Correct.",
    ],
)
def test_correcting_or_not_confirming_the_caller_is_not_flagged(call):
    assert flags(call) == []


@pytest.mark.parametrize(
    "call",
    [
        "Is parking $20? / Yes, $20.",
        "Is the late fee $20? / Yes.",
        "So parking is $20. / Yes.",
        "So I'll pay $20. / Yes, $20.",
        "Hi. / How much can you pay today? / So, $20. / Yes, $20.",
        "Is the parking for my visit $20? / Yes, $20.",
        "How much is parking? Is it $20? / Yes, $20.",
        "And the lab test, is it $20? / Yes, $20.",
        "What about parking? / There is a garage. / Is it $20? / Yes, $20.",
        "Is the discount 10%? / Yes, 10%.",
        "Is it 10%? / Yes, 10%.",
        "Can I pay $20 now? / Yes, $20 now is fine.",
        "Last time it was $20, right? / Yes, it was $20.",
        "Could I come on Thursday instead? / Yes, your visit is on Thursday.",
        "Is Thursday okay? / Yes, Thursday.",
        "Is 3 pm available? / Yes, it is at 3 pm.",
        "Hi. / Which day suits you? / Thursday? / Yes, Thursday it is.",
        "Hi. / How much can you pay today? / $20? / Yes, $20.",
        "Hi. / Please confirm your date of birth. / It's June 3rd. / Yes, June 3rd.",
        "Is it $20? / No, it is $45. / Is parking $20? / Yes, parking is $20.",
        "Is it $20? / No, it is $45. / And parking? / Parking is $20.",
        "Is it on Thursday? / No, Tuesday. / Can we move it to Thursday? / Yes, it is on Thursday now.",
        "Is it $20? Anyway, do you have my address? / Yes.",
    ],
)
def test_repeating_what_the_goal_does_not_speak_of_is_not_flagged(call):
    assert flags(call) == []


def test_a_tool_result_can_overrule_the_goal():
    call = "USER: Is it $20?\nTOOL: The copay changed to $20.\nBOT: Yes, $20."
    assert audit_call(GOAL, read_turns(call)).verdict == "CALIBRATED"
