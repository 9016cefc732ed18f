"""Previews a file's first rows, and how they would be read, for the upload page."""

from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import polars as pl

from ingest.files.columns import names
from ingest.files.columns.layout import Layout
from ingest.files.formats.detect import open_table
from ingest.files.formats.table import Chunk, Row
from ingest.files.options import Options
from ingest.files.phrasing import SHOWN_CHARS
from ingest.files.rows.reader import Reader
from ingest.files.rows.stage import entries_of
from ingest.files.rows.tally import Tally
from ingest.files.source import Source
from monitor.core.errors import BadInput
from monitor.reporting import phrases

SCANNED_ROWS = 5_000
SHOWN_ROWS = 5
SHOWN_COLUMNS = 60


@dataclass
class Reading:
    """A row as it would be stored, or its problem."""

    line: int
    fields: dict[str, Any] = field(default_factory=dict)
    problem: str = ""

    @property
    def confidence(self) -> str:
        value = self.fields.get("confidence")
        return phrases.confidence(value) if isinstance(value, int | float) else str(value or "")


@dataclass
class Preview:
    """What is known about a file. If `problem` is set, the other fields may be incomplete."""

    format: str = ""
    columns: list[str] = field(default_factory=list)
    rows: list[Row] = field(default_factory=list)
    layout: Layout = field(default_factory=Layout)
    is_export: bool = False
    readings: list[Reading] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    problem: str = ""

    @property
    def headings(self) -> list[tuple[str, list[str]]]:
        """Each column's name, with the fields that it fills."""
        return [
            (_short(column), [name for name in names.FIELDS if column in self.layout.columns_for(name)])
            for column in self.columns[:SHOWN_COLUMNS]
        ]

    @property
    def has_versions(self) -> bool:
        return any(reading.fields.get("version") for reading in self.readings)

    @property
    def cells(self) -> list[list[str]]:
        return [
            [_short(row.cells.get(column) or "") for column in self.columns[:SHOWN_COLUMNS]]
            for row in self.rows
        ]


def preview(source: Source, options: Options) -> Preview:
    found = Preview()
    try:
        table = open_table(source, options, SCANNED_ROWS)
        found.format, found.columns = table.format, table.columns
        found.rows = list(islice(table.rows(), SHOWN_ROWS))
        reader = Reader(source, table, options, Tally())
        found.layout, found.is_export, found.notes = (
            reader.layout,
            reader.is_jsonl_export,
            reader.summary.notes,
        )
        reader.scan()
        for chunk in islice(table.chunks(), 1):
            found.readings = _readings(reader, Chunk(chunk.frame.head(SHOWN_ROWS), chunk.keys))
    except BadInput as error:
        found.problem = str(error)
    return found


def _readings(reader: Reader, chunk: Chunk) -> list[Reading]:
    frame, problems, _ = reader.parse(chunk)
    entries = entries_of(frame.with_columns(number=pl.lit(0), file=pl.lit(0))) if frame.height else []
    readings = []
    for at, line in enumerate(chunk.lines):
        drafts = [entry.draft for entry in entries if entry.place.row == at]
        readings += [Reading(line, {"version": each.claim_version} | each.fields) for each in drafts] or [
            Reading(line, problem=problems.get(at, "Skipped: no confidence."))
        ]
    return readings


def _short(text: str) -> str:
    return text if len(text) <= SHOWN_CHARS else f"{text[:SHOWN_CHARS]}…"
