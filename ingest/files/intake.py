"""Reads and validates every row of some files. `load` and `report` both start here, so they agree."""

import sqlite3
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from itertools import groupby, islice
from pathlib import Path

from pydantic import ValidationError

from ingest.files.columns import names
from ingest.files.formats.detect import open_table
from ingest.files.formats.table import Row
from ingest.files.options import Options
from ingest.files.phrasing import list_names, printable
from ingest.files.rows import repeats
from ingest.files.rows.reader import SCHEMAS, BadRow, Draft, Reader, Record
from ingest.files.rows.stage import Entry, Place, Stage
from ingest.files.rows.versions import Holder, Holders, choose_id, no_holders, qualify
from ingest.files.source import Source
from ingest.files.spreadsheet import BYTE_ORDER_MARK, format_csv
from ingest.files.values import cells
from ingest.schemas import ExportedClaim
from monitor.core import limits
from monitor.core.errors import BadInput, TooLarge
from monitor.core.values import problems_in, shown
from monitor.reporting.phrases import count
from monitor.reporting.words import DEFAULT_WORDS

SHOWN_BAD_ROWS = 10
PROGRESS_ROWS = 2_000

Words = Callable[[str, str], Mapping[str, float]]  # the confidence words of an agent and class
Progress = Callable[[str, int, int], None]  # the step, rows done, and rows in all (0 if unknown)
REJECT_COLUMNS = ["rejected_file", "rejected_line", "rejected_because"]


def default_words(_agent: str, _class: str) -> Mapping[str, float]:
    return DEFAULT_WORDS


def no_progress(_step: str, _done: int, _total: int) -> None:
    """Ignore progress, for callers that show none."""


@contextmanager
def read_files(
    sources: Sequence[Source],
    options: Options,
    words: Words = default_words,
    progress: Progress = no_progress,
    holders: Holders = no_holders,
) -> Iterator["Intake"]:
    """Validate and stage all rows.

    Raises `BadInput` if a file is ambiguous or, without `skip_bad`, if a row is bad.
    """
    with closing(Stage()) as stage:
        intake = Intake(
            stage,
            [Reader(source, open_table(source, options), options, stage.count_repeat) for source in sources],
            options,
            words,
            holders,
        )
        try:
            intake.read(progress)
        except sqlite3.OperationalError as error:
            raise BadInput(
                f"Cannot keep rows in the temporary folder ({error}). Set TMPDIR to a larger one."
            ) from error
        intake.raise_if_unusable()
        yield intake


class Intake:
    """The staged rows of one command's files, with a reader and a summary for each file."""

    def __init__(
        self, stage: Stage, readers: list[Reader], options: Options, words: Words, holders: Holders
    ) -> None:
        self.stage = stage
        self.readers = readers
        self.options = options
        self.segments: set[tuple[str, str]] = set()
        self.versions: defaultdict[str, set[str]] = defaultdict(set)  # by agent
        self.unversioned: set[str] = set()  # the agents with a claim that has no version
        self._words = words
        self._stored_holders = holders
        self._id_suggestions: dict[int, str] = {}

    @property
    def bad_rows(self) -> int:
        return sum(reader.summary.bad for reader in self.readers)

    def read(self, progress: Progress) -> None:
        for reader in self.readers:
            for rows in reader.scan():
                if rows % PROGRESS_ROWS == 0:
                    progress("Scanning the file", rows, 0)
            reader.finish_scan()
        done, total = 0, sum(reader.summary.rows for reader in self.readers)
        for file, reader in enumerate(self.readers):
            # A log may grow meanwhile; only the rows that were scanned are read.
            for number, row in enumerate(islice(reader.rows(), reader.summary.rows)):
                if done % PROGRESS_ROWS == 0:
                    progress("Reading", done, total)
                done += 1
                place = Place(file, number, row.line)
                try:
                    self._read_row(reader, row, place)
                except BadRow as bad:
                    self._reject(place, bad)
        for kind, found in zip(("agents", "classes"), zip(*self.segments, strict=True), strict=False):
            self.readers[-1].summary.notes += _similar_names_note(kind, set(found))

    def withdraw(self, entry: Entry, bad: BadRow) -> None:
        """Reject a staged row that is valid by itself, but contradicts what is stored."""
        self.stage.remove(entry)
        summary = self.readers[entry.place.file].summary
        if entry.is_repeat:
            summary.repeated_in_file -= 1
        else:
            self._count(entry.place, entry.draft.validated(), -1)
        self._reject(entry.place, bad)

    def raise_if_unusable(self) -> None:
        is_empty = len(self.stage) == 0
        if self.bad_rows and (is_empty or not self.options.skip_bad):
            raise self._bad_rows_error(count(self.bad_rows, "bad row"), can_skip=not is_empty)
        if is_empty:
            files = list_names([reader.source.label for reader in self.readers])
            skipped = sum(reader.summary.skipped for reader in self.readers)
            why = f"all {count(skipped, 'row')} lack a confidence" if skipped else "there are no rows"
            raise BadInput(f"No claims in {files}: {why}.")

    def _reject(self, place: Place, bad: BadRow) -> None:
        self.stage.reject(place, str(bad))
        self.readers[place.file].summary.bad += 1
        if not self.options.skip_bad and self.bad_rows >= limits.LISTED_PROBLEMS:
            raise self._bad_rows_error(f"{self.bad_rows} or more bad rows", can_skip=True)

    def _bad_rows_error(self, how_many: str, can_skip: bool) -> BadInput:
        lines = [
            f"  {printable(self.readers[place.file].source.label)}, line {place.line}: {why}"
            for place, why in islice(self.stage.rejects(), SHOWN_BAD_ROWS)
        ]
        lines += ["  ..."] if self.bad_rows > SHOWN_BAD_ROWS else []
        lines += ["Fix them, or use --skip-bad to go on without them."] if can_skip else []
        return BadInput("\n".join([f"Stopped at {how_many}; nothing was stored.", *lines]))

    def _read_row(self, reader: Reader, row: Row, place: Place) -> None:
        drafts = reader.parse_row(row)
        if not drafts:
            reader.summary.skipped += 1
            reader.summary.first_skipped = reader.summary.first_skipped or row.line
        for draft, record in [(draft, self._validate(reader, row, draft)) for draft in drafts]:
            draft, record = self._with_stored_id(reader, draft, record)
            key = (record.agent or "", record.id or "")
            if earlier := self.stage.with_id(key):
                self._read_repeat(earlier, row, place, draft)
            else:
                self.stage.add(key, place, draft, is_repeat=False)
                self._count(place, record, +1)

    def _with_stored_id(self, reader: Reader, draft: Draft, record: Record) -> tuple[Draft, Record]:
        """Give a row that has a version the id under which that version's claim is stored."""
        version = record.version if isinstance(record, ExportedClaim) else draft.claim_version
        agent, own_id, summary = record.agent or "", record.id or "", reader.summary
        if version is None:
            if draft.kind == "claim":
                self.unversioned.add(agent)
            return draft, record
        summary.versions.add(version)
        self.versions[agent].add(version)
        if len(self.versions[agent]) > limits.VERSIONS:
            raise TooLarge(
                f"{reader.source.label} is over the limit of {limits.VERSIONS:,} versions of an agent. "
                "Is an id or a time being taken as the version?"
            )
        holders = self._holders(agent, [own_id, qualify(own_id, version)])
        stored_id = choose_id(own_id, version, draft.kind == "claim", holders)
        if stored_id == own_id:
            return draft, record
        summary.qualified += 1
        summary.first_qualified = summary.first_qualified or stored_id
        draft = Draft(draft.kind, draft.fields | {"id": stored_id})
        return draft, draft.validated()

    def _holders(self, agent: str, ids: list[str]) -> dict[str, Holder]:
        """Return what holds each id, stored or staged. The first claim comes before any outcome."""
        holders = dict(self._stored_holders(agent, ids))
        for each in ids:
            for entry in self.stage.with_id((agent, each)):
                record = entry.draft.validated()
                if not holders.setdefault(each, Holder(None, False)).is_claim and isinstance(
                    record, ExportedClaim
                ):
                    holders[each] = Holder(record.version, True)
        return holders

    def _validate(self, reader: Reader, row: Row, draft: Draft) -> Record:
        try:
            record = draft.validated()
        except ValidationError as error:
            problem = problems_in(error, SCHEMAS[draft.kind], None)[0]
            raise _field_error(reader, row, problem.field or "", problem.message) from error
        if isinstance(record, ExportedClaim):
            segment = (record.agent or "", record.segment_class)
            self.segments.add(segment)
            if len(self.segments) > limits.SEGMENTS:
                raise TooLarge(
                    f"{reader.source.label} is over the limit of {limits.SEGMENTS:,} agent and class pairs. "
                    "Is an id being taken as either? Choose with --map or --agent; --map class= takes none."
                )
            if isinstance(record.confidence, str) and record.confidence not in (
                known := self._words(*segment)
            ):
                why = f"a confidence is a number, a percent or one of the words {', '.join(known)}."
                raise _field_error(reader, row, "confidence", why)
        if reader.is_jsonl_export and repeats.find_conflict([], record):
            raise BadRow("two outcomes differ, and no checked_at says which is later.", "history")
        return record

    def _read_repeat(self, earlier: list[Entry], row: Row, place: Place, draft: Draft) -> None:
        """Handle a row whose id was seen before: keep any new outcome, and reject a contradiction."""
        record, before = draft.validated(), [entry.draft.validated() for entry in earlier]
        key = (record.agent or "", record.id or "")
        conflict = repeats.find_conflict(before, record)
        if conflict == "outcome" and self.options.correct and not draft.fields.get("checked_at"):
            # Only the last outcome is kept, or each run would store the change as a new correction.
            for entry in earlier:
                self._drop_outcome(entry)
        elif conflict:
            raise self._conflict_error(earlier[0].place, row, place, key[1], conflict)
        had_results = [result for each in before for result in repeats.results_of(each)]
        is_first_claim = draft.kind == "claim" and all(entry.draft.kind != "claim" for entry in earlier)
        if conflict or is_first_claim or any(each not in had_results for each in repeats.results_of(record)):
            self.stage.add(key, place, draft, is_repeat=not is_first_claim)
        if is_first_claim:
            self._count(place, record, +1)
            return
        self.readers[place.file].summary.repeated_in_file += 1
        if _is_pending(before[0]) and not had_results and repeats.results_of(record):
            self.readers[earlier[0].place.file].summary.pending -= 1

    def _drop_outcome(self, entry: Entry) -> None:
        if entry.draft.kind == "outcome":
            self.stage.remove(entry)
        else:
            dropped = (*names.OUTCOME_FIELDS, "history")
            self.stage.rewrite(entry, {k: v for k, v in entry.draft.fields.items() if k not in dropped})

    def _conflict_error(self, first: Place, row: Row, place: Place, claim_id: str, conflict: str) -> BadRow:
        reader, first_reader = self.readers[place.file], self.readers[first.file]
        # Finding the first row means reading up to it again, so the advice is worked out once.
        if place.file not in self._id_suggestions:
            first_row = next(islice(first_reader.rows(), first.row, None))
            self._id_suggestions[place.file] = repeats.suggest_id_flag(reader, first_row, row)
        where = "" if first.file == place.file else f" of {first_reader.source.label}"
        correct = "If the later outcome is the right one, use --correct. " if conflict == "outcome" else ""
        return BadRow(
            f"line {first.line}{where} has this id too, with another {conflict}. {correct}"
            f"If they are separate claims, join columns with {self._id_suggestions[place.file]}",
            reader.layout.spec("id") or "id",
            claim_id,
        )

    def _count(self, place: Place, record: Record, change: int) -> None:
        summary = self.readers[place.file].summary
        summary.kept += change
        summary.pending += change * _is_pending(record)
        summary.excluded += change * bool(isinstance(record, ExportedClaim) and record.excluded)


def _similar_names_note(kind: str, found: set[str]) -> list[str]:
    """Return a note on names that differ only in case. They stay separate, which splits the evidence."""
    groups = [
        list(alike) for _, alike in groupby(sorted(sorted(found), key=cells.fold_keyword), cells.fold_keyword)
    ]
    spellings = [" and ".join(map(shown, alike[:3])) for alike in groups if len(alike) > 1]
    return (
        [f"These look alike, but count as different {kind}: {'; '.join(spellings[:5])}."] if spellings else []
    )


def _is_pending(record: Record) -> bool:
    return isinstance(record, ExportedClaim) and not (record.excluded or record.abstained or record.checks())


def _field_error(reader: Reader, row: Row, field: str, message: str) -> BadRow:
    name, _, key = field.partition(".")
    column = reader.layout.members.get(name, {}).get(key) or reader.layout.spec(name) or field
    if name == "claimed_at" and not reader.is_jsonl_export:
        message += " To do without times, use --map claimed_at= ."
    return BadRow(message, column, row.cells.get(column))


def drop_copies(sources: Sequence[Source]) -> tuple[dict[Source, str], list[str]]:
    """Return each distinct file with its digest, and a note on each identical copy that was skipped."""
    first: dict[str, Source] = {}
    notes = []
    for source in sources:
        digest = source.digest()
        if digest in first:
            notes.append(
                printable(f"{source.label}: skipped, since it is identical to {first[digest].label}.")
            )
        first.setdefault(digest, source)
    return {source: digest for digest, source in first.items()}, notes


def write_rejects(intake: Intake, path: Path | None = None) -> list[str]:
    """Write the rows that `--skip-bad` left out to a CSV, by default in the working folder.

    Returns a line that names the file, or no line if there were no bad rows.
    """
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
            file.writelines(format_csv([row]) for row in _reject_rows(intake))
    except OSError as error:
        raise BadInput(f"Cannot write the rejects to {path.absolute()}: {error.strerror}.") from error
    return [f"Left out {count(intake.bad_rows, 'bad row')}; each is in {path} with its reason."]


def _reject_rows(intake: Intake) -> Iterator[list[object]]:
    columns = list(dict.fromkeys(column for reader in intake.readers for column in reader.table.columns))
    yield [*REJECT_COLUMNS, *columns]
    for file, rejects in groupby(intake.stage.rejects(), lambda reject: reject[0].file):
        reader = intake.readers[file]
        rows = enumerate(reader.rows())
        at, row = next(rows)
        for place, why in rejects:
            while at < place.row:
                at, row = next(rows)
            yield [reader.source.label, place.line, why, *map(row.cells.get, columns), *row.surplus]
