"""The one rule for which rows belong to the current project. Every list and lookup by name or id uses it."""

from typing import TypeVar

from django.db.models import Manager, Model, QuerySet

from monitor.core.current_project import current_project
from monitor.models.access import ApiKey, AuditEntry, GroupRole, Membership
from monitor.models.alerts import Alert
from monitor.models.calls import Call, Flag
from monitor.models.channels import Channel, Delivery
from monitor.models.decisions import DecisionEvent
from monitor.models.ledger import Agent, Claim, Load, Outcome, Segment, SegmentQuerySet
from monitor.models.policies import PolicyChange, PolicyOverride
from monitor.models.snapshots import Snapshot
from monitor.models.traces import TraceArrival, TraceLink, WaitingEvaluation
from monitor.models.uploads import Upload

M = TypeVar("M", bound=Model)

OWNED = (
    Agent,
    ApiKey,
    AuditEntry,
    Channel,
    GroupRole,
    Load,
    Membership,
    PolicyChange,
    PolicyOverride,
    TraceArrival,
    Upload,
    WaitingEvaluation,
)
# How each model reaches its project.
PATHS: dict[type[Model], str] = {
    **dict.fromkeys(OWNED, "project"),
    **dict.fromkeys((Segment, Call, TraceLink), "agent__project"),
    **dict.fromkeys((Alert, DecisionEvent, Snapshot), "segment__agent__project"),
    Flag: "call__agent__project",
    Delivery: "channel__project",
}


def visible(rows: Manager[M] | QuerySet[M]) -> QuerySet[M]:
    """Keep the rows of the current project."""
    if rows.model in (Claim, Outcome):
        # Negated, since a join would lead the database away from the index that the query was written for.
        return rows.exclude(agent__in=Agent.objects.exclude(project=current_project()))
    return rows.filter(**{PATHS[rows.model]: current_project()})


def visible_segments(*, with_versions: bool = False) -> SegmentQuerySet:
    """As `visible`, with the methods of segments. Only the pooled ones, unless `with_versions`."""
    found = visible(Segment.with_versions if with_versions else Segment.objects)
    assert isinstance(found, SegmentQuerySet)
    return found
