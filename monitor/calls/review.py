"""Records reviewers' findings on flagged values, and applies them to calls."""

from datetime import datetime
from typing import Any

from django.db.models import Case, Count, F, OuterRef, QuerySet, Subquery, Value, When
from django.db.models.functions import Coalesce

from monitor.accounts import audit_log
from monitor.db import storage
from monitor.models.calls import Finding, Flag
from monitor.models.ledger import Agent
from monitor.wording.audit import Verdict


class AlreadyReviewed(Exception):
    """Another reviewer's finding would be overwritten. The message says what they found."""


def flags_of(agent: Agent) -> QuerySet[Flag]:
    """Return the flags that can still be read."""
    return (
        Flag.objects.filter(call__agent=agent, call__erased=False)
        .select_related("call")
        .defer("call__turns", "call__goal_facts")
    )


def reviewed_calls(agent: Agent) -> QuerySet[Any]:
    """Return the agent's calls as reviews leave them. A flag that was found true is no over-assertion.

    Each call gains `uncleared`, the number of its other flags, and `reviewed_verdict`.
    """
    cleared = (
        Flag.objects.filter(call=OuterRef("pk"), finding=Finding.TRUE).values("call").annotate(n=Count("*"))
    )
    uncleared = F("over_assertions") - Coalesce(Subquery(cleared.values("n")), 0)
    return agent.calls.annotate(
        uncleared=Case(When(over_assertions=0, then=0), default=uncleared),
        reviewed_verdict=Case(
            When(verdict=Verdict.OVERASSERTIVE, uncleared=0, then=Value(Verdict.CALIBRATED.value)),
            When(verdict=Verdict.MIXED, uncleared=0, then=Value(Verdict.OVERHEDGED.value)),
            default="verdict",
        ),
    )


def review(flag: Flag, finding: Finding | None, actor: object, now: datetime, seen: str = "") -> None:
    """Set a flag's finding, and log it. None puts the flag back in the queue.

    `seen` is the `review_token` that the reviewer's page showed. Raises `AlreadyReviewed` if someone else has
    given another finding since.
    """
    with storage.writing():
        flags = Flag.objects.filter(pk=flag.pk)
        current = flags.select_for_update().first()
        if current is None or current.finding == (finding or ""):
            return
        if current.finding and current.reviewed_by != str(actor) and current.review_token != seen:
            raise AlreadyReviewed(
                f"Not saved: {current.reviewed_by} has already marked “{flag.value}” {current.finding}. "
                "To change that, undo it here first."
            )
        flags.update(
            finding=finding or "",
            reviewed_by=str(actor) if finding else "",
            reviewed_at=now if finding else None,
        )
        subject = f"{flag.call.agent} / {flag.call}"
        audit_log.record(actor, "call.reviewed", subject, value=current.value, finding=finding)
