"""Stores scored receipts in a SignalBrain ledger file: JSON Lines, in claim order."""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from calibsite_client.errors import CalibsiteError
from calibsite_client.receipts.markdown import Malformed
from calibsite_client.receipts.pins import INVARIANT_PIN
from calibsite_client.receipts.receipt import class_from_id, decode_text
from calibsite_client.receipts.scoring import Entry, Stored
from calibsite_client.wire import Json

MEASURED = "measured"


class Ledger:
    def __init__(self, path: Path) -> None:
        self._path = path.resolve()
        # Fail on an unreadable ledger now, before any command runs.
        self._read_rows()

    def find(self, receipt_id: str) -> Stored | None:
        for _, row in self._read_rows():
            if _receipt_id(row) == receipt_id and row.get("scored_by") == MEASURED:
                class_name = row.get("change_class") or class_from_id(receipt_id)
                pin = row.get("claim_kind") == INVARIANT_PIN
                return Stored(row.get("confidence"), class_name, pin, scored=True)
        return None

    def save(self, entry: Entry, earlier: Stored | None, rescore: bool) -> str | None:
        if entry.measurement.held is None:
            return "It is left out of the ledger, which cannot hold an unchecked claim."
        with self._atomic_rewrite() as file:
            written = False
            for line, row in self._read_rows():
                if _receipt_id(row) != entry.receipt.id:
                    file.write(line)
                elif not written:
                    file.write(json.dumps(row | _ledger_row(entry)) + "\n")
                    written = True
            if not written:
                file.write(json.dumps(_ledger_row(entry)) + "\n")
        return None

    def _read_rows(self) -> list[tuple[str, Json]]:
        """Return each line with its parsed row, so that untouched lines can be written back unchanged."""
        try:
            content = self._path.read_bytes() if self._path.exists() else b""
        except OSError as error:
            raise CalibsiteError(f"{self._path}: cannot be read: {error.strerror}.") from error
        rows = []
        for number, line in enumerate(decode_text(content, str(self._path)).split("\n"), start=1):
            if not line.strip():
                continue
            try:
                row = json.loads(line)
            except ValueError:
                row = None
            if not isinstance(row, dict):
                raise Malformed(str(self._path), number, "a ledger's line must be one JSON object.")
            rows.append((line + "\n", row))
        return rows

    @contextmanager
    def _atomic_rewrite(self) -> Iterator[TextIO]:
        """Replace the ledger atomically: write a lock file, then rename it. A crash leaves the old ledger."""
        lock = self._path.with_name(f"{self._path.name}.lock")
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with lock.open("x", encoding="utf-8", newline="") as file:
                try:
                    yield file
                    file.flush()
                    os.fsync(file.fileno())
                    if self._path.exists():
                        shutil.copymode(self._path, lock)
                    lock.replace(self._path)
                except BaseException:
                    lock.unlink(missing_ok=True)
                    raise
        except OSError as error:
            cause = (
                f"{lock} exists. Delete it if no other scorer is running" if lock.exists() else error.strerror
            )
            raise CalibsiteError(f"{self._path} cannot be written: {cause}.") from error


def _receipt_id(row: Json) -> str:
    return str(row.get("receipt_id") or row.get("claim"))


def _ledger_row(entry: Entry) -> Json:
    row = {
        "claim": entry.receipt.id,
        "receipt_id": entry.receipt.id,
        "confidence": entry.claim.confidence,
        "held": entry.measurement.held,
        "change_class": entry.claim.class_name,
        "scored_by": MEASURED,
        "verdict": entry.receipt.verdict,
        "measure_errors": [] if entry.measurement.held else [entry.measurement.summary],
    }
    return row | ({"claim_kind": INVARIANT_PIN} if entry.pin else {})
