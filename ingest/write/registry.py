"""Finds or creates the agents and segments that a batch writes to."""

from collections.abc import Collection, Iterable, Mapping, Sequence, Set
from datetime import datetime

from django.db.models import QuerySet

from monitor.claims import freshness
from monitor.claims.segments import find_segment
from monitor.core import limits
from monitor.core.errors import BadInput
from monitor.db.compiled import compiled
from monitor.models.ledger import Agent, Segment
from monitor.models.visibility import visible

# A pooled segment's id, and a version.
Record = tuple[int | None, str | None]


def lock_agents(names: Set[str], synthetic: Collection[str] = ()) -> dict[str, int]:
    """Lock the agents, creating any that are new, and return their ids by name.

    Writes to one agent then run one at a time, so a repeat is a duplicate and never a race.
    """
    if len(names) == 1 and (ids := dict(_lock(list(names)))):
        return ids
    while True:  # goes round again only if an agent is deleted meanwhile
        known = {name for (name,) in _known(list(names))}
        if new := sorted(names - known):
            _check_limit(Agent.objects.count() + len(new), "agents", "the agent")
            Agent.objects.bulk_create(
                [Agent(name=name, synthetic=name in synthetic) for name in new], ignore_conflicts=True
            )
        ids = dict(_lock(list(names)))
        if aggregates := [Segment(agent_id=ids[name]) for name in new if name in ids]:
            Segment.objects.bulk_create(aggregates, ignore_conflicts=True)
        if len(ids) == len(names):
            return ids


def find_segments(pairs: Collection[tuple[int, str]]) -> Mapping[tuple[int, str], Segment]:
    """Return segments by (agent id, class), creating any that are new. The agents must be locked."""
    existing = _read_classes({agent_id for agent_id, _ in pairs}, {name for _, name in pairs})
    found = {(each.agent_id, str(each.class_name)): each for each in existing}
    if new := sorted(set(pairs) - found.keys()):
        _check_limit(Segment.objects.classes().count() + len(new), "agent and class pairs", "the class")
        created = Segment.objects.bulk_create(Segment(agent_id=agent, class_name=name) for agent, name in new)
        found.update(zip(new, created, strict=True))
    return found


def version_segments(records: Iterable[Record], now: datetime) -> dict[Record, int]:
    """Return the ids of these versions' own segments, creating any that are new. The agents must be locked.

    New ones are created in the order given, which is then the order of the versions.
    """
    wanted = dict.fromkeys((pk, version) for pk, version in records if version is not None)
    if not wanted:
        return {}
    found = _find_versions(wanted)
    if new := [record for record in wanted if record not in found]:
        found |= _create_versions(new, now)
    return {record: found[record] for record in wanted}


def find_or_create_segment(agent: str, class_name: str | None) -> Segment:
    """Lock an agent, and return one of its classes or its aggregate, whether or not it has reported yet."""
    agent_id = lock_agents({agent})[agent]
    if class_name is not None:
        find_segments({(agent_id, class_name)})
    return find_segment(agent, class_name)


@compiled
def _known(names: list[str]) -> QuerySet[Agent, tuple[str]]:
    return visible(Agent.objects).filter(name__in=names).values_list("name")


@compiled
def _lock(names: list[str]) -> QuerySet[Agent, tuple[str, int]]:
    # In order of name, so that two batches cannot deadlock.
    locked = visible(Agent.objects).filter(name__in=names).order_by("name").select_for_update(no_key=True)
    return locked.values_list("name", "pk")


@compiled
def _read_classes(agent_ids: set[int], names: set[str]) -> QuerySet[Segment]:
    return Segment.objects.filter(agent_id__in=agent_ids, class_name__in=names).only("agent", "class_name")


def _find_versions(records: Collection[Record]) -> dict[Record, int]:
    pooled_ids, versions = map(set, zip(*records, strict=True))
    return {(pooled_id, version): pk for pooled_id, version, pk in _read_versions(pooled_ids, versions)}


@compiled
def _read_versions(
    pooled_ids: set[int], versions: set[str]
) -> QuerySet[Segment, tuple[int | None, str | None, int]]:
    rows = Segment.with_versions.filter(pooled__in=pooled_ids, agent_version__in=versions)
    return rows.values_list("pooled", "agent_version", "pk")


def _create_versions(new: Sequence[Record], now: datetime) -> dict[Record, int]:
    """Create each version's segment in its class and, with its first class, its aggregate."""
    pooled = Segment.objects.in_bulk({pk for pk, _ in new})
    aggregates = {
        each.agent_id: each
        for each in Segment.objects.wholes().filter(agent__in={one.agent_id for one in pooled.values()})
    }
    pooled |= {each.pk: each for each in aggregates.values()}
    totals = dict.fromkeys((aggregates[pooled[pk].agent_id].pk, version) for pk, version in new)
    known = _find_versions(totals)
    created = Segment.with_versions.bulk_create(
        Segment(
            agent_id=pooled[pk].agent_id,
            class_name=pooled[pk].class_name,
            agent_version=version,
            pooled_id=pk,
            created_at=now,
        )
        for pk, version in [*new, *(record for record in totals if record not in known)]
    )
    if any(each.versions.count() > limits.VERSIONS for each in aggregates.values()):
        raise BadInput(
            f"Nothing was stored: that would pass the limit of {limits.VERSIONS:,} versions of an agent. "
            "Is an id or a time being sent as the version? Tags take any number of values."
        )
    # A refresh in flight would take these claims for its own, so it loses its turn. Classes lock first.
    first = Segment.objects.filter(pk__in=pooled, has_versions=False)
    for group in (first.classes(), first.wholes()):
        group.update(has_versions=True, **freshness.cancelled(now))
    return {record: each.pk for record, each in zip(new, created, strict=False)}


def _check_limit(wanted: int, things: str, field: str) -> None:
    if wanted > limits.SEGMENTS:
        raise BadInput(
            f"Nothing was stored: that would pass the limit of {limits.SEGMENTS:,} {things}. "
            f"Is an id being sent as {field}? Tags take any number of values."
        )
