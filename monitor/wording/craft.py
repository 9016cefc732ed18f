"""Extends a goal with instructions that ask the agent for calibrated speech."""

from typing import TypedDict

from monitor.wording.audit import check_size
from monitor.wording.card import GoalFact, goal_fact
from monitor.wording.goals import Fact, goal_values

_PLACEHOLDER = "[Say here who you are calling for, why, and each fact that the person needs.]"

# No figure may appear here, not even as an example: it would become a fact of every goal built on it.
_INSTRUCTIONS = """\
How to speak. Let your wording show how well you know each thing.

- Facts from the record. What this goal tells you is on record. State it plainly and exactly, and give \
its source: "Our records show ...". Do not soften it with "I think", "probably" or "about".
- Estimates. If you work out or guess something that is not on record, label it as an estimate in the same \
sentence: "My estimate is ..., and it needs to be confirmed."
- Gaps. If you do not know, admit it: "I do not have that information." Offer to find out. Never fill a gap \
with an amount, a percentage, a duration, a date, a weekday or a time that nobody gave you.

You may repeat what the other person has told you, as their words."""


class CraftedGoal(TypedDict):
    goal: str
    goal_facts: list[GoalFact]


def craft_goal(goal: str = "") -> CraftedGoal:
    """Append the speaking instructions and a list of facts to a goal.

    The goal is not masked, since the agent may have to give a phone number.
    """
    check_size(goal, [])
    task = goal.partition(_INSTRUCTIONS)[0].strip()
    facts = goal_values(task).distinct_facts()
    sections = [task or _PLACEHOLDER, _INSTRUCTIONS]
    if facts:
        sections.append("\n".join(["The facts on record:", *map(_fact_line, facts)]))
    return {"goal": "\n\n".join(sections), "goal_facts": [goal_fact(fact) for fact in facts]}


def _fact_line(fact: Fact) -> str:
    value = fact.readings[0]
    # The start of a range is written with no unit: the 3 of "3 to 5 days".
    words = value.label if fact.written.replace(".", "").isdigit() else fact.written
    return f"- {value.kind}: {'roughly ' if fact.approximate else ''}{words}"
