"""What lists must say of a threshold, and of the active versions that a pooled record would hide."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from django.db.models import Case, CharField, F, OuterRef, QuerySet, Subquery, Value, When

from monitor.models.alerts import Alert, Severity, State
from monitor.models.decisions import ThresholdPeriod, ThresholdStatus
from monitor.models.ledger import Segment

PROBATION = "probation"
LABELS = {**dict(ThresholdStatus.choices), PROBATION: "On probation"}
ESCALATED = "every case is escalated"
CONSEQUENCES = {
    ThresholdStatus.LAPSED.value: ESCALATED,
    ThresholdStatus.LOST.value: ESCALATED,
    PROBATION: "it answers by a borrowed threshold, which is not certified",
}


@dataclass(frozen=True)
class Trouble:
    """A threshold that is lapsed, lost, unchecked or borrowed or, with `alert`, an open warning."""

    agent_name: str
    class_name: str | None
    version: str | None
    status: str = ""
    alert: Alert | None = None

    @property
    def label(self) -> str:
        return self.alert.title if self.alert else str(LABELS[self.status])

    @property
    def consequence(self) -> str:
        return CONSEQUENCES.get(self.status, "")

    @property
    def is_urgent(self) -> bool:
        return bool(self.alert) or self.status == ThresholdStatus.LAPSED


def latest_period(column: str) -> Subquery:
    """Return a column of a segment's latest `ThresholdPeriod`, as an expression."""
    return Subquery(ThresholdPeriod.objects.filter(segment=OuterRef("pk")).order_by("-pk").values(column)[:1])


def with_threshold_status(segments: QuerySet[Segment]) -> QuerySet[Any]:
    """Add `status`: the stored `ThresholdStatus`, or `PROBATION` for a version that answers uncertified."""
    borrows = When(
        pooled__isnull=False, decision_state__is_certified=False, answering=True, then=Value(PROBATION)
    )
    status = Case(borrows, default=F("decision_state__threshold_status"), output_field=CharField())
    return segments.alias(answering=latest_period("answering")).annotate(status=status)


def agents_alerts(segments: QuerySet[Segment]) -> list[Alert]:
    """Return the open alerts of these segments' agents, in every class and version, worst first."""
    found = Alert.objects.filter(segment__agent__in=segments.values("agent"), state=State.OPEN)
    each = found.select_related("segment__agent").defer("evidence")
    return sorted(each, key=lambda alert: (-alert.rank, alert.pk))


def version_troubles(segments: QuerySet[Segment], alerts: Iterable[Alert]) -> list[Trouble]:
    """Return the troubles of these segments' agents' active versions, worst first, given `agents_alerts`."""
    warnings = [
        Trouble(alert.segment.agent.name, alert.segment.class_name, alert.version, alert=alert)
        for alert in alerts
        if alert.version is not None and alert.severity != Severity.NOTICE and not alert.segment.retired
    ]
    active = Segment.with_versions.filter(
        agent__in=segments.values("agent"), pooled__isnull=False, retired=False
    )
    rows = with_threshold_status(active).filter(status__gt="").order_by("-pk")
    found = [
        Trouble(*row) for row in rows.values_list("agent__name", "class_name", "agent_version", "status")
    ]
    # A warning already explains the threshold that it took away.
    explained = {
        Trouble(one.agent_name, one.class_name, one.version, ThresholdStatus.LOST) for one in warnings
    }
    order = list(LABELS)
    return [
        *warnings,
        *sorted((one for one in found if one not in explained), key=lambda one: order.index(one.status)),
    ]


def troubles_under(pooled: Segment) -> list[Trouble]:
    """Return the troubles of the active versions that a pooled class or aggregate takes in."""
    own = Segment.objects.filter(pk=pooled.pk)
    found = version_troubles(own, agents_alerts(own))
    return [one for one in found if pooled.is_whole or one.class_name in (None, pooled.class_name)]
