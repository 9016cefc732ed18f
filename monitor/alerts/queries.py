"""Reading alerts and channels, for pages and decisions."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime

from django.db.models import Case, Q, QuerySet, When

from monitor.models.alerts import Alert, Kind, Resolution, Severity, State, rank
from monitor.models.channels import Channel
from monitor.models.ledger import Segment

WORST_FIRST = Case(*(When(severity=severity, then=rank(severity)) for severity in Severity)).desc()


@dataclass(frozen=True)
class Standing:
    """`drift_onset` is when the last drift warning's change began, whether or not it is still open."""

    open: tuple[Alert, ...]
    drift_onset: datetime | None

    def warned(self, kind: str) -> bool:
        return any(alert.kind == kind and alert.severity != Severity.NOTICE for alert in self.open)


def standing(segment: Segment) -> Standing:
    drift_warning = Q(kind=Kind.DRIFT) & ~Q(severity=Severity.NOTICE) & ~Q(resolution=Resolution.RETRACTED)
    found = _worst_first(Alert.objects.filter(Q(state=State.OPEN) | drift_warning, segment=segment))
    onsets = [alert.onset_at for alert in found if alert.onset_at and alert.severity != Severity.NOTICE]
    return Standing(tuple(alert for alert in found if alert.is_open), max(onsets, default=None))


def open_alerts(segment_ids: Collection[int] | None = None) -> dict[int, list[Alert]]:
    """By segment id, worst first. With no ids, those of every agent that is not archived."""
    within = Q(segment__agent__archived_at=None) if segment_ids is None else Q(segment__in=segment_ids)
    by_segment = defaultdict(list)
    for alert in _worst_first(Alert.objects.filter(within, state=State.OPEN)):
        by_segment[alert.segment_id].append(alert)
    return dict(by_segment)


def _worst_first(alerts: QuerySet[Alert]) -> list[Alert]:
    """Sorted here, since compiling `WORST_FIRST` would be a fifth of a decision's time."""
    return sorted(alerts.defer("evidence"), key=lambda alert: (-rank(alert.severity), alert.pk))


def open_alert_count() -> int:
    alerts = Alert.objects.filter(state=State.OPEN, segment__agent__archived_at=None)
    return alerts.exclude(severity=Severity.NOTICE).count()


def find_alerts(**filters: str | None) -> QuerySet[Alert]:
    """Filters are `state`, `kind`, `severity`, `agent` and `class_name`; an empty one matches all."""
    columns = {"agent": "segment__agent__name", "class_name": "segment__class_name"}
    wanted = {columns.get(name, name): value for name, value in filters.items() if value}
    return Alert.objects.filter(**wanted).select_related("segment__agent")


def broken_channels() -> list[Channel]:
    return list(Channel.objects.exclude(broken_at=None).order_by("pk"))
