"""Reads SignalBrain ledgers. Pins and unmeasured rows become excluded claims."""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from ingest.files.formats.table import Row, Table
from ingest.files.values import cells

PIN = "invariant_pin"
UNMEASURED = "unmeasured"
ADDED_COLUMNS = ["receipt_id", "excluded", "reason"]
REPLACED_COLUMNS = ["claim", "scored_by", "claim_kind", "measure_errors"]


def is_ledger(table: Table) -> bool:
    columns = set(table.columns)
    return {"confidence", "held", "scored_by"} <= columns and bool({"receipt_id", "claim"} & columns)


def read_ledger(table: Table) -> Table:
    """Return the table with the ledger's rules applied, as ordinary `excluded` and `reason` columns."""

    def rows(ignored: Counter[str]) -> Iterator[Row]:
        return map(_apply_rules, table.rows(ignored))

    columns = ADDED_COLUMNS + [
        column for column in table.columns if column not in ADDED_COLUMNS + REPLACED_COLUMNS
    ]
    samples = {column: table.samples.get(column, []) for column in columns}
    return replace(table, format="SignalBrain ledger", columns=columns, samples=samples, rows=rows)


def _apply_rules(row: Row) -> Row:
    if row.fault:
        return row
    receipt = row.cells.get("receipt_id") or row.cells.get("claim") or ""
    excluded = _exclusion_reason(row, receipt)
    # The suffix keeps the receipt's own id free, in case it is measured later.
    row.cells["receipt_id"] = f"{receipt}:{UNMEASURED}" if receipt and excluded == UNMEASURED else receipt
    row.cells["excluded"] = excluded
    errors = (row.record or {}).get("measure_errors")
    if isinstance(errors, list):
        row.cells["reason"] = "\n".join(
            each if isinstance(each, str) else json.dumps(each) for each in errors
        )
    return row


def _exclusion_reason(row: Row, receipt: str) -> str:
    def keyword(column: str) -> str:
        return cells.fold_keyword(row.cells.get(column) or "")

    if keyword("scored_by") != "measured":
        return UNMEASURED
    if keyword("claim_kind") == PIN or "trust-pin" in receipt.lower().replace("_", "-"):
        return PIN
    return "not_applicable" if keyword("verdict") == "not_applicable" else ""
