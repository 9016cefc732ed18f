"""What a row becomes: a claim or an outcome, or the reason why it is neither."""

from dataclasses import dataclass
from typing import Any

from ingest.files.phrasing import printable, shown
from ingest.schemas import ExportedClaim, ExportedOutcome

# Marks a line of a JSONL export, and says which of these it is.
KIND_KEY = "calibsite"
SCHEMAS: dict[str, type[ExportedClaim | ExportedOutcome]] = {
    "claim": ExportedClaim,
    "outcome": ExportedOutcome,
}

Record = ExportedClaim | ExportedOutcome


@dataclass(frozen=True, slots=True)
class Draft:
    """Fields as the API would take them, not yet validated."""

    kind: str
    fields: dict[str, Any]

    def validated(self) -> Record:
        record: Record = SCHEMAS[self.kind].__pydantic_validator__.validate_python(self.fields)
        return record


class BadRow(Exception):
    def __init__(self, message: str, column: str | None = None, value: str | None = None) -> None:
        where = [] if column is None else [f"column {shown(column)}"]
        where += [] if value is None else [f"value {shown(value)}"]
        super().__init__(printable(f"{', '.join(where)}: {message}" if where else message))
