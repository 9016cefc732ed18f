"""Turns a DataFrame into batches of claims, without importing pandas or Polars."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

from calibsite_client.errors import Refused
from calibsite_client.outbox import BATCH_BYTES, BATCH_ROWS
from calibsite_client.rows import ClaimFields, OutcomeFields
from calibsite_client.wire import Json, Request, encode, post, without_nulls

FIELDS = ClaimFields.__optional_keys__ | OutcomeFields.__optional_keys__ | {"confidence", "abstained"}
# These change which claims count, and a column of such a name may mean anything.
ONLY_IF_NAMED = {"version", "case_id", "action", "volunteered"}
MAPS = {"tags", "views", "signals", "parts"}
# Room for the id that a row may be given.
ID_BYTES = 50
Columns = str | Sequence[str] | None


@dataclass
class Recorded:
    """What `record` stored. `ids` are in the order of the rows."""

    created: int = 0
    duplicates: int = 0
    ids: list[str] = field(default_factory=list, repr=False)

    def _add(self, response: Json) -> None:
        self.created += response["created"]
        self.duplicates += response["duplicates"]
        self.ids += response["ids"]

    @contextmanager
    def _naming_rows(self) -> Iterator[None]:
        """Number a refused batch's rows as the whole frame does."""
        try:
            yield
        except Refused as error:
            if not error.rows:
                raise
            rows = {len(self.ids) + at: problem for at, problem in error.rows.items()}
            raise Refused(
                f"Row {min(rows)}, counting from 0, was refused: {rows[min(rows)]} Only the first "
                f"{len(self.ids):,} rows are stored. Fix it and record the frame again.",
                error.status,
                rows,
            ) from None


def claim_requests(data: Any, columns: Mapping[str, Columns], defaults: Json) -> Iterator[Request]:
    """Yield the requests that store each row as a claim.

    A row with no id gets one from all the rows up to the end of its batch. So recording a frame again
    doubles nothing, even after a bad row is fixed, while equal rows of two frames stay two claims.
    """
    records = _records(data)
    chosen = _choose_columns({name for record in records for name in record}, columns) if records else {}
    claims = (without_nulls(defaults) | _claim(record, chosen) for record in records)
    so_far = hashlib.sha256()
    for batch in _batches(claims):
        so_far.update(encode(batch))
        yield post(
            "claims", [{"id": f"{so_far.hexdigest()[:24]}-{at}"} | row for at, row in enumerate(batch)]
        )


def _records(data: Any) -> list[Mapping[str, Any]]:
    if hasattr(data, "to_dicts"):  # Polars
        return _rows({each.name: _values(each) for each in data.get_columns()})
    if hasattr(data, "reset_index"):  # pandas
        named = [name for name in data.index.names if name and name not in data.columns]
        frame = data.reset_index(named) if named else data
        return _rows({name: _values(values) for name, values in frame.items()})
    if isinstance(data, Mapping):
        _check_order(data)
        return _rows({name: _values(values) for name, values in data.items()})
    if isinstance(data, Sequence) and all(isinstance(row, Mapping) for row in data):
        return list(data)
    raise TypeError("record() takes a DataFrame, a dict of columns or a list of records.")


def _rows(columns: Mapping[str, list[Any]]) -> list[Mapping[str, Any]]:
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _values(column: Any) -> list[Any]:
    if isinstance(column, Mapping):
        return list(column.values())
    if str(getattr(column, "dtype", "")).lower() == "float32":
        # By its text, single precision's 0.7 stays 0.7, and does not fall into the bin below.
        singles = column.to_numpy() if hasattr(column, "to_numpy") else column
        return [None if _is_empty(each) else float(str(each)) for each in singles]
    return list(column.to_list() if hasattr(column, "to_list") else column)


def _check_order(columns: Mapping[str, Any]) -> None:
    """Columns pair by position, where pandas would pair them by index. Refuse them if the two differ."""
    indexed = [(name, list(values.keys())) for name, values in columns.items() if hasattr(values, "keys")]
    for (first, ours), (second, theirs) in pairwise(indexed):
        are_dicts = isinstance(columns[first], Mapping) or isinstance(columns[second], Mapping)
        if ours != theirs and (are_dicts or set(ours) == set(theirs)):
            raise ValueError(
                f"The indexes of {first!r} and {second!r} differ in their order or their keys. Pass a "
                "DataFrame to pair rows by index, or arrays to pair them by position."
            )


def _choose_columns(present: set[str], named: Mapping[str, Columns]) -> dict[str, str | Sequence[str]]:
    if unknown := named.keys() - FIELDS:
        raise TypeError(f"record() got an unexpected keyword argument {min(unknown)!r}")
    usual: dict[str, Columns] = {name: name for name in sorted((FIELDS - ONLY_IF_NAMED) & present)}
    chosen = without_nulls(({"class_name": "class"} if "class" in present else {}) | usual | dict(named))
    has = f"The columns are {', '.join(sorted(map(repr, present)))}."
    if "confidence" not in chosen:
        raise ValueError(f"Name the column of confidences, with confidence=. {has}")
    for name, given in chosen.items():
        if not isinstance(given, str) and name not in MAPS:
            raise TypeError(f"{name} takes the name of one column.")
        if missing := {given} - present if isinstance(given, str) else set(given) - present:
            raise ValueError(f"There is no column {min(missing)!r}, for {name}. {has}")
    if chosen["confidence"] == chosen.get("outcome"):
        raise ValueError("One column cannot be both the confidence and the outcome.")
    return chosen


def _claim(record: Mapping[str, Any], chosen: Mapping[str, str | Sequence[str]]) -> Json:
    claim = {}
    for name, given in chosen.items():
        claim["class" if name == "class_name" else name] = (
            _cell(record, given)
            if isinstance(given, str)
            else without_nulls({column: _cell(record, column) for column in given})
        )
    return without_nulls(claim)


def _cell(record: Mapping[str, Any], column: str) -> Any:
    value = record.get(column)
    return None if _is_empty(value) else value


def _is_empty(value: Any) -> bool:
    # NaN and NaT differ from themselves. An array compares by element, and pandas' NA has no truth value.
    return type(value).__name__ == "NAType" or (not hasattr(value, "__len__") and bool(value != value))


def _batches(claims: Iterator[Json]) -> Iterator[list[Json]]:
    batch: list[Json] = []
    size = 0
    for claim in claims:
        own = len(encode(claim)) + ID_BYTES
        if batch and (len(batch) == BATCH_ROWS or size + own > BATCH_BYTES):
            yield batch
            batch, size = [], 0
        batch.append(claim)
        size += own
    if batch:
        yield batch
