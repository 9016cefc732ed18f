"""SignalBrain ledgers, in which only measured rows that are not pins count."""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from ingest.files.formats.table import Row, Table
from ingest.files.values import cells

PIN = "invariant_pin"
UNMEASURED = "unmeasured"
ADDED = ["receipt_id", "excluded", "reason"]
FOLDED_IN = ["claim", "scored_by", "claim_kind", "measure_errors"]


def is_ledger(table: Table) -> bool:
    columns = set(table.columns)
    return {"confidence", "held", "scored_by"} <= columns and bool({"receipt_id", "claim"} & columns)


def ledger_table(table: Table) -> Table:
    """The same rows, with the ledger's rules spelled out as ordinary columns."""

    def rows(passed_over: Counter[str]) -> Iterator[Row]:
        return map(_spell_out, table.rows(passed_over))

    columns = ADDED + [column for column in table.columns if column not in ADDED + FOLDED_IN]
    samples = {column: table.samples.get(column, []) for column in columns}
    return replace(table, format="SignalBrain ledger", columns=columns, samples=samples, rows=rows)


def _spell_out(row: Row) -> Row:
    if row.fault:
        return row
    receipt = row.cells.get("receipt_id") or row.cells.get("claim") or ""
    excluded = _why_excluded(row, receipt)
    # The receipt may be measured later, and must then find its own id free.
    row.cells["receipt_id"] = f"{receipt}:{UNMEASURED}" if receipt and excluded == UNMEASURED else receipt
    row.cells["excluded"] = excluded
    errors = (row.record or {}).get("measure_errors")
    if isinstance(errors, list):
        row.cells["reason"] = "\n".join(
            each if isinstance(each, str) else json.dumps(each) for each in errors
        )
    return row


def _why_excluded(row: Row, receipt: str) -> str:
    def keyword(column: str) -> str:
        return cells.folded(row.cells.get(column) or "")

    if keyword("scored_by") != "measured":
        return UNMEASURED
    if keyword("claim_kind") == PIN or "trust-pin" in receipt.lower().replace("_", "-"):
        return PIN
    return "not_applicable" if keyword("verdict") == "not_applicable" else ""
