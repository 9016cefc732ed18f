"""Reads the stored state that decisions rest on, in a fixed number of small queries."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from math import inf
from typing import Any, Literal

from django.db.models import Exists, OuterRef, Q, QuerySet, Subquery

from monitor.alerts.queries import concerns
from monitor.claims import freshness
from monitor.claims.policies import Policy, annotated_policies, policies_for, with_overrides
from monitor.claims.segments import classes_of, contributors, find_segment, segments_of
from monitor.claims.versions import find_lender
from monitor.core.errors import Problem, Rejected
from monitor.db import heartbeats
from monitor.db.compiled import compiled
from monitor.decisions.oversight import Oversight
from monitor.models.alerts import Alert, Kind, Severity, State
from monitor.models.decisions import Certification, DecisionState, ThresholdStatus
from monitor.models.ledger import Load, Segment
from monitor.reporting import phrases

NAMED_CLASSES = 5

Blocker = Literal["archived", "held", "unwatched", "version_stopped"]


@dataclass(frozen=True)
class Loan:
    """The threshold that a new version may borrow, and what could stand in the way.

    Attributes:
        warning: One that is open on the lender, or on a version since.
        oversight: Of all versions together, since each alone may be too short-lived to lapse.
    """

    lender: "Evidence"
    warning: Alert | None
    oversight: Oversight


@dataclass(frozen=True)
class Evidence:
    """What decisions about one segment rest on.

    Attributes:
        agent_state: The state of the agent's aggregate, which a thin class borrows from.
        behind: Writes are waiting for a refresh, as is routine.
        outage: Why no refresh is coming soon; empty if one is.
        classes: For an agent's aggregate, each class's own evidence.
        stopped_version: For a pooled segment, an active version that is stopped for want of a threshold.
        loan: For a new version whose policy is to inherit, what it may borrow.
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
    stopped_version: str | None = None
    loan: Loan | None = None

    @property
    def was_restarted(self) -> bool:
        """Whether an alert has set its earlier claims aside, or some have just been deleted."""
        return self.state.counted_since is not None if self.state else hasattr(self.segment, "decision_state")

    @property
    def is_new(self) -> bool:
        """Whether it is a version that has never earned a threshold."""
        state = self.state or getattr(self.segment, "decision_state", None)
        return self.segment.agent_version is not None and not (state and state.was_certified)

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
        return "version_stopped" if self.stopped_version else None


def is_inverted(warnings: Iterable[Alert]) -> bool:
    return any(alert.kind == Kind.INVERSION for alert in warnings)


def open_warnings(segment: Segment, class_names: Sequence[str | None] | None) -> list[Alert]:
    """Return the open warnings and critical alerts of its agent, in every version. Notices block nothing.

    With `class_names`, only those of these classes and of the aggregate.
    """
    found = select_agent_alerts(segment.agent_id, None if class_names is None else list(class_names))
    return [alert for alert in found if alert.severity != Severity.NOTICE]


@compiled
def select_agent_alerts(agent_id: int, class_names: list[str | None] | None) -> QuerySet[Alert]:
    alerts = Alert.objects.filter(segment__agent=agent_id, state=State.OPEN)
    if class_names is not None:
        alerts = alerts.filter(Q(segment__class_name__in=class_names) | Q(segment__class_name=None))
    return alerts.select_related("segment").defer("evidence").order_by("pk")


@compiled
def _segments_with_state(agent: str, class_names: list[str | None], version: str | None) -> QuerySet[Any]:
    """Select, in one query, all that a decision needs unless an alert is open."""
    wanted = segments_of(agent) if version is None else segments_of(agent) | segments_of(agent, version)
    if None not in class_names:
        wanted = wanted.filter(Q(class_name__in=class_names) | Q(class_name=None))
    alerts = Alert.objects.filter(segment__agent=OuterRef("agent"), state=State.OPEN)
    return (
        with_overrides(wanted)
        .annotate(has_alerts=Exists(alerts), swept_at=Subquery(heartbeats.last_sweep()))
        .select_related("decision_state__certification")
    )


def evidence_for(
    agent: str, class_name: str | None, now: datetime, version: str | None = None
) -> Evidence | None:
    """Return one segment's evidence, or None if the agent or class has made no claim."""
    return read_evidence(agent, [class_name], now, version).get(class_name)


def class_evidence(agent: str, class_name: str | None, now: datetime, version: str | None = None) -> Evidence:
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
    return read_evidence(agent, [segment.class_name], now, version)[segment.class_name]


def explain_unknown(agent: str, class_name: str | None) -> str:
    """Say that an agent or class has no claims, and name the classes that do."""
    names = [repr(each.class_name) for each in _first_classes(agent)]
    if not names:
        return "This agent has no claims."
    known = (
        f"Its only class is {names[0]}" if len(names) == 1 else f"Its classes include {phrases.listed(names)}"
    )
    return f"This agent has no claims in the class {class_name!r}. {known}."


def read_evidence(
    agent: str, class_names: Sequence[str | None], now: datetime, version: str | None = None
) -> dict[str | None, Evidence]:
    """Return evidence by class name, where None is the agent's aggregate.

    A `version` that has made no claim in a class has evidence too, with no state and an unsaved segment.
    """
    found = _segments_with_state(agent, list(class_names), version)
    pooled = {each.class_name: each for each in found if each.agent_version is None}
    if pooled.keys().isdisjoint(class_names):
        return {}
    segments = {each.class_name: each for each in found if each.agent_version == version}
    related = list(segments.values())
    if version is not None:
        for name, each in pooled.items():
            unseen = Segment(agent=each.agent, class_name=name, agent_version=version)
            segments.setdefault(name, unseen).pooled = each
    whole, policies = pooled[None], annotated_policies(pooled.values())
    warnings = open_warnings(whole, None if None in class_names else list(pooled)) if whole.has_alerts else []
    workers_alive = heartbeats.worker_status(whole.swept_at, now).alive

    def evidence(segment: Segment) -> Evidence:
        sources, state = related if segment.is_whole else [segment], _state(segment)
        behind = (
            state is None or state.version != segment.version or any(each.stale_since for each in sources)
        )
        # The pooled class has a version's loads, and the lapse that probation goes by.
        watchers = [each for one in sources for each in (one, pooled[one.class_name]) if each.pk]
        own = Evidence(
            segment,
            policies[segment.pooled_pk],
            state,
            _state(segments[None]),
            [alert for alert in warnings if concerns(alert, segment)],
            behind,
            _outage(watchers, behind, now) if workers_alive else "the background workers are not running",
            now,
            _class_evidence(related, policies, now) if segment.is_whole else (),
        )
        return _with_other_versions(own, warnings)

    return {name: evidence(segments[name]) for name in class_names if name in segments}


def evidence_in_refresh(
    segment: Segment, policy: Policy, state: DecisionState, warnings: Sequence[Alert], now: datetime
) -> Evidence:
    """Return the evidence that requests will read once a refresh has saved `state`.

    `warnings` are all those that `open_warnings` gave.
    """
    classes: Sequence[Evidence] = ()
    if segment.is_whole:
        related = list(classes_of(segment).select_related("decision_state"))
        policies = policies_for(related)
        classes = _class_evidence(related, {each.pooled_pk: policies[each.pk] for each in related}, now)
    own = [alert for alert in warnings if concerns(alert, segment)]
    return _with_other_versions(
        Evidence(segment, policy, state, None, own, False, "", now, classes), warnings
    )


def _with_other_versions(evidence: Evidence, warnings: Sequence[Alert]) -> Evidence:
    """Add what a pooled segment must know of its versions, or a new version of those before it."""
    segment = evidence.segment
    if segment.has_versions:
        return replace(evidence, stopped_version=_stopped_version(evidence))
    if evidence.is_new and evidence.policy.new_version == "inherit" and not segment.is_whole:
        return replace(evidence, loan=_read_loan(evidence, warnings))
    return evidence


def _stopped_version(pooled: Evidence) -> str | None:
    """Return an active version whose threshold has lapsed, or that has drifted and certifies none."""
    drifted = [alert.version for alert in pooled.warnings if alert.kind == Kind.DRIFT and alert.version]
    segment = pooled.segment
    found = select_stopped_version(segment.agent_id, segment.class_name, drifted)
    return found[0][0] if found else None


@compiled
def select_stopped_version(
    agent_id: int, class_name: str | None, drifted: list[str]
) -> QuerySet[Segment, tuple[str | None]]:
    stopped = Q(decision_state__threshold_status=ThresholdStatus.LAPSED) | Q(
        agent_version__in=drifted, decision_state__is_certified=False
    )
    classes = contributors(Segment(agent_id=agent_id, class_name=class_name))
    versions = Segment.with_versions.filter(classes, stopped, retired=False).exclude(pooled=None)
    return versions.order_by("pk").values_list("agent_version")[:1]


def _read_loan(borrower: Evidence, warnings: Sequence[Alert]) -> Loan:
    segment, lender = borrower.segment, find_lender(borrower.segment)
    assert segment.pooled

    def blocks(alert: Alert) -> bool:
        # Any version since the lender may be this one under another name.
        is_in_line = lender.pk <= alert.segment_id <= (segment.pk or inf)
        is_here = alert.segment.class_name in (segment.class_name, None)
        return is_here and alert.kind != Kind.NO_DATA and (is_in_line or concerns(alert, segment))

    pooled = _state(segment.pooled)
    return Loan(
        Evidence(lender, borrower.policy, _state(lender), None, (), False, "", borrower.now),
        next(filter(blocks, warnings), None),
        Oversight.from_json(pooled.oversight) if pooled else Oversight(),
    )


def _class_evidence(
    segments: Sequence[Segment], policies: Mapping[int, Policy], now: datetime
) -> list[Evidence]:
    """Return as much of each class's evidence as its agent's gate needs: its policy and its state."""
    classes = [each for each in segments if not each.is_whole]
    return [
        Evidence(each, policies[each.pooled_pk], _state(each), None, (), False, "", now) for each in classes
    ]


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
    if behind and any(
        started_at < overdue and lease_until > now
        for started_at, lease_until in _unfinished_loads([each.pk for each in sources])
    ):
        return "a long load is holding its alerts back"
    return ""


@compiled
def _unfinished_loads(segment_ids: list[int]) -> QuerySet[Load, tuple[datetime, datetime]]:
    loads = Load.objects.filter(finished_at=None, segments__in=segment_ids)
    return loads.values_list("started_at", "lease_until")
