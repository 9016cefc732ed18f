"""Finds or creates the agents and segments that a batch writes to."""

from collections.abc import Collection, Mapping, Set

from monitor.claims.segments import find_segment
from monitor.core import limits
from monitor.core.errors import BadInput
from monitor.models.ledger import Agent, Segment


def lock_agents(names: Set[str], synthetic: Collection[str] = ()) -> dict[str, int]:
    """Lock the agents, creating any that are new, and return their ids by name.

    Writes to one agent then run one at a time, so a repeat is a duplicate and never a race.
    """
    # Lock in order of name, so that two batches cannot deadlock.
    locked = Agent.objects.filter(name__in=names).order_by("name").select_for_update(no_key=True)
    if len(names) == 1 and (ids := dict(locked.values_list("name", "pk"))):
        return ids
    while True:  # goes round again only if an agent is deleted meanwhile
        known = set(Agent.objects.filter(name__in=names).values_list("name", flat=True))
        if new := sorted(names - known):
            _check_limit(Agent.objects.count() + len(new), "agents", "the agent")
            Agent.objects.bulk_create(
                [Agent(name=name, synthetic=name in synthetic) for name in new], ignore_conflicts=True
            )
        ids = dict(locked.values_list("name", "pk"))
        aggregates = [Segment(agent_id=ids[name]) for name in new if name in ids]
        Segment.objects.bulk_create(aggregates, ignore_conflicts=True)
        if len(ids) == len(names):
            return ids


def find_segments(pairs: Collection[tuple[int, str]]) -> Mapping[tuple[int, str], Segment]:
    """Return segments by (agent id, class), creating any that are new. The agents must be locked."""
    existing = Segment.objects.filter(
        agent_id__in={agent_id for agent_id, _ in pairs}, class_name__in={name for _, name in pairs}
    )
    found = {(each.agent_id, str(each.class_name)): each for each in existing.only("agent", "class_name")}
    if new := sorted(set(pairs) - found.keys()):
        _check_limit(Segment.objects.classes().count() + len(new), "agent and class pairs", "the class")
        created = Segment.objects.bulk_create(Segment(agent_id=agent, class_name=name) for agent, name in new)
        found.update(zip(new, created, strict=True))
    return found


def find_or_create_segment(agent: str, class_name: str | None) -> Segment:
    """Lock an agent, and return one of its classes or its aggregate, whether or not it has reported yet."""
    agent_id = lock_agents({agent})[agent]
    if class_name is not None:
        find_segments({(agent_id, class_name)})
    return find_segment(agent, class_name)


def _check_limit(wanted: int, things: str, field: str) -> None:
    if wanted > limits.SEGMENTS:
        raise BadInput(
            f"Nothing was stored: that would pass the limit of {limits.SEGMENTS:,} {things}. "
            f"Is an id being sent as {field}? Tags take any number of values."
        )
