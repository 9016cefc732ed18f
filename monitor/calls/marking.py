"""Splits a stored transcript into plain and highlighted pieces, for a call's page."""

from collections.abc import Iterator, Mapping, Sequence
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


def marked_turns(turns: Sequence[Mapping[str, Any]]) -> list[MarkedTurn]:
    return [
        MarkedTurn(index, _SPEAKERS[turn["speaker"]], turn["speaker"] == Speaker.AGENT, list(_pieces(turn)))
        for index, turn in enumerate(turns)
        if turn["text"]
    ]


def _pieces(turn: Mapping[str, Any]) -> Iterator[Piece]:
    text, position = turn["text"], 0
    for mark in turn["marks"]:
        yield Piece(text[position : mark["start"]])
        yield Piece(text[mark["start"] : mark["end"]], *GRADES[mark["grade"]], mark["meaning"])
        position = mark["end"]
    yield Piece(text[position:])
