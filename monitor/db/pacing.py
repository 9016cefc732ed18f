"""Keeps a long job from shutting out SQLite's other writers."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from django.db import connection

from monitor.db import storage

# SQLite has one writer, and a rival that polls gets in only while the lock is free.
FREE_PER_HELD = 0.5


class Pacer:
    def __init__(self) -> None:
        self._free_until = 0.0

    @contextmanager
    def writing(self) -> Iterator[None]:
        """A transaction that first leaves the lock free for a share of the time that the last one took."""
        time.sleep(max(self._free_until - time.monotonic(), 0))
        with storage.writing():
            started = time.monotonic()
            yield
        if connection.vendor == "sqlite":
            self._free_until = time.monotonic() + (time.monotonic() - started) * FREE_PER_HELD
