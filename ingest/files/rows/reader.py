"""Turns the chunks of one file into claims and outcomes, a column at a time."""

import json
from functools import partial, reduce
from typing import NamedTuple

import numpy as np
import polars as pl
from pydantic import ValidationError

from ingest.files.columns import names
from ingest.files.columns.layout import Layout
from ingest.files.columns.matching import find_layout
from ingest.files.formats.frames import Data
from ingest.files.formats.table import Chunk, Row, Table
from ingest.files.options import Options
from ingest.files.rows import exported
from ingest.files.rows.ids import RowIds
from ingest.files.rows.stage import SCHEMAS, TIME_FIELDS, Entry, Place, frame_of, statuses
from ingest.files.rows.tally import Tally
from ingest.files.source import Source
from ingest.files.spool import original_text, text_series
from ingest.files.summary import Summary
from ingest.files.values import cells, details
from ingest.files.values.confidence import ConfidenceColumn, ConfidenceInPrediction, TopProbability
from ingest.files.values.outcomes import OutcomeReader, Outcomes
from ingest.files.values.parsing import BadRow, Parsing, flags, is_missing, map_distinct, only, validate
from ingest.files.values.times import TimeColumn
from monitor.core import limits
from monitor.core.errors import BadInput
from monitor.core.values import problems_in
from monitor.stats.arrays import Flags, Floats

Columns = dict[str, pl.Series]
# Text that every name and id may be, and that no tidying changes.
PLAIN_NAME = rf"^[!-~]([ -~]{{0,{limits.NAME_CHARS - 2}}}[!-~])?$"


class Parsed(NamedTuple):
    entries: pl.DataFrame  # as `Stage` holds them, but not yet numbered
    problems: dict[int, str]  # why each bad row is bad, by its place in the chunk
    bad_outcomes: Floats  # those of the bad rows; NaN stands for one that could not be read


class Reader:
    """Reads one table. Call `scan` before `parse`: the scale and the order of dates depend on all of it."""

    def __init__(self, source: Source | Data, table: Table, options: Options, equal_rows: Tally) -> None:
        self.source = source
        self.options = options
        self.table = table
        self.is_jsonl_export = names.KIND_KEY in table.columns and table.has_records
        if self.is_jsonl_export and (options.mapping or options.tags or options.scale):
            raise BadInput(f"{source.label} is a Calibsite export, so --map, --tag and --scale do not apply.")
        self.layout = layout = Layout() if self.is_jsonl_export else find_layout(table, options)
        columns = layout.columns
        self._confidences = self._confidence_readers()
        self._outcomes: list[OutcomeReader] = [
            layout.outcome_reader(table, each.name) for each in self._confidences
        ] or [layout.outcome_reader(table, "")]
        self._times = {
            name: TimeColumn(name, "+".join(columns[name]), options.date_order)
            for name in TIME_FIELDS
            if name in columns
        }
        not_in_id = {
            column for name in (*names.OUTCOME_FIELDS, "claimed_at") for column in layout.columns_for(name)
        }
        id_columns = [column for column in table.columns if column not in not_in_id]
        self._row_ids = RowIds(options.source or source.stem, id_columns, equal_rows)
        # Versions pair on their cases. An export that brings its own versions loads back as it was.
        self._id_is_case = bool(
            (options.version or options.mapping.get("version"))
            and {"id", "confidence"} <= columns.keys()
            and "case_id" not in options.mapping
        )
        self.summary = self._start_summary()

    def _confidence_readers(self) -> list[ConfidenceColumn | TopProbability]:
        layout, scale = self.layout, self.options.scale
        columns = layout.columns.get("confidence", [])
        if layout.classes:
            return [TopProbability(columns)]
        if layout.prediction:
            return [ConfidenceInPrediction(self.table, columns[0], scale, *layout.prediction)]
        return [ConfidenceColumn(self.table, name, scale) for name in columns]

    def scan(self) -> None:
        """Decide each column's scale and order of dates. Raises `BadInput` if anything is ambiguous."""
        if self.layout.questions:
            # The notes may hold the cause: the wrong encoding, or the wrong line taken as the header.
            lines = [f"{self.source.label}: {each}" for each in self.layout.questions.values()]
            raise BadInput("\n".join([*lines, *self.table.notes]))
        scanned = [
            column for name in ("confidence", *self._times) for column in self.layout.columns_for(name)
        ]
        for chunk in self.table.chunks(scanned):
            for confidence in self._confidences:
                confidence.observe(chunk)
            for name, time in self._times.items():
                time.observe(chunk.lines, self._joined(chunk, name, " "))
        for confidence in self._confidences:
            self.summary.notes += confidence.finish_scan(self.source.label)
        self.summary.notes += filter(
            None, [time.finish_scan(self.source.label) for time in self._times.values()]
        )

    def parse(self, chunk: Chunk) -> Parsed:
        """Return a claim for each filled confidence column of each good row, or else its outcome."""
        if self.is_jsonl_export:
            return self._parse_export(chunk)
        parsing = Parsing(chunk)
        self._check_shape(parsing)
        stated = [each.is_stated(chunk) for each in self._confidences]
        shared = self._claim_fields(parsing, stated) if stated else {}
        outcomes = [each.parse(parsing) for each in self._outcomes]
        checked = reduce(np.logical_or, [each.checked for each in outcomes])
        checks = self._details(parsing, checked, of_outcome=True)
        if not stated:
            self._skip(parsing, ~checked)
            shared["id"] = self._ids(parsing, None)
        shared |= self._versions(parsing, shared)
        agents = self._agents(parsing)
        parts = []
        for at, outcome in enumerate(outcomes):
            own = {
                "agent": agents,
                **{name: only(values, outcome.checked) for name, values in checks.items()},
            }
            if stated:
                own |= self._confidence_fields(parsing, self._confidences[at], stated[at], agents)
            # An abstention with no confidence counts for every agent.
            wanted = stated[at] | ~reduce(np.logical_or, stated) if stated else checked
            parts.append((_frame(chunk, shared | own, outcome, bool(stated)), wanted))
        entries = pl.concat([frame.filter(rows & parsing.alive) for frame, rows in parts], how="diagonal")
        entries = entries.sort("row", maintain_order=True) if len(parts) > 1 else entries
        bad = list(parsing.problems)
        lost = np.concatenate([each.values[bad][each.checked[bad]] for each in outcomes])
        return Parsed(entries.with_columns(status=statuses(entries)), parsing.problems, lost)

    def _parse_export(self, chunk: Chunk) -> Parsed:
        entries, problems = [], {}
        given = chunk.frame.select(pl.col("^(line|fault|record)$")).iter_rows(named=True)
        for at, row in enumerate(given):
            try:
                if row.get("fault"):
                    raise BadRow(row["fault"])
                draft = exported.read_line(json.loads(row.get("record") or "{}"), self.options)
                try:
                    record = draft.validated()
                except ValidationError as error:
                    problem = problems_in(error, SCHEMAS[draft.kind], None)[0]
                    field = problem.field or ""
                    raise BadRow(problem.message, field, chunk[field][at] or None) from error
                entry = Entry(0, Place(0, chunk.start + at, row["line"]), False, draft)
                entries.append((entry, record, exported.history_in(record)))
            except BadRow as bad:
                problems[at] = str(bad)
        return Parsed(frame_of(entries), problems, np.empty(0))

    def _claim_fields(self, parsing: Parsing, stated: list[Flags]) -> Columns:
        chunk, columns, summary = parsing.chunk, self.layout.columns, self.summary
        is_claim = reduce(np.logical_or, stated)
        fields = self._details(parsing, is_claim, of_outcome=False)
        self._skip(parsing, ~(is_claim | flags(fields["abstained"]) if "abstained" in fields else is_claim))
        fields["id"] = self._ids(parsing, fields.get("claimed_at"))
        if self.options.class_name or "class" in columns:
            given = self.options.class_name
            fields["class"] = self._names(parsing, "class", _repeat(given, chunk) if given else None, "/")
        if "case_id" in columns:
            fields["case_id"] = self._names(parsing, "case_id", self._unless_blank(chunk, "case_id", ":"))
        for name in ("class", "claimed_at"):
            if name in columns:
                summary.blanks[name] += int((flags(fields[name].is_null()) & parsing.alive).sum())
        return fields

    def _confidence_fields(
        self, parsing: Parsing, reader: ConfidenceColumn | TopProbability, stated: Flags, agents: pl.Series
    ) -> Columns:
        values, words = reader.parse(parsing, stated)
        fields = {"confidence": pl.Series(values, nan_to_null=True)} | (
            {} if words is None else {"stated": words}
        )
        if len(self._confidences) > 1:
            own = _repeat(reader.name, parsing.chunk)
            has_agent = self.options.agent or "agent" in self.layout.columns
            fields["agent"] = self._names(parsing, "agent", agents + "/" + own if has_agent else own)
        return fields

    def _skip(self, parsing: Parsing, rows: Flags) -> None:
        if len(skipped := np.flatnonzero(rows & parsing.alive)):
            parsing.alive[skipped] = False
            self.summary.skipped += len(skipped)
            self.summary.first_skipped = self.summary.first_skipped or parsing.chunk.lines[int(skipped[0])]

    def _joined(self, chunk: Chunk, name: str, joiner: str) -> pl.Series:
        """Return a field's columns as one, with null where all are empty."""
        parts = [chunk[column].fill_null("") for column in self.layout.columns[name]]
        is_filled = reduce(np.logical_or, [flags(part != "") for part in parts])
        if name == "version":  # it is read as it is written: 1.0 is not 1
            parts = [part.str.strip_chars() for part in parts]
        elif not self.table.verbatim:
            parts = list(map(_normalized, parts))
        return only(reduce(lambda left, right: left + joiner + right, parts), is_filled)

    def _unless_blank(self, chunk: Chunk, name: str, joiner: str) -> pl.Series:
        """Return a field's cells. Rows that say NA have none, or they would all share one."""
        joined = self._joined(chunk, name, joiner)
        if self.table.verbatim:
            return joined
        return only(
            joined, ~reduce(np.logical_and, [is_missing(chunk[each]) for each in self.layout.columns[name]])
        )

    def _names(self, parsing: Parsing, name: str, given: pl.Series | None, joiner: str = "") -> pl.Series:
        texts = self._joined(parsing.chunk, name, joiner) if given is None else given
        usual = only(texts, flags(texts.str.contains(PLAIN_NAME)))
        return parsing.parse(self.layout.spec(name) or name, partial(validate, name), pl.String, texts, usual)

    def _agents(self, parsing: Parsing) -> pl.Series:
        if "agent" not in self.layout.columns:
            return self._names(parsing, "agent", _repeat(self.summary.only_agent, parsing.chunk))
        agents = self._names(parsing, "agent", None, "/")
        empty = BadRow("is empty. Fill it in, or name one agent with --agent.", self.layout.spec("agent"))
        parsing.reject(flags(agents.is_null()), lambda _: empty)
        return agents

    def _ids(self, parsing: Parsing, claimed_at: pl.Series | None) -> pl.Series:
        has_column = "id" in self.layout.columns
        ids = self._names(parsing, "id", None, ":") if has_column else _repeat(None, parsing.chunk)
        if has_column and not (self.table.has_records and self._confidences):
            empty = BadRow("is empty. Fill it in, or do without ids: --map id= .", self.layout.spec("id"))
            parsing.reject(flags(ids.is_null()), lambda _: empty)
        lacking = flags(ids.is_null()) & parsing.alive
        if not lacking.any():
            return ids
        self.summary.without_id += int(lacking.sum())
        made = self._row_ids.make(parsing.chunk, lacking, claimed_at)
        return made if lacking.all() else ids.clone().scatter(np.flatnonzero(lacking), made)

    def _versions(self, parsing: Parsing, fields: Columns) -> Columns:
        chunk, given = parsing.chunk, self.options.version
        versions = _repeat(given, chunk)
        if "version" in self.layout.columns:
            own = self._names(parsing, "version", self._unless_blank(chunk, "version", "/"))
            if given:
                parsing.reject(flags(own != given), lambda at: exported.other_version_error(own[at]))
            versions = versions if given else own
        elif not given:
            return {}
        has_version = flags(versions.is_not_null())
        if self._confidences and self.options.mapping.get("version"):
            self.summary.blanks["version"] += int((~has_version & parsing.alive).sum())
        if not self._id_is_case:
            return {"version": versions}
        cases = only(fields["id"], has_version & flags(self._joined(chunk, "id", ":").is_not_null()))
        return {
            "version": versions,
            "case_id": fields["case_id"].fill_null(cases) if "case_id" in fields else cases,
        }

    def _details(self, parsing: Parsing, rows: Flags, of_outcome: bool) -> Columns:
        """Parse the optional fields of the claim, or of its outcome, in these rows."""
        layout, fields = self.layout, Columns()
        for name in dict.fromkeys([*layout.columns, *layout.members]):
            if (name in (*names.OUTCOME_FIELDS, "self_reported")) != of_outcome:
                continue
            if name in self._times:
                where = rows | flags(fields["abstained"]) if "abstained" in fields else rows
                fields[name] = self._times[name].parse(parsing, self._joined(parsing.chunk, name, " "), where)
            elif name in details.PARSERS:
                column, members = next(iter(layout.columns.get(name, [])), None), layout.members.get(name, {})
                field = details.Detail(name, column, members, self.table.verbatim)
                fields[field.field] = field.parse(parsing, rows | (not of_outcome), self.summary.truncated)
        return fields

    def _check_shape(self, parsing: Parsing) -> None:
        frame = parsing.chunk.frame
        if "fault" not in frame.columns:
            return
        parsing.reject(flags(frame["fault"].is_not_null()), lambda at: BadRow(frame["fault"][at]))
        has_surplus = frame["surplus"].is_not_null()
        rows = Chunk(frame.filter(has_surplus), parsing.chunk.keys).rows()
        is_split = np.zeros(len(has_surplus), bool)
        is_split[flags(has_surplus)] = list(map(self._is_split, rows))
        why = "the row has more cells than the header. Quote any value that holds the separator."
        parsing.reject(is_split, lambda at: BadRow(why, value=frame["surplus"][at][-1]))
        self.summary.with_surplus += int((flags(has_surplus) & ~is_split).sum())

    def _is_split(self, row: Row) -> bool:
        """Whether an unquoted separator pushed the extra cells out. A note beside the table is allowed."""
        values = [cell or "" for cell in row.cells.values()] + list(row.surplus)
        places = [list(row.cells).index(column) for column in self.layout.columns_for("confidence")]
        return any(values[at].isdigit() and values[at + 1].rstrip("%").isdigit() for at in places) or any(
            cells.parse_number(cell) is not None or cells.is_score(cell) for cell in row.surplus
        )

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
            rows=len(self.table),
            ignored=self.table.ignored,
        )


def _frame(chunk: Chunk, fields: Columns, outcome: Outcomes, is_claim: bool) -> pl.DataFrame:
    score = pl.Series(np.where(outcome.checked, outcome.values, np.nan), nan_to_null=True)
    place = {"row": np.arange(chunk.start, chunk.start + len(chunk)), "line": chunk.lines}
    kind = {"is_claim": np.full(len(chunk), is_claim), "is_repeat": np.zeros(len(chunk), bool)}
    return pl.DataFrame(
        {**fields, **place, **kind, "checked": outcome.checked, "outcome": score, "score": score}
    )


def _repeat(text: str | None, chunk: Chunk) -> pl.Series:
    return text_series([text]).new_from_index(0, len(chunk))


def _normalized(texts: pl.Series) -> pl.Series:
    usual = only(texts, ~flags(texts.str.contains(r"[^\x00-\x7f]|\.0$")))
    return map_distinct(texts, lambda cell: cells.normalize_name(original_text(cell)), pl.String, usual)
