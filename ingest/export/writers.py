"""Writes claims as JSON Lines, with full histories, or as CSV, with the outcome that counts.

Both work a column at a time, and format each distinct value of a column once.
"""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import repeat
from json.encoder import encode_basestring
from typing import Any

import numpy as np

from ingest.export.batches import Batch
from ingest.export.selection import Selection
from ingest.files.columns.names import KIND_KEY, ONLY_BY_MAP
from ingest.files.spreadsheet import format_csv_columns
from ingest.write.precedence import Result, counted, effective
from monitor.core.times import from_microseconds
from monitor.db.storage import Columns

DETAILS = ("excluded", "text", "url", "tags", "verification_reason", "candidates", "views", "signals")
CHECK_DETAILS = ("checked_at", "checked_by", "reason", "parts")
DRAW = ("sample_probability", "sample_rank", "sample_regime")
CSV_COLUMNS = (
    *("agent", "class", "id", "claimed_at", "confidence", "confidence_word", "outcome", "status"),
    *("self_reported", "abstained", "verified", *DETAILS, *CHECK_DETAILS, "truth", *ONLY_BY_MAP),
)
# Stored as JSON, and as flags, which SQLite gives as 0 and 1.
JSON_FIELDS = {"tags", "candidates", "views", "signals", "parts"}
FLAGS = {"abstained", "verified", "repeat", "synthetic", "self_reported", "volunteered"}

Column = Sequence[Any]

_json = json.JSONEncoder(ensure_ascii=False).encode


def jsonl_chunks(selection: Selection) -> Iterator[str]:
    # Waiting outcomes go first, so one whose claim arrives meanwhile is written twice and not lost.
    for checks in selection.waiting_batches():
        owners = _members({"agent": checks["agent"], "id": checks["external_id"]})
        yield _lines("outcome", [*owners, _each(checks["value"], _outcome_member), *_check_members(checks)])
    for batch in selection.claim_batches():
        fields = _claim_fields(batch.claims)
        names = _members({name: fields.pop(name) for name in ("agent", "class", "version")})
        # Nearly all of these differ, so each is formatted as it comes.
        own = zip(map(encode_basestring, fields.pop("id")), fields.pop("claimed_at"), strict=True)
        names.append([f', "id": {claim_id}, "claimed_at": "{time}"' for claim_id, time in own])
        confidences = _each(fields.pop("confidence"), lambda value: f', "confidence": {_json(value)}')
        outcomes = _where(batch.histories, _each(batch.claims["outcome"], _outcome_member), "")
        yield _lines("claim", [*names, confidences, outcomes, *_members(fields), _history_members(batch)])


def csv_chunks(selection: Selection) -> Iterator[str]:
    yield ",".join(CSV_COLUMNS) + "\r\n"
    for batch in selection.claim_batches():
        fields = flat_fields(batch, not_checked="not checked")
        yield format_csv_columns(
            _cells(name, fields[name]) if name in FLAGS else fields[name] for name in CSV_COLUMNS
        )


def flat_fields(batch: Batch, not_checked: str | None) -> dict[str, Column]:
    """Return `CSV_COLUMNS`, with a row for each claim. `not_checked` stands for that outcome."""
    fields = _claim_fields(batch.claims) | _counting_check_fields(batch, not_checked)
    fields |= {"confidence_word": fields["word"], "status": batch.claims["status"]}
    return fields | {name: _cells(name, fields[name]) for name in JSON_FIELDS}


WRITERS: dict[str, Callable[[Selection], Iterator[str]]] = {"csv": csv_chunks, "jsonl": jsonl_chunks}


def _claim_fields(claims: Columns) -> dict[str, Column]:
    """Return the claims' columns by their exported names. None leaves a field out."""
    optional = ("word", "abstained", *DETAILS, "action", "case_id")
    return {
        **{name: claims[name] for name in ("agent", "class", "version", "confidence")},
        "id": claims["external_id"],
        "claimed_at": _times(claims["claimed_at"]),
        **{name: _unless_empty(claims[name]) for name in optional},
        "repeat": _where(claims["case_id"], claims["is_repeat"]),
        **{name: claims[name] for name in DRAW},
        "sampled_at": _times(_where(claims["sample_probability"], claims["received_at"])),
        "verified": claims["verified"],
        "synthetic": _unless_empty(claims["synthetic"]),
    }


def _check_fields(checks: Columns) -> dict[str, Column]:
    return {
        "checked_at": _times(checks["checked_at"]),
        **{name: _unless_empty(checks[name]) for name in (*CHECK_DETAILS[1:], "volunteered")},
        "truth": checks["truth"],
    }


def _check_members(checks: Columns, histories: Iterable[range] = ()) -> list[Column]:
    """If one outcome is dated ahead, the order of arrival decides, so each dated one gets its arrival."""
    dates, arrivals = checks["checked_at"], checks["received_at"]
    shown = [when is not None and when > arrival for when, arrival in zip(dates, arrivals, strict=True)]
    for history in histories if any(shown) else ():
        if any(shown[row] for row in history):
            shown[history.start : history.stop] = [dates[row] is not None for row in history]
    own = {"self_reported": _each(checks["independent"], lambda independent: None if independent else True)}
    return _members(own | _check_fields(checks) | {"received_at": _times(_where(shown, arrivals))})


def _history_members(batch: Batch) -> list[str]:
    openings = _each(batch.checks["value"], lambda value: f'{{"outcome": {_json(value)}')
    checks = list(map("".join, zip(openings, *_check_members(batch.checks, batch.histories), repeat("}"))))
    return [f', "history": [{", ".join(checks[each.start : each.stop])}]' for each in batch.histories]


def _counting_check_fields(batch: Batch, not_checked: str | None) -> dict[str, Column]:
    """Return, for each claim, the outcome that counts or else the effective one."""
    checks = batch.checks
    if len(checks["id"]) > len(batch.histories):
        rows = [
            _counting_row(checks, history, rank) if len(history) > 1 else history.start
            for history, rank in zip(batch.histories, batch.claims["sample_rank"], strict=True)
        ]
        checks = {name: [column[row] for row in rows] for name, column in checks.items()}
    outcomes = _each(checks["value"], lambda value: not_checked if value is None else value)
    own = _each(checks["independent"], lambda independent: None if independent is None else not independent)
    return {"outcome": _where(batch.histories, outcomes), "self_reported": own, **_check_fields(checks)}


def _counting_row(checks: Columns, history: range, sample_rank: float | None) -> int:
    results = [
        Result(
            checks["value"][row],
            bool(checks["independent"][row]),
            None if checks["checked_at"][row] is None else from_microseconds(checks["checked_at"][row]),
            received_at=from_microseconds(checks["received_at"][row]),
            volunteered=bool(checks["volunteered"][row]),
        )
        for row in history
    ]
    return history[results.index(counted(results, sample_rank) or effective(results) or results[0])]


def _lines(kind: str, members: list[Column]) -> str:
    return "".join(map("".join, zip(repeat(f'{{"{KIND_KEY}": "{kind}"'), *members, repeat("}\n"))))


def _outcome_member(value: float | None) -> str:
    return f', "outcome": {_json(value)}'


def _members(fields: Columns) -> list[Column]:
    """Return the text that each field adds to each row's JSON object. One that no row has is left out."""
    return [_member(name, column) for name, column in fields.items() if column.count(None) < len(column)]


def _member(name: str, column: Column) -> Column:
    key, encode = f', "{name}": ', _encoder(name) or _json
    return _each(column, lambda value: "" if value is None else key + encode(value))


def _cells(name: str, column: Column) -> Column:
    encode = _encoder(name)
    return _each(column, lambda value: None if value is None else encode(value)) if encode else column


def _encoder(name: str) -> Callable[[Any], str] | None:
    """Return how to write a field that is neither text nor a number."""
    if name in JSON_FIELDS:
        return lambda stored: _json(json.loads(stored))  # each database spaces it in its own way
    return (lambda flag: _json(bool(flag))) if name in FLAGS else None


def _each(column: Column, convert: Callable[[Any], Any]) -> Column:
    distinct = set(column)
    if len(distinct) == 1:
        return [convert(column[0])] * len(column)
    return list(map(dict(zip(distinct, map(convert, distinct), strict=True)).__getitem__, column))


def _unless_empty(column: Column) -> Column:
    return _where(column, column)


def _where(conditions: Column, column: Column, otherwise: Any = None) -> Column:
    if not any(conditions):
        return [otherwise] * len(column)
    return [value if wanted else otherwise for wanted, value in zip(conditions, column, strict=True)]


def _times(microseconds: Column) -> Column:
    """Format times as ISO 8601 in UTC, with no fraction where it is 0."""
    if microseconds.count(None) == len(microseconds):
        return microseconds
    texts = np.datetime_as_string(np.array(microseconds, "datetime64[us]"), timezone="UTC").tolist()
    return [None if text == "NaT" else text.replace(".000000", "") for text in texts]
