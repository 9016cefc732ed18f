"""Records when each background job last ran, which shows whether the workers are alive."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from django.conf import settings
from django.db.models import QuerySet

from monitor.models.snapshots import Heartbeat

SWEEP = "sweep"


@dataclass(frozen=True)
class WorkerStatus:
    last_seen: datetime | None
    alive: bool


def workers(now: datetime) -> WorkerStatus:
    return worker_status(next((at for (at,) in last_sweep()), None), now)


def worker_status(last_seen: datetime | None, now: datetime) -> WorkerStatus:
    timeout = timedelta(seconds=settings.WORKER_SILENCE_SECONDS)
    return WorkerStatus(last_seen, alive=last_seen is not None and now - last_seen <= timeout)


def beat(job: str, now: datetime) -> None:
    """Record that the job ran."""
    Heartbeat.objects.bulk_create(
        [Heartbeat(job=job, at=now)], update_conflicts=True, unique_fields=["job"], update_fields=["at"]
    )


def start_if_due(job: str, every: timedelta, now: datetime) -> bool:
    """Record a run of the job if one is due. Only one caller in each period gets True."""
    heartbeat, first = Heartbeat.objects.get_or_create(job=job, defaults={"at": now})
    if first or abs(now - heartbeat.at) < every:
        return first
    return bool(Heartbeat.objects.filter(job=job, at=heartbeat.at).update(at=now))


def last_sweep() -> QuerySet[Heartbeat, tuple[datetime]]:
    return Heartbeat.objects.filter(job=SWEEP).values_list("at")
