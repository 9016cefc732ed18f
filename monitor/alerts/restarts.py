"""Restarts: when an alert ends, the claims before a time stop counting toward alerts of its kind.

Each alert keeps the restart that its end made, and the segment holds the latest. So a restart that loses
its evidence can be undone back to the one before it. One that a person made is never undone.
"""

from datetime import datetime

from django.db.models import Max

from monitor.claims.segments import contributors, pooled_pk
from monitor.models.alerts import Alert, Kind, Resolution
from monitor.models.ledger import Segment

FIELDS: dict[str, str] = {Kind.INVERSION: "restarted_at", Kind.DRIFT: "drift_baseline_at"}
BY_A_PERSON = (Resolution.FIXED, Resolution.ACCEPTED)


def restart(alert: Alert, at: datetime, revised_at: datetime | None = None) -> None:
    """Count only claims from `at` on. `revised_at` is the last correction that was allowed for."""
    Alert.objects.filter(pk=alert.pk).update(restart_at=at, restart_revised_at=revised_at)
    if alert.kind in FIELDS:
        Segment.with_versions.filter(pk=alert.segment_id).update(**{FIELDS[alert.kind]: at})


def history(segment: Segment, kind: str) -> list[Alert]:
    """Return the alerts whose restarts stand, the latest first."""
    return list(segment.alerts.filter(kind=kind, restart_at__isnull=False).order_by("-restart_at"))


def undo(segment_id: int, kind: str, after: datetime) -> None:
    """Undo the restarts later than `after` that no person made."""
    alerts = Alert.objects.filter(segment_id=segment_id, kind=kind)
    undone = alerts.filter(restart_at__gt=after).exclude(resolution__in=BY_A_PERSON)
    if undone.exists():
        # These were found in loaded history and sent to nobody. Any that still hold will be found again.
        undone.filter(announced_at=None).delete()
        undone.update(restart_at=None)
        Segment.with_versions.filter(pk=segment_id).update(
            **alerts.aggregate(**{FIELDS[kind]: Max("restart_at")})
        )


def latest_by_class(segment: Segment) -> dict[int, datetime]:
    """Return the last restart of each class, by its pooled id. That of any version restarts the pool."""
    restarted = Segment.with_versions.filter(contributors(segment), restarted_at__isnull=False)
    return dict(restarted.values_list(pooled_pk()).annotate(Max("restarted_at")))
