"""Loads files into the database: validates every row first, then writes in short transactions."""

import hashlib
import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from datetime import datetime
from pathlib import Path
from typing import Any

from django.utils import timezone

from ingest.files.intake import Intake, drop_copies, read_files, write_rejects
from ingest.files.options import Options
from ingest.files.phrasing import printable
from ingest.files.progress import Progress, no_progress
from ingest.files.rows.stage import Entry
from ingest.files.source import Source
from ingest.files.summary import Summary
from ingest.loading import choices
from ingest.loading.copies import refuse_copies
from ingest.loading.review import Review, review_files
from ingest.loading.stored import Comparison, stored_holders, stored_words
from ingest.origin import Origin
from ingest.record import record_claims, record_outcomes
from ingest.schemas import ExportedClaim
from monitor.accounts import audit_log
from monitor.claims import freshness
from monitor.core.errors import BadInput, Rejected
from monitor.db import storage
from monitor.db.pacing import Pacer
from monitor.models.access import AuditEntry
from monitor.models.ledger import Claim, Load
from monitor.models.visibility import visible

BATCH_ROWS = 1_000
DELETIONS = ("agent.deleted", "import.deleted")


@dataclass
class Loaded:
    summaries: list[Summary] = field(default_factory=list)
    loads: list[Load] = field(default_factory=list)
    copies: list[str] = field(default_factory=list)  # a note on each file that was skipped
    rejects: list[str] = field(default_factory=list)

    def lines(self) -> list[str]:
        return [
            *self.copies,
            *(line for summary in self.summaries for line in summary.lines()),
            *self.rejects,
        ]


@dataclass
class Plan:
    """Files that were read and compared with the database. With nothing to load, it has no `intake`."""

    copies: list[str]
    intake: Intake | None = None
    reviews: list[Review] = field(default_factory=list)
    sources: list[Source] = field(default_factory=list)
    digests: list[str] = field(default_factory=list)
    contents: list[str] = field(default_factory=list)  # the digests, as if no version had been given

    def lines(self) -> list[str]:
        lines = list(self.copies)
        for reader, review in zip(self.intake.readers if self.intake else [], self.reviews, strict=True):
            remarks = [f"Against what is stored: {review.counts}.", review.warning, review.id_offer]
            lines += [*reader.summary.lines(), *(f"  {each}" for each in remarks if each)]
        bad_rows = self.intake.first_bad_rows() if self.intake else []
        return [*lines, "Would leave out:", *bad_rows] if bad_rows else lines


def plan_load(sources: Sequence[Source], options: Options, progress: Progress = no_progress) -> Plan:
    """Read the files, and work out what storing them would add. Raises `BadInput` for a bad file or row."""
    distinct, copies = drop_copies(sources)
    digests = {source: _digest_with_options(digest, options) for source, digest in distinct.items()}
    # Files of one source count repeats of a row together, so none of them can be left out.
    sharing = Counter(options.source or source.stem for source in digests)
    for source in [each for each in digests if sharing[options.source or each.stem] == 1]:
        if not options.correct and (earlier := _find_intact_load(source, digests[source])):
            copies.append(_already_loaded_note(source, earlier))
            del digests[source]
    if not digests:
        return Plan(copies)
    words = stored_words()
    intake = read_files(list(digests), options, words, progress, stored_holders())
    comparison = Comparison(intake, words, timezone.now())
    comparison.run(progress)
    intake.raise_if_unusable()
    contents = [_digest_with_options(distinct[source], _without_version(options)) for source in digests]
    if not options.allow_copy:
        refuse_copies(intake, list(digests.values()), contents)
    reviews = review_files(intake, comparison.known)
    return Plan(copies, intake, reviews, list(digests), list(digests.values()), contents)


def store(
    plan: Plan, actor: str, progress: Progress = no_progress, rejects_path: Path | None = None
) -> Loaded:
    """Store the files' claims. Planning and storing them again adds only what is missing."""
    if (intake := plan.intake) is None:
        return Loaded(copies=plan.copies)
    rejects = write_rejects(intake, rejects_path)
    summaries = [reader.summary for reader in intake.readers]
    for summary, review in zip(summaries, plan.reviews, strict=True):
        if review.id_offer:
            summary.notes.append(f"{review.id_offer} To change to that, delete this import first.")
    loads = _begin(summaries, plan.digests, actor)
    _write(intake, loads, progress)
    chosen = [choices.to_summary(source, intake.options) for source in plan.sources]
    _finish(loads, summaries, plan.contents, chosen, actor)
    return Loaded(summaries, loads, plan.copies, rejects)


def _digest_with_options(digest: str, options: Options) -> str:
    """Hash the file with its options, so the same bytes for another agent count as another load."""
    chosen = {
        name: value
        for name, value in asdict(replace(options, skip_bad=False, correct=False, allow_copy=False)).items()
        if value
    }
    return hashlib.sha256(json.dumps([digest, chosen], sort_keys=True).encode()).hexdigest()


def _without_version(options: Options) -> Options:
    mapping = {name: spec for name, spec in options.mapping.items() if name != "version"}
    return replace(options, version=None, mapping=mapping)


def _find_intact_load(source: Source, digest: str) -> Load | None:
    """Find a finished load of the same bytes that left no rows out and has had no claims deleted."""
    load = visible(Load.objects).filter(digest=digest, finished_at__isnull=False).order_by("pk").last()
    if load is None or load.summary["bad"] or load.segments.count() != load.summary["segments"]:
        return None
    # Its outcomes wait as id@version, and their claims may have come since under the plain id.
    if "versions" in load.summary and load.outcomes.filter(waiting=True).exists():
        return None
    # Deleting another import also deletes the rows it shared with this one, which the counts cannot show.
    # So read the file again: under the same name its rows get the same ids, and cannot be doubled.
    deletions = visible(AuditEntry.objects).filter(action__in=DELETIONS, at__gte=load.started_at)
    if replace(source, label=load.source).stem == printable(source.stem) and deletions.exists():
        return None
    remaining = Claim.objects.filter(segment__in=load.segments.all()).count()
    return load if remaining >= load.summary["claims"] else None


def _already_loaded_note(source: Source, earlier: Load) -> str:
    return printable(
        f"{source.label}: skipped, since it is identical to {earlier.source}, already loaded on "
        f"{earlier.started_at:%Y-%m-%d at %H:%M} UTC. To load its rows as new, use --source NAME, "
        "or --agent NAME if they have ids."
    )


def _begin(summaries: list[Summary], digests: list[str], actor: str) -> list[Load]:
    """Create a `Load` for each file, or resume an unfinished one so that its undated rows share a time."""
    now = timezone.now()
    with storage.writing():
        unfinished = {
            load.digest: load for load in visible(Load.objects).filter(digest__in=digests, finished_at=None)
        }
        started_at = min((load.started_at for load in unfinished.values()), default=now)
        return [
            unfinished.get(digest)
            or Load.objects.create(
                source=printable(Path(summary.file).name), digest=digest, actor=actor, started_at=started_at
            )
            for summary, digest in zip(summaries, digests, strict=True)
        ]


def _write(intake: Intake, loads: list[Load], progress: Progress) -> None:
    done, total = 0, len(intake.stage)
    pacer = Pacer()
    for batch in intake.stage.batches(BATCH_ROWS):
        progress("Storing", done, total)
        records = [entry.draft.validated() for entry in batch]
        file = batch[0].place.file
        origin = Origin(f"file {loads[file].source}", corrects=intake.options.correct, load=loads[file])
        try:
            with pacer.writing():
                if batch[0].draft.kind == "claim":
                    record_claims([each for each in records if isinstance(each, ExportedClaim)], origin)
                else:
                    outcomes = [each for each in records if not isinstance(each, ExportedClaim)]
                    intake.readers[file].summary.waiting += record_outcomes(outcomes, origin).waiting
                _renew_leases(loads, timezone.now())
        except Rejected as error:
            raise _concurrent_write_error(intake, batch, error, done) from error
        done += len(batch)


def _renew_leases(loads: list[Load], now: datetime) -> None:
    """Extend every file's lease, so that the first file's alerts also wait for the last file."""
    Load.objects.filter(pk__in=[load.pk for load in loads]).update(lease_until=now + Load.LEASE)


def _concurrent_write_error(intake: Intake, batch: list[Entry], error: Rejected, done: int) -> BadInput:
    problem = error.problems[0]
    place = batch[problem.index or 0].place
    return BadInput(
        f"{intake.readers[place.file].source.label}, line {place.line}: {problem.message} Something else "
        f"wrote it during this load, which stopped after {done:,} rows. Run it again to see what is left."
    )


def _finish(
    loads: list[Load], summaries: list[Summary], contents: list[str], chosen: list[dict[str, Any]], actor: str
) -> None:
    now = timezone.now()
    with storage.writing():
        for load, summary, content, choice in zip(loads, summaries, contents, chosen, strict=True):
            segment_ids = list(load.segments.values_list("pk", flat=True))
            load.finished_at = now
            load.summary = (
                summary.counts
                | choice
                | {
                    "segments": len(segment_ids),
                    "claims": summary.kept - summary.waiting,
                    "remarks": [printable(remark) for remark in summary.remarks()],
                }
            )
            if summary.versions:
                load.summary |= {"versions": sorted(summary.versions), "content": content}
            load.save(update_fields=["finished_at", "summary"])
            freshness.mark_stale(segment_ids, now)
            audit_log.record(
                actor, "import.loaded", load, **summary.counts, outcomes=summary.outcomes_updated
            )
