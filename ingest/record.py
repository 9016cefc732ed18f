"""The one write path for claims and outcomes. A batch is all or nothing, and a repeat changes nothing."""

import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from django.utils import timezone

from ingest.origin import Origin
from ingest.schemas import ClaimIn, OutcomeIn
from ingest.write import claim_rows, registry
from ingest.write.claim_rows import NewClaim, Statement, StoredClaim
from ingest.write.corrections import log_corrections
from ingest.write.histories import Histories, Key
from monitor.claims import freshness
from monitor.claims.policies import policies_for
from monitor.core import limits
from monitor.core.errors import Conflict, Forbidden, Problem, Rejected
from monitor.core.times import to_microseconds
from monitor.db import storage
from monitor.models.ledger import Load, Outcome, Segment


@dataclass(frozen=True)
class ClaimsRecorded:
    created: int
    duplicates: int
    ids: list[str]
    new_outcomes: int


@dataclass(frozen=True)
class OutcomesRecorded:
    created: int
    duplicates: int
    # Those, new or repeated, whose claim has not come yet.
    waiting: int


def record_claims(claims: Sequence[ClaimIn], origin: Origin, now: datetime | None = None) -> ClaimsRecorded:
    """Store a batch of claims, with any outcomes that they carry. Raises `Rejected`, storing nothing."""
    now = now or timezone.now()
    names = _agent_names(claims, origin)
    _check_may_send_outcomes(claims, origin)
    ids = [claim.id or _new_id(now) for claim in claims]
    synthetic = {
        name for name, claim in zip(names, claims, strict=True) if origin.synthetic or claim.is_synthetic
    }
    with storage.writing():
        agents = registry.lock_agents(set(names), synthetic)
        keys = [(agents[name], claim_id) for name, claim_id in zip(names, ids, strict=True)]
        stored = claim_rows.find(set(keys))
        # Only a stored claim, or an outcome that waits for one, has a history to read.
        waiting = Outcome.objects.filter(agent__in=agents.values(), waiting=True)
        histories = Histories(set(keys) if len(keys) == 1 or waiting.exists() else stored, origin, now)
        new: dict[Key, NewClaim] = {}
        conflicts = []
        for index, (key, claim, statement) in enumerate(
            zip(keys, claims, _statements(keys, claims), strict=True)
        ):
            first = stored[key].statement if key in stored else new.setdefault(key, (claim, statement))[1]
            if first is not statement and not first.is_duplicate(statement):
                conflicts.append(_id_conflict(index, key, first, statement))
            for check in claim.checks():
                histories.add(key, check, index)
        _raise_if_any(Conflict, conflicts or histories.ties)
        _store(new, stored, histories)
    return ClaimsRecorded(len(new), len(claims) - len(new), ids, len(histories.added))


def record_outcomes(
    outcomes: Sequence[OutcomeIn], origin: Origin, now: datetime | None = None
) -> OutcomesRecorded:
    """Store a batch of outcomes. One with no claim yet waits for it. Raises `Rejected`, storing nothing."""
    now = now or timezone.now()
    names = _agent_names(outcomes, origin)
    with storage.writing():
        agents = registry.lock_agents(set(names))
        keys = [(agents[name], outcome.id) for name, outcome in zip(names, outcomes, strict=True)]
        stored = claim_rows.find(set(keys))
        histories = Histories(set(keys), origin, now)
        for index, (key, outcome) in enumerate(zip(keys, outcomes, strict=True)):
            histories.add(key, outcome, index)
        _raise_if_any(Conflict, histories.ties)
        _store({}, stored, histories)
    created = len(histories.added)
    return OutcomesRecorded(created, len(outcomes) - created, sum(key not in stored for key in keys))


def _store(new: Mapping[Key, NewClaim], stored: Mapping[Key, StoredClaim], histories: Histories) -> None:
    """Write the new claims and outcomes, and mark their segments stale."""
    origin, now = histories.origin, histories.now
    changed = {key: stored[key] for key, _, _ in histories.added if key in stored}
    claim_rows.insert(new, histories)
    results = [(claim, histories.effective(key)) for key, claim in changed.items()]
    claim_rows.update(results, origin, now)
    histories.save(claimed=new.keys() | stored.keys())
    log_corrections(changed, histories)

    touched = {statement.segment_id for _, statement in new.values()}
    touched |= {claim.segment_id for claim in changed.values()}
    revised = {
        claim.segment_id for claim, result in results if result and claim.outcome not in (None, result.value)
    }
    if origin.load:
        revised = touched
        # Duplicates too, so that alerts also wait for a load that is run again after a crash.
        origin.load.segments.add(*touched | {claim.segment_id for claim in stored.values()})
        Load.objects.filter(pk=origin.load.pk).update(lease_until=now + Load.LEASE)
    freshness.mark_stale(touched, now)
    if revised:
        Segment.objects.filter(pk__in=revised).update(revised_at=now)


def _statements(keys: Sequence[Key], claims: Sequence[ClaimIn]) -> list[Statement]:
    """Resolve each claim's segment, and each confidence word's number."""
    pairs = [(agent_id, claim.segment_class) for (agent_id, _), claim in zip(keys, claims, strict=True)]
    segments = registry.find_segments(set(pairs))
    uses_words = any(isinstance(claim.confidence, str) for claim in claims)
    policies = policies_for(list(segments.values())) if uses_words else {}
    segment_ids = {pair: segment.pk for pair, segment in segments.items()}
    statements, unknown = [], []
    for index, (pair, claim) in enumerate(zip(pairs, claims, strict=True)):
        segment_id, confidence = segment_ids[pair], claim.confidence
        if isinstance(confidence, str):
            policy = policies[segment_id]
            if confidence not in policy.words:
                unknown.append(Problem(index, "confidence", policy.unknown_word_message(confidence)))
            confidence = policy.words.get(confidence)
        statements.append(Statement(segment_id, confidence, claim.stated_word))
    _raise_if_any(Rejected, unknown)
    return statements


def _agent_names(rows: Sequence[ClaimIn | OutcomeIn], origin: Origin) -> list[str]:
    names = [row.agent or origin.bound_agent for row in rows]
    missing = "is required, since the key is not bound to an agent."
    _raise_if_any(
        Rejected, [Problem(index, "agent", missing) for index, name in enumerate(names) if not name]
    )
    if bound := origin.bound_agent:
        other = f"this key can write only to the agent {bound!r}."
        _raise_if_any(
            Forbidden, [Problem(index, "agent", other) for index, name in enumerate(names) if name != bound]
        )
    return names


def _check_may_send_outcomes(claims: Sequence[ClaimIn], origin: Origin) -> None:
    if not origin.may_send_outcomes:
        message = "needs a key with the outcomes scope. Leave it out, and have the checker send it."
        _raise_if_any(
            Forbidden,
            [Problem(index, "outcome", message) for index, claim in enumerate(claims) if claim.checks()],
        )


def _id_conflict(index: int, key: Key, first: Statement, second: Statement) -> Problem:
    if first.segment_id != second.segment_id:
        field, difference = "class", "in another class"
    else:
        stated = first.word or ("none" if first.confidence is None else f"{first.confidence:g}")
        field, difference = "confidence", f"with confidence {stated}"
    message = f"id {key[1]!r} is already a claim {difference}. The first stays; give a new claim a new id."
    return Problem(index, field, message)


def _raise_if_any(kind: type[Rejected], problems: Sequence[Problem]) -> None:
    if problems:
        raise kind(problems[: limits.LISTED_PROBLEMS])


def _new_id(now: datetime) -> str:
    """Generate an id that starts with the time, so that new ids sit together in the index."""
    return f"{to_microseconds(now):014x}{secrets.token_hex(9)}"
