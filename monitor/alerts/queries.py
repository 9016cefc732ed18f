"""Reads alerts, for pages, the API and decisions."""

from collections import defaultdict
from collections.abc import Collection
from datetime import datetime

from django.db.models import Case, Max, OuterRef, QuerySet, Subquery, When
from django.db.models.functions import Coalesce, Least

from monitor.models.alerts import Action, Alert, AlertEvent, Kind, Resolution, Severity, State, rank
from monitor.models.ledger import Segment

WORST_FIRST = Case(*(When(severity=severity, then=rank(severity)) for severity in Severity)).desc()


def find_alerts(**filters: str | None) -> QuerySet[Alert]:
    """Filter alerts by `state`, `kind`, `severity`, `agent` and `class_name`. An empty filter matches all."""
    columns = {"agent": "segment__agent__name", "class_name": "segment__class_name"}
    wanted = {columns.get(name, name): value for name, value in filters.items() if value}
    return Alert.objects.filter(**wanted).select_related("segment__agent")


def open_alerts(segments: Collection[int] | QuerySet[Segment]) -> dict[int, list[Alert]]:
    """Return the open alerts by segment id, worst first."""
    found = Alert.objects.filter(segment__in=segments, state=State.OPEN).defer("evidence")
    by_segment = defaultdict(list)
    # Sorted here, since compiling WORST_FIRST would take a fifth of a decision's time.
    for alert in sorted(found, key=lambda alert: (-alert.rank, alert.pk)):
        by_segment[alert.segment_id].append(alert)
    return dict(by_segment)


def open_alert_count() -> int:
    """Count the open warnings and critical alerts of agents that are not archived."""
    alerts = Alert.objects.filter(state=State.OPEN, segment__agent__archived_at=None)
    return alerts.exclude(severity=Severity.NOTICE).count()


def drift_onsets(segment_ids: Collection[int]) -> dict[int, datetime]:
    """Return, by segment id, when the latest drift that drew a warning began, even if it has ended.

    No onset is later than its warning, or claims dated ahead would hide the correctly dated ones that follow.
    """
    drifts = Alert.objects.filter(segment__in=segment_ids, kind=Kind.DRIFT).exclude(severity=Severity.NOTICE)
    warnings = AlertEvent.objects.filter(alert=OuterRef("pk"), action__in=[Action.OPENED, Action.RAISED])
    onset = Least("onset_at", Coalesce(Subquery(warnings.order_by("-pk").values("at")[:1]), "onset_at"))
    return dict(
        drifts.exclude(resolution=Resolution.RETRACTED).values_list("segment").annotate(at=Max(onset))
    )
