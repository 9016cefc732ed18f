"""Runs the background jobs: on threads of its own, or for a while when Celery asks."""

import ctypes
import gc
import logging
import platform
import sys
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass

from django.core.signals import request_finished, request_started
from django.db import connection

from ingest.loading import uploads
from monitor import limits, storage, tasks

log = logging.getLogger(__name__)

SWEEP_SECONDS = 2.0
M_MMAP_THRESHOLD = -3  # from glibc's malloc.h
# After a step, a busy server's requests get up to this many times as long to themselves.
GIVE_WAY_FACTOR = 4
LONGEST_GIVE_WAY_SECONDS = 2.0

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


def tune_interpreter() -> None:
    """For a long-lived process with threads. Call it once everything is imported."""
    # A thread back from the database waits this long for one that computes: by default, 5 ms each time.
    sys.setswitchinterval(0.0005)
    # A batch makes thousands of objects and no cycles, so looking for cycles every 700 is wasted.
    gc.freeze()
    gc.set_threshold(20_000)
    if platform.libc_ver()[0] == "glibc":
        # Otherwise each thread keeps, for good, as much memory as its largest report ever took.
        ctypes.CDLL(None).mallopt(M_MMAP_THRESHOLD, 2 * limits.MEGABYTE)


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
        started = time.monotonic()
        if _step(job):
            if job.gives_way:
                _give_way(time.monotonic() - started)
            last_work = time.monotonic()
        elif time.monotonic() - last_work >= patience:
            return
        else:
            time.sleep(job.idle_seconds)


def _give_way(worked: float) -> None:
    """Threads share one interpreter with the requests. The first quiet moment ends the pause."""
    until = time.monotonic() + min(worked * GIVE_WAY_FACTOR, LONGEST_GIVE_WAY_SECONDS)
    while _serving and time.monotonic() < until:
        time.sleep(0.05)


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
