"""Records an outcome that a signed-in person sets or corrects."""

from dataclasses import dataclass
from datetime import datetime

from django.db.models import Exists, OuterRef, QuerySet

from ingest.origin import Origin
from ingest.record import record_outcomes
from ingest.schemas import OutcomeIn
from ingest.write import precedence, registry
from monitor.accounts import audit_log
from monitor.claims import handouts, sample
from monitor.claims.segments import of_version
from monitor.claims.series import has_sample
from monitor.core.errors import BadInput
from monitor.core.values import parse_rows
from monitor.db import storage
from monitor.models.access import User
from monitor.models.ledger import Claim, ClaimNote, Outcome, Segment


@dataclass(frozen=True)
class ManualOutcome:
    """What the person entered. `seen` is what `count_seen` gave for the page that they submitted."""

    outcome: float | None
    seen: int
    reason: str = ""
    truth: str | None = None
    parts: dict[str, float] | None = None


def history(claim: Claim) -> QuerySet[Outcome]:
    return Outcome.objects.filter(agent_id=claim.agent_id, external_id=claim.external_id).order_by("-pk")


def notes(claim: Claim) -> QuerySet[ClaimNote]:
    return ClaimNote.objects.filter(agent_id=claim.agent_id, external_id=claim.external_id).order_by("-pk")


def effective_outcome(entries: list[Outcome]) -> Outcome | None:
    results = list(map(_as_result, entries))
    winner = precedence.effective(results)
    return entries[results.index(winner)] if winner else None


def review_of(claim: Claim) -> Outcome | None:
    return effective_outcome(list(_reviews(claim)))


def _reviews(claim: Claim) -> QuerySet[Outcome]:
    return history(claim).filter(independent=True, volunteered=False)


def count_seen(claim: Claim) -> int:
    """Count the outcomes that a person must have seen before saving. A reviewer is shown no complaint."""
    return (history(claim) if claim.sample_rank is None else _reviews(claim)).count()


def is_hand_picked(claim: Claim, person: User) -> bool:
    """Whether the person chose this claim of a sampled class, so that their outcome is volunteered.

    People open the claims that look wrong. Counting those ahead of the rest of the sample would overstate the
    error. A claim that has had its review was reached at random, so anyone may correct it.
    """
    return claim.sample_rank is not None and not (
        _reviews(claim).exists() or handouts.was_handed(claim, person)
    )


def outcome_to_replace(claim: Claim, person: User) -> Outcome | None:
    """Return the outcome that the person's would correct. A review corrects no complaint, nor the reverse."""
    if is_hand_picked(claim, person):
        return effective_outcome(list(history(claim).filter(volunteered=True)))
    if claim.sample_rank is None:
        return effective_outcome(list(history(claim).filter(volunteered=False)))
    return review_of(claim)


def unsampled_pending(segment: Segment | None) -> QuerySet[Claim]:
    """Return the claims that wait for an outcome and were never subject to a draw."""
    ids = list(sample.classes_in(segment).values_list("pk", flat=True))
    pending = Claim.objects.filter(segment__in=ids, status__in=sample.UNREVIEWED)
    pending = pending.filter(of_version(segment)) if segment else pending
    # Without a sample, the index alone answers.
    return pending.filter(sample_rank=None) if has_sample(ids) else pending


def agents_with_unsampled_pending() -> list[str]:
    """Return the names of the active agents that have such a claim. Each class is read only to its first."""
    pending = Claim.objects.filter(segment=OuterRef("pk"), status__in=sample.UNREVIEWED, sample_rank=None)
    classes = sample.classes_in(None).filter(Exists(pending))
    return list(classes.order_by("agent__name").values_list("agent__name", flat=True).distinct())


def explain_losses(entries: list[Outcome]) -> dict[Outcome, str]:
    """Return, for each outcome but the effective one, why it does not count."""
    if (winner := effective_outcome(entries)) is None:
        return {}
    losers = (one for one in entries if one != winner)
    return {one: precedence.explain_loss(_as_result(one), _as_result(winner)) for one in losers}


def record(claim: Claim, given: ManualOutcome, person: User, now: datetime) -> bool:
    """Store the outcome. Raises `BadInput` if a newer one arrived.

    Return False if the claim already had this outcome. Any reason is then kept as a note.
    """
    with storage.writing():
        registry.lock_agents({claim.agent.name})
        current, volunteered = outcome_to_replace(claim, person), is_hand_picked(claim, person)
        if current and current.independent and _has_same_content(current, given):
            _add_note(claim, history(claim)[0], given.reason, str(person), now)
            return False
        if count_seen(claim) != given.seen:
            raise BadInput("Another outcome came in after you opened this page. Read it, then save again.")
        corrects = current is not None and current.value is not None
        if corrects and given.outcome is None:
            raise BadInput("This claim has a result, and “could not check” never replaces one.")
        row = {
            "agent": claim.agent.name,
            "id": claim.external_id,
            "outcome": given.outcome,
            # Dated, so that a scorer's later message joins the history instead of being refused as a tie.
            # A correction is dated by the write path, later than the outcome that it replaces.
            "checked_at": None if corrects else now,
            "checked_by": str(person),
            "reason": given.reason,
            "truth": given.truth,
            "parts": given.parts,
            "volunteered": volunteered,
        }
        record_outcomes(parse_rows(OutcomeIn, [row]), Origin(sent_by=str(person), corrects=True), now)
        # The write path already logs a correction that changes the value.
        if not (corrects and current and current.value != given.outcome):
            subject = f"{claim.agent.name} / {claim.external_id}"
            audit_log.record(person, "outcome.set", subject, outcome=given.outcome)
    return True


def _as_result(entry: Outcome) -> precedence.Result:
    return precedence.Result(
        entry.value,
        entry.independent,
        entry.checked_at,
        received_at=entry.received_at,
        volunteered=entry.volunteered,
    )


def _add_note(claim: Claim, latest: Outcome, reason: str, person: str, now: datetime) -> None:
    """Keep a reason, unless the person gave it with or since the latest outcome, as in a double click."""
    earlier: list[Outcome | ClaimNote] = [latest, *notes(claim).filter(received_at__gte=latest.received_at)]
    if (
        reason
        and claim.erased is None
        and not any((entry.sent_by, entry.reason) == (person, reason) for entry in earlier)
    ):
        claim.agent.claim_notes.create(
            external_id=claim.external_id, received_at=now, sent_by=person, reason=reason
        )


def _has_same_content(entry: Outcome, given: ManualOutcome) -> bool:
    return (entry.value, entry.truth, entry.parts) == (given.outcome, given.truth, given.parts)
