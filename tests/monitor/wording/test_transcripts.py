"""Parsing transcripts and goals."""

import pytest

from monitor.core.errors import BadInput
from monitor.wording.goals import goal_text
from monitor.wording.transcripts import completion_confidence, read_turns

TURNS = [{"speaker": "bot", "text": "Come at 2:30. Bring: ID"}, {"speaker": "user", "text": "Fine."}]
MESSAGES = [
    {"role": "Assistant", "content": [{"type": "text", "text": "Come at 2:30. Bring: ID"}]},
    {"role": "user", "content": "Fine."},
]


@pytest.mark.parametrize(
    "call",
    [
        TURNS,
        MESSAGES,
        {"messages": MESSAGES},
        {"transcript": TURNS},
        {"result": {"transcript": TURNS}},
        {"structuredContent": {"result": {"transcript": TURNS}}},
        {
            "transcript": None,
            "recipients": [{"attempts": [{"transcript_turns": None}, {"transcript_turns": TURNS}]}],
        },
        {"result": {"transcript": "[00:00:00] BOT: Come at 2:30. Bring: ID [00:00:04] USER: Fine."}},
        "BOT: Come at 2:30. Bring: ID USER: Fine.",
        "Agent: Come at 2:30. Bring: ID\r\n\r\nCustomer: Fine.\r\n",
        ["BOT: Come at 2:30. Bring: ID", "USER: Fine."],
    ],
)
def test_every_shape_gives_the_same_turns(call):
    turns = [(turn.speaker, turn.text) for turn in read_turns(call)]
    assert turns == [("agent", "Come at 2:30. Bring: ID"), ("person", "Fine.")]


def test_a_line_with_no_time_stamp_continues_the_turn():
    (turn,) = read_turns("[00:00:00] BOT: Hello.\nNote: come at\n2:30 sharp: thanks")
    assert turn.text.endswith("sharp: thanks")


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        ([{"speaker": "caller", "text": "Hi"}], "Turn 0 has the unknown speaker 'caller'"),
        ([{"speaker": "+14155550123", "text": "Hi"}], r"unknown speaker '\[masked\]'"),
        ("[00:00:00] BOT: Hi. [00:00:02] NURSE: Hello.", "Turn 1 has the unknown speaker 'NURSE'"),
        ("BOT: Hi.\nSpeaker 2: Hello.", "unknown speaker 'Speaker 2'"),
        ("BOT: Hi. NURSE: It is $5.", "unknown speaker 'NURSE'"),
        ("[00:00] BOT: Hi. [00:02] 1: Hello.", "unknown speaker '1'"),
        ("BOT: Hi.\nDr. Lee: Hello.", "unknown speaker 'Dr. Lee'"),
        ("Your copay is $45.", "text that has no speaker"),
        ([{"text": "Hi"}], "no `speaker` or `role`"),
        ([{"speaker": "bot", "words": "Hi"}], "no `text` or `content`"),
        ([{"speaker": "bot", "text": 45}], "must be a string"),
        ([7], "Turn 0 must be an object"),
        ({"status": "COMPLETED"}, "No transcript was found"),
        ({"recipients": "x"}, "list of objects"),
        ({"transcript": 3}, "must be a list of turns"),
    ],
)
def test_a_bad_transcript_is_refused_with_its_cause(call, cause):
    with pytest.raises(BadInput, match=cause):
        read_turns(call)


def test_the_confidence_is_found_in_a_flat_or_nested_result():
    stated = {"completion_confidence": {"score": 0.9, "label": "high"}}
    assert completion_confidence(stated) == completion_confidence({"result": {"outcome": stated}}) == 0.9
    assert completion_confidence(TURNS) is None


def test_a_goal_is_text_or_json():
    assert goal_text(" Pay $5.\r\n") == goal_text('{"goal": "Pay $5."}') == goal_text({"goal": "Pay $5."})
    assert goal_text('{"task": "Pay $5."}') == goal_text({"data": {"task": "Pay $5."}}) == "Pay $5."
    assert goal_text("{name} owes $5.") == "{name} owes $5."


@pytest.mark.parametrize(
    "goal", ['{"goal": "Pay', '{"aim": "Pay $5."}', "{}", '// note\n{"goal": "x"}', {"goal": 5}, None]
)
def test_a_broken_goal_is_refused(goal):
    with pytest.raises(BadInput, match="JSON"):
        goal_text(goal)
