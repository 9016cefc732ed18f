"""Holds validated rows in a temporary SQLite file until all have passed, so that memory stays flat."""

import pickle
import sqlite3
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import Any, NamedTuple

from ingest.files.rows.reader import Draft

SCHEMA = """
PRAGMA journal_mode = OFF;
PRAGMA cache_size = -8000;
CREATE TABLE entry (number INTEGER PRIMARY KEY, file, row, line, is_repeat, kind, fields, agent, id);
CREATE INDEX entry_by_id ON entry (agent, id);
CREATE TABLE repeat (fingerprint PRIMARY KEY, n) WITHOUT ROWID;
CREATE TABLE reject (file, row, line, why);
"""
ENTRY = "number, file, row, line, is_repeat, kind, fields"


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
    def __init__(self) -> None:
        # With no name, SQLite uses a file that it has already deleted, so a crash leaves nothing behind.
        self._db = sqlite3.connect("")
        self._db.executescript(SCHEMA)

    def close(self) -> None:
        self._db.close()

    def count_repeat(self, fingerprint: bytes) -> int:
        """Count a fingerprint, and return how many times it has now been seen."""
        if self._db.execute("INSERT OR IGNORE INTO repeat VALUES (?, 1)", (fingerprint,)).rowcount:
            return 1
        self._db.execute("UPDATE repeat SET n = n + 1 WHERE fingerprint = ?", (fingerprint,))
        return int(
            self._db.execute("SELECT n FROM repeat WHERE fingerprint = ?", (fingerprint,)).fetchone()[0]
        )

    def add(self, key: tuple[str, str], place: Place, draft: Draft, is_repeat: bool) -> None:
        values = (*place, is_repeat, draft.kind, pickle.dumps(draft.fields), *key)
        self._db.execute("INSERT INTO entry VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)", values)

    def rewrite(self, entry: Entry, fields: dict[str, Any]) -> None:
        self._db.execute("UPDATE entry SET fields = ? WHERE number = ?", (pickle.dumps(fields), entry.number))

    def remove(self, entry: Entry) -> None:
        self._db.execute("DELETE FROM entry WHERE number = ?", (entry.number,))

    def with_id(self, key: tuple[str, str]) -> list[Entry]:
        found = self._db.execute(f"SELECT {ENTRY} FROM entry WHERE agent = ? AND id = ? ORDER BY number", key)
        return [_entry(*values) for values in found]

    def batches(self, size: int) -> Iterator[list[Entry]]:
        """Yield the entries in row order. Each batch is of one file and one kind."""
        query, after = f"SELECT {ENTRY} FROM entry WHERE number > ? ORDER BY number LIMIT ?", 0
        while entries := [_entry(*values) for values in self._db.execute(query, (after, size))]:
            after = entries[-1].number
            for _, alike in groupby(entries, lambda entry: (entry.place.file, entry.draft.kind)):
                yield list(alike)

    def by_id(self) -> Iterator[list[Entry]]:
        """Yield the entries of each id together, agent by agent."""
        found = self._db.execute(f"SELECT agent, id, {ENTRY} FROM entry ORDER BY agent, id, number")
        for _, same in groupby(found, lambda values: values[:2]):
            yield [_entry(*values[2:]) for values in same]

    def __len__(self) -> int:
        return int(self._db.execute("SELECT count(*) FROM entry").fetchone()[0])

    def reject(self, place: Place, why: str) -> None:
        self._db.execute("INSERT INTO reject VALUES (?, ?, ?, ?)", (*place, why))

    def rejects(self) -> Iterator[tuple[Place, str]]:
        for file, row, line, why in self._db.execute("SELECT * FROM reject ORDER BY file, row"):
            yield Place(file, row, line), why


def _entry(number: int, file: int, row: int, line: int, is_repeat: int, kind: str, fields: bytes) -> Entry:
    return Entry(number, Place(file, row, line), bool(is_repeat), Draft(kind, pickle.loads(fields)))
