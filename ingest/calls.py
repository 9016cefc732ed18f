"""Audits a call and stores it with its claim. Sending the same call again changes nothing."""

import hashlib
import json
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Any

from django.utils import timezone
from pydantic import Field, PlainValidator, TypeAdapter, ValidationError, WithJsonSchema, model_validator

from ingest.housekeeping.text import erase_calls
from ingest.origin import Origin
from ingest.record import record_claims
from ingest.schemas import ClaimIn
from ingest.write import claim_rows, registry
from ingest.write.erased import find_erased
from monitor.core import limits
from monitor.core.errors import BadInput, Conflict, Problem, Rejected
from monitor.core.values import Confidence, Identifier, Name, PastTimestamp, Schema, Tags, storable
from monitor.db import storage
from monitor.models.calls import CALL_CLASS, Call, Flag
from monitor.wording.audit import Audit, Grade, audit_call
from monitor.wording.card import AuditCard, card_of, goal_fact
from monitor.wording.goals import goal_text
from monitor.wording.masking import mask
from monitor.wording.transcripts import Turn, completion_confidence, read_turns

_CONFIDENCE: TypeAdapter[float | str] = TypeAdapter(Confidence)


@dataclass(frozen=True)
class Transcript:
    turns: list[Turn]
    confidence: float | str | None


def _validate_goal(value: Any) -> str:
    try:
        return storable(goal_text(value), limits.BODY_BYTES)
    except BadInput as error:
        raise ValueError(str(error)) from None


def _validate_confidence(call: Any) -> float | str | None:
    score = completion_confidence(call)
    try:
        return None if score is None else _CONFIDENCE.validate_python(score)
    except ValidationError as error:
        raise ValueError(f"the completion confidence {error.errors()[0]['ctx']['error']}") from None


def _validate_transcript(value: Any) -> Transcript:
    try:
        turns = read_turns(value)
    except BadInput as error:
        raise ValueError(str(error)) from None
    for turn in turns:
        storable(turn.text, limits.BODY_BYTES)
    return Transcript(turns, _validate_confidence(value))


class CallIn(Schema):
    agent: Name | None = Field(None, description="Required, unless the key is bound to an agent.")
    id: Identifier = Field(description="Unique within the agent, and the id of the call's claim.")
    goal: Annotated[
        str, PlainValidator(_validate_goal), WithJsonSchema({"type": ["string", "object", "null"]})
    ] = Field(
        "",
        description="The agent's instructions: text, or an object with a `goal` or `task` field. "
        "May be sent as `task`. Required, unless `transcript` is a result that has it.",
    )
    transcript: Annotated[
        Transcript,
        PlainValidator(_validate_transcript),
        WithJsonSchema({"type": ["array", "string", "object", "null"]}),
    ] = Field(description="A list of turns, text with speakers' labels, or a platform's whole result.")
    completion_confidence: Annotated[
        float | str | None,
        PlainValidator(lambda value: _validate_confidence({"completion_confidence": value})),
        WithJsonSchema({"type": ["number", "string", "object", "null"]}),
    ] = Field(
        None, description='A confidence, or {"score": confidence}. By default, the one in `transcript`.'
    )
    task_completed: bool | None = Field(None, description="Ignored, since it is self-reported.")
    called_at: PastTimestamp | None = Field(None, description="Now by default. No zone means UTC.")
    tags: Tags | None = Field(None, description="For the call's claim.")
    version: Identifier | None = Field(None, description="The agent's version, for the call's claim.")

    @model_validator(mode="before")
    @classmethod
    def _default_goal(cls, fields: Any) -> Any:
        """Without `goal`, use `task`, or else the goal inside the platform's result."""
        if not isinstance(fields, dict):
            return fields
        fields, result = dict(fields), fields.get("transcript")
        task = fields.pop("task", None)
        if fields.get("goal") is None:
            fields["goal"] = result if task is None and isinstance(result, dict) else task
        elif task not in (None, fields["goal"]):
            raise ValueError("`task` is another name for `goal`, and the two differ. Send only one.")
        return fields


@dataclass(frozen=True)
class CallRecorded:
    card: AuditCard
    created: bool


def record_call(call: CallIn, agent: str, origin: Origin, now: datetime | None = None) -> CallRecorded:
    """Audit and store a call, or raise `Rejected` and store nothing.

    The caller must have checked that the sender may write to `agent`.
    """
    now = now or timezone.now()
    audit = audit_call(call.goal, call.transcript.turns)
    digest = _digest(audit)
    with storage.writing():
        agent_id = registry.lock_agents({agent}, [agent] if origin.synthetic else [])[agent]
        existing = (
            Call.objects.filter(agent_id=agent_id, external_id=call.id).only("digest", "called_at").first()
        )
        if existing and existing.digest != digest:
            fix = "The first is kept; send a call once it has ended, and give a new call a new id."
            raise Conflict([Problem(None, "id", f"{call.id!r} has another goal or transcript. {fix}")])
        called_at = existing.called_at if existing else call.called_at or now
        if existing is None:
            row, key = (
                Call(agent_id=agent_id, external_id=call.id, digest=digest, called_at=called_at),
                (agent_id, call.id),
            )
            _store_call(audit, row)
            if find_erased([key], claim_rows.find([key])):
                erase_calls(row.agent, [call.id])
        claimed = _record_claim(call, agent, called_at, audit, origin, now)
    return CallRecorded(card_of(audit), created=existing is None or claimed)


def _digest(audit: Audit) -> str:
    """Hash a call to detect repeats. Uses the masked text, since a phone number's hash can be reversed."""
    content = [audit.goal, [(turn.speaker, turn.text) for turn in audit.turns]]
    return hashlib.sha256(json.dumps(content).encode()).hexdigest()


def _store_call(audit: Audit, row: Call) -> None:
    flagged = audit.graded(Grade.OVER_ASSERTION)
    row.verdict, row.unclear_reason = audit.verdict, audit.unclear or ""
    row.values_stated = len(audit.statements)
    row.facts_stated = len(audit.graded(Grade.FACT, Grade.OVER_HEDGE))
    row.over_assertions, row.over_hedges = len(flagged), len(audit.graded(Grade.OVER_HEDGE))
    row.goal, row.goal_facts = audit.goal, [goal_fact(fact) for fact in audit.facts]
    row.turns = [{"speaker": turn.speaker, "text": turn.text, "marks": []} for turn in audit.turns]
    for said in audit.statements:
        mark = {"start": said.span[0], "end": said.span[1], "grade": said.grade, "meaning": said.value.label}
        row.turns[said.turn_index]["marks"].append(mark)
    row.save()
    storage.insert_rows(
        Flag,
        ["call_id", "turn_index", "start", "kind", "value", "meaning", "sentence", "finding", "reviewed_by"],
        [
            (row.pk, s.turn_index, s.span[0], str(s.value.kind), s.written, s.value.label, s.sentence, "", "")
            for s in flagged
        ],
    )


def _record_claim(
    call: CallIn, agent: str, called_at: datetime, audit: Audit, origin: Origin, now: datetime
) -> bool:
    """Record the completion confidence as a pending claim, and return whether that claim is new."""
    confidence = (
        call.transcript.confidence if call.completion_confidence is None else call.completion_confidence
    )
    if confidence is None:
        return False
    claim = {
        "agent": agent,
        "id": call.id,
        "class": CALL_CLASS,
        "version": call.version,
        "confidence": confidence,
        "claimed_at": called_at,
        "text": audit.goal[: limits.TEXT_CHARS],
        "tags": {name: _mask_tag(value) for name, value in (call.tags or {}).items()},
    }
    try:
        return record_claims([ClaimIn.model_validate(claim)], origin, now).created > 0
    except Rejected as error:
        problems = [
            Problem(None, "version" if each.field == "version" else "completion_confidence", each.message)
            for each in error.problems
        ]
        raise type(error)(problems) from None


def _mask_tag(tag: str | float) -> str | float:
    masked = mask(str(tag))
    return tag if masked == str(tag) or isinstance(tag, float) else masked
