"""Turns the rows of one file into claims and outcomes."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any, TypeVar

from ingest.files.columns import names
from ingest.files.columns.matching import Layout, find_layout
from ingest.files.formats.table import Row, Table
from ingest.files.options import Options
from ingest.files.phrasing import printable
from ingest.files.rows.ids import RepeatCounter, RowIds
from ingest.files.source import Source
from ingest.files.summary import Summary
from ingest.files.values import cells, details
from ingest.files.values.cells import BadCell
from ingest.files.values.confidence import ConfidenceColumn
from ingest.files.values.times import TimeColumn
from ingest.schemas import ExportedClaim, ExportedOutcome
from monitor.core import limits
from monitor.core.errors import BadInput
from monitor.core.values import shown, storable

T = TypeVar("T")
TIME_FIELDS = ("claimed_at", "checked_at", "sampled_at")
# The key that marks a line of a JSONL export. Its value is "claim" or "outcome".
KIND_KEY = "calibsite"
SCHEMAS: dict[str, type[ExportedClaim | ExportedOutcome]] = {
    "claim": ExportedClaim,
    "outcome": ExportedOutcome,
}

Record = ExportedClaim | ExportedOutcome


@dataclass(frozen=True, slots=True)
class Draft:
    """A claim's or an outcome's fields, as the API would take them, not yet validated."""

    kind: str
    fields: dict[str, Any]
    # For an outcome, the version of its claim. It only serves to find the claim's id, and is not staged.
    claim_version: str | None = None

    def validated(self) -> Record:
        record: Record = SCHEMAS[self.kind].__pydantic_validator__.validate_python(self.fields)
        return record


class BadRow(Exception):
    """A row that cannot be stored. The message names the column and the value."""

    def __init__(self, message: str, column: str | None = None, value: str | None = None) -> None:
        where = [] if column is None else [f"column {shown(column)}"]
        where += [] if value is None else [f"value {shown(value)}"]
        super().__init__(printable(f"{', '.join(where)}: {message}" if where else message))


class Reader:
    """Reads one file's rows into drafts.

    Call `scan` and then `finish_scan` before `parse_row`: the scale and the order of dates depend on the
    whole file.
    """

    def __init__(self, source: Source, table: Table, options: Options, count_repeat: RepeatCounter) -> None:
        self.source = source
        self.options = options
        self.table = table
        self.is_jsonl_export = KIND_KEY in self.table.columns and self.table.format.startswith("JSON")
        if self.is_jsonl_export and (options.mapping or options.tags or options.scale):
            raise BadInput(f"{source.label} is a Calibsite export, so --map, --tag and --scale do not apply.")
        self.layout = Layout() if self.is_jsonl_export else find_layout(self.table, options, source.label)
        columns = self.layout.columns
        self._confidences = [ConfidenceColumn(name, options.scale) for name in columns.get("confidence", [])]
        self._times = {
            name: TimeColumn("+".join(columns[name]), options.date_order)
            for name in TIME_FIELDS
            if name in columns
        }
        self._parsers = details.VERBATIM_PARSERS if table.verbatim else details.PARSERS
        self._details = {name: columns[name][0] for name in self._parsers if name in columns}
        self._self_reported = self._details.pop("self_reported", None)
        not_in_id = {
            column
            for name in (*names.OUTCOME_FIELDS, "claimed_at")
            for column in self.layout.columns_for(name)
        }
        id_columns = [column for column in self.table.columns if column not in not_in_id]
        self._row_ids = RowIds(options.source or source.stem, id_columns, count_repeat)
        # Versions pair on their cases. An export that brings its own versions loads back as it was.
        self._id_is_case = bool(
            (options.version or options.mapping.get("version"))
            and {"id", "confidence"} <= columns.keys()
            and "case_id" not in options.mapping
        )
        self.summary = self._start_summary()

    def rows(self) -> Iterator[Row]:
        return self.table.rows(Counter())

    def scan(self) -> Iterator[int]:
        """Show every row to the confidence and time columns, and yield the number of rows so far."""
        if self.layout.questions:
            # The notes may hold the cause: the wrong encoding, or the wrong line taken as the header.
            lines = [f"{self.source.label}: {each}" for each in self.layout.questions.values()]
            raise BadInput("\n".join([*lines, *self.table.notes]))
        for row in self.table.rows(self.summary.ignored):
            self.summary.rows += 1
            for confidence in self._confidences:
                if cell := row.cells.get(confidence.name):
                    confidence.observe(row.line, cell)
            for name, time in self._times.items():
                time.observe(row.line, self._joined(row, name, " "))
            yield self.summary.rows

    def finish_scan(self) -> None:
        scanned: list[ConfidenceColumn | TimeColumn] = [*self._confidences, *self._times.values()]
        self.summary.notes += filter(None, [column.finish_scan(self.source.label) for column in scanned])

    def parse_row(self, row: Row) -> list[Draft]:
        """Return a draft for each filled confidence column, or one outcome. Raises `BadRow`."""
        if row.fault:
            raise BadRow(row.fault)
        if self.is_jsonl_export:
            return [self._parse_exported(row)]
        if row.surplus:
            self._check_surplus(row)
        if not self._confidences:
            outcome = self._outcome(row)
            known = {"agent": self._agent(row), "id": self._id(row, None)}
            return [Draft("outcome", known | outcome, self._version(row))] if outcome else []
        stated = [each for each in self._confidences if not cells.is_missing(row.cells.get(each.name))]
        fields = self._details_of(row, outcome=False)
        if not stated and not fields.get("abstained"):
            return []
        claimed_at = self._time(row, "claimed_at")
        fields |= {"id": self._id(row, claimed_at), "claimed_at": claimed_at, "class": self._class(row)}
        fields |= {"case_id": self._case_id(row), "sampled_at": self._time(row, "sampled_at")}
        fields |= self._outcome(row)
        for name in ("class", "claimed_at"):
            self.summary.blanks[name] += fields[name] is None and name in self.layout.columns
        if version := self._version(row):
            fields["version"] = version
            if self._id_is_case and not fields["case_id"]:
                fields["case_id"] = self._joined(row, "id", ":") or None
        elif self.options.mapping.get("version"):
            self.summary.blanks["version"] += 1
        return [self._claim(row, each, fields) for each in stated or self._confidences]

    def _claim(self, row: Row, confidence: ConfidenceColumn, shared: dict[str, Any]) -> Draft:
        cell = row.cells.get(confidence.name)
        value = None if cells.is_missing(cell) else _parse_cell(confidence.parse, confidence.name, cell or "")
        if len(self._confidences) == 1:
            agent = self._agent(row)
        elif self.options.agent or "agent" in self.layout.columns:
            agent = f"{self._agent(row)}/{confidence.name}"
        else:
            agent = confidence.name
        return Draft("claim", {**shared, "agent": agent, "confidence": value})

    def _parse_exported(self, row: Row) -> Draft:
        fields = dict(row.record or {})
        kind = str(fields.pop(KIND_KEY, None))
        if kind not in SCHEMAS:
            raise BadRow('must be "claim" or "outcome" on every line of an export.', KIND_KEY, kind)
        if self.options.agent:
            fields["agent"] = self.options.agent
        if self.options.class_name and kind == "claim":
            fields["class"] = self.options.class_name
        if not fields.get("agent") or fields.get("id") is None:
            raise BadRow("every line of an export needs an agent and an id.")
        if self.options.version and kind == "claim":
            fields["version"] = self._given_version(fields.get("version"))
            fields.setdefault("case_id", fields["id"])
        return Draft(kind, fields, self.options.version)

    def _joined(self, row: Row, name: str, joiner: str) -> str:
        parts = [row.cells.get(column) or "" for column in self.layout.columns.get(name, ())]
        if not any(parts):
            return ""
        return joiner.join(parts if self.table.verbatim else map(cells.normalize_name, parts))

    def _agent(self, row: Row) -> str:
        if "agent" not in self.layout.columns:
            return self.summary.only_agent
        if agent := self._joined(row, "agent", "/"):
            return agent
        raise BadRow("is empty. Fill it in, or name one agent with --agent.", self.layout.spec("agent"))

    def _class(self, row: Row) -> str | None:
        return self.options.class_name or self._joined(row, "class", "/") or None

    def _version(self, row: Row) -> str | None:
        """Return the row's version as it is written: 1.0 is not 1, and 1.10 is not 1.1."""
        parts = [(row.cells.get(column) or "").strip() for column in self.layout.columns.get("version", ())]
        is_blank = not any(parts) if self.table.verbatim else all(map(cells.is_missing, parts))
        try:
            own = None if is_blank else storable("/".join(parts), limits.NAME_CHARS)
        except ValueError as error:
            raise BadRow(str(error), self.layout.spec("version"), "/".join(parts)) from error
        return self._given_version(own) if self.options.version else own

    def _given_version(self, own: object) -> str | None:
        """Return the version of --agent-version. It may fill in an export's, but not merge two."""
        if own is not None and str(own) != self.options.version:
            why = "is not the version that --agent-version names. Leave the flag out: an export has its own."
            raise BadRow(why, "version", str(own))
        return self.options.version

    def _case_id(self, row: Row) -> str | None:
        """Return the row's case. Rows that say NA have none, or they would all be one case."""
        given = map(row.cells.get, self.layout.columns.get("case_id", ()))
        if not self.table.verbatim and all(map(cells.is_missing, given)):
            return None
        return self._joined(row, "case_id", ":") or None

    def _id(self, row: Row, claimed_at: datetime | None) -> str:
        if own := self._joined(row, "id", ":"):
            return own
        columns = self.layout.columns.get("id", [])
        if columns and (row.record is None or not self._confidences):
            raise BadRow("is empty. Fill it in, or do without ids: --map id= .", self.layout.spec("id"))
        self.summary.without_id += 1
        return self._row_ids.next_for(row, claimed_at)

    def _time(self, row: Row, name: str) -> datetime | None:
        time = self._times.get(name)
        text = self._joined(row, name, " ").strip() if time else ""
        return None if time is None or cells.is_missing(text) else _parse_cell(time.parse, time.name, text)

    def _outcome(self, row: Row) -> dict[str, Any]:
        """Return the outcome's fields, or none while it is pending, even if the row gives other details."""
        columns = self.layout.columns.get("outcome", [])
        given = [row.cells.get(column, "") for column in columns]
        value: float | None
        if len(given) == 2 and given[0] and given[1]:
            value = float(cells.canonicalize(given[0]) == cells.canonicalize(given[1]))
        elif given == [None]:
            value = None
        elif len(given) == 1 and not cells.is_pending(given[0] or ""):
            value = _parse_cell(cells.parse_score, columns[0], given[0] or "")
        else:
            return {}
        check = {"outcome": value, "checked_at": self._time(row, "checked_at"), **self._details_of(row, True)}
        if not self._is_self_reported(row):
            return check
        # A claim can only say so in its history, as it does in a JSONL export.
        marked = check | {"self_reported": True}
        return check | {"history": [marked]} if self._confidences else marked

    def _is_self_reported(self, row: Row) -> bool:
        column = self._self_reported
        return bool(
            column and _parse_cell(self._parsers["self_reported"], column, row.cells.get(column) or "")
        )

    def _details_of(self, row: Row, outcome: bool) -> dict[str, Any]:
        fields: dict[str, Any] = {}
        for name, column in self._details.items():
            if (name in names.OUTCOME_FIELDS) == outcome and (cell := row.cells.get(column)):
                value = _parse_cell(self._parsers[name], column, cell)
                if name in details.MAX_CHARS and len(value) > details.MAX_CHARS[name]:
                    value = value[: details.MAX_CHARS[name]]
                    self.summary.truncated[column] += 1
                if value is not None:
                    fields["word" if name == "confidence_word" else name] = value
        for name, members in self.layout.members.items():
            if (name in names.OUTCOME_FIELDS) == outcome:
                for key, column in members.items():
                    cell = row.cells.get(column)
                    if (
                        cell
                        and (value := _parse_cell(details.MEMBER_PARSERS[name], column, cell)) is not None
                    ):
                        fields.setdefault(name, {})[key] = value
        return fields

    def _check_surplus(self, row: Row) -> None:
        """Refuse extra cells that an unquoted separator pushed out. A note beside the table is allowed."""
        values = [cell or "" for cell in row.cells.values()] + list(row.surplus)
        places = [list(row.cells).index(confidence.name) for confidence in self._confidences]
        split_number = any(values[at].isdigit() and values[at + 1].rstrip("%").isdigit() for at in places)
        if split_number or any(
            cells.parse_number(cell) is not None or cells.is_score(cell) for cell in row.surplus
        ):
            raise BadRow(
                "the row has more cells than the header. Quote any value that holds the separator.",
                value=row.surplus[-1],
            )
        self.summary.with_surplus += 1

    def _start_summary(self) -> Summary:
        options, layout = self.options, self.layout
        taken = {name: spec for name in names.FIELDS if (spec := layout.spec(name))}
        exported = "Calibsite export, " if self.table.verbatim else ""
        return Summary(
            file=self.source.label,
            format="Calibsite export" if self.is_jsonl_export else exported + self.table.format,
            source=options.source or self.source.stem,
            taken=taken,
            unused=layout.unused,
            notes=[*self.table.notes, *layout.notes],
            only_agent=options.agent
            or ("" if self.is_jsonl_export or "agent" in taken else cells.normalize_name(self.source.stem)),
            agent_is_given=bool(options.agent),
            only_class=options.class_name or "",
            agents_by_column=len(self._confidences) > 1,
            id_is_case=self._id_is_case and "case_id" not in taken,
        )


def _parse_cell(parse: Callable[[str], T], column: str, cell: str) -> T:
    try:
        return parse(cell)
    except BadCell as error:
        raise BadRow(str(error), column, cell) from error
