"""Reads SignalBrain ledgers. Pins and unmeasured rows become excluded claims."""

import json
from contextlib import suppress

from ingest.files.formats.table import Row, Table
from ingest.files.values import cells

PIN = "invariant_pin"
UNMEASURED = "unmeasured"
ADDED_COLUMNS = ["receipt_id", "excluded", "reason"]
REPLACED_COLUMNS = ["claim", "scored_by", "claim_kind", "measure_errors"]


def read(table: Table) -> Table | None:
    """Return the table with the ledger's rules applied, as ordinary `excluded` and `reason` columns."""
    columns = set(table.columns)
    if not ({"confidence", "held", "scored_by"} <= columns and {"receipt_id", "claim"} & columns):
        return None
    ledger = Table("SignalBrain ledger", table.label, ADDED_COLUMNS)
    ledger.has_records, ledger.ignored, ledger.notes = table.has_records, table.ignored, table.notes
    for row in table.rows():
        ledger.add_row(_apply_rules(row, table.has_records))
    ledger.finish()
    ledger.columns = ADDED_COLUMNS + [
        column for column in table.columns if column not in ADDED_COLUMNS + REPLACED_COLUMNS
    ]
    return ledger


def _apply_rules(row: Row, is_json: bool) -> Row:
    if row.fault:
        return row
    receipt = row.cells.get("receipt_id") or row.cells.get("claim") or ""
    excluded = _exclusion_reason(row, receipt)
    # The suffix keeps the receipt's own id free, in case it is measured later.
    row.cells["receipt_id"] = f"{receipt}:{UNMEASURED}" if receipt and excluded == UNMEASURED else receipt
    row.cells["excluded"] = excluded
    if is_json and (listed := row.cells.get("measure_errors") or "").startswith("["):
        with suppress(ValueError):
            errors = (each if isinstance(each, str) else json.dumps(each) for each in json.loads(listed))
            row.cells["reason"] = "\n".join(errors)
    return row


def _exclusion_reason(row: Row, receipt: str) -> str:
    def keyword(column: str) -> str:
        return cells.fold_keyword(row.cells.get(column) or "")

    if keyword("scored_by") != "measured":
        return UNMEASURED
    if keyword("claim_kind") == PIN or "trust-pin" in receipt.lower().replace("_", "-"):
        return PIN
    return "not_applicable" if keyword("verdict") == "not_applicable" else ""
