"""The Celery app of the scaled set-up. A message only wakes a worker: the work itself is in the database."""

import logging
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any, get_args

from celery import Celery, Task, beat
from django.conf import settings

from calibsite import background
from monitor.claims.freshness import WokenJob, work_waiting
from monitor.core.errors import BadInput

log = logging.getLogger(__name__)

# A woken job keeps polling this long, which covers a debounce or a digest's delay.
PATIENCE_SECONDS = 4.0
WAKE_EVERY_SECONDS = PATIENCE_SECONDS / 4
# Older messages are dropped, since later ones repeat them. The scheduler sends this many in about 30 seconds.
MAX_QUEUED = 100
# Redis drops the queue this long after its last message.
EXPIRES_SECONDS = 10
SHARED_JOBS = ("refresh", "report")
PUBLISHER_OPTIONS = {"socket_timeout": 0.5, "socket_connect_timeout": 0.5, "max_retries": 0}

# Celery's Django fix-up would put the working folder on sys.path, where a user's files can shadow ours.
app = Celery("calibsite", broker=settings.BROKER_URL, fixups=[])
app.conf.update(
    task_default_queue="calibsite",
    task_ignore_result=True,
    task_publish_retry=False,
    broker_connection_retry_on_startup=True,
    broker_connection_max_retries=None,
    broker_transport_options={"socket_timeout": 10, "socket_connect_timeout": 5},
    # Threads, so that one process can keep slots for delivery while it recomputes.
    worker_pool="threads",
    worker_concurrency=sum(job.slots for job in background.JOBS.values()) + 2,
    worker_enable_remote_control=False,
    worker_hijack_root_logger=False,
    beat_scheduler="calibsite.celery:Scheduler",
    beat_schedule={
        name: {
            "task": "calibsite.run",
            "args": [name, 0],
            "schedule": background.SWEEP_SECONDS,
        }
        for name in background.JOBS
    },
)

_slots = {name: threading.Semaphore(job.slots) for name, job in background.JOBS.items()}
# Long-lived threads, which keep their connections. One is always left to find the slots full.
_helpers = ThreadPoolExecutor(sum(background.JOBS[name].slots for name in SHARED_JOBS) + 1, "queue")


def run_job(name: str, patience: float) -> None:
    """Run a job until it has been idle for `patience` seconds.

    Does nothing if all of its slots are in use, since the threads that hold them will find the work.
    """
    # Redis gives a message to one worker, and may keep choosing the same one for a job. So any message makes
    # a worker look at both queues, which is what shares their load.
    for shared in SHARED_JOBS:
        if shared != name:
            _helpers.submit(_run_if_free, shared, patience)
    _run_if_free(name, patience)


def _run_if_free(name: str, patience: float) -> None:
    if _slots[name].acquire(blocking=False):
        try:
            background.run(background.JOBS[name], patience)
        finally:
            _slots[name].release()


class _BoundedQueueTask(Task):  # type: ignore[misc]
    """Trims the queue after each message, so that it cannot grow while the workers are down.

    Celery's own `expires` compares the sender's clock with the worker's, so a worker whose clock was ahead
    would discard every message. It also leaves expired messages in Redis until a worker reads them.
    """

    def apply_async(self, args: Any = None, kwargs: Any = None, producer: Any = None, **options: Any) -> Any:
        queue = app.conf.task_default_queue
        with app.producer_or_acquire(producer) as sender:
            result = super().apply_async(args, kwargs, producer=sender, **options)
            # The newest message is the first in the list.
            pipeline = sender.channel.client.pipeline()
            pipeline.ltrim(queue, 0, MAX_QUEUED - 1).expire(queue, EXPIRES_SECONDS).execute()
        return result


task = app.task(run_job, name="calibsite.run", base=_BoundedQueueTask)


class Scheduler(beat.Scheduler):  # type: ignore[misc]
    """Logs an outage of Redis now and then. Celery's own logs two stack traces for every message."""

    _next_log = 0.0

    def apply_entry(self, entry: Any, producer: Any = None) -> None:
        try:
            self.apply_async(entry, producer=producer, advance=False)
        except beat.SchedulingError as error:
            if (now := time.monotonic()) >= self._next_log:
                self._next_log = now + background.OUTAGE_LOG_SECONDS
                log.warning("Could not wake the workers, and will keep trying: %s", error)


def require_broker() -> None:
    if not settings.BROKER_URL:
        raise BadInput(
            "Set CALIBSITE_BROKER_URL to use Celery. Without it, `serve` does the background work."
        )


def wake_workers_on_writes() -> None:
    """Send a wake-up after each write. Background threads send it, so no request waits for Redis."""
    pending = {name: threading.Event() for name in get_args(WokenJob)}

    def request_wake_up(sender: WokenJob, **_: Any) -> None:
        pending[sender].set()

    work_waiting.connect(request_wake_up, weak=False)
    for name, event in pending.items():
        threading.Thread(target=_publish_wake_ups, args=(name, event), name="wake", daemon=True).start()


def _publish_wake_ups(name: WokenJob, pending: threading.Event) -> None:
    while True:
        try:
            # Kept until it fails, since connecting costs five times as much as a message.
            with app.connection_for_write(transport_options=PUBLISHER_OPTIONS) as broker:
                while pending.wait():
                    pending.clear()
                    task.apply_async((name, PATIENCE_SECONDS), producer=app.amqp.Producer(broker))
                    time.sleep(WAKE_EVERY_SECONDS)
        except Exception as error:
            log.warning("Could not wake the workers (%s). The scheduler will retry.", type(error).__name__)
            time.sleep(WAKE_EVERY_SECONDS)
