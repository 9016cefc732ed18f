"""Lets any number of workers share a queue of segments, with nothing locked while they compute.

A worker takes a segment by raising its turn, a fencing token, and may commit only while that token is the
latest. So an older result never overwrites a newer one.
"""

import logging
import threading
import time
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import accumulate
from typing import Any

from django.db import Error, connection
from django.db.models import F, Q, QuerySet

from monitor.db import storage
from monitor.models.ledger import Segment

log = logging.getLogger(__name__)

# A worker renews its lease while it lives, so this is how long a dead one's segment waits. It doubles with
# each attempt, so that a failing segment backs off.
LEASE = timedelta(seconds=10)
LONGEST_LEASE = timedelta(minutes=10)
RENEWALS_PER_LEASE = 4


class LostTurn(Exception):
    """The fencing token is out of date: another worker took the segment, or a person changed it."""


@dataclass(frozen=True)
class Queue:
    """One of the two queues. Each has its own columns on `Segment`, whose names start with `prefix`.

    A segment is taken with its `related` rows.
    """

    name: str
    related: tuple[str, ...]
    prefix: str = ""

    def take(
        self,
        due: QuerySet[Segment],
        now: datetime,
        most: int = 1,
        cost: Callable[[Segment], int] = lambda _: 1,
        **changes: Any,
    ) -> list[Segment]:
        """Lease the first segments of `due` that nobody is writing to, and apply `changes` to their rows.

        It stops once their `cost` has come to `most`.
        """
        if not due.exists():  # an idle worker must not take SQLite's write lock
            return []
        with storage.writing():
            free = due.select_for_update(no_key=True, skip_locked=True, of=["self"])
            # Only ids are sorted, since the whole queue may be due and its joined rows are wide.
            if not (ids := list(free.values_list("pk", flat=True)[:most])):
                return []
            rows = Segment.with_versions.select_related(*self.related).in_bulk(ids)
            first = [rows[pk] for pk in ids]
            taken = first[: bisect_left(list(accumulate(map(cost, first))), most) + 1]
            attempts = max(self._read(each, "attempts") for each in taken)
            Segment.with_versions.filter(pk__in=[each.pk for each in taken]).update(
                **changes,
                **self.columns(
                    turn=F(f"{self.prefix}turn") + 1,
                    attempts=F(f"{self.prefix}attempts") + 1,
                    not_before=now + min(LEASE * 2 ** min(attempts, 10), LONGEST_LEASE),
                ),
            )
        for each in taken:
            setattr(each, f"{self.prefix}turn", self._read(each, "turn") + 1)
        return taken

    def held(self, *segments: Segment) -> QuerySet[Segment]:
        """Select those of these segments whose tokens are still the latest."""
        by_turn: dict[int, list[int]] = {}
        for each in segments:
            by_turn.setdefault(self._read(each, "turn"), []).append(each.pk)
        tokens = [Q(pk__in=ids, **self.columns(turn=turn)) for turn, ids in by_turn.items()]
        return Segment.with_versions.filter(Q(*tokens, _connector=Q.OR) if tokens else Q(pk__in=[]))

    @contextmanager
    def fenced(self, segment: Segment) -> Iterator[Segment]:
        """Lock the segment's row in a transaction, and yield the row as it is now. Raises `LostTurn`."""
        with storage.writing():
            if (current := self.held(segment).select_for_update(no_key=True).first()) is None:
                raise LostTurn
            yield current

    def give_back(self, segments: Sequence[Segment], **changes: Any) -> None:
        """End the leases of segments whose work was not begun."""
        due_at = max(getattr(each, f"{self.prefix}not_before") for each in segments)
        before = self.columns(attempts=F(f"{self.prefix}attempts") - 1, not_before=due_at)
        self._update_held(segments, Q(), **before, **changes)

    def _update_held(self, segments: Sequence[Segment], only: Q, **changes: Any) -> None:
        """Update the rows together, and then each that a writer had locked: one lock cannot deadlock."""
        with storage.writing():
            unlocked = self.held(*segments).select_for_update(no_key=True, skip_locked=True)
            free = set(unlocked.values_list("pk", flat=True))
            Segment.with_versions.filter(only, pk__in=free).update(**changes)
        for each in segments:
            if each.pk not in free:
                with storage.writing():
                    self.held(each).filter(only).update(**changes)

    @contextmanager
    def working_on(self, segment: Segment, now: datetime) -> Iterator[None]:
        """Keep the lease during the work, and store the failure if it raises."""
        with self.noting_failure(segment), self.renewing([segment], now):
            yield

    @contextmanager
    def noting_failure(self, segment: Segment) -> Iterator[None]:
        try:
            yield
        except LostTurn:
            log.info("Dropped an overtaken %s of segment %s", self.name, segment.pk)
        except Exception as error:
            # If the database is what failed, this raises too, and the segment is not marked as failing.
            self.held(segment).update(**self.columns(failure=f"{type(error).__name__}: {error}"[:500]))
            log.exception("The %s of segment %s failed", self.name, segment.pk)

    @contextmanager
    def renewing(self, segments: Sequence[Segment], now: datetime) -> Iterator[None]:
        """Renew these leases from another thread, since the work may be one long query."""
        done, started = threading.Event(), time.monotonic()

        def renew() -> None:
            while not done.wait(LEASE.total_seconds() / RENEWALS_PER_LEASE):
                until = now + timedelta(seconds=time.monotonic() - started) + LEASE
                running = self.columns(attempts__gt=0, not_before__lt=until)
                try:
                    self._update_held(segments, Q(**running), **self.columns(not_before=until))
                except Error as error:
                    log.warning("Could not renew a lease: %s", str(error).partition("\n")[0])
                    connection.close()
            connection.close()

        threading.Thread(target=renew, name="lease", daemon=True).start()
        try:
            yield
        finally:
            done.set()

    def columns(self, **values: Any) -> dict[str, Any]:
        return {self.prefix + name: value for name, value in values.items()}

    def _read(self, segment: Segment, column: str) -> int:
        return int(getattr(segment, self.prefix + column))


CHECKS = Queue("check", ("agent", "pooled", "decision_state"))
REPORTS = Queue("report", ("agent", "pooled"), "report_")
