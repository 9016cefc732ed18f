"""Writes the rows that `--skip-bad` left out, each with its reason."""

from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

from ingest.files.intake import Intake
from ingest.files.spreadsheet import BYTE_ORDER_MARK, csv_text
from monitor.core.errors import BadInput
from monitor.reporting.phrases import count

ADDED_COLUMNS = ["rejected_file", "rejected_line", "rejected_because"]


def write_rejects(intake: Intake, path: Path | None = None) -> list[str]:
    """Returns the line that tells of the file, if one was needed. By default it is in the working folder."""
    if not intake.bad_rows:
        return []
    path = path or Path(f"{intake.readers[0].source.stem}.rejects.csv")
    if any(path.resolve() == reader.source.path.resolve() for reader in intake.readers):
        raise BadInput(
            f"The rejects would overwrite {path}, which is being read. Rename it, or leave it out."
        )
    try:
        with path.open("w", encoding="utf-8", errors="replace", newline="") as file:
            file.write(BYTE_ORDER_MARK)
            file.writelines(csv_text([row]) for row in _rows(intake))
    except OSError as error:
        raise BadInput(f"Cannot write the rejects to {path.absolute()}: {error.strerror}.") from error
    return [f"Left out {count(intake.bad_rows, 'bad row')}; each is in {path} with its reason."]


def _rows(intake: Intake) -> Iterator[list[object]]:
    columns = list(dict.fromkeys(column for reader in intake.readers for column in reader.table.columns))
    yield [*ADDED_COLUMNS, *columns]
    for file, rejects in groupby(intake.stage.rejects(), lambda reject: reject[0].file):
        reader = intake.readers[file]
        rows = enumerate(reader.rows())
        at, row = next(rows)
        for place, why in rejects:
            while at < place.row:
                at, row = next(rows)
            yield [reader.source.label, place.line, why, *map(row.cells.get, columns), *row.surplus]
