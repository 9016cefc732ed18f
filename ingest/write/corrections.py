"""Writes corrected outcomes to the audit log, whichever way they came."""

from collections import defaultdict
from collections.abc import Mapping

from ingest.write.claim_rows import StoredClaim
from ingest.write.histories import Histories, Key
from monitor.accounts import audit_log
from monitor.models.ledger import Agent

# Each claim's own history has the rest.
LISTED_CLAIMS = 20


def log_corrections(changed: Mapping[Key, StoredClaim], histories: Histories) -> None:
    """Write one entry for each agent with a correction. A batch with none costs no query."""
    if histories.origin.load:  # an import makes one entry for all of its batches
        return
    by_agent: defaultdict[int, list[str]] = defaultdict(list)
    for (agent_id, claim_id), claim in changed.items():
        counting = None if claim.outcome is None else histories.effective((agent_id, claim_id))
        if counting and counting.value != claim.outcome:
            by_agent[agent_id].append(
                f"{claim_id}: {_format_outcome(claim.outcome)} to {_format_outcome(counting.value)}"
            )
    for agent in Agent.objects.filter(pk__in=by_agent) if by_agent else ():
        lines = by_agent[agent.pk]
        sender = histories.origin.sent_by
        audit_log.record(sender, "outcome.corrected", agent, count=len(lines), claims=lines[:LISTED_CLAIMS])


def _format_outcome(value: float | None) -> str:
    return "not checked" if value is None else {1.0: "held", 0.0: "failed"}.get(value, f"{value:g}")
