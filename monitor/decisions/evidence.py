"""Reads the stored state that decisions rest on, in a fixed number of small queries."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Literal

from django.db.models import Min, Q

from monitor.alerts.queries import open_alerts
from monitor.claims import freshness
from monitor.claims.policies import Policy, policies_for
from monitor.claims.segments import find_segment, segments_of
from monitor.core.errors import Problem, Rejected
from monitor.db import heartbeats
from monitor.decisions.oversight import Oversight
from monitor.models.alerts import Alert, Kind, Severity
from monitor.models.decisions import Certification, DecisionState
from monitor.models.ledger import Load, Segment
from monitor.reporting import phrases

NAMED_CLASSES = 5

Blocker = Literal["archived", "held", "unwatched"]


@dataclass(frozen=True)
class Evidence:
    """What decisions about one segment rest on.

    Attributes:
        agent_state: The state of the agent's aggregate, which a thin class borrows from.
        behind: Writes are waiting for a refresh, as is routine.
        outage: Why no refresh is coming soon; empty if one is.
        classes: For an agent's aggregate, each class's own evidence.
    """

    segment: Segment
    policy: Policy
    state: DecisionState | None
    agent_state: DecisionState | None
    warnings: Sequence[Alert]
    behind: bool
    outage: str
    now: datetime
    classes: Sequence["Evidence"] = ()

    @property
    def certification(self) -> Certification | None:
        return self.state.certification if self.state else None

    @property
    def archived(self) -> bool:
        return self.segment.agent.archived_at is not None

    @property
    def inverted(self) -> bool:
        return is_inverted(self.warnings)

    @cached_property
    def oversight(self) -> Oversight:
        return Oversight.from_json(self.state.oversight) if self.state else Oversight()

    @property
    def blocker(self) -> Blocker | None:
        """What closes its gate whatever its record. An agent's is closed by any one of its classes."""
        if self.archived:
            return "archived"
        each = [self, *self.classes]
        if any(one.policy.hold for one in each):
            return "held"
        if any(
            one.policy.max_unchecked and one.oversight.is_unwatched(one.policy.gate_confidence)
            for one in each
        ):
            return "unwatched"
        return None


def is_inverted(warnings: Iterable[Alert]) -> bool:
    return any(alert.kind == Kind.INVERSION for alert in warnings)


def open_warnings(segment_ids: Sequence[int]) -> list[Alert]:
    """Return the open warnings and critical alerts. Notices block nothing."""
    found = (alert for alerts in open_alerts(segment_ids).values() for alert in alerts)
    return [alert for alert in found if alert.severity != Severity.NOTICE]


def evidence_for(agent: str, class_name: str | None, now: datetime) -> Evidence | None:
    """Return one segment's evidence, or None if the agent or class has made no claim."""
    return read_evidence(agent, [class_name], now).get(class_name)


def class_evidence(agent: str, class_name: str | None, now: datetime) -> Evidence:
    """Return a class's evidence. With no class named, that of the agent's only class.

    Raises `NotFound`, or `Rejected` if the agent has several.
    """
    segment = find_segment(agent, class_name)
    if segment.is_whole:
        classes = _first_classes(agent)
        names = [repr(each.class_name) for each in classes]
        if len(names) > 1:
            hint = f"is required, since each class has its own threshold. Try {', '.join(names)}."
            raise Rejected([Problem(None, "class", hint)])
        segment = classes[0] if classes else segment
    return read_evidence(agent, [segment.class_name], now)[segment.class_name]


def explain_unknown(agent: str, class_name: str | None) -> str:
    """Say that an agent or class has no claims, and name the classes that do."""
    names = [repr(each.class_name) for each in _first_classes(agent)]
    if not names:
        return "This agent has no claims."
    known = (
        f"Its only class is {names[0]}" if len(names) == 1 else f"Its classes include {phrases.listed(names)}"
    )
    return f"This agent has no claims in the class {class_name!r}. {known}."


def read_evidence(agent: str, class_names: Sequence[str | None], now: datetime) -> dict[str | None, Evidence]:
    """Return evidence by class name, where None is the agent's aggregate.

    The aggregate shares its classes' warnings, and each class shares the aggregate's.
    """
    wanted = segments_of(agent)
    if None not in class_names:
        wanted = wanted.filter(Q(class_name__in=class_names) | Q(class_name=None))
    segments = {each.class_name: each for each in wanted.select_related("decision_state__certification")}
    if segments.keys().isdisjoint(class_names):
        return {}
    aggregate = segments[None]
    related = list(segments.values())
    policies = policies_for(segments.values())
    warnings = open_warnings([each.pk for each in related])
    workers_alive = heartbeats.workers(now).alive

    def evidence(segment: Segment) -> Evidence:
        sources = related if segment.is_whole else [segment]
        state = _state(segment)
        behind = (
            state is None or state.version != segment.version or any(each.stale_since for each in sources)
        )
        return Evidence(
            segment,
            policies[segment.pk],
            state,
            _state(aggregate),
            [
                alert
                for alert in warnings
                if segment.is_whole or alert.segment_id in (segment.pk, aggregate.pk)
            ],
            behind,
            _outage(sources, behind, now) if workers_alive else "the background workers are not running",
            now,
            _class_evidence(related, policies, now) if segment.is_whole else (),
        )

    return {name: evidence(segments[name]) for name in class_names if name in segments}


def evidence_in_refresh(
    segment: Segment, policy: Policy, state: DecisionState, warnings: Sequence[Alert], now: datetime
) -> Evidence:
    """Return the evidence that requests will read once a refresh has saved `state`."""
    classes: Sequence[Evidence] = ()
    if segment.is_whole:
        related = list(segments_of(segment.agent.name).select_related("decision_state"))
        classes = _class_evidence(related, policies_for(related), now)
    return Evidence(segment, policy, state, None, warnings, False, "", now, classes)


def _class_evidence(
    segments: Sequence[Segment], policies: Mapping[int, Policy], now: datetime
) -> list[Evidence]:
    """Return as much of each class's evidence as its agent's gate needs: its policy and its state."""
    classes = [each for each in segments if not each.is_whole]
    return [Evidence(each, policies[each.pk], _state(each), None, (), False, "", now) for each in classes]


def _first_classes(agent: str) -> list[Segment]:
    return list(
        segments_of(agent).with_claims().exclude(class_name=None).order_by("class_name")[:NAMED_CLASSES]
    )


def _state(segment: Segment) -> DecisionState | None:
    state: DecisionState | None = getattr(segment, "decision_state", None)
    return None if state is None or state.void else state


def _outage(sources: Sequence[Segment], behind: bool, now: datetime) -> str:
    """Return why these segments' results cannot be relied on, or an empty string."""
    if any(each.failure for each in sources):
        return "its last refresh failed"
    overdue = now - freshness.TOLERATED_LAG
    if any(due and due < overdue for each in sources for due in (each.stale_since, each.revisit_at)):
        return "the background workers are behind"
    if behind:
        loads = Load.objects.running(now).filter(segments__in=sources)
        started_at = loads.aggregate(first=Min("started_at"))["first"]
        if started_at and started_at < overdue:
            return "a long load is holding its alerts back"
    return ""
