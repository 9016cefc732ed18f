"""Reads and writes claims as raw rows, since model instances would cost more than the database does."""

from collections.abc import Callable, Collection, Mapping, Sequence
from datetime import datetime
from operator import attrgetter
from typing import Any, NamedTuple

from ingest.origin import Origin
from ingest.schemas import ClaimIn, Draw
from ingest.write.histories import Histories, Key
from ingest.write.precedence import Result, effective, status_of
from monitor.claims import rollups
from monitor.core.times import to_microseconds
from monitor.db import storage
from monitor.db.storage import as_json
from monitor.models.ledger import Claim, Status
from monitor.stats.series import tiebreak

OUTCOME_COLUMNS = ["status", "outcome", "independent", "parts", "truth"]
WAITING = (Status.PENDING, Status.UNCHECKED, Status.VOLUNTEERED)
TEXT_FIELDS = ["excluded", "verification_reason", "text", "url", "action"]
JSON_FIELDS = ["tags", "candidates", "views", "signals"]


class Statement(NamedTuple):
    """The class, confidence and version of a claim, which a duplicate must match."""

    segment_id: int
    confidence: float | None
    word: str | None
    version: str | None = None

    def is_duplicate(self, other: "Statement") -> bool:
        """Whether `other` repeats this claim. It may leave the version out, but not name another."""
        if other.version not in (None, self.version):
            return False
        # A word stays the same claim even if the number behind it has been changed since.
        same_word = self.word is not None and self.word == other.word
        return self.segment_id == other.segment_id and (same_word or self.confidence == other.confidence)


class NewClaim(NamedTuple):
    claim: ClaimIn
    statement: Statement
    is_repeat: bool = False
    draw: Draw | None = None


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
    status: str
    action: str
    is_repeat: bool
    sample_rank: float | None
    version: str | None
    erased: str | None

    @property
    def statement(self) -> Statement:
        return Statement(self.segment_id, self.confidence, self.word, self.version)


def find(keys: Collection[Key]) -> dict[Key, StoredClaim]:
    rows = storage.find_rows(Claim, ["agent_id", "external_id", *StoredClaim._fields], keys)
    return {(row[0], row[1]): StoredClaim._make(row[2:]) for row in rows}


def default_time(origin: Origin, now: datetime) -> int:
    """Return the claim time of a row that states none. A file's rows share one, since they have no order."""
    return to_microseconds(origin.load.started_at if origin.load else now)


def insert(new: Mapping[Key, NewClaim], histories: Histories) -> None:
    storage.insert(Claim, list(new.items()), lambda some: _columns(dict(some), histories))


def _columns(new: Mapping[Key, NewClaim], histories: Histories) -> storage.Columns:
    """Build the rows a column at a time, so that a field which no claim has costs almost nothing."""
    origin, count, received_at = histories.origin, len(new), to_microseconds(histories.now)
    agent_ids, claim_ids = zip(*new, strict=True)
    claims, statements, repeats, draws = zip(*new.values(), strict=True)
    counting = [
        _outcome_columns(histories.of(key), claim.excluded, claim.abstained, is_repeat, draw and draw.rank)
        for key, (claim, _, is_repeat, draw) in new.items()
    ]
    given = set().union(*map(attrgetter("__pydantic_fields_set__"), claims))

    def column(field: str, stored: Callable[[Any], Any], default: Any) -> Sequence[Any]:
        if field not in given:
            return [default] * count
        return [default if value is None else stored(value) for value in map(attrgetter(field), claims)]

    return {
        "agent_id": agent_ids,
        "external_id": claim_ids,
        "tiebreak": list(map(tiebreak, claim_ids)),
        # The queue goes by the day of the draw, so a loaded export keeps it.
        "received_at": [to_microseconds(draw.at) if draw and draw.at else received_at for draw in draws],
        "load_id": [origin.load_id] * count,
        "claimed_at": column("claimed_at", to_microseconds, default_time(origin, histories.now)),
        "abstained": column("abstained", bool, False),
        "case_id": column("case_id", str, None),
        "is_repeat": repeats,
        "sample_probability": [draw and draw.probability for draw in draws],
        "sample_rank": [draw and draw.rank for draw in draws],
        "sample_regime": [draw and draw.regime for draw in draws],
        "verified": column("verified", bool, None),
        **{field: column(field, str, "") for field in TEXT_FIELDS},
        **{field: column(field, as_json, None) for field in JSON_FIELDS},
        **dict(zip(Statement._fields, zip(*statements, strict=True), strict=True)),
        **dict(zip(OUTCOME_COLUMNS, zip(*counting, strict=True), strict=True)),
    }


def update(claims: Mapping[Key, StoredClaim], histories: Histories) -> None:
    """Bring each claim's row into line with its history, and with its `is_repeat`."""
    rows = []
    for key, claim in claims.items():
        columns = _outcome_columns(
            histories.of(key), claim.excluded, claim.abstained, claim.is_repeat, claim.sample_rank
        )
        delay = _outcome_delay(claim, columns[0], histories)
        rows.append((*columns, bool(claim.is_repeat), delay, claim.id))
    change([*OUTCOME_COLUMNS, "is_repeat", "outcome_delay"], rows)


def change(columns: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
    """Change stored claims, and tell the roll-ups. Each row holds the new values, then the claim's id."""
    if rows:
        rollups.note_changes(Claim.objects.filter(pk__in=[row[-1] for row in rows]))
        storage.update_rows(Claim, columns, rows)


def set_repeats(changes: Mapping[Key, bool], origin: Origin, now: datetime) -> list[StoredClaim]:
    """Make stored claims repeats, or make them count again. Returns those claims."""
    claims = {key: claim._replace(is_repeat=changes[key]) for key, claim in find(changes).items()}
    update(claims, Histories(claims, origin, now))
    return list(claims.values())


def _outcome_columns(
    history: Sequence[Result],
    excluded: str | None,
    abstained: bool,
    is_repeat: bool,
    sample_rank: float | None,
) -> tuple[Any, ...]:
    """Return the values of OUTCOME_COLUMNS."""
    status, result = status_of(history, excluded, abstained, is_repeat, sample_rank), effective(history)
    if result is None:
        return status, None, False, None, None
    return status, result.value, result.independent, as_json(result.parts), result.truth


def _outcome_delay(claim: StoredClaim, status: str, histories: Histories) -> float | None:
    """Return the seconds from a claim to the first result that counts. Files are left out."""
    is_first_result = status == Status.RESOLVED and claim.status in WAITING
    if not is_first_result or claim.load_id or histories.origin.load:
        return claim.outcome_delay
    return max(to_microseconds(histories.now) - claim.received_at, 0) / 1e6
