"""Refuses a file whose claims are already stored under another version, or under none.

They would count twice in the pooled record, and a version would be certified on results that are not its own.
"""

from collections import Counter
from collections.abc import Sequence

from django.db.models import Q

from ingest.files.intake import Intake
from ingest.files.phrasing import printable
from ingest.files.rows.stage import history_of
from ingest.files.summary import list_versions
from ingest.loading.stored import BATCH_ROWS
from ingest.schemas import ExportedClaim
from ingest.write import claim_rows, precedence
from ingest.write.claim_rows import StoredClaim
from monitor.core.errors import BadInput
from monitor.core.values import shown
from monitor.models.ledger import Agent, Load
from monitor.models.projects import project_flag
from monitor.models.visibility import visible
from monitor.reporting.phrases import count

# Fewer rows than this may agree by chance.
FEWEST_TWINS = 20
THEIR_IMPORTS = "the imports that hold them (`calibsite agent imports` lists all)"
ADVICE = (
    "Nothing was stored, since they would count twice. To move them to this version, first delete {}. "
    "If this version really gave the same results, use --allow-copy."
)


def refuse_copies(intake: Intake, digests: Sequence[str], contents: Sequence[str]) -> None:
    """Raise `BadInput` for a copy. `contents` are the files' digests as if no version had been given."""
    for reader, digest, content in zip(intake.readers, digests, contents, strict=True):
        has_claims = reader.is_jsonl_export or "confidence" in reader.layout.columns
        # An earlier load with this digest was let through, so this one only completes it.
        if (
            not has_claims
            or not reader.summary.counts["new"]
            or visible(Load.objects).filter(digest=digest).exists()
        ):
            continue
        same_bytes = visible(Load.objects).filter(Q(digest=content) | Q(summary__content=content))
        if earlier := same_bytes.filter(segments__isnull=False).order_by("pk").last():
            versions = earlier.summary.get("versions")
            how = f"as version {list_versions(versions)}" if versions else "with no version"
            found = f"is identical to {earlier.source}, whose claims were loaded {how}."
            # The rows that it repeated belong to an import before it.
            alone = f"import {earlier.pk} (`calibsite agent delete-import {earlier.pk}{project_flag()}`)"
            advice = ADVICE.format(THEIR_IMPORTS if earlier.summary.get("repeated") else alone)
            raise BadInput(printable(f"{reader.source.label} {found} {advice}"))
    if any(reader.summary.qualified for reader in intake.readers):
        _refuse_twins(intake)


def _refuse_twins(intake: Intake) -> None:
    """Refuse a version whose rows only repeat the claims with no version whose ids they have.

    That is a log which was loaded or sent before it named its versions, and may have grown since.
    """
    agents = dict(visible(Agent.objects).values_list("name", "pk"))
    rows, met, twins = Counter[str](), Counter[str](), Counter[str]()
    for batch in intake.stage.batches(BATCH_ROWS):
        records = [entry.draft.validated() for entry in batch if not entry.is_repeat]
        claims = [each for each in records if isinstance(each, ExportedClaim) and each.version]
        keys = [(agents.get(each.agent or "", 0), each.id or "") for each in claims]
        plain_keys = [
            (agent, claim_id.removesuffix(f"@{each.version}"))
            for (agent, claim_id), each in zip(keys, claims, strict=True)
        ]
        stored = claim_rows.find({*keys, *plain_keys})
        for claim, key, plain_key in zip(claims, keys, plain_keys, strict=True):
            version, other = claim.version or "", stored.get(plain_key)
            rows[version] += 1
            if key not in stored and other and other.version is None:
                met[version] += 1
                twins[version] += _is_twin(claim, other)
    for version, n in met.items():
        if twins[version] == n >= min(FEWEST_TWINS, rows[version]):
            raise BadInput(
                f"{count(n, 'row')} of version {shown(version)} are already stored with no version, with the "
                f"same id, confidence and outcome. {ADVICE.format(THEIR_IMPORTS)}"
            )


def _is_twin(claim: ExportedClaim, stored: StoredClaim) -> bool:
    result = precedence.effective(history_of([claim]))
    same_outcome = stored.outcome is None or (result is not None and result.value == stored.outcome)
    return same_outcome and claim.confidence in (stored.confidence, stored.word or stored.confidence)
