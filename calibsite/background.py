"""Runs the background jobs, on the server's own threads or inside a Celery task."""

import logging
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from django.db import connection

from ingest.housekeeping import retention
from ingest.loading import uploads
from monitor import tasks
from monitor.core.current_project import in_project
from monitor.db import storage

log = logging.getLogger(__name__)

SWEEP_SECONDS = 2.0
# Every job's threads meet an outage each second, and one line says as much as all of theirs.
OUTAGE_LOG_SECONDS = 30.0

_next_outage_log = 0.0


@dataclass(frozen=True)
class Job:
    """A background job. Its `step` does one piece of work, and returns whether it found any."""

    step: Callable[[], bool]
    # Threads for this job in one process. They are not shared, so a slow job never delays another.
    slots: int = 1
    idle_seconds: float = SWEEP_SECONDS
    # Idle threads sleep one after another, so that together they poll no more often than one would.
    idle_lock: threading.Lock = field(default_factory=threading.Lock)


JOBS = {
    "heartbeat": Job(tasks.heartbeat),
    "refresh": Job(tasks.check, slots=2, idle_seconds=0.3),
    # One at a time, which also bounds the memory that they take.
    "report": Job(tasks.report, idle_seconds=0.3),
    "deliver": Job(tasks.deliver, slots=4, idle_seconds=0.5),
    "upload": Job(uploads.run_waiting_upload, idle_seconds=1),
    "schedule": Job(tasks.keep_schedule, idle_seconds=5),
    "retention": Job(retention.run_if_due, idle_seconds=5),
}


def start_threads() -> None:
    """Start every job on daemon threads. A job is safe to interrupt, so nothing waits for it at exit."""
    for name, job in JOBS.items():
        for _ in range(job.slots):
            threading.Thread(target=run, args=(job, float("inf")), name=name, daemon=True).start()


def run(job: Job, idle_timeout: float) -> None:
    """Run the job until it has found no work for `idle_timeout` seconds."""
    last_work = time.monotonic()
    while True:
        if _run_step(job):
            last_work = time.monotonic()
        elif time.monotonic() - last_work >= idle_timeout:
            return
        else:
            with job.idle_lock:
                time.sleep(job.idle_seconds)


def _run_step(job: Job) -> bool:
    try:
        with in_project(None):
            return job.step()
    except Exception as error:
        if storage.is_outage(error):
            _log_outage(error)
        else:
            log.exception("The job %s failed", job.step.__name__)
        # The next step reconnects, which is enough to recover.
        connection.close()
        time.sleep(1)
        return False


def _log_outage(error: Exception) -> None:
    global _next_outage_log
    if (now := time.monotonic()) >= _next_outage_log:
        _next_outage_log = now + OUTAGE_LOG_SECONDS
        log.warning("Waiting for the database: %s", str(error).partition("\n")[0])
