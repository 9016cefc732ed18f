"""Whether the background work is keeping up."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from django.conf import settings
from django.db.models import Min

from monitor.models.ledger import Segment
from monitor.models.snapshots import Heartbeat

SWEEP = "sweep"
# How far behind its claims a segment may be before its evidence is no longer relied on.
TOLERATED_LAG = timedelta(minutes=2)


@dataclass(frozen=True)
class Workers:
    last_seen: datetime | None
    alive: bool


def workers(now: datetime) -> Workers:
    last_seen = Heartbeat.objects.filter(job=SWEEP).values_list("at", flat=True).first()
    silence = timedelta(seconds=settings.WORKER_SILENCE_SECONDS)
    return Workers(last_seen, alive=last_seen is not None and now - last_seen <= silence)


def lag(now: datetime) -> timedelta:
    """The age of the oldest write still to be refreshed. Failing segments are reported apart."""
    waiting = Segment.objects.filter(stale_since__isnull=False, failure="")
    oldest = waiting.aggregate(oldest=Min("stale_since"))["oldest"]
    return max(now - oldest, timedelta()) if oldest else timedelta()


def beat(job: str, now: datetime) -> None:
    Heartbeat.objects.bulk_create(
        [Heartbeat(job=job, at=now)], update_conflicts=True, unique_fields=["job"], update_fields=["at"]
    )


def take_turn(job: str, every: timedelta, now: datetime) -> bool:
    """True for one caller in each period, however many processes ask."""
    heartbeat, first = Heartbeat.objects.get_or_create(job=job, defaults={"at": now})
    if first or abs(now - heartbeat.at) < every:
        return first
    return bool(Heartbeat.objects.filter(job=job, at=heartbeat.at).update(at=now))
