"""Says what loading a file would do, before it is done: for `load`, its dry run and the upload page."""

from dataclasses import dataclass

from ingest.files.columns import names
from ingest.files.intake import Intake
from ingest.files.phrasing import map_flag, printable
from ingest.files.rows.reader import Reader
from ingest.files.rows.tally import Tally
from ingest.loading.lookalikes import COMPARED_ROWS, FEWEST_ROWS, find_lookalikes
from ingest.loading.stored import Known
from monitor.models.ledger import Load
from monitor.reporting.phrases import listed

NAMED_IMPORTS = 3
# A number with a fraction is a measurement, and a long text may be edited.
ID_LIKE = r"^[^.]{1,80}$|^[^\s]*[^\s0-9.eE+-][^\s]*$"


@dataclass(frozen=True)
class Review:
    file: str
    new: int
    known: int
    changed: int  # stored claims that gain an outcome, or a correction
    bad: int
    warning: str
    id_offer: str

    @property
    def counts(self) -> str:
        bad = f", {self.bad:,} bad" if self.bad else ""
        return f"{self.new:,} new, {self.known:,} known, {self.changed:,} changed{bad}"


def review_files(intake: Intake, known: Known) -> list[Review]:
    reviews = []
    for file, reader in enumerate(intake.readers):
        summary = reader.summary
        has_claims = reader.is_jsonl_export or "confidence" in reader.layout.columns
        stored = summary.already_loaded + (0 if has_claims else summary.outcomes_updated)
        new, changed = summary.kept - stored, min(summary.outcomes_updated, stored)
        alike = {} if intake.options.allow_copy else find_lookalikes(intake.stage, file, known)
        column = _unique_column(reader) if summary.without_id else None
        # Once rows are stored without it, taking the column would load them again.
        offer = _id_offer(column) if column and not (stored or alike) else ""
        warning = _warning(alike, new, column) if alike else ""
        reviews.append(
            Review(printable(summary.file), new, stored - changed, changed, summary.bad, warning, offer)
        )
    return reviews


def _warning(alike: dict[Load, int], new: int, column: str | None) -> str:
    loads = sorted(alike, key=alike.__getitem__, reverse=True)[:NAMED_IMPORTS]
    imports = listed(
        [f"import {each.pk} ({each.source}, {each.started_at:%Y-%m-%d at %H:%M} UTC)" for each in loads]
    )
    compared = f"first {COMPARED_ROWS:,}" if new > COMPARED_ROWS else f"{new:,}"
    with_id = f", and load this file with {map_flag('id', column)}" if column else ""
    repeated = min(sum(alike.values()), new, COMPARED_ROWS)
    return printable(
        f"{repeated:,} of the {compared} new rows look like claims of {imports}, and would count twice. "
        "A row gets another id if the file's name, a header, the chosen columns or a cell changes. "
        f"If they are the same claims, read the file as before, or else delete what it repeats{with_id}. "
        "If they are not, use --allow-copy."
    )


def _id_offer(column: str) -> str:
    return printable(
        f"{column} is different in every row. With {map_flag('id', column)}, a row stays the same claim when "
        "the file is edited."
    )


def _unique_column(reader: Reader) -> str | None:
    """Return an unused column that could be the id. An unnamed one is only the row's number."""
    columns = [
        each for each in reader.layout.unused if names.words(each)[:1] not in [("unnamed",), ("column",)]
    ]
    if len(reader.table) < FEWEST_ROWS or "id" in reader.options.mapping:
        return None
    columns.sort(key=lambda each: not names.has_word(each, {"id", "key", "uuid"}))
    return next((each for each in columns if _is_unique(reader, each)), None)


def _is_unique(reader: Reader, column: str) -> bool:
    seen = Tally()
    return all(
        (cells := chunk[column].fill_null("")).str.contains(ID_LIKE).all()
        and seen.add(cells.hash().to_numpy()).max() == 1
        for chunk in reader.table.chunks([column])
    )
