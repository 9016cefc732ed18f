"""Picks the claims and the evaluations out of a request's spans and log records. It stores nothing."""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from opentelemetry.proto.logs.v1.logs_pb2 import LogRecord
from opentelemetry.proto.trace.v1.trace_pb2 import Span

from ingest.files.values import cells
from ingest.origin import Origin
from ingest.otlp.attributes import Attributes, attribute_names
from ingest.otlp.settings import DEFAULT_EVALUATION, NOT_A_PROBABILITY, Settings
from ingest.otlp.wire import Entry
from ingest.schemas import Check, ClaimIn
from monitor.core import limits
from monitor.core.errors import BadInput, Rejected, TooLarge
from monitor.core.times import from_microseconds
from monitor.core.values import S, as_text, parse_rows, shown
from monitor.models.traces import Handling

EVENT = "gen_ai.evaluation.result"
EVALUATION_NAME, RESPONSE_ID = "gen_ai.evaluation.name", "gen_ai.response.id"
GEN_AI_FIELDS = [
    f"gen_ai.evaluation.{each}" for each in ("name", "score.value", "score.label", "explanation")
]
OPENINFERENCE_NAME = re.compile(r"(evaluations\.\d+\.evaluation\.)name")
# Tried after `calibsite.FIELD` and the project's own choice.
USUAL = {"agent": ("gen_ai.agent.name", "service.name"), "version": ("gen_ai.agent.version",)}
FIELDS = (
    *("confidence", "abstained", "agent", "class", "version", "id", "case_id"),
    *("action", "text", "url", "outcome", "verified"),
)
SUGGESTIONS = 3


@dataclass(eq=False)
class Item:
    """A span, a log record or an evaluation, and what was done with it."""

    service: str
    name: str
    entry: Entry | None = None
    handling: Handling = Handling.IGNORED
    reason: str = ""

    def mark(self, handling: Handling, reason: str) -> None:
        self.handling, self.reason = handling, reason


@dataclass(frozen=True)
class FoundClaim:
    item: Item
    claim: ClaimIn
    span: str
    response: str


@dataclass(frozen=True)
class FoundEvaluation:
    """An outcome, with the span and the response that it is about. Either may be empty."""

    item: Item
    check: Check
    span: str
    response: str


@dataclass
class Reader:
    settings: Settings
    origin: Origin
    may_send_claims: bool = True
    items: list[Item] = field(default_factory=list)
    claims: list[FoundClaim] = field(default_factory=list)
    evaluations: list[FoundEvaluation] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.evaluation = self.settings.get("evaluation", [DEFAULT_EVALUATION])[0]
        marks = [*self._paths("confidence"), *self._paths("abstained")]
        self._claim_keys = {name for path in marks for name in attribute_names(path)}

    def read(self, entries: Iterable[Entry]) -> None:
        """Raises `BadInput` only for the request as a whole. A bad span is marked as refused."""
        resource, service = None, ""
        for entry in entries:
            if entry.resource is not resource:
                resource = entry.resource
                service = _stored_text(Attributes(resource).first("service.name") or "", limits.NAME_CHARS)
            self.items.append(item := Item(service, entry.name, entry))
            if self._may_count(entry):
                try:
                    self._read_record(item, entry, entry.decode())
                except BadInput as error:
                    item.mark(Handling.REFUSED, str(error))
            if len(self.claims) + len(self.evaluations) > limits.BATCH_ROWS:
                raise TooLarge(f"The request exceeds the limit of {limits.BATCH_ROWS:,} claims and outcomes.")

    def explain_ignored(self, entry: Entry) -> str:
        """Say why a span or a log record was passed over, and where its confidence seems to be."""
        try:
            record = entry.decode()
        except BadInput as error:
            return str(error)
        if isinstance(record, LogRecord):
            return f"It is not a {EVENT}."
        attributes, paths = Attributes(record.attributes), self._paths("confidence")
        if attributes.first(*paths) is not None:
            return "It has a confidence, but is not one of the spans named in the settings."
        if obstacle := next(filter(None, map(attributes.obstacle_to, paths)), None):
            return obstacle
        found = [path for path in attributes.paths_naming("confidence") if path != NOT_A_PROBABILITY]
        hint = f" It has {', '.join(found[:SUGGESTIONS])}, which could be set as the confidence."
        return f"It has no {' or '.join(paths)}.{hint if found else ''}"

    def _may_count(self, entry: Entry) -> bool:
        return (
            entry.has_events
            or entry.name == EVENT
            or not self._claim_keys.isdisjoint(entry.keys)
            or any(key.endswith("evaluation.name") for key in entry.keys)
        )

    def _read_record(self, item: Item, entry: Entry, record: Span | LogRecord) -> None:
        own, span = Attributes(record.attributes), _span_of(record)
        if isinstance(record, LogRecord):
            name = record.event_name or own.first("event.name")
            if name == EVENT or (not name and own.first(EVALUATION_NAME)):
                self.items.pop()  # it is listed as its evaluation
                self._read_event(item, own, span, "", record.time_unix_nano or record.observed_time_unix_nano)
            return
        response = _response_of(own)
        for event in (each for each in record.events if each.name == EVENT):
            self._read_event(item, Attributes(event.attributes), span, response, event.time_unix_nano)
        is_claim = self._is_claim(entry.name, own)
        # OpenInference puts a later evaluation on a span of its own, with one link to its target.
        target = _span_of(record.links[0]) if len(record.links) == 1 and not is_claim else span
        for prefix in _openinference_prefixes(entry):
            values = [own.first(prefix + each) for each in ("name", "score", "label", "explanation")]
            self._read_evaluation(item, values, target, "", record.end_time_unix_nano)
        if is_claim:
            claim = self._claim(Attributes(record.attributes, entry.resource), span, record)
            self.claims.append(FoundClaim(item, claim, span, response))

    def _paths(self, name: str) -> list[str]:
        return [f"calibsite.{name}", *self.settings.get(name, ()), *USUAL.get(name, ())]

    def _is_claim(self, name: str, own: Attributes) -> bool:
        """A span that was marked for Calibsite counts whatever its name, so one team's fix stops no other."""
        is_named = name in self.settings.get("spans", [name])
        paths = self._paths("confidence") if is_named else ["calibsite.confidence"]
        return own.first(*paths) is not None or own.first("calibsite.abstained") is True

    def _claim(self, attributes: Attributes, span: str, record: Span) -> ClaimIn:
        if not self.may_send_claims:
            raise BadInput("A claim needs a key with the claims scope.")
        row = {name: value for name in FIELDS if (value := attributes.first(*self._paths(name))) is not None}
        if not (span or "id" in row):
            raise BadInput("It needs valid trace and span ids, or calibsite.id, so that a resend is known.")
        if span and "trace_url" in self.settings:
            trace_id, span_id = span.split("-")
            link = self.settings["trace_url"][0].replace("{trace_id}", trace_id).replace("{span_id}", span_id)
            row.setdefault("url", link)
        row |= {name: _as_text(row[name]) for name in ("agent", "class") if name in row}
        row |= {"agent": self.origin.bound_agent} if self.origin.bound_agent else {}
        if "text" in row:
            row["text"] = _stored_text(row["text"], limits.TEXT_CHARS)
        if isinstance(row.get("outcome"), str):
            row["outcome"] = _parse_outcome(row["outcome"])
        tags = {path: attributes.first(path) for path in self.settings.get("tags", ())}
        tags = {name: _as_tag(value) for name, value in (tags | attributes.under("calibsite.tags.")).items()}
        row["tags"] = {name: value for name, value in tags.items() if value is not None}
        return _validate(ClaimIn, {"id": span, "claimed_at": _time(record.start_time_unix_nano)} | row)

    def _read_event(self, carrier: Item, event: Attributes, span: str, response: str, time: int) -> None:
        values = [event.first(each) for each in GEN_AI_FIELDS]
        failure = event.first("error.type")
        self._read_evaluation(carrier, values, span, _response_of(event) or response, time, failure)

    def _read_evaluation(
        self, carrier: Item, values: list[Any], span: str, response: str, time: int, failure: Any = None
    ) -> None:
        name, score, label, explanation = values
        self.items.append(
            item := Item(carrier.service, f"evaluation {name or 'with no name'}", carrier.entry)
        )
        if name is not None and str(name).casefold() != self.evaluation.casefold():
            item.reason = f"Only the evaluation {self.evaluation} is an outcome."
            return
        if failure is not None:
            item.reason = (
                f"The evaluator failed, with {shown(failure)}, so its claim still waits for an outcome."
            )
            return
        try:
            if name is None:
                raise BadInput(f"It has no {EVALUATION_NAME}.")
            if not self.origin.may_send_outcomes:
                raise BadInput("An evaluation needs a key with the outcomes scope.")
            if not (span or response):
                raise BadInput(
                    f"It names no claim. Send it in the claim's span context, or with {RESPONSE_ID}."
                )
            reason = None if explanation is None else _stored_text(explanation, limits.TEXT_CHARS)
            row = {"outcome": _outcome_of(score, label), "checked_at": _time(time), "reason": reason}
            check = _validate(Check, row | {"checked_by": self.evaluation})
        except BadInput as error:
            item.mark(Handling.REFUSED, str(error))
        else:
            self.evaluations.append(FoundEvaluation(item, check, span, response))


def storable_part(text: str, max_chars: int) -> str:
    """Return as much of a sender's text as a database can store."""
    return cells.storable_text(text[:max_chars])


def _outcome_of(score: Any, label: Any) -> Any:
    """Prefer the label, since a score alone does not say its scale: 1 may be the worst of five."""
    if label is not None and (word := cells.fold_keyword(_as_text(label))) in cells.YES | cells.NO:
        return word in cells.YES
    if label is not None and not (isinstance(score, float) and 0 < score < 1):
        raise BadInput(f"The label {shown(label)} does not say whether the claim held. Send pass or fail.")
    if score is None:
        raise BadInput("It has neither a score nor a label.")
    return _parse_outcome(score) if isinstance(score, str) else score


def _parse_outcome(text: str) -> float | None:
    try:
        return cells.parse_score(text[: limits.NAME_CHARS])
    except cells.BadCell as error:
        raise BadInput(f"{shown(text)} cannot be read: {error}") from None


def _validate(schema: type[S], row: dict[str, Any]) -> S:
    try:
        return parse_rows(schema, [row])[0]
    except Rejected as error:
        raise BadInput(f"{error.problems[0].field}: {error.problems[0].message}") from None


def _openinference_prefixes(entry: Entry) -> Iterator[str]:
    return (found[1] for key in entry.keys if (found := OPENINFERENCE_NAME.fullmatch(key)))


def _span_of(record: Span | Span.Link | LogRecord) -> str:
    trace, span = record.trace_id, record.span_id
    is_valid = (len(trace), len(span)) == (16, 8) and any(trace) and any(span)
    return f"{trace.hex()}-{span.hex()}" if is_valid else ""


def _response_of(attributes: Attributes) -> str:
    return _stored_text(attributes.first(RESPONSE_ID) or "", limits.NAME_CHARS)


def _time(nanoseconds: int) -> datetime | None:
    return from_microseconds(nanoseconds // 1000) if nanoseconds else None


def _as_text(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False) if isinstance(value, dict | list) else as_text(value)


def _stored_text(value: Any, max_chars: int) -> str:
    return storable_part(_as_text(value), max_chars)


def _as_tag(value: Any) -> Any:
    return _stored_text(value, limits.VALUE_CHARS) if isinstance(value, str | dict | list) else value
