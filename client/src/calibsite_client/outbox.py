"""The buffer of recorded rows, and the background thread that sends them."""

import atexit
import json
import logging
import multiprocessing.util
import os
import sys
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from http import HTTPStatus
from weakref import WeakSet

from calibsite_client.connection import Connection, Server, backoff
from calibsite_client.errors import Refused, Unavailable
from calibsite_client.spool import Spool
from calibsite_client.wire import Json, Request, encode

log = logging.getLogger("calibsite_client")

# BATCH_BYTES fits under the default body limit of common proxies.
BATCH_ROWS = 1_000
BATCH_BYTES = 900_000
# How long a row waits for others to share its request.
LINGER = 0.2
# The thread exits after this many idle seconds, so that an unclosed client can be garbage-collected.
IDLE = 30.0
# Seconds between warnings about a full buffer. One for each dropped row would flood the agent's log.
OVERFLOW_LOG_INTERVAL = 10.0
# Seconds between looks for the spool files of processes that have died.
ADOPTION_INTERVAL = 30.0
# How many row ids one warning lists.
NAMED_IN_LOG = 10


@dataclass(frozen=True, slots=True)
class Row:
    id: str
    json: bytes


@dataclass(eq=False)
class Batch:
    """Rows to send in one request. `number` is the order of creation, and is kept when a batch is split."""

    route: str
    number: int
    rows: list[Row] = field(default_factory=list)
    size: int = 0

    def add(self, row: Row) -> None:
        self.rows.append(row)
        self.size += len(row.json)

    def fits(self, row: Row) -> bool:
        return len(self.rows) < BATCH_ROWS and self.size + len(row.json) <= BATCH_BYTES

    def part(self, rows: list[Row]) -> "Batch":
        return Batch(self.route, self.number, rows, sum(len(row.json) for row in rows))

    def halves(self) -> list["Batch"]:
        middle = len(self.rows) // 2
        return [self.part(rows) for rows in (self.rows[:middle], self.rows[middle:]) if rows]

    def request(self) -> Request:
        return Request(self.route, b"[" + b",".join(row.json for row in self.rows) + b"]")


class Outbox:
    """A bounded queue of batches, sent by a background thread.

    A batch stays queued until the server responds to it, so a network error can only cause a resend.
    """

    def __init__(
        self, server: Server, capacity: int, exit_timeout: float, spool: Spool | None = None
    ) -> None:
        self._connection = Connection(server)
        self._capacity = capacity
        self._exit_timeout = exit_timeout
        self._spool = spool
        self._reset()
        _outboxes.add(self)
        self._adopt_abandoned()

    def _reset(self) -> None:
        self.dropped = 0
        self._changed = threading.Condition()
        self._queue: deque[Batch] = deque()
        self._filling: dict[str, Batch] = {}
        self._size = 0
        self._batches_made = 0
        self._thread: threading.Thread | None = None
        self._failures = 0
        self._retry_at = 0.0
        self._retry_allowed_at = 0.0
        self._unlogged_overflow = 0
        self._next_overflow_log = 0.0
        self._next_adoption = 0.0
        self._spool_failed = False
        if self._spool:
            self._spool.release()

    def put(self, route: str, fields: Json) -> None:
        """Queue a row. It is encoded now, so the caller may go on changing what it passed."""
        try:
            row = Row(str(fields["id"]), encode(fields))
        except Exception as error:  # the caller's objects can raise anything, and recording must not
            self._drop(route, [Row(str(fields["id"]), b"")], str(error))
            return
        with self._changed:
            if self._size + len(row.json) > self._capacity:
                self._drop_overflow(route, row)
                return
            self._enqueue(route, row)
            if self._spool:
                with self._using_spool():
                    self._spool.append([(route, row.json)])

    def flush(self, timeout: float) -> bool:
        """Wait until the rows queued so far are stored or dropped. Rows queued later are not waited for."""
        with self._changed:
            last = self._batches_made
            self._filling.clear()
            # A caller is waiting, so skip our own backoff, but still respect the server's Retry-After.
            self._retry_at, self._failures = self._retry_allowed_at, min(self._failures, 1)
            self._changed.notify_all()
            return self._changed.wait_for(lambda: all(batch.number > last for batch in self._queue), timeout)

    def close(self) -> None:
        """Flush, then leave whatever is still unsent in the spool, or drop it. Either is logged."""
        self.flush(self._exit_timeout)
        with self._changed:
            if self._spool and self._queue and not self._spool_failed:
                unsent = sum(len(batch.rows) for batch in self._queue)
                log.warning("Left %d unsent rows in %s, for the next client.", unsent, self._spool.folder)
                self._queue.clear()
            for batch in self._queue:
                self._drop(batch.route, batch.rows, "The client closed before the server confirmed them.")
            if self._spool:
                self._spool.release()
            if self._unlogged_overflow:
                log.warning("Dropped %d more rows while the buffer was full.", self._unlogged_overflow)
            self._queue.clear()
            self._filling.clear()
            self._size = self._unlogged_overflow = 0
            self._thread = None
            self._changed.notify_all()

    def _enqueue(self, route: str, row: Row) -> None:
        batch = self._filling.get(route)
        if batch is None or not batch.fits(row):
            self._batches_made += 1
            batch = self._filling[route] = Batch(route, self._batches_made)
            self._queue.append(batch)
            self._changed.notify_all()
        batch.add(row)
        self._size += len(row.json)
        self._ensure_thread()

    def _adopt_abandoned(self) -> None:
        """Queue the rows that dead processes left in the spool. A resend of some doubles nothing."""
        if self._spool is None or time.monotonic() < self._next_adoption:
            return
        with self._changed, self._using_spool():
            self._next_adoption = time.monotonic() + ADOPTION_INTERVAL
            for entries in self._spool.abandoned(self._has_room_to_adopt):
                self._spool.append(entries)
                log.info("Took over %d unsent rows from %s.", len(entries), self._spool.folder)
                for route, row in entries:
                    try:
                        self._enqueue(route, Row(str(json.loads(row)["id"]), row))
                    except ValueError:
                        self._drop(route, [Row("?", row)], "It was cut short in the spool.")

    def _has_room_to_adopt(self, size: int) -> bool:
        """Keep half the buffer for new rows. An empty one takes any file, or a full file would never go."""
        return not self._queue or self._size + size <= self._capacity / 2

    @contextmanager
    def _using_spool(self) -> Iterator[None]:
        """Go on from memory if the disk fails, since recording must not raise."""
        try:
            yield
        except OSError as error:
            if not self._spool_failed:
                log.warning("The spool cannot be used, so unsent rows are only in memory: %s", error)
            self._spool_failed = True

    def _ensure_thread(self) -> None:
        if self._thread is not None:
            return
        self._thread = threading.Thread(target=self._send_batches, name="calibsite-outbox", daemon=True)
        try:
            self._thread.start()
        except RuntimeError as error:  # out of threads, or the interpreter is ending
            self._thread = None
            log.warning("Could not start sending: %s", error)
        _register_worker_exit_hooks()

    def _send_batches(self) -> None:
        while batch := self._next_batch():
            try:
                self._connection.ask(batch.request())
            except Unavailable as error:
                self._schedule_retry(batch, error)
            except Refused as error:
                self._dequeue(batch, self._drop_rejected(batch, error))
            except Exception as error:  # if this thread died, every later row would be lost
                self._schedule_retry(batch, Unavailable(repr(error)))
            else:
                with self._changed:
                    self._dequeue(batch, [])
                    if not self._should_stop():  # a closed client would take back what it has just left
                        self._adopt_abandoned()

    def _next_batch(self) -> Batch | None:
        """Wait until a batch is due and return it. None tells the sending thread to exit."""
        with self._changed:
            self._changed.wait_for(lambda: self._queue or self._should_stop(), IDLE)
            self._changed.wait_for(lambda: not self._queue or not self._is_filling(self._queue[0]), LINGER)
            while not self._should_stop() and (pause := self._retry_at - time.monotonic()) > 0:
                self._changed.wait(pause)
            if self._should_stop() or not self._queue:
                if not self._should_stop():
                    self._thread = None
                if self._thread is None:
                    self._connection.close()
                return None
            batch = self._queue[0]
            if self._is_filling(batch):
                del self._filling[batch.route]
            return batch

    def _should_stop(self) -> bool:
        """Return whether this is no longer the sending thread, as happens after `close`."""
        return self._thread is not threading.current_thread()

    def _is_filling(self, batch: Batch) -> bool:
        return self._filling.get(batch.route) is batch

    def _drop_rejected(self, batch: Batch, error: Refused) -> list[Batch]:
        """Drop the rejected rows and return the rest to resend. Bisect if the server did not name them."""
        bad = {index: problem for index, problem in error.rows.items() if 0 <= index < len(batch.rows)}
        if bad:
            for index, problem in bad.items():
                self._drop(batch.route, [batch.rows[index]], problem)
            good = [row for index, row in enumerate(batch.rows) if index not in bad]
            return [batch.part(good)] if good else []
        if len(batch.rows) > 1 and error.status != HTTPStatus.UNAUTHORIZED:
            return batch.halves()
        self._drop(batch.route, batch.rows, str(error))
        return []

    def _dequeue(self, batch: Batch, unsent: list[Batch]) -> None:
        """Replace the batch at the head of the queue with its parts that are still unsent."""
        with self._changed:
            if self._should_stop():
                return
            self._queue.popleft()
            self._queue.extendleft(reversed(unsent))
            self._size -= batch.size - sum(part.size for part in unsent)
            self._failures = 0
            if self._spool:
                with self._using_spool():
                    rows = ((each.route, row.json) for each in self._queue for row in each.rows)
                    self._spool.shrink(rows, self._size)
                    self._spool_failed &= bool(self._queue)
            self._changed.notify_all()

    def _schedule_retry(self, batch: Batch, error: Unavailable) -> None:
        with self._changed:
            if self._should_stop():
                return
            if error.status == HTTPStatus.INTERNAL_SERVER_ERROR:
                # One row may be the cause. Split the batch, and send the other batches first.
                self._queue.popleft()
                self._queue.extend(batch.halves())
            self._failures += 1
            self._retry_allowed_at = time.monotonic() + error.retry_after
            self._retry_at = time.monotonic() + backoff(self._failures, error)
            first = self._failures == 1
        if first:
            log.warning("Could not send the %s; will retry. %s", batch.route, error)

    def _drop_overflow(self, route: str, row: Row) -> None:
        if time.monotonic() < self._next_overflow_log:
            self.dropped += 1
            self._unlogged_overflow += 1
            log.debug("Dropped from %s: %r. The buffer is full.", route, row.id)
            return
        more = f" {self._unlogged_overflow} more rows were dropped." if self._unlogged_overflow else ""
        self._next_overflow_log = time.monotonic() + OVERFLOW_LOG_INTERVAL
        self._unlogged_overflow = 0
        self._drop(route, [row], f"The buffer of {self._capacity:,} bytes is full.{more}")

    def _drop(self, route: str, rows: list[Row], reason: str) -> None:
        with self._changed:
            self.dropped += len(rows)
        named = ", ".join(repr(row.id) for row in rows[:NAMED_IN_LOG])
        more = f" and {len(rows) - NAMED_IN_LOG} more" if len(rows) > NAMED_IN_LOG else ""
        log.warning("Dropped from %s: %s%s. %s", route, named, more, reason)


_outboxes: WeakSet[Outbox] = WeakSet()
_hooked_pids: set[int] = set()


def _close_all(**signal_arguments: object) -> None:
    for outbox in list(_outboxes):
        outbox.close()


def _register_worker_exit_hooks() -> None:
    """Send the buffered rows when a worker process exits. Workers use os._exit, which skips atexit."""
    if os.getpid() in _hooked_pids:
        return
    _hooked_pids.add(os.getpid())
    multiprocessing.util.Finalize(None, _close_all, exitpriority=0)
    # A child of Celery's prefork pool skips those finalizers too, and sends only this signal.
    if celery_signals := sys.modules.get("celery.signals"):
        celery_signals.worker_process_shutdown.connect(_close_all, weak=False)


def _reset_after_fork() -> None:
    # The parent sends the rows buffered before the fork. Its thread is gone here, and may have held the lock.
    for outbox in list(_outboxes):
        outbox._reset()


atexit.register(_close_all)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_reset_after_fork)
