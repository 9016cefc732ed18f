"""Compares staged rows with the database, before anything is written."""

from array import array
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache

from django.db import transaction

from ingest.files.intake import Intake, Words
from ingest.files.progress import Progress
from ingest.files.rows.reader import Reader
from ingest.files.rows.stage import Entry, Record
from ingest.files.rows.versions import Holder, Holders
from ingest.files.values.parsing import BadRow
from ingest.origin import Origin
from ingest.schemas import ExportedClaim
from ingest.write import claim_rows, registry
from ingest.write.claim_rows import Statement, StoredClaim
from ingest.write.erased import find_erased
from ingest.write.histories import Histories
from monitor.claims.policies import policies_for
from monitor.core import limits
from monitor.core.errors import TooLarge
from monitor.core.values import shown
from monitor.db import storage
from monitor.models.ledger import Agent, Claim, Load, Outcome
from monitor.models.visibility import visible, visible_segments

BATCH_ROWS = 2_000


def stored_words() -> Words:
    """Return a lookup of each segment's confidence words, also for one that the load has yet to create."""

    @cache
    def words(agent: str, class_name: str) -> Mapping[str, float]:
        with storage.writing():
            pair = (registry.lock_agents({agent})[agent], class_name)
            segment = registry.find_segments({pair})[pair]
            found = policies_for([segment])[segment.pk].words
            transaction.set_rollback(True)
        return found

    return words


def stored_holders() -> Holders:
    """Return a lookup of the stored claims, and waiting outcomes, that hold an agent's ids."""

    @cache
    def find_agent(name: str) -> tuple[int | None, bool]:
        pk = visible(Agent.objects).filter(name=name).values_list("pk", flat=True).first()
        return pk, visible(Outcome.objects).filter(agent__name=name, waiting=True).exists()

    @cache
    def version_of(load_id: int | None) -> str | None:
        """An outcome has no version, but its file may have had. "" stands for one of several."""
        summary = (
            visible(Load.objects).filter(pk=load_id).values_list("summary", flat=True).first()
            if load_id
            else {}
        )
        versions = (summary or {}).get("versions", [None])
        return versions[0] if len(versions) == 1 else ""

    def holders(agent: str, ids: Sequence[str]) -> Mapping[str, Holder]:
        pk, has_waiting = find_agent(agent)
        keys = [(pk, each) for each in ids] if pk else []
        outcomes = storage.find_rows(Outcome, ["external_id", "load_id"], keys if has_waiting else [])
        claims = storage.find_rows(Claim, ["external_id", "version"], keys)
        return {each: Holder(version_of(load_id), False) for each, load_id in outcomes} | {
            each: Holder(version, True) for each, version in claims
        }

    return holders


@dataclass
class Known:
    """The staged rows that have a stored claim's id: their numbers, and those claims' keys by import."""

    entries: "array[int]" = field(default_factory=lambda: array("q"))
    claims: "defaultdict[int | None, array[int]]" = field(
        default_factory=lambda: defaultdict(lambda: array("q"))
    )


class Comparison:
    """Rejects the rows that contradict stored claims, and counts those that are already stored."""

    def __init__(self, intake: Intake, words: Words, now: datetime) -> None:
        self.intake, self.words, self.now = intake, words, now
        self.known = Known()
        self.agents = dict(visible(Agent.objects).values_list("name", "pk"))
        classes = visible_segments().classes().values_list("agent__name", "class_name", "pk")
        self.segments = {(agent, name): pk for agent, name, pk in classes}

    def run(self, progress: Progress) -> None:
        if len(self.intake.segments | self.segments.keys()) > limits.SEGMENTS:
            raise TooLarge(
                f"The load would exceed the limit of {limits.SEGMENTS:,} agent and class pairs. "
                "Nothing was stored."
            )
        self._check_version_limit()
        named = {agent for agent, _ in self.intake.segments}
        has_outcomes_alone = any("confidence" not in reader.layout.columns for reader in self.intake.readers)
        if not has_outcomes_alone and not named & self.agents.keys():
            return
        done, total = 0, len(self.intake.stage)
        for batch in self.intake.stage.batches(BATCH_ROWS):
            progress("Comparing", done, total)
            self._compare(batch)
            done += len(batch)

    def _check_version_limit(self) -> None:
        for agent, versions in self.intake.versions.items():
            known = (
                visible_segments(with_versions=True)
                .wholes()
                .filter(agent__name=agent)
                .exclude(agent_version=None)
            )
            if len(versions.union(known.values_list("agent_version", flat=True))) > limits.VERSIONS:
                raise TooLarge(
                    f"The load would exceed the limit of {limits.VERSIONS:,} versions of an agent. "
                    "Nothing was stored."
                )

    def _compare(self, batch: list[Entry]) -> None:
        reader = self.intake.readers[batch[0].place.file]
        records = [entry.draft.validated() for entry in batch]
        # No agent has the id 0, so nothing is found for a new one.
        keys = [(self.agents.get(record.agent or "", 0), record.id or "") for record in records]
        known = {key for key in keys if key[0]}
        stored = claim_rows.find(known)
        origin = Origin("", corrects=self.intake.options.correct)
        histories = Histories(known, origin, self.now, find_erased(known, stored))
        for entry, record, key in zip(batch, records, keys, strict=True):
            if key not in known:
                continue
            claim, added, ties = stored.get(key), len(histories.added), len(histories.ties)
            if claim:
                self.known.entries.append(entry.number)
                self.known.claims[claim.load_id].append(claim.id)
            for check in record.checks() if isinstance(record, ExportedClaim) else [record]:
                histories.add(key, check, 0)
            conflict = self._find_conflict(claim, record) or (
                "outcome" if len(histories.ties) > ties else None
            )
            if conflict:
                self.intake.withdraw(entry, _conflict_error(reader, entry, conflict, claim))
                continue
            if claim and claim.version and not (reader.summary.versions or entry.is_repeat):
                reader.summary.matched_versions[claim.version] += 1
            adds_outcome = len(histories.added) > added
            reader.summary.outcomes_updated += bool(claim) and adds_outcome
            is_stored = bool(claim) if isinstance(record, ExportedClaim) else not adds_outcome
            reader.summary.already_loaded += is_stored and not entry.is_repeat

    def _find_conflict(self, stored: StoredClaim | None, record: Record) -> str | None:
        if stored is None or not isinstance(record, ExportedClaim):
            return None
        segment, confidence = (record.agent or "", record.segment_class), record.confidence
        if self.segments.get(segment) != stored.segment_id:
            return "class"
        if record.version not in (None, stored.version):
            return "version"
        number = self.words(*segment)[confidence] if isinstance(confidence, str) else confidence
        repeats = stored.statement.is_duplicate(Statement(stored.segment_id, number, record.stated_word))
        return None if repeats else "confidence"


def _conflict_error(reader: Reader, entry: Entry, conflict: str, stored: StoredClaim | None) -> BadRow:
    fields = entry.draft.fields
    if reader.summary.without_id:
        claim, as_new = "this row was loaded before", "--source NAME or --agent NAME"
    else:
        claim, as_new = f"claim {shown(str(fields['id']))} is already stored", "--map id=A+B or --agent NAME"
    correct = "If this one is right, use --correct. " if conflict == "outcome" else ""
    value, other = fields.get(conflict), ""
    if stored and stored.version and not reader.summary.versions:
        other = f" That claim is of version {shown(stored.version)}; for another, use --agent-version V."
    return BadRow(
        f"{claim} with another {conflict}. {correct}If it is a new claim, use {as_new}.{other}",
        reader.layout.spec(conflict) or conflict,
        f"{value:g}" if isinstance(value, float) else None if value is None else str(value),
    )
