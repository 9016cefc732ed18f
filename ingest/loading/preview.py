"""Previews a file's first rows, and how they would be read, for the upload page."""

from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any

import polars as pl
from django.utils import timezone

from ingest.files.columns import names
from ingest.files.columns.layout import Layout
from ingest.files.formats.detect import open_table
from ingest.files.formats.table import Row
from ingest.files.intake import Intake
from ingest.files.options import Options
from ingest.files.phrasing import SHOWN_CHARS
from ingest.files.progress import no_progress
from ingest.files.rows.reader import Reader
from ingest.files.rows.stage import entries_of
from ingest.files.rows.tally import Tally
from ingest.files.source import Source
from ingest.loading.review import Review, review_files
from ingest.loading.stored import Comparison, stored_holders, stored_words
from monitor.core.errors import BadInput
from monitor.reporting import phrases

SCANNED_ROWS = 5_000
SHOWN_ROWS = 5
SHOWN_COLUMNS = 60
LEFT_OUT = "Skipped: it has no confidence, or repeats an earlier row."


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
    review: Review | None = None
    is_whole: bool = True  # whether the review covers every row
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
        found.layout, found.is_export = reader.layout, reader.is_jsonl_export
        found.notes, found.is_whole = reader.summary.notes, len(table) < SCANNED_ROWS
        # It goes on past bad rows, to count them all.
        words = stored_words()
        intake = Intake([reader], replace(options, skip_bad=True), words, stored_holders())
        intake.read(no_progress)
        comparison = Comparison(intake, words, timezone.now())
        comparison.run(no_progress)
        intake.recount()
        found.review = review_files(intake, comparison.known)[0]
        found.readings = _readings(intake, found.rows)
    except BadInput as error:
        found.problem = str(error)
    return found


def _readings(intake: Intake, rows: list[Row]) -> list[Reading]:
    """Return how the first rows are read, and then the first refused rows below them."""
    first = [
        each
        for frame in islice(intake.stage.frames(), 1)
        for each in entries_of(frame.filter(pl.col("row") < len(rows)))
    ]
    refused = {
        place.row: Reading(place.line, problem=f"Refused: {why}")
        for place, why in sorted(intake.rejects.items())
    }
    readings = []
    for at, row in enumerate(rows):
        drafts = [entry.draft for entry in first if entry.place.row == at]
        own = [Reading(row.line, {"version": each.claim_version} | each.fields) for each in drafts]
        readings += [refused.pop(at)] if at in refused else own or [Reading(row.line, problem=LEFT_OUT)]
    return readings + list(refused.values())[:SHOWN_ROWS]


def _short(text: str) -> str:
    return text if len(text) <= SHOWN_CHARS else f"{text[:SHOWN_CHARS]}…"
