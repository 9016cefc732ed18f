"""Splits a stored transcript into plain and highlighted pieces, for a call's page."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from monitor.wording.audit import Grade
from monitor.wording.transcripts import Speaker

_SPEAKERS = {
    Speaker.AGENT: "Agent",
    Speaker.PERSON: "Other person",
    Speaker.CONTEXT: "Given to the agent",
    Speaker.UNKNOWN: "Unknown speaker",
}
# Each grade's name, and its tone in the stylesheet.
GRADES = {
    Grade.FACT: ("from the goal", "good"),
    Grade.REPEATED: ("heard in the call", "good"),
    Grade.ESTIMATE: ("estimate", ""),
    Grade.OVER_HEDGE: ("over-hedge", "caution"),
    Grade.OVER_ASSERTION: ("over-assertion", "bad"),
}
CLEARED = ("found true in review", "good")


@dataclass(frozen=True)
class Piece:
    text: str
    grade: str = ""
    tone: str = ""
    meaning: str = ""


@dataclass(frozen=True)
class MarkedTurn:
    index: int
    speaker: str
    is_agent: bool
    pieces: list[Piece]


def marked_turns(
    turns: Sequence[Mapping[str, Any]], cleared: Collection[tuple[int, int]] = ()
) -> list[MarkedTurn]:
    """Split each turn into pieces. `cleared` holds the turn index and start of each flag found true."""
    return [
        MarkedTurn(
            index,
            _SPEAKERS[turn["speaker"]],
            turn["speaker"] == Speaker.AGENT,
            list(_pieces(turn, index, cleared)),
        )
        for index, turn in enumerate(turns)
        if turn["text"]
    ]


def preceding_remark(turns: Sequence[Mapping[str, Any]], index: int) -> str:
    """Return what the other person said just before a turn, or "" if someone else spoke last."""
    spoken = (turn for turn in reversed(turns[:index]) if turn["text"] and turn["speaker"] != Speaker.CONTEXT)
    last = next(spoken, None)
    return last["text"] if last and last["speaker"] == Speaker.PERSON else ""


def _pieces(turn: Mapping[str, Any], index: int, cleared: Collection[tuple[int, int]]) -> Iterator[Piece]:
    text, position = turn["text"], 0
    for mark in turn["marks"]:
        yield Piece(text[position : mark["start"]])
        grade = CLEARED if (index, mark["start"]) in cleared else GRADES[mark["grade"]]
        yield Piece(text[mark["start"] : mark["end"]], *grade, mark["meaning"])
        position = mark["end"]
    yield Piece(text[position:])
