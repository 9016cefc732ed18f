"""Reads and validates every row of some files. `load` and `report` both start here, so they agree."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import groupby
from pathlib import Path

import numpy as np
import polars as pl

from ingest.files.formats.detect import open_table
from ingest.files.formats.frames import Data
from ingest.files.formats.table import Table
from ingest.files.options import Options
from ingest.files.phrasing import list_names, printable
from ingest.files.progress import Progress, no_progress
from ingest.files.rows.balance import Balance
from ingest.files.rows.reader import Reader
from ingest.files.rows.repeats import MEETING, Repeats
from ingest.files.rows.stage import EXCLUDED, REPEAT, Entry, Place, Stage, entries_of, with_fields
from ingest.files.rows.tally import Tally
from ingest.files.rows.versions import Holders, no_holders, qualify
from ingest.files.source import Source
from ingest.files.spool import Spool
from ingest.files.spreadsheet import BYTE_ORDER_MARK, format_csv
from ingest.files.values import cells
from ingest.files.values.parsing import BadRow, flags
from monitor.core import limits
from monitor.core.errors import BadInput, TooLarge
from monitor.core.values import DEFAULT_CLASS, shown
from monitor.reporting.phrases import count
from monitor.reporting.words import DEFAULT_WORDS

SHOWN_BAD_ROWS = 10
# Entries that share ids are settled in parts of about this many, since they are then Python objects.
SETTLED_ROWS = 20_000

Words = Callable[[str, str], Mapping[str, float]]  # the confidence words of an agent and class
REJECT_COLUMNS = ["rejected_file", "rejected_line", "rejected_because"]


def default_words(_agent: str, _class: str) -> Mapping[str, float]:
    return DEFAULT_WORDS


def read_files(
    sources: Sequence[Source | Data],
    options: Options,
    words: Words = default_words,
    progress: Progress = no_progress,
    holders: Holders = no_holders,
) -> "Intake":
    """Validate and stage all rows.

    Raises `BadInput` if a file is ambiguous or, without `skip_bad`, if a row is bad.
    """
    progress("Scanning the file", 0, 0)
    tables = [(source, open_table(source, options)) for source in sources]
    return read_tables(tables, options, words, progress, holders)


def read_tables(
    tables: Sequence[tuple[Source | Data, Table]],
    options: Options,
    words: Words = default_words,
    progress: Progress = no_progress,
    holders: Holders = no_holders,
) -> "Intake":
    equal_rows = Tally()
    readers = [Reader(source, table, options, equal_rows) for source, table in tables]
    intake = Intake(readers, options, words, holders)
    intake.read(progress)
    intake.raise_if_unusable()
    return intake


class Intake:
    """The staged rows of one command's files, with a reader and a summary for each file."""

    def __init__(self, readers: list[Reader], options: Options, words: Words, holders: Holders) -> None:
        self.stage = Stage()
        self.readers = readers
        self.options = options
        self.segments: set[tuple[str, str]] = set()
        self.versions: defaultdict[str, set[str]] = defaultdict(set)  # by agent
        self.unversioned: set[str] = set()  # the agents with a claim that has no version
        self.rejects: dict[Place, str] = {}
        self._words = words
        self._stored_holders = holders
        self._balances = [Balance(reader.source.label) for reader in readers]

    @property
    def bad_rows(self) -> int:
        return len(self.rejects)

    def read(self, progress: Progress) -> None:
        for reader in self.readers:
            reader.scan()
        done, total = 0, sum(len(reader.table) for reader in self.readers)
        meetings = Tally()
        for file, reader in enumerate(self.readers):
            for chunk in reader.table.chunks():
                progress("Reading", done, total)
                done += len(chunk)
                entries, problems, bad_outcomes = reader.parse(chunk)
                self._balances[file].add(entries["score"].to_numpy(), bad_outcomes)
                for at, why in sorted(problems.items()):
                    self._reject(Place(file, chunk.start + at, chunk.lines[at]), why)
                entries = entries.with_columns(
                    number=pl.int_range(pl.len(), dtype=pl.Int64) + len(self.stage),
                    file=pl.lit(file, pl.Int64),
                )
                entries = self._check_segments(reader, entries)
                self.stage.add(entries)
                meetings.add(self._meeting_hashes(entries))
        self._settle_repeats(meetings.repeated())
        self.recount()
        for kind, found in zip(("agents", "classes"), zip(*self.segments, strict=True), strict=False):
            self.readers[-1].summary.notes += _similar_names_note(kind, set(found))

    def first_bad_rows(self) -> list[str]:
        lines = [
            f"  {printable(self.readers[place.file].source.label)}, line {place.line}: {self.rejects[place]}"
            for place in sorted(self.rejects)[:SHOWN_BAD_ROWS]
        ]
        return lines + ["  ..."] * (self.bad_rows > SHOWN_BAD_ROWS)

    def withdraw(self, entry: Entry, bad: BadRow) -> None:
        """Reject a staged row that is valid by itself, but contradicts what is stored."""
        self.stage.remove(entry)
        self.readers[entry.place.file].summary.repeated_in_file -= entry.is_repeat
        self._reject(entry.place, bad)

    def raise_if_unusable(self) -> None:
        is_empty = len(self.stage) == 0
        is_one_sided = any(each.is_one_sided for each in self._balances)
        if self.bad_rows and (is_empty or is_one_sided or not self.options.skip_bad):
            raise self._bad_rows_error(count(self.bad_rows, "bad row"), can_skip=not is_empty)
        if is_empty:
            files = list_names([reader.source.label for reader in self.readers])
            skipped = sum(reader.summary.skipped for reader in self.readers)
            why = f"all {count(skipped, 'row')} lack a confidence" if skipped else "there are no rows"
            raise BadInput(f"No claims in {files}: {why}.")
        if self.bad_rows:
            self.recount()

    def _reject(self, place: Place, why: BadRow | str) -> None:
        self.readers[place.file].summary.bad += place not in self.rejects
        self.rejects.setdefault(place, str(why))
        if not self.options.skip_bad and self.bad_rows >= limits.LISTED_PROBLEMS:
            raise self._bad_rows_error(f"{self.bad_rows} or more bad rows", can_skip=True)

    def _bad_rows_error(self, how_many: str, can_skip: bool) -> BadInput:
        lines = self.first_bad_rows()
        if can_skip:
            warnings = list(filter(None, (each.warning() for each in self._balances)))
            lines += warnings or ["Fix them, or use --skip-bad to go on without them."]
        return BadInput("\n".join([f"Stopped at {how_many}; nothing was stored.", *lines]))

    def _check_segments(self, reader: Reader, entries: pl.DataFrame) -> pl.DataFrame:
        """Note the agents, classes and versions. Returns the entries less those with an unknown word."""
        named = with_fields(entries, ["agent", "class", "version", "stated", "is_claim"])
        is_known = np.ones(entries.height, bool)
        for agent, class_name, version, word, is_claim in named.unique().iter_rows():
            if is_claim:
                self.segments.add((agent, class_name or DEFAULT_CLASS))
            if version is not None:
                reader.summary.versions.add(version)
                self.versions[agent].add(version)
            elif is_claim:
                self.unversioned.add(agent)
            _check_limits(reader.source.label, len(self.segments), len(self.versions.get(agent, ())))
            if word is not None and word not in (known := self._words(agent, class_name or DEFAULT_CLASS)):
                rows = (
                    (named["agent"] == agent)
                    & named["class"].eq_missing(class_name)
                    & (named["stated"] == word)
                )
                why = f"a confidence is a number, a percent or one of the words {', '.join(known)}."
                for row in entries.filter(rows)["file", "row", "line"].iter_rows():
                    self._reject(
                        Place(*row), BadRow(why, reader.layout.spec("confidence") or "confidence", word)
                    )
                is_known &= ~flags(rows)
        if is_known.all():
            return entries
        # Numbers only have to rise, and the next chunk's start from the size of the stage.
        kept = entries.filter(~pl.col("row").is_in(entries["row"].filter(~is_known).implode()))
        return kept.with_columns(number=entries["number"].head(kept.height))

    def _meeting_hashes(self, entries: pl.DataFrame) -> np.typing.NDArray[np.uint64]:
        """Return each entry's hash, and again for one whose version may change its id, so it is settled."""
        hashes = entries.select(MEETING).to_series().to_numpy()
        if "version" not in entries.columns:
            return hashes
        versioned = entries["agent", "id", "version", "is_claim"].with_row_index().drop_nulls("version")
        again = []
        for (agent,), own in versioned.group_by("agent"):
            rows = [
                (at, each, qualify(each, version), is_claim) for at, _, each, version, is_claim in own.rows()
            ]
            held = self._stored_holders(agent, [each for row in rows for each in row[1:3]])
            again += [
                at
                for at, plain, qualified, is_claim in rows
                if plain in held or qualified in held or not is_claim
            ]
        return np.concatenate([hashes, hashes[again]])

    def _settle_repeats(self, repeated: np.typing.NDArray[np.uint64]) -> None:
        if not len(repeated):
            return
        meets = MEETING.is_in(pl.Series(np.unique(repeated)).implode())
        meeting, settled, stage = Spool(), Spool(), Stage()
        for frame in self.stage.frames():
            meeting.add(frame.filter(meets))
        repeats, parts = (
            Repeats(self.readers, self._stored_holders, self._reject),
            math.ceil(meeting.height / SETTLED_ROWS),
        )
        for part in range(parts):
            entries = [
                each for frame in meeting.read() for each in entries_of(frame.filter(MEETING % parts == part))
            ]
            settled.add(repeats.settle(entries))
        for frame in self.stage.frames():
            is_here = pl.col("number").is_between(frame["number"][0], frame["number"][-1])
            pieces = [frame.filter(~meets), *(each.filter(is_here) for each in settled.read())]
            stage.add(pl.concat(pieces, how="diagonal").sort("number"))
        self.stage = stage

    def recount(self) -> None:
        for summary in (reader.summary for reader in self.readers):
            summary.kept = summary.pending = summary.excluded = 0
        for frame in self.stage.frames(["file", "is_claim", "is_repeat", "checked", "status"]):
            if frame.height:
                summary, status = self.readers[frame["file"][0]].summary, frame["status"].to_numpy()
                is_first = ~flags(frame["is_repeat"])
                is_claim = is_first & flags(frame["is_claim"])
                summary.kept += int(is_first.sum())
                summary.pending += int((is_claim & ~flags(frame["checked"]) & (status <= REPEAT)).sum())
                summary.excluded += int((is_claim & (status == EXCLUDED)).sum())


def _check_limits(file: str, segments: int, versions: int) -> None:
    if segments > limits.SEGMENTS:
        raise TooLarge(
            f"{file} is over the limit of {limits.SEGMENTS:,} agent and class pairs. "
            "Is an id being taken as either? Choose with --map or --agent; --map class= takes none."
        )
    if versions > limits.VERSIONS:
        raise TooLarge(
            f"{file} is over the limit of {limits.VERSIONS:,} versions of an agent. "
            "Is an id or a time being taken as the version?"
        )


def _similar_names_note(kind: str, found: set[str]) -> list[str]:
    """Return a note on names that differ only in case. They stay separate, which splits the evidence."""
    groups = [
        list(alike) for _, alike in groupby(sorted(sorted(found), key=cells.fold_keyword), cells.fold_keyword)
    ]
    spellings = [" and ".join(map(shown, alike[:3])) for alike in groups if len(alike) > 1]
    return (
        [f"These look alike, but count as different {kind}: {'; '.join(spellings[:5])}."] if spellings else []
    )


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
    sources = [reader.source for reader in intake.readers]
    if any(isinstance(source, Source) and path.resolve() == source.path.resolve() for source in sources):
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
    for file, rejects in groupby(sorted(intake.rejects.items()), lambda reject: reject[0].file):
        reader = intake.readers[file]
        rows = enumerate(reader.table.rows())
        at, row = next(rows)
        for place, why in rejects:
            while at < place.row:
                at, row = next(rows)
            yield [reader.source.label, place.line, why, *map(row.cells.get, columns), *row.surplus]
