"""A claim as a raw row. Model instances would cost more than the database does."""

from collections.abc import Collection
from datetime import datetime
from typing import Any, NamedTuple

from ingest.histories import Key
from ingest.origin import Origin
from ingest.precedence import Result, status_of
from ingest.schemas import ClaimIn
from monitor import storage
from monitor.instants import to_microseconds
from monitor.models.ledger import Claim
from monitor.stats.series import tiebreak
from monitor.storage import as_json

COUNTING = ["status", "outcome", "independent", "parts", "truth"]
WRITTEN = [
    *("agent_id", "external_id", "segment_id", "confidence", "word", "tiebreak", "claimed_at", "received_at"),
    *("load_id", "abstained", "excluded", "verified", "verification_reason", "text", "url"),
    *("tags", "candidates", "views", "signals", *COUNTING),
]


class Statement(NamedTuple):
    """What a repeat of a claim must agree with."""

    segment_id: int
    confidence: float | None
    word: str | None

    def is_repeated_by(self, other: "Statement") -> bool:
        # A word stays the same claim even if the number behind it has been changed since.
        same_word = self.word is not None and self.word == other.word
        return self.segment_id == other.segment_id and (same_word or self.confidence == other.confidence)


class NewClaim(NamedTuple):
    claim: ClaimIn
    statement: Statement


class StoredClaim(NamedTuple):
    id: int
    segment_id: int
    confidence: float | None
    word: str | None
    abstained: bool
    excluded: str
    outcome: float | None
    outcome_delay: float | None
    received_at: int
    load_id: int | None

    @property
    def statement(self) -> Statement:
        return Statement(self.segment_id, self.confidence, self.word)


def find(keys: Collection[Key]) -> dict[Key, StoredClaim]:
    rows = storage.find_rows(Claim, ["agent_id", "external_id", *StoredClaim._fields], keys)
    return {(row[0], row[1]): StoredClaim._make(row[2:]) for row in rows}


def insert(claims: list[tuple[Key, NewClaim, Result | None]], origin: Origin, now: datetime) -> None:
    received_at, load_id = to_microseconds(now), origin.load_id
    default_time = to_microseconds(origin.load.started_at) if origin.load else received_at
    rows = [
        (
            *key,
            *statement,
            tiebreak(key[1]),
            to_microseconds(claim.claimed_at) if claim.claimed_at else default_time,
            received_at,
            load_id,
            claim.abstained,
            claim.excluded or "",
            claim.verified,
            claim.verification_reason or "",
            claim.text or "",
            claim.url or "",
            as_json(claim.tags),
            as_json(claim.candidates),
            as_json(claim.views),
            as_json(claim.signals),
            *_counting(claim.excluded or "", claim.abstained, result),
        )
        for key, (claim, statement), result in claims
    ]
    storage.insert_rows(Claim, WRITTEN, rows)


def update(claims: list[tuple[StoredClaim, Result | None]], origin: Origin, now: datetime) -> None:
    rows = [
        (*_counting(claim.excluded, claim.abstained, result), _delay(claim, result, origin, now), claim.id)
        for claim, result in claims
    ]
    storage.update_rows(Claim, [*COUNTING, "outcome_delay"], rows)


def _counting(excluded: str, abstained: bool, result: Result | None) -> tuple[Any, ...]:
    status = status_of(excluded, abstained, result)
    if result is None:
        return status, None, False, None, None
    return status, result.value, result.independent, as_json(result.parts), result.truth


def _delay(claim: StoredClaim, result: Result | None, origin: Origin, now: datetime) -> float | None:
    is_first_result = claim.outcome is None and result is not None and result.value is not None
    if not is_first_result or claim.load_id or origin.load:
        return claim.outcome_delay
    return max(to_microseconds(now) - claim.received_at, 0) / 1e6
