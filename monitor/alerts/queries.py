"""Reads alerts, for pages, the API and decisions."""

from datetime import datetime

from django.db.models import Case, Max, OuterRef, QuerySet, Subquery, When
from django.db.models.functions import Coalesce, Least

from monitor.claims.segments import contributors, pooled_pk
from monitor.models.alerts import Action, Alert, AlertEvent, Kind, Resolution, Severity, State, rank
from monitor.models.ledger import Segment
from monitor.models.visibility import visible

WORST_FIRST = Case(*(When(severity=severity, then=rank(severity)) for severity in Severity)).desc()


def find_alerts(**filters: str | None) -> QuerySet[Alert]:
    """Filter alerts by `state`, `kind`, `severity`, `agent`, `class_name` and `version`, unless empty."""
    columns = {
        "agent": "segment__agent__name",
        "class_name": "segment__class_name",
        "version": "segment__agent_version",
    }
    wanted = {columns.get(name, name): value for name, value in filters.items() if value}
    return visible(Alert.objects).filter(**wanted).select_related("segment__agent")


def open_alert_count() -> int:
    """Count the open warnings and critical alerts of the agents and versions that are in use."""
    alerts = visible(Alert.objects).filter(
        state=State.OPEN, segment__agent__archived_at=None, segment__retired=False
    )
    return alerts.exclude(severity=Severity.NOTICE).count()


def concerns(alert: Alert, segment: Segment) -> bool:
    """Whether an alert on the same agent bears on a segment. The alert's segment should be loaded with it.

    A class and the aggregate share their alerts. A pooled segment has those of every active version, and a
    version has only its own, apart from the agent's no-data alert.
    """
    on = alert.segment
    if not (segment.is_whole or on.is_whole or on.class_name == segment.class_name):
        return False
    if segment.agent_version is None:
        return not on.retired
    return on.agent_version == segment.agent_version or alert.kind == Kind.NO_DATA


def drift_onsets(segment: Segment) -> dict[int, datetime]:
    """Return, by pooled class, when the latest drift that warned of a segment began, even if it is over.

    No onset is later than its warning, or claims dated ahead would hide the correctly dated ones that follow.
    """
    classes = Segment.with_versions.filter(contributors(segment))
    drifts = Alert.objects.filter(segment__in=classes, kind=Kind.DRIFT).exclude(severity=Severity.NOTICE)
    warnings = AlertEvent.objects.filter(alert=OuterRef("pk"), action__in=[Action.OPENED, Action.RAISED])
    onset = Least("onset_at", Coalesce(Subquery(warnings.order_by("-pk").values("at")[:1]), "onset_at"))
    return dict(
        drifts.exclude(resolution=Resolution.RETRACTED)
        .values_list(pooled_pk("segment__"))
        .annotate(at=Max(onset))
    )
