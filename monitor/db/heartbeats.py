"""Whether the background work is keeping up."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from django.conf import settings

from monitor.models.snapshots import Heartbeat

SWEEP = "sweep"


@dataclass(frozen=True)
class Workers:
    last_seen: datetime | None
    alive: bool


def workers(now: datetime) -> Workers:
    last_seen = Heartbeat.objects.filter(job=SWEEP).values_list("at", flat=True).first()
    silence = timedelta(seconds=settings.WORKER_SILENCE_SECONDS)
    return Workers(last_seen, alive=last_seen is not None and now - last_seen <= silence)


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
