"""The one write path for claims and outcomes. A batch is all or nothing, and a repeat changes nothing."""

import secrets
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from operator import attrgetter

from django.db.models import Exists, OuterRef, QuerySet
from django.utils import timezone

from ingest.origin import Origin
from ingest.schemas import ClaimIn, OutcomeIn
from ingest.write import cases, claim_rows, draws, news, registry
from ingest.write.claim_rows import NewClaim, Statement, StoredClaim
from ingest.write.corrections import log_corrections
from ingest.write.erased import claim_without_text, find_erased
from ingest.write.histories import Histories, Key
from monitor.claims import freshness
from monitor.claims.policies import Policy, policies_for
from monitor.core import limits
from monitor.core.errors import Conflict, Forbidden, Problem, Rejected
from monitor.core.times import to_microseconds
from monitor.db import storage
from monitor.db.compiled import compiled
from monitor.models.erasures import Erasure
from monitor.models.ledger import Agent, Load, Outcome, Segment, Status
from monitor.stats.series import tiebreak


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
    # Those that were stored, but lost to another outcome of their claim.
    outranked: int = 0


def record_claims(claims: Sequence[ClaimIn], origin: Origin, now: datetime | None = None) -> ClaimsRecorded:
    """Store a batch of claims, with any outcomes that they carry. Raises `Rejected`, storing nothing."""
    now = now or timezone.now()
    with storage.writing():
        return write_claims(claims, origin, now)


def write_claims(claims: Sequence[ClaimIn], origin: Origin, now: datetime) -> ClaimsRecorded:
    """As `record_claims`, in the caller's own transaction, which must be rolled back if this raises."""
    names = _agent_names(claims, origin)
    _check_may_send_outcomes(claims, origin)
    ids = [claim.id or _new_id(now) for claim in claims]
    synthetic = {
        name for name, claim in zip(names, claims, strict=True) if origin.synthetic or claim.is_synthetic
    }
    agents = registry.lock_agents(set(names), synthetic)
    keys = [(agents[name], claim_id) for name, claim_id in zip(names, ids, strict=True)]
    stored = claim_rows.find(set(keys))
    leftovers = _leftovers(list(agents.values()))
    erased = find_erased(set(keys) if any(erasures for _, erasures in leftovers) else (), stored)
    # Only a stored claim, or an outcome that waits for one, has a history to read.
    may_wait = any(waiting for waiting, _ in leftovers)
    histories = Histories(set(keys) if may_wait else stored, origin, now, erased)
    statements, policies = _statements(keys, claims)
    new: dict[Key, NewClaim] = {}
    conflicts = []
    for index, (key, claim, statement) in enumerate(zip(keys, claims, statements, strict=True)):
        first = (stored.get(key) or new.setdefault(key, NewClaim(claim, statement))).statement
        if first is not statement and not first.is_duplicate(statement):
            conflicts.append(_id_conflict(index, key, first, statement))
        for check in claim.checks():
            histories.add(key, check, index)
    _raise_if_any(Conflict, conflicts or histories.ties)

    new |= {key: new[key]._replace(claim=claim_without_text(new[key].claim)) for key in erased & new.keys()}
    displaced = _mark_repeats(new, origin, now)
    _draw_sample(new, policies, origin, now)
    _store(new, stored, histories, displaced)
    if len(new) < len(claims):
        _add_missing_actions(keys, claims, now)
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
        histories = Histories(set(keys), origin, now, find_erased(set(keys), stored))
        for index, (key, outcome) in enumerate(zip(keys, outcomes, strict=True)):
            histories.add(key, outcome, index)
        _raise_if_any(Conflict, histories.ties)
        _store({}, stored, histories, {})
    created = len(histories.added)
    waiting = sum(key not in stored for key in keys)
    return OutcomesRecorded(created, len(outcomes) - created, waiting, histories.count_outranked())


def withdraw_outcomes(outcomes: QuerySet[Outcome], origin: Origin, now: datetime) -> None:
    """Delete outcomes that were given by mistake. Each claim then goes by the rest of its history."""
    with storage.writing():
        registry.lock_agents(set(outcomes.values_list("agent__name", flat=True)))
        stored = claim_rows.find(set(outcomes.values_list("agent", "external_id")))
        outcomes.delete()
        claim_rows.update(stored, Histories(stored, origin, now))
        revised = _segments_of(stored.values(), now)
        freshness.mark_stale(revised, now)
        Segment.with_versions.filter(pk__in=revised).update(revised_at=now)


@compiled
def _leftovers(agent_ids: list[int]) -> QuerySet[Agent, tuple[bool, bool]]:
    """Select whether each agent has outcomes that wait, and ids that were erased. Most have neither."""
    kinds = Outcome.objects.filter(waiting=True), Erasure.objects.all()
    found = (Exists(rows.filter(agent=OuterRef("pk"))) for rows in kinds)
    return Agent.objects.filter(pk__in=agent_ids).values_list(*found)


def _mark_repeats(new: dict[Key, NewClaim], origin: Origin, now: datetime) -> dict[Key, bool]:
    """Mark the new claims that repeat a case. Returns the stored ones that now do, or no longer do."""
    # Which claim counted may have depended on the order of arrival, so an export's word is taken.
    new |= {key: row._replace(is_repeat=True) for key, row in new.items() if row.claim.stored_repeat}
    attempts = [
        cases.Attempt(
            to_microseconds(claim.claimed_at) if claim.claimed_at else claim_rows.default_time(origin, now),
            tiebreak(key[1]),
            key,
            (statement.segment_id, statement.version, claim.case_id),
        )
        for key, (claim, statement, is_repeat, _) in new.items()
        if claim.case_id and not (claim.excluded or is_repeat)
    ]
    if not attempts:
        return {}
    is_export = all(new[one.key].claim.stored_repeat is not None for one in attempts)
    changes = cases.find_changes(
        {one.case for one in attempts},
        min(attempts).time,
        attempts,
        trusted=origin.independent,
        keep_stored=is_export,
    )
    for key in changes.keys() & new.keys():
        new[key] = new[key]._replace(is_repeat=changes.pop(key))
    return changes


def _draw_sample(
    new: dict[Key, NewClaim], policies: Mapping[int, Policy], origin: Origin, now: datetime
) -> None:
    """Give each new live claim of a sampled class its draw. A file's claims keep any that they came with."""
    drawn = {key: draw for key, row in new.items() if (draw := row.claim.stored_draw)}
    if not origin.load and (sampled := {pk for pk, policy in policies.items() if policy.samples}):
        candidates = [
            (key, statement.segment_id, statement.confidence or 0, is_repeat)
            for key, (claim, statement, is_repeat, _) in new.items()
            if statement.segment_id in sampled
            and key not in drawn
            and not (claim.excluded or claim.abstained)
        ]
        drawn |= draws.draw(candidates, policies, now)
    for key, draw in drawn.items():
        new[key] = new[key]._replace(draw=draw)


def _add_missing_actions(keys: Sequence[Key], claims: Sequence[ClaimIn], now: datetime) -> None:
    """Let a duplicate fill in a missing action, as long as the claim has no outcome that could sway it."""
    actions = {key: claim.action for key, claim in zip(keys[::-1], claims[::-1], strict=True) if claim.action}
    missing = {
        key: claim
        for key, claim in claim_rows.find(actions).items()
        if not claim.action and claim.outcome is None
    }
    claim_rows.change(["action"], [(actions[key], claim.id) for key, claim in missing.items()])
    freshness.mark_stale(_segments_of(missing.values(), now), now)


def _store(
    new: Mapping[Key, NewClaim],
    stored: Mapping[Key, StoredClaim],
    histories: Histories,
    displaced: Mapping[Key, bool],
) -> None:
    """Write the new claims and outcomes, and mark their segments stale."""
    origin, now = histories.origin, histories.now
    changed = {key: stored[key] for key, _, _ in histories.added if key in stored}
    claim_rows.insert(new, histories)
    claim_rows.update(changed, histories)
    histories.save(claimed=new.keys() | stored.keys())
    log_corrections(changed, histories)

    statements = [row.statement for row in new.values()]
    corrected = [
        claim
        for key, claim in changed.items()
        if claim.status == Status.RESOLVED
        and (result := histories.effective(key))
        and claim.outcome != result.value
    ]
    revised = _segments_of([*claim_rows.set_repeats(displaced, origin, now), *corrected], now)
    if origin.load:
        revised = _segments_of([*statements, *changed.values()], now)
        # Duplicates too, so that alerts also wait for a load that is run again after a crash.
        origin.load.segments.add(
            *{one.segment_id for one in statements} | {one.segment_id for one in stored.values()}
        )
        Load.objects.filter(pk=origin.load.pk).update(lease_until=now + Load.LEASE)
    news.announce(new, changed, histories, revised)
    if revised:
        Segment.with_versions.filter(pk__in=revised).update(revised_at=now)


def _segments_of(claims: Iterable[Statement | StoredClaim], now: datetime) -> set[int]:
    """Return the ids of the classes that these claims count in: pooled, and for each of their versions."""
    records = dict.fromkeys(map(attrgetter("segment_id", "version"), claims))
    return {pk for pk, _ in records} | set(registry.version_segments(records, now).values())


def _statements(keys: Sequence[Key], claims: Sequence[ClaimIn]) -> tuple[list[Statement], dict[int, Policy]]:
    """Resolve each claim's segment and each confidence word's number. Also returns the segments' policies."""
    pairs = [(agent_id, claim.segment_class) for (agent_id, _), claim in zip(keys, claims, strict=True)]
    segments = registry.find_segments(set(pairs))
    policies = policies_for(segments.values())
    segment_ids = {pair: segment.pk for pair, segment in segments.items()}
    statements, unknown = [], []
    for index, (pair, claim) in enumerate(zip(pairs, claims, strict=True)):
        segment_id, confidence = segment_ids[pair], claim.confidence
        if isinstance(confidence, str):
            policy = policies[segment_id]
            if confidence not in policy.words:
                unknown.append(Problem(index, "confidence", policy.unknown_word_message(confidence)))
            confidence = policy.words.get(confidence)
        statements.append(Statement(segment_id, confidence, claim.stated_word, claim.version))
    _raise_if_any(Rejected, unknown)
    return statements, policies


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
    elif second.version not in (None, first.version):
        owner = "with no version" if first.version is None else f"of version {first.version!r}"
        message = f"id {key[1]!r} is already a claim {owner}. Use a new id, and pair the two by case_id."
        return Problem(index, "version", message)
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
