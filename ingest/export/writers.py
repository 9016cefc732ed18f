"""Writes claims as JSON Lines, with full histories, or as CSV, with the outcome that counts."""

import json
from collections.abc import Callable, Iterator
from datetime import datetime
from typing import Any

from ingest.export.selection import Selection, Values
from ingest.files.columns.names import ONLY_BY_MAP
from ingest.files.rows.reader import KIND_KEY
from ingest.files.spreadsheet import format_csv
from ingest.write.precedence import Result, counted, effective

DETAILS = ("excluded", "text", "url", "tags", "verification_reason", "candidates", "views", "signals")
CHECK_DETAILS = ("checked_at", "checked_by", "reason", "parts")
CSV_COLUMNS = (
    *("agent", "class", "id", "claimed_at", "confidence", "confidence_word", "outcome", "status"),
    *("self_reported", "abstained", "verified", *DETAILS, *CHECK_DETAILS, "truth", *ONLY_BY_MAP),
)


def jsonl_chunks(selection: Selection) -> Iterator[str]:
    # Waiting outcomes go first, so one whose claim arrives meanwhile is written twice and not lost.
    for outcomes in selection.waiting_batches():
        yield "".join(
            _json(
                {KIND_KEY: "outcome", "agent": each["agent__name"], "id": each["external_id"], **_check(each)}
            )
            + "\n"
            for each in outcomes
        )
    for claims in selection.claim_batches():
        yield "".join(
            _json({KIND_KEY: "claim", **_claim(each), "history": _history(each["history"])}) + "\n"
            for each in claims
        )


def csv_chunks(selection: Selection) -> Iterator[str]:
    yield ",".join(CSV_COLUMNS) + "\r\n"
    for claims in selection.claim_batches():
        yield format_csv(map(_csv_row, claims))


WRITERS: dict[str, Callable[[Selection], Iterator[str]]] = {"csv": csv_chunks, "jsonl": jsonl_chunks}


def _claim(claim: Values) -> Values:
    segment = claim["segment"]
    return {
        "agent": segment.agent.name,
        "class": segment.class_name,
        **({"version": claim["version"]} if claim["version"] else {}),
        "id": claim["external_id"],
        "claimed_at": claim["claimed_at"],
        "confidence": claim["confidence"],
        **({"outcome": claim["outcome"]} if claim["history"] else {}),
        **{name: claim[name] for name in ("word", "abstained", *DETAILS, "action", "case_id") if claim[name]},
        **({"repeat": claim["is_repeat"]} if claim["case_id"] else {}),
        **({} if claim["sample_rank"] is None else _draw(claim)),
        **({} if claim["verified"] is None else {"verified": claim["verified"]}),
        **({"synthetic": True} if segment.agent.synthetic else {}),
    }


def _draw(claim: Values) -> Values:
    names = ("sample_probability", "sample_rank", "sample_regime")
    return {**{name: claim[name] for name in names}, "sampled_at": claim["received_at"]}


def _history(checks: list[Values]) -> list[Values]:
    """If one outcome is dated ahead, the order of arrival decides, so each dated one gets its arrival."""
    if len(checks) < 2 or not any(_as_result(check).lead for check in checks):
        return list(map(_check, checks))
    return [
        _check(each) | ({"received_at": each["received_at"]} if each["checked_at"] else {}) for each in checks
    ]


def _check(check: Values) -> Values:
    is_dated_ahead = check["checked_at"] and check["checked_at"] > check["received_at"]
    return {
        "outcome": check["value"],
        **({} if check["independent"] else {"self_reported": True}),
        **{name: check[name] for name in (*CHECK_DETAILS, "volunteered") if check[name]},
        **({} if check["truth"] is None else {"truth": check["truth"]}),
        **({"received_at": check["received_at"]} if is_dated_ahead else {}),
    }


def _as_result(check: Values) -> Result:
    return Result(
        check["value"],
        check["independent"],
        check["checked_at"],
        received_at=check["received_at"],
        volunteered=check["volunteered"],
    )


def _csv_row(claim: Values) -> list[object]:
    row = {**_claim(claim), "confidence_word": claim["word"], "status": claim["status"]}
    results = list(map(_as_result, claim["history"]))
    if result := counted(results, claim["sample_rank"]) or effective(results):
        row |= {"self_reported": False, **_check(claim["history"][results.index(result)])}
        row["outcome"] = "not checked" if row["outcome"] is None else row["outcome"]
    return [_cell(row.get(column)) for column in CSV_COLUMNS]


def _cell(value: Any) -> object:
    if isinstance(value, datetime):
        return _time(value)
    return _json(value) if isinstance(value, bool | dict | list) else value


def _time(timestamp: datetime) -> str:
    return timestamp.isoformat().replace("+00:00", "Z")


_json = json.JSONEncoder(ensure_ascii=False, default=_time).encode
