"""Parses a call's goal, and finds the facts in it."""

import json
import re
from dataclasses import dataclass

from monitor.core.errors import BadInput
from monitor.wording.numbers import read_speech
from monitor.wording.speech import Speech
from monitor.wording.stance import find_stances
from monitor.wording.transcripts import nested_objects
from monitor.wording.values.base import Mention, Value
from monitor.wording.values.finding import find_values, implied_values

# Matches JSON, also after a comment or in a code fence, but not a template such as "{name} owes".
_LOOKS_LIKE_JSON = re.compile(r'\A\s*\{\s*["}]|^\{\s{0,20}"(?:goal|task)"\s?:', re.MULTILINE)


@dataclass(frozen=True, slots=True)
class Fact:
    """A value that the goal states."""

    written: str
    readings: tuple[Value, ...]
    # The goal itself says "about" or "estimated", so the agent may too.
    approximate: bool


@dataclass(frozen=True)
class GoalValues:
    """A goal's stated facts, and the values that they imply, such as a date's weekday."""

    facts: list[Fact]
    implied: list[Value]
    speech: Speech
    mentions: list[Mention]

    def distinct_facts(self) -> list[Fact]:
        first: dict[Value, Fact] = {}
        for fact in self.facts:
            first.setdefault(fact.readings[0], fact)
        return list(first.values())


def goal_text(goal: object) -> str:
    """Return the goal's text, from plain text or from JSON that has it in `goal` or in CALL-E's `task`."""
    if isinstance(goal, str) and _LOOKS_LIKE_JSON.search(goal):
        try:
            goal = json.loads(goal)
        except (ValueError, RecursionError) as error:
            raise BadInput(f"The goal looks like JSON, but is not valid JSON: {error}.") from error
    if not isinstance(goal, str):
        fields = (layer.get(name) for layer in nested_objects(goal) for name in ("goal", "task"))
        goal = next((text for text in fields if isinstance(text, str)), None)
    if goal is None:
        raise BadInput("The goal must be plain text, or JSON with the text in a `goal` or `task` field.")
    return goal.replace("\r\n", "\n").replace("\r", "\n").strip()


def goal_values(goal: str) -> GoalValues:
    speech = read_speech(goal)
    mentions = find_values(speech)
    facts = [
        Fact(speech.as_written(mention.span), mention.readings, stance.approximate or stance.estimated)
        for mention, stance in zip(mentions, find_stances(speech, mentions), strict=True)
    ]
    return GoalValues(facts, list(implied_values(speech, mentions)), speech, mentions)
