"""Holds valid claims and outcomes, by column, until the whole file has passed."""

import json
import pickle
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from ingest.files.columns import names
from ingest.files.spool import Spool
from ingest.schemas import ExportedClaim, ExportedOutcome
from ingest.write import precedence
from ingest.write.precedence import Result
from monitor.core.times import from_microseconds, to_microseconds
from monitor.stats.arrays import Flags, Ints

Record = ExportedClaim | ExportedOutcome
SCHEMAS: dict[str, type[Record]] = {"claim": ExportedClaim, "outcome": ExportedOutcome}

# A status is staged as its place here. Those up to VOLUNTEERED can be evidence, once checked.
STATUSES = ("resolved", "unchecked", "pending", "volunteered", "repeat", "abstained", "excluded")
RESOLVED, UNCHECKED, PENDING, VOLUNTEERED, REPEAT, ABSTAINED, EXCLUDED = range(len(STATUSES))

# Every chunk has these columns. `status` and `score` are what all of a claim's outcomes add up to.
BOOKKEEPING = {
    **dict.fromkeys(("number", "file", "row", "line", "status"), pl.Int64),
    **dict.fromkeys(("is_claim", "is_repeat", "checked"), pl.Boolean),
    "score": pl.Float64,
}
# A chunk has those of these that its file fills. `stated` is a confidence in words.
FIELD_TYPES: dict[str, Any] = {
    **dict.fromkeys(("agent", "id", "class", "version", "case_id", "stated", "word"), pl.String),
    **dict.fromkeys(("excluded", "action", "text"), pl.String),
    **dict.fromkeys(("confidence", "sample_probability", "sample_rank"), pl.Float64),
    **dict.fromkeys(("claimed_at", "sample_regime"), pl.Int64),
    **dict.fromkeys(("abstained", "repeat"), pl.Boolean),
}
TIME_FIELDS = ("claimed_at", "checked_at", "sampled_at")
JSON_FIELDS = (*names.MAP_FIELDS, "candidates")


@dataclass(frozen=True, slots=True)
class Draft:
    """A claim's or an outcome's fields, as the API would take them."""

    kind: str
    fields: dict[str, Any]
    # For an outcome, the version of its claim. It only serves to find the claim's id.
    claim_version: str | None = None

    def validated(self) -> Record:
        record: Record = SCHEMAS[self.kind].__pydantic_validator__.validate_python(self.fields)
        return record


class Place(NamedTuple):
    """Where a row came from."""

    file: int
    # Counted apart from the line, since a JSON document may be all on one.
    row: int
    line: int


@dataclass(frozen=True, slots=True)
class Entry:
    number: int
    place: Place
    # An earlier entry has the same id; this one is kept for its outcome.
    is_repeat: bool
    draft: Draft


class Stage:
    """Chunks of entries in row order. Each chunk is of one file."""

    def __init__(self) -> None:
        self._spool = Spool()
        self._removed: list[int] = []
        self.last_number = -1

    def __len__(self) -> int:
        return self._spool.height - len(self._removed)

    def add(self, frame: pl.DataFrame) -> None:
        if frame.height:
            self._spool.add(frame)
            self.last_number = frame["number"][-1]

    def remove(self, entry: Entry) -> None:
        self._removed.append(entry.number)

    def frames(self, columns: Sequence[str] | None = None) -> Iterator[pl.DataFrame]:
        """Yield the chunks: whole, or with just these columns, which are null where a file has none."""
        removed = pl.Series(self._removed, dtype=pl.Int64).implode()
        for frame in self._spool.read(columns and {"number", *columns}):
            kept = frame.filter(~pl.col("number").is_in(removed)) if self._removed else frame
            yield kept if columns is None else with_fields(kept, columns)

    def batches(self, size: int) -> Iterator[list[Entry]]:
        """Yield the entries in row order. Each batch is of one file and one kind."""
        for frame in self.frames():
            for some in frame.iter_slices(size):
                for _, alike in groupby(entries_of(some), lambda entry: entry.draft.kind):
                    yield list(alike)


def results_of(record: Record) -> list[Result]:
    checks = record.checks() if isinstance(record, ExportedClaim) else [record]
    return [check.as_result(True) for check in checks]


def history_of(records: Iterable[Record]) -> list[Result]:
    """Return the outcomes that these records add up to. Raises `precedence.Tie` if two conflict."""
    history: list[Result] = []
    for record in records:
        for offered in results_of(record):
            if result := precedence.admit(offered, history):
                history.append(result)
    return history


def with_fields(frame: pl.DataFrame, columns: Sequence[str]) -> pl.DataFrame:
    present = set(frame.columns)
    return frame.select(
        name if name in present else pl.lit(None, FIELD_TYPES[name]).alias(name) for name in columns
    )


def entries_of(frame: pl.DataFrame) -> list[Entry]:
    filled = [
        column.name
        for column in frame
        if column.name not in BOOKKEEPING and column.null_count() < len(column)
    ]
    columns = []
    for name in filled:
        decode: Any = (
            from_microseconds if name in TIME_FIELDS else json.loads if name in JSON_FIELDS else None
        )
        values = frame[name].to_list()
        columns.append([None if each is None else decode(each) for each in values] if decode else values)
    keys = ["confidence" if name == "stated" else name for name in filled]
    books = frame["number", "file", "row", "line", "is_repeat", "is_claim", "checked"].iter_rows()
    entries = []
    for book, row in zip(books, zip(*columns, strict=True), strict=True):
        fields = {key: value for key, value in zip(keys, row, strict=True) if value is not None}
        draft = pickle.loads(fields["draft"]) if "draft" in fields else _draft(fields, *book[5:])
        entries.append(Entry(book[0], Place(*book[1:4]), book[4], draft))
    return entries


def _draft(fields: dict[str, Any], is_claim: bool, checked: bool) -> Draft:
    if checked and "outcome" not in fields:
        fields["outcome"] = None
    if not is_claim:
        return Draft("outcome", fields, fields.pop("version", None))
    # A claim can only say so in its history, as it does in a JSONL export.
    if fields.pop("self_reported", False):
        check = {name: fields[name] for name in names.OUTCOME_FIELDS if name in fields}
        fields["history"] = [check | {"self_reported": True}]
    return Draft("claim", fields)


def frame_of(entries: Sequence[tuple[Entry, Record, Sequence[Result]]]) -> pl.DataFrame:
    """Stage entries that do not fit in columns, each with its record and all the outcomes of its id."""
    rows = []
    for entry, record, history in entries:
        result = precedence.effective(history)
        row = entry.place._asdict() | {
            "number": entry.number,
            "is_claim": False,
            "is_repeat": entry.is_repeat,
            "checked": bool(history),
            "score": result and result.value,
            "agent": record.agent,
            "id": record.id,
            "version": entry.draft.claim_version,
            "draft": pickle.dumps(entry.draft),
        }
        if isinstance(record, ExportedClaim):
            is_repeat, is_word = bool(record.stored_repeat), isinstance(record.confidence, str)
            status = precedence.status_of(
                history, record.excluded, record.abstained, is_repeat, record.sample_rank
            )
            row |= {name: value for name, value in vars(record).items() if name in FIELD_TYPES} | {
                "is_claim": True,
                "class": record.segment_class,
                "claimed_at": record.claimed_at and to_microseconds(record.claimed_at),
                "confidence": None if is_word else record.confidence,
                "stated": record.confidence if is_word else None,
                "status": STATUSES.index(status),
            }
        rows.append(row)
    return pl.from_dicts(rows, schema=BOOKKEEPING | FIELD_TYPES | {"draft": pl.Binary})


def statuses(frame: pl.DataFrame) -> Ints:
    """Return the status of claims with at most one outcome. The rule is asked once for each kind of claim."""

    def given(name: str, test: Any = pl.Series.is_not_null) -> Flags:
        found = frame.get_column(name, default=None)
        return np.zeros(frame.height, bool) if found is None else test(found).fill_null(False).to_numpy()

    def is_true(name: str) -> Flags:
        return given(name, lambda column: column)

    facts = [
        *map(is_true, ("checked", "self_reported", "volunteered", "abstained")),
        *map(given, ("score", "excluded", "sample_rank")),
        given("sample_rank", lambda rank: rank < 1),
        is_true("repeat") & given("case_id"),
    ]
    codes = sum(fact.astype(np.int64) << bit for bit, fact in enumerate(facts))
    status = np.zeros(2 ** len(facts), np.int64)
    for code in np.flatnonzero(np.bincount(codes)).tolist():
        checked, own, volunteered, abstained, scored, excluded, ranked, drawn, repeat = (
            bool(code >> bit & 1) for bit in range(len(facts))
        )
        history = [Result(1.0 if scored else None, not own, volunteered=volunteered)] * checked
        rank = float(not drawn) if ranked else None
        status[code] = STATUSES.index(
            precedence.status_of(history, "yes" * excluded, abstained, repeat, rank)
        )
    return np.asarray(status[codes])
