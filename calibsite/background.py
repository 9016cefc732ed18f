"""Runs the background jobs: on threads of its own, or for a while when Celery asks."""

import logging
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from django.db import connection

from ingest.loading import uploads
from monitor import tasks
from monitor.db import storage

log = logging.getLogger(__name__)

SWEEP_SECONDS = 2.0


@dataclass(frozen=True)
class Job:
    step: Callable[[], bool]
    # How many run at once in one process. Each job has its own, so a slow one never holds up another.
    slots: int = 1
    idle_seconds: float = SWEEP_SECONDS
    # Idle slots sleep in turn, so that together they look no more often than one would.
    idling: threading.Lock = field(default_factory=threading.Lock)


JOBS = {
    "heartbeat": Job(tasks.heartbeat),
    "refresh": Job(tasks.refresh, slots=2, idle_seconds=0.3),
    "deliver": Job(tasks.deliver, slots=4, idle_seconds=0.5),
    "upload": Job(uploads.run_waiting_upload, idle_seconds=1),
    "schedule": Job(tasks.keep_schedule, idle_seconds=5),
}


def start_threads() -> None:
    """The threads die with the process: every job is safe to cut short."""
    for name, job in JOBS.items():
        for _ in range(job.slots):
            threading.Thread(target=run, args=(job, float("inf")), name=name, daemon=True).start()


def run(job: Job, patience: float) -> None:
    """Works until it has found nothing to do for `patience` seconds."""
    last_work = time.monotonic()
    while True:
        if _step(job):
            last_work = time.monotonic()
        elif time.monotonic() - last_work >= patience:
            return
        else:
            with job.idling:
                time.sleep(job.idle_seconds)


def _step(job: Job) -> bool:
    try:
        return job.step()
    except Exception as error:
        if storage.is_outage(error):
            log.warning("Waiting for the database: %s", str(error).partition("\n")[0])
        else:
            log.exception("The job %s failed", job.step.__name__)
        # The next step connects afresh, which is all that recovery takes.
        connection.close()
        time.sleep(1)
        return False
