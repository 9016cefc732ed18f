"""Records an outcome that a signed-in person sets, corrects or takes back."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db.models import Exists, OuterRef, Q, QuerySet

from ingest.origin import Origin
from ingest.record import record_outcomes, withdraw_outcomes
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

# For this long a person may take their own outcome back. After it, a result can only be corrected.
UNDO_FOR = timedelta(days=1)


@dataclass(frozen=True)
class ManualOutcome:
    """What the person entered. `seen` is what `last_seen` gave for the page that they submitted."""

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


def last_seen(claim: Claim) -> int:
    """Return the id of the latest outcome that a person must have seen before saving, or 0."""
    return _shown(claim).values_list("pk", flat=True).first() or 0


def _shown(claim: Claim) -> QuerySet[Outcome]:
    """A reviewer is shown no complaint."""
    return history(claim) if claim.sample_rank is None else _reviews(claim)


def undoable(claim: Claim, person: User, now: datetime) -> QuerySet[Outcome]:
    """Return the person's own recent outcomes, unless someone else has given one since."""
    own = Q(sent_by=str(person), load=None, received_at__gt=now - UNDO_FOR)
    theirs = _shown(claim).exclude(own).values_list("pk", flat=True).first() or 0
    return history(claim).filter(own, pk__gt=theirs)


def draft_reason(claim: Claim, person: User) -> str:
    """Return the reason that the person saved before choosing a result."""
    drafts = _drafts(claim, person) if outcome_to_replace(claim, person) is None else notes(claim).none()
    return drafts.values_list("reason", flat=True).first() or ""


def _drafts(claim: Claim, person: User) -> QuerySet[ClaimNote]:
    return notes(claim).filter(sent_by=str(person))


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
        _require_seen(claim, given.seen, person)
        if current and current.value is not None and given.outcome is None:
            _withdraw(claim, person, now)
            current, volunteered = outcome_to_replace(claim, person), is_hand_picked(claim, person)
        corrects = current is not None and current.value is not None
        if corrects and given.outcome is None:
            raise BadInput("This claim has a result, and “could not check” never replaces one.")
        if current is None:  # the outcome takes the reason with it
            _drafts(claim, person).filter(reason=given.reason).delete()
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


def undo(claim: Claim, seen: int, person: User, now: datetime) -> None:
    """Take back the person's own recent outcomes, as if they had never been given. Raises `BadInput`."""
    with storage.writing():
        registry.lock_agents({claim.agent.name})
        _require_seen(claim, seen, person)
        # With none at all, it was undone a moment ago.
        if not _withdraw(claim, person, now) and outcome_to_replace(claim, person):
            raise BadInput("You can take back only an outcome that you gave in the last day.")


def save_reason(claim: Claim, reason: str, person: User, now: datetime) -> None:
    """Keep the reason for a claim that has no result yet. The form offers it again, with the results."""
    with storage.writing():
        registry.lock_agents({claim.agent.name})
        if reason and claim.erased is None and not _drafts(claim, person).filter(reason=reason).exists():
            claim.agent.claim_notes.create(
                external_id=claim.external_id, received_at=now, sent_by=str(person), reason=reason
            )


def _require_seen(claim: Claim, seen: int, person: User) -> None:
    """The person's own are no news to them: those come from a second key, or from going Back."""
    if _shown(claim).filter(pk__gt=seen).exclude(sent_by=str(person)).exists():
        raise BadInput("Another outcome came in after you opened this page. Read it, then save again.")


def _withdraw(claim: Claim, person: User, now: datetime) -> bool:
    own = undoable(claim, person, now)
    if values := list(own.values_list("value", flat=True)):
        withdraw_outcomes(own, Origin(sent_by=str(person)), now)
        subject = f"{claim.agent.name} / {claim.external_id}"
        audit_log.record(person, "outcome.withdrawn", subject, outcomes=values)
    return bool(values)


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
