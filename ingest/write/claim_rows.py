"""Reads and writes claims as raw rows, since model instances would cost more than the database does."""

from collections.abc import Callable, Collection, Mapping, Sequence
from datetime import datetime
from operator import attrgetter
from typing import Any, NamedTuple

from ingest.origin import Origin
from ingest.schemas import ClaimIn
from ingest.write.histories import Histories, Key
from ingest.write.precedence import Result, status_of
from monitor.core.times import to_microseconds
from monitor.db import storage
from monitor.db.storage import as_json
from monitor.models.ledger import Claim
from monitor.stats.series import tiebreak

OUTCOME_COLUMNS = ["status", "outcome", "independent", "parts", "truth"]
TEXT_FIELDS = ["excluded", "verification_reason", "text", "url"]
JSON_FIELDS = ["tags", "candidates", "views", "signals"]


class Statement(NamedTuple):
    """The segment and confidence of a claim, which a duplicate must match."""

    segment_id: int
    confidence: float | None
    word: str | None

    def is_duplicate(self, other: "Statement") -> bool:
        # A word stays the same claim even if the number behind it has been changed since.
        same_word = self.word is not None and self.word == other.word
        return self.segment_id == other.segment_id and (same_word or self.confidence == other.confidence)


NewClaim = tuple[ClaimIn, Statement]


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


def insert(new: Mapping[Key, NewClaim], histories: Histories) -> None:
    storage.insert(Claim, list(new.items()), lambda some: _columns(dict(some), histories))


def _columns(new: Mapping[Key, NewClaim], histories: Histories) -> storage.Columns:
    """Build the rows a column at a time, so that a field which no claim has costs almost nothing."""
    origin, count, received_at = histories.origin, len(new), to_microseconds(histories.now)
    default_time = to_microseconds(origin.load.started_at) if origin.load else received_at
    agent_ids, claim_ids = zip(*new, strict=True)
    claims, statements = zip(*new.values(), strict=True)
    counting = [
        _outcome_columns(claim.excluded, claim.abstained, histories.effective(key))
        for key, (claim, _) in new.items()
    ]

    def column(field: str, stored: Callable[[Any], Any], default: Any) -> Sequence[Any]:
        values = list(map(attrgetter(field), claims))
        if values.count(None) == count:
            return [default] * count
        return [default if value is None else stored(value) for value in values]

    return {
        "agent_id": agent_ids,
        "external_id": claim_ids,
        "tiebreak": list(map(tiebreak, claim_ids)),
        "received_at": [received_at] * count,
        "load_id": [origin.load_id] * count,
        "claimed_at": column("claimed_at", to_microseconds, default_time),
        "abstained": column("abstained", bool, False),
        "verified": column("verified", bool, None),
        **{field: column(field, str, "") for field in TEXT_FIELDS},
        **{field: column(field, as_json, None) for field in JSON_FIELDS},
        **dict(zip(Statement._fields, zip(*statements, strict=True), strict=True)),
        **dict(zip(OUTCOME_COLUMNS, zip(*counting, strict=True), strict=True)),
    }


def update(claims: list[tuple[StoredClaim, Result | None]], origin: Origin, now: datetime) -> None:
    """Copy each claim's effective outcome onto its row."""
    rows = [
        (
            *_outcome_columns(claim.excluded, claim.abstained, result),
            _outcome_delay(claim, result, origin, now),
            claim.id,
        )
        for claim, result in claims
    ]
    storage.update_rows(Claim, [*OUTCOME_COLUMNS, "outcome_delay"], rows)


def _outcome_columns(excluded: str | None, abstained: bool, result: Result | None) -> tuple[Any, ...]:
    """Return the values of OUTCOME_COLUMNS."""
    status = status_of(excluded, abstained, result)
    if result is None:
        return status, None, False, None, None
    return status, result.value, result.independent, as_json(result.parts), result.truth


def _outcome_delay(claim: StoredClaim, result: Result | None, origin: Origin, now: datetime) -> float | None:
    """Return the seconds from a claim to its first result. Files are left out, as they come at once."""
    is_first_result = claim.outcome is None and result is not None and result.value is not None
    if not is_first_result or claim.load_id or origin.load:
        return claim.outcome_delay
    return max(to_microseconds(now) - claim.received_at, 0) / 1e6
