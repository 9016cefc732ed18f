"""Finds segments by name, and their claims.

A segment is one class of an agent or, with no class, the agent's aggregate. It pools all versions, or is one
version's own record.
"""

from collections.abc import Callable, Collection
from datetime import timedelta

from django.db.models import BigIntegerField, Q, QuerySet, Value
from django.db.models.functions import Coalesce

from monitor.core.errors import NotFound
from monitor.models.ledger import Claim, Segment, SegmentQuerySet, Status
from monitor.models.visibility import visible_segments

# A write reads its clock before it waits its turn, so its claims can seem a little older than their version.
LONGEST_WRITE = timedelta(hours=1)
LAST_TO_ARRIVE = ("-received_at", "-pk")

# `all_claims` or `own_claims`.
Reader = Callable[[Segment], QuerySet[Claim]]


def segments_of(agent: str, version: str | None = None) -> SegmentQuerySet:
    """Return the pooled segments of the agent with this name, or those of one version. There may be none."""
    # No name holds a NUL, and PostgreSQL refuses even to look for one.
    if "\0" in agent + (version or ""):
        return Segment.with_versions.none()
    return (
        visible_segments(with_versions=True)
        .filter(agent__name=agent, agent_version=version)
        .select_related("agent")
    )


def find_segment(agent: str, class_name: str | None = None, version: str | None = None) -> Segment:
    """Return one class of an agent or, with no class, its aggregate. Raises `NotFound`."""
    segments = segments_of(agent, version)
    if "\0" not in (class_name or "") and (found := segments.filter(class_name=class_name).first()):
        return found
    if version is not None:
        pooled = find_segment(agent, class_name)
        latest = pooled.versions.order_by("-pk").values_list("agent_version", flat=True).first()
        hint = f"Its latest is {latest!r}." if latest else "None of its claims has a version."
        raise NotFound(f"{pooled} has no version named {version!r}. {hint}")
    if class_name is None or not segments.exists():
        raise NotFound(f"There is no agent named {agent!r}.")
    raise NotFound(f"The agent {agent!r} has no class named {class_name!r}.")


def version_or_pooled(segment: Segment, version: str | None) -> Segment:
    """Return a pooled segment's record of a version if it has one, and otherwise the segment itself."""
    return (version is not None and segment.versions.filter(agent_version=version).first()) or segment


def classes_of(segment: Segment) -> SegmentQuerySet:
    """Return an aggregate's classes, at its own version. A class has only itself."""
    if not segment.is_whole:
        return Segment.with_versions.filter(pk=segment.pk)
    return Segment.with_versions.classes().filter(agent=segment.agent_id, agent_version=segment.agent_version)


def class_ids(segment: Segment) -> list[int]:
    """Return the ids of the pooled classes under which this segment's claims are stored."""
    if not segment.is_whole:
        return [segment.pooled_pk]
    return list(classes_of(segment).values_list(pooled_pk(), flat=True))


def class_names(segment: Segment) -> dict[int, str]:
    """Return the names of a segment's classes, by the ids under which their claims are stored."""
    return dict(classes_of(segment).values_list(pooled_pk(), "class_name"))


def of_version(segment: Segment) -> Q:
    """Match the claims of a segment's version, or all for a pooled one."""
    return Q() if segment.agent_version is None else Q(version=segment.agent_version)


def all_claims(segment: Segment) -> QuerySet[Claim]:
    """Return the claims of a segment's record: of its classes and, if it has one, of its version."""
    return Claim.objects.filter(of_version(segment), segment__in=class_ids(segment))


def own_claims(segment: Segment) -> QuerySet[Claim]:
    """Return the claims whose alerts belong to this segment.

    Each version answers for its own, so a pooled segment is left with those that have no version.
    """
    return all_claims(segment).filter(version=None) if segment.has_versions else all_claims(segment)


def live_claims(segment: Segment, statuses: Collection[Status]) -> QuerySet[Claim]:
    """Return a class's claims with these statuses that came in no file, to be read in order of arrival."""
    # Tested in ways that no other index can serve, since any other would have to be read to its end.
    claims = Claim.objects.filter(segment=segment.pooled_pk, load=None)
    claims = claims.exclude(status__in=sorted(set(Status) - set(statuses)))
    if segment.created_at is None:
        return claims
    claims = claims.alias(name=Coalesce("version", Value(""))).filter(name=segment.agent_version)
    return claims.filter(received_at__gte=segment.created_at - LONGEST_WRITE)


def narrowed(claims: QuerySet[Claim], **bounds: object) -> QuerySet[Claim]:
    """Filter by `bounds` ahead of the other conditions. Of two on one column, SQLite seeks by the first."""
    return Claim.objects.filter(**bounds) & claims


def class_claims(class_id: int, version: str | None, *, unversioned: bool = False) -> QuerySet[Claim]:
    """As `all_claims` of a class, or with `unversioned` as `own_claims`, for a compiled query."""
    claims = all_claims(Segment(pk=class_id, class_name="", agent_version=version))
    return claims.filter(version=None) if unversioned else claims


def contributors(segment: Segment) -> Q:
    """Match the classes whose claims make up a segment's record. A pooled one has every version's twin."""
    classes = Q(class_name__isnull=False) if segment.is_whole else Q(class_name=segment.class_name)
    version = Q() if segment.agent_version is None else Q(agent_version=segment.agent_version)
    return Q(classes, version, agent=segment.agent_id)


def pooled_pk(path: str = "") -> Coalesce:
    """Return `Segment.pooled_pk` as an expression. `path`, such as "segment__", leads to the segment."""
    return Coalesce(f"{path}pooled", f"{path}pk", output_field=BigIntegerField())
