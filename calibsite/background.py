"""Runs the background jobs: on threads of its own, or for a while when Celery asks."""

import logging
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta

from django.core.signals import request_finished, request_started
from django.db import connection
from django.utils import timezone

from ingest.loading import uploads
from monitor import health, storage, tasks

log = logging.getLogger(__name__)

SWEEP_SECONDS = 2.0
# A burst of requests is served first. Past this lag it is no burst, and refreshes take their share.
GIVE_WAY_LAG = timedelta(seconds=10)
GIVE_WAY_SECONDS = 1.0

_serving: set[int] = set()


@dataclass(frozen=True)
class Job:
    step: Callable[[], bool]
    # How many run at once in one process. Each job has its own, so a slow one never holds up another.
    slots: int = 1
    idle_seconds: float = SWEEP_SECONDS
    gives_way: bool = False


JOBS = {
    "heartbeat": Job(tasks.heartbeat),
    "refresh": Job(tasks.refresh, slots=2, idle_seconds=0.3, gives_way=True),
    "deliver": Job(tasks.deliver, slots=4, idle_seconds=0.5),
    "upload": Job(uploads.run_waiting_upload, idle_seconds=1),
    "schedule": Job(tasks.keep_schedule, idle_seconds=5),
}


def start_threads() -> None:
    """The threads die with the process: every job is safe to cut short."""
    request_started.connect(lambda **_: _serving.add(threading.get_ident()), weak=False)
    request_finished.connect(lambda **_: _serving.discard(threading.get_ident()), weak=False)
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
            time.sleep(job.idle_seconds)


def _give_way() -> None:
    """Threads share one interpreter with the requests. The first quiet moment ends the pause."""
    if _serving and health.lag(timezone.now()) < GIVE_WAY_LAG:
        until, was_busy = time.monotonic() + GIVE_WAY_SECONDS, True
        # Quiet at two looks in a row, since a client is briefly quiet between any two requests.
        while (was_busy or _serving) and time.monotonic() < until:
            was_busy = bool(_serving)
            time.sleep(0.03)


def _step(job: Job) -> bool:
    try:
        if job.gives_way:
            _give_way()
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
