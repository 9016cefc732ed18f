"""Settles the entries that share an id: keeps any new outcome, and rejects a contradiction.

Most entries have an id of their own and never come here, so this goes one entry at a time.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

import polars as pl

from ingest.files.columns import names
from ingest.files.formats.table import Row
from ingest.files.phrasing import flag
from ingest.files.rows.reader import Reader
from ingest.files.rows.stage import Draft, Entry, Place, Record, frame_of, history_of, results_of
from ingest.files.rows.versions import Holder, Holders, choose_id, qualify
from ingest.files.values import cells
from ingest.files.values.parsing import BadRow
from ingest.schemas import ExportedClaim
from ingest.write import precedence
from monitor.core import limits

Key = tuple[str, str]
Held = dict[Key, list[tuple[Entry, Record]]]
# Entries can only meet if they have the same hash. An id and that id with a version added always do.
MEETING = pl.concat_str(
    "agent", pl.col("id").str.splitn("@", 2).struct[0].str.head(limits.NAME_CHARS // 2), separator="\x00"
).hash()


class Repeats:
    def __init__(
        self, readers: Sequence[Reader], stored: Holders, reject: Callable[[Place, BadRow], None]
    ) -> None:
        self._readers, self._stored, self._reject = readers, stored, reject
        self._id_suggestions: dict[int, str] = {}

    def settle(self, entries: list[Entry]) -> pl.DataFrame:
        """Return the entries to keep, of some in row order that include all which any of them may meet."""
        held: Held = defaultdict(list)
        for entry in entries:
            record = entry.draft.validated()
            version = record.version if isinstance(record, ExportedClaim) else entry.draft.claim_version
            if version is not None:
                entry, record = self._with_stored_id(entry, record, version, held)
            if earlier := held[record.agent or "", record.id or ""]:
                self._add_repeat(earlier, entry, record)
            else:
                earlier.append((entry, record))
        return frame_of(list(_with_histories(held)))

    def _with_stored_id(self, entry: Entry, record: Record, version: str, held: Held) -> tuple[Entry, Record]:
        """Give an entry that has a version the id under which that version's claim is stored."""
        agent, own_id = record.agent or "", record.id or ""
        holders = self._holders(agent, [own_id, qualify(own_id, version)], held)
        stored_id = choose_id(own_id, version, entry.draft.kind == "claim", holders)
        if stored_id == own_id:
            return entry, record
        summary = self._readers[entry.place.file].summary
        summary.qualified += 1
        summary.first_qualified = summary.first_qualified or stored_id
        draft = Draft(entry.draft.kind, entry.draft.fields | {"id": stored_id})
        return replace(entry, draft=draft), draft.validated()

    def _holders(self, agent: str, ids: list[str], held: Held) -> Mapping[str, Holder]:
        """Return what holds each id, stored or staged. The first claim comes before any outcome."""
        holders = dict(self._stored(agent, ids))
        for each in ids:
            for _, record in held.get((agent, each), ()):
                if not holders.setdefault(each, Holder(None, False)).is_claim and isinstance(
                    record, ExportedClaim
                ):
                    holders[each] = Holder(record.version, True)
        return holders

    def _add_repeat(self, earlier: list[tuple[Entry, Record]], entry: Entry, record: Record) -> None:
        reader, before = self._readers[entry.place.file], [each for _, each in earlier]
        conflict = find_conflict(before, record)
        if conflict == "outcome" and reader.options.correct and not entry.draft.fields.get("checked_at"):
            # Only the last outcome is kept, or each run would store the change as a new correction.
            earlier[:] = [_without_outcome(each) for each, _ in earlier if each.draft.kind == "claim"]
        elif conflict:
            self._reject(
                entry.place, self._conflict_error(earlier[0][0].place, entry.place, record, conflict)
            )
            return
        had_results = [result for each in before for result in results_of(each)]
        is_first_claim = entry.draft.kind == "claim" and not any(
            isinstance(each, ExportedClaim) for each in before
        )
        if conflict or is_first_claim or any(each not in had_results for each in results_of(record)):
            earlier.append((replace(entry, is_repeat=bool(earlier) and not is_first_claim), record))
        reader.summary.repeated_in_file += not is_first_claim

    def _conflict_error(self, first: Place, place: Place, record: Record, conflict: str) -> BadRow:
        reader, first_reader = self._readers[place.file], self._readers[first.file]
        # Finding a row means reading up to it again, so the advice is worked out once.
        if place.file not in self._id_suggestions:
            rows = first_reader.table.row(first.row), reader.table.row(place.row)
            self._id_suggestions[place.file] = suggest_id_flag(reader, *rows)
        where = "" if first.file == place.file else f" of {first_reader.source.label}"
        correct = "If the later outcome is the right one, use --correct. " if conflict == "outcome" else ""
        return BadRow(
            f"line {first.line}{where} has this id too, with another {conflict}. {correct}"
            f"If they are separate claims, join columns with {self._id_suggestions[place.file]}",
            reader.layout.spec("id") or "id",
            record.id,
        )


def _with_histories(held: Held) -> Iterator[tuple[Entry, Record, list[precedence.Result]]]:
    for same in held.values():
        history = history_of(record for _, record in same)
        yield from ((entry, record, history) for entry, record in same)


def _without_outcome(entry: Entry) -> tuple[Entry, Record]:
    dropped = (*names.OUTCOME_FIELDS, "history")
    draft = Draft("claim", {name: value for name, value in entry.draft.fields.items() if name not in dropped})
    return replace(entry, draft=draft), draft.validated()


def find_conflict(earlier: Sequence[Record], record: Record) -> str | None:
    """Return the field in which a record contradicts the earlier ones, or None."""
    first = next((each for each in earlier if isinstance(each, ExportedClaim)), None)
    if first and isinstance(record, ExportedClaim):
        if first.segment_class != record.segment_class:
            return "class"
        if record.version not in (None, first.version):
            return "version"
        same_word = first.stated_word and first.stated_word == record.stated_word
        if first.confidence != record.confidence and not same_word:
            return "confidence"
    try:
        history_of([*earlier, record])
    except precedence.Tie:
        return "outcome"
    return None


def suggest_id_flag(reader: Reader, first: Row, second: Row) -> str:
    """Suggest a `--map id=` flag that would give two rows different ids."""
    layout = reader.layout
    scored = {column for name in ("confidence", *names.OUTCOME_FIELDS) for column in layout.columns_for(name)}
    differing = [
        column
        for column in [*layout.columns_for("class"), *reader.table.columns]
        if column not in scored
        and cells.canonicalize(first.cells.get(column) or "")
        != cells.canonicalize(second.cells.get(column) or "")
    ]
    if not differing or not layout.columns_for("id"):
        return "--map id=A+B, or do without ids: --map id="
    if not layout.spec("version") and (found := names.candidates("version", differing)):
        return f"--map id=A+B or, for two versions of the agent, use {flag('--map', f'version={found[0]}')}"
    joined = "+".join([*layout.columns_for("id"), differing[0]])
    return f"--map id=A+B, here perhaps {flag('--map', f'id={joined}')}"
