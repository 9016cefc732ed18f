"""Erases given claims, or only their text, at somebody's request."""

from collections.abc import Collection
from dataclasses import dataclass

from django.db.models import Value
from django.db.models.functions import Concat, Left, Length
from django.utils import timezone

from ingest.housekeeping import invalidation, text
from ingest.housekeeping.deletion import Deletion
from ingest.loading import uploads
from monitor.accounts import audit_log
from monitor.core import limits
from monitor.core.errors import NotFound, TooLarge
from monitor.db import storage
from monitor.models.calls import Call
from monitor.models.erasures import Erasure
from monitor.models.ledger import Agent, Claim, Outcome
from monitor.reporting import phrases

DELETED = "Some claims were erased, and no longer count."


@dataclass(frozen=True)
class Erased:
    """How many claims lost their text, or were deleted. An id that was deleted before counts as neither.

    `other_versions` are the ids of the same rows in other versions, which still have their text.
    """

    text_erased: int
    deleted: int
    other_versions: list[str]


def check_ids(agent: Agent, ids: Collection[str]) -> None:
    """Refuse an id that names nothing, since a typo must not pass for an erasure."""
    if len(ids) > limits.ERASED_IDS:
        raise TooLarge(f"At most {limits.ERASED_IDS} ids can be erased at a time.")
    keys = [(agent.pk, each) for each in ids]
    found = (storage.find_rows(model, ["external_id"], keys) for model in (Claim, Outcome, Call, Erasure))
    if unknown := sorted(set(ids) - {each for rows in found for (each,) in rows}):
        more = f", nor {phrases.count(len(unknown) - 1, 'other')}" if len(unknown) > 1 else ""
        raise NotFound(f"{agent} has no claim with the id {unknown[0]!r}{more}. Nothing was erased.")


def erase(agent: Agent, ids: Collection[str], actor: object, *, text_only: bool = False) -> Erased:
    """Erase the text under these ids and, unless `text_only`, delete their claims, outcomes and calls."""
    with storage.writing():
        invalidation.lock_agents([agent.pk])
        check_ids(agent, ids)
        claims = agent.claims.filter(external_id__in=ids)
        count = claims.count()
        text.erase_text(agent, ids)
        # Apart from the claim, which may yet be deleted with its import and loaded again.
        text.remember_erased(agent, ids)
        twins = _in_other_versions(agent, ids)
        if not text_only:
            agent.calls.filter(external_id__in=ids).delete()
            agent.outcomes.filter(external_id__in=ids).delete()
            deletion = Deletion(actor, DELETED, {agent.pk})
            deletion.delete_claims(claims)
            deletion.remove_empty_versions(timezone.now())
            invalidation.resume(deletion.suspended, timezone.now())
        audit_log.record(
            actor, "claims.text_erased" if text_only else "claims.deleted", agent, ids=sorted(ids)
        )
    # Which of them hold these rows is not known.
    uploads.discard_idle(timezone.now())
    storage.purge_deleted()
    return Erased(count, 0, twins) if text_only else Erased(0, count, twins)


def _in_other_versions(agent: Agent, ids: Collection[str]) -> list[str]:
    """Return the ids under which a load stored the same rows again, for other versions: `id@version`."""
    classes = agent.segments.filter(has_versions=True, class_name__isnull=False)
    loaded = Claim.objects.filter(
        segment__in=classes, version__isnull=False, load__isnull=False, erased__isnull=True
    )
    twins = loaded.alias(given=Left("external_id", Length("external_id") - Length("version") - 1)).filter(
        given__in=ids, external_id__endswith=Concat(Value("@"), "version")
    )
    return sorted(twins.values_list("external_id", flat=True))
