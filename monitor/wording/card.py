"""The audit card: an audit as JSON, for the command's output and the API's response."""

from typing import Literal

# pydantic, which describes the card in OpenAPI, needs this TypedDict before Python 3.12.
from typing_extensions import TypedDict

from monitor.wording.audit import Audit, Grade, Reason, Statement, Verdict
from monitor.wording.goals import Fact
from monitor.wording.transcripts import Speaker
from monitor.wording.values.base import Kind

NOTE = 'A flag means "verify this", not "the agent lied". The audit reads wording by rule, and can be wrong.'

_VERDICT_SUMMARIES = {
    Verdict.CALIBRATED: "No value was flagged.",
    Verdict.OVERASSERTIVE: "The agent stated a value that nobody gave it, or confirmed a wrong one.",
    Verdict.OVERHEDGED: "The agent hedged a fact that it was given.",
    Verdict.MIXED: "The agent stated a value that nobody gave it, or confirmed a wrong one, "
    "and hedged a fact that it was given.",
}
_REASON_SUMMARIES = {
    Reason.EMPTY_TRANSCRIPT: "The transcript is empty.",
    Reason.NO_AGENT_TURNS: "No speech in the transcript is labelled as the agent's.",
    Reason.NOT_ENGLISH: "The agent does not seem to speak English, and the audit reads English only.",
    Reason.NO_GOAL_FACTS: "The goal holds no amount, percentage, duration, date, weekday or time to check.",
}


class GoalFact(TypedDict):
    kind: Kind
    value: str
    meaning: str


class FlaggedValue(TypedDict):
    turn_index: int
    kind: Kind
    value: str
    meaning: str
    sentence: str


class AuditCard(TypedDict):
    verdict: Verdict
    reason: Reason | None
    summary: str
    goal_facts: list[GoalFact]
    over_assertions: list[FlaggedValue]
    over_hedges: list[FlaggedValue]
    calibrated_statements: int
    analysis_mode: Literal["heuristic"]
    note: str


def card_of(audit: Audit) -> AuditCard:
    has_unknown_speaker = any(turn.speaker is Speaker.UNKNOWN for turn in audit.turns)
    return {
        "verdict": audit.verdict,
        "reason": audit.unclear,
        "summary": summary(audit.verdict, audit.unclear),
        "goal_facts": [goal_fact(fact) for fact in audit.facts],
        "over_assertions": [_flagged_value(each) for each in audit.graded(Grade.OVER_ASSERTION)],
        "over_hedges": [_flagged_value(each) for each in audit.graded(Grade.OVER_HEDGE)],
        "calibrated_statements": len(audit.graded(Grade.FACT, Grade.REPEATED, Grade.ESTIMATE)),
        "analysis_mode": "heuristic",
        "note": f"{NOTE} Turns with an unknown speaker were not graded." if has_unknown_speaker else NOTE,
    }


def summary(verdict: Verdict, reason: Reason | None) -> str:
    return _REASON_SUMMARIES[reason] if reason else _VERDICT_SUMMARIES[verdict]


def goal_fact(fact: Fact) -> GoalFact:
    value = fact.readings[0]
    return {"kind": value.kind, "value": fact.written, "meaning": value.label}


def _flagged_value(statement: Statement) -> FlaggedValue:
    return {
        "turn_index": statement.turn_index,
        "kind": statement.value.kind,
        "value": statement.written,
        "meaning": statement.value.label,
        "sentence": statement.sentence,
    }
