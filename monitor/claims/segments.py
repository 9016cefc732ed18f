"""Finds segments by name. A segment is one class of an agent or, with no class, the agent's aggregate."""

from monitor.core.errors import NotFound
from monitor.models.ledger import Segment, SegmentQuerySet


def segments_of(agent: str) -> SegmentQuerySet:
    """Return the segments of the agent with this name; none if there is no such agent."""
    # No name holds a NUL, and PostgreSQL refuses even to look for one.
    if "\0" in agent:
        return Segment.objects.none()
    return Segment.objects.filter(agent__name=agent).select_related("agent")


def find_segment(agent: str, class_name: str | None = None) -> Segment:
    """Return one class of an agent or, with no class, its aggregate. Raises `NotFound`."""
    segments = segments_of(agent)
    if "\0" not in (class_name or "") and (found := segments.filter(class_name=class_name).first()):
        return found
    if class_name is None or not segments.exists():
        raise NotFound(f"There is no agent named {agent!r}.")
    raise NotFound(f"The agent {agent!r} has no class named {class_name!r}.")


def class_ids(segment: Segment) -> list[int]:
    """Return the ids of the segments that hold this one's claims: its own, or those of an agent's classes."""
    if not segment.is_whole:
        return [segment.pk]
    return list(Segment.objects.classes().filter(agent_id=segment.agent_id).values_list("pk", flat=True))
