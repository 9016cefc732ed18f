"""Pauses between a long job's transactions, so that it does not starve SQLite's other writers."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from django.db import connection

from monitor.db import storage

# Seconds of pause for each second that the lock was held. Other writers poll, so they need a gap.
PAUSE_RATIO = 0.5


class Pacer:
    def __init__(self) -> None:
        self._resume_at = 0.0

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Open a write transaction, after a pause in proportion to how long the last one took."""
        time.sleep(max(self._resume_at - time.monotonic(), 0))
        with storage.writing():
            started = time.monotonic()
            yield
        if connection.vendor == "sqlite":
            self._resume_at = time.monotonic() + (time.monotonic() - started) * PAUSE_RATIO
