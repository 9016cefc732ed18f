"""Stores files: every row is checked first, then they are written in short transactions."""

import hashlib
import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from datetime import datetime
from pathlib import Path

from django.utils import timezone

from ingest.files.intake import Intake, Progress, no_progress, read_files, without_copies, write_rejects
from ingest.files.options import Options
from ingest.files.phrasing import printable
from ingest.files.rows.stage import Entry
from ingest.files.source import Source
from ingest.files.summary import Summary
from ingest.loading.stored import Comparison, stored_words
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

BATCH_ROWS = 1_000
DELETIONS = ("agent.deleted", "import.deleted")


@dataclass
class Loaded:
    summaries: list[Summary] = field(default_factory=list)
    loads: list[Load] = field(default_factory=list)
    copies: list[str] = field(default_factory=list)  # a word on each file that was skipped
    rejects: list[str] = field(default_factory=list)

    def lines(self) -> list[str]:
        return [
            *self.copies,
            *(line for summary in self.summaries for line in summary.lines()),
            *self.rejects,
        ]


def load_files(
    sources: Sequence[Source],
    options: Options,
    actor: str,
    progress: Progress = no_progress,
    rejects_path: Path | None = None,
) -> Loaded:
    """Raises `BadInput`, and then has stored nothing. Running it again adds only what is missing."""
    distinct, copies = without_copies(sources)
    digests = {source: _digest_as_read(digest, options) for source, digest in distinct.items()}
    # Files of one source count repeats of a row together, so none of them can be left out.
    sharing = Counter(options.source or source.stem for source in digests)
    for source in [each for each in digests if sharing[options.source or each.stem] == 1]:
        if not options.correct and (earlier := _intact_load(source, digests[source])):
            copies.append(_word_on_copy(source, earlier))
            del digests[source]
    if not digests:
        return Loaded(copies=copies)
    words = stored_words()
    with read_files(list(digests), options, words, progress) as intake:
        Comparison(intake, words, timezone.now()).run(progress)
        rejects = write_rejects(intake, rejects_path)
        summaries = [reader.summary for reader in intake.readers]
        loads = _begin(summaries, list(digests.values()), actor)
        _write(intake, loads, progress)
        _finish(loads, summaries, actor)
    return Loaded(summaries, loads, copies, rejects)


def _digest_as_read(digest: str, options: Options) -> str:
    """The same bytes read another way, such as for another agent, are another load."""
    chosen = {
        name: value
        for name, value in asdict(replace(options, skip_bad=False, correct=False)).items()
        if value
    }
    return hashlib.sha256(json.dumps([digest, chosen], sort_keys=True).encode()).hexdigest()


def _intact_load(source: Source, digest: str) -> Load | None:
    """A finished load of the same bytes, unless it left rows out or its claims have been deleted since."""
    load = Load.objects.filter(digest=digest, finished_at__isnull=False).order_by("pk").last()
    if load is None or load.summary["bad"] or load.segments.count() != load.summary["segments"]:
        return None
    # Rows that it shared with another import go with that one, and no count shows it. Under the same
    # name its rows get the same ids, so reading it again cannot double them.
    deletions = AuditEntry.objects.filter(action__in=DELETIONS, at__gte=load.started_at)
    if replace(source, label=load.source).stem == printable(source.stem) and deletions.exists():
        return None
    remaining = Claim.objects.filter(segment__in=load.segments.all()).count()
    return load if remaining >= load.summary["claims"] else None


def _word_on_copy(source: Source, earlier: Load) -> str:
    return printable(
        f"{source.label}: skipped, since it is identical to {earlier.source}, already loaded on "
        f"{earlier.started_at:%Y-%m-%d at %H:%M} UTC. To load its rows as new, use --source NAME, "
        "or --agent NAME if they have ids."
    )


def _begin(summaries: list[Summary], digests: list[str], actor: str) -> list[Load]:
    """A load that was killed is taken up again, so that its rows with no time still share one."""
    now = timezone.now()
    with storage.writing():
        unfinished = {load.digest: load for load in Load.objects.filter(digest__in=digests, finished_at=None)}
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
                _renew(loads, timezone.now())
        except Rejected as error:
            raise _overtaken(intake, batch, error, done) from error
        done += len(batch)


def _renew(loads: list[Load], now: datetime) -> None:
    """The first file's alerts wait for the last file too."""
    Load.objects.filter(pk__in=[load.pk for load in loads]).update(lease_until=now + Load.LEASE)


def _overtaken(intake: Intake, batch: list[Entry], error: Rejected, done: int) -> BadInput:
    problem = error.problems[0]
    place = batch[problem.index or 0].place
    return BadInput(
        f"{intake.readers[place.file].source.label}, line {place.line}: {problem.message} Something else "
        f"wrote it during this load, which stopped after {done:,} rows. Run it again to see what is left."
    )


def _finish(loads: list[Load], summaries: list[Summary], actor: str) -> None:
    now = timezone.now()
    with storage.writing():
        for load, summary in zip(loads, summaries, strict=True):
            segment_ids = list(load.segments.values_list("pk", flat=True))
            load.finished_at = now
            load.summary = summary.counts | {
                "segments": len(segment_ids),
                "claims": summary.kept - summary.waiting,
                "remarks": [printable(remark) for remark in summary.remarks()],
            }
            load.save(update_fields=["finished_at", "summary"])
            freshness.mark_stale(segment_ids, now)
            audit_log.record(
                actor, "import.loaded", load, **summary.counts, outcomes=summary.outcomes_updated
            )
