"""Marks the reads that cover many claims, so that the server can keep them away from its other requests.

`calibsite.slow_lane` watches each request, and runs it again elsewhere if it comes to such a read.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from django.db.models import QuerySet

from monitor.claims.query import claims_of
from monitor.core import limits
from monitor.core.errors import Busy
from monitor.models.ledger import Segment


@dataclass
class Watch:
    found_slow_read: bool = False


_watch: ContextVar[Watch | None] = ContextVar("watch", default=None)


@contextmanager
def refusing_slow_reads() -> Iterator[Watch]:
    """Make a slow read inside raise `Busy` before it starts. Anywhere else, it just runs."""
    watch = Watch()
    token = _watch.set(watch)
    try:
        yield watch
    finally:
        _watch.reset(token)


@contextmanager
def slow_read(*sources: Segment | QuerySet[Any]) -> Iterator[None]:
    """Wrap a computation over these segments' claims, or over these rows. Write nothing before it."""
    if (watch := _watch.get()) and any(map(_has_many_rows, sources)):
        watch.found_slow_read = True
        raise Busy("Calibsite is busy with other large reads. Ask again in a few seconds.")
    yield


def _has_many_rows(source: Segment | QuerySet[Any]) -> bool:
    """Count only up to the limit. The snapshot's count may be far behind an import."""
    rows = claims_of(source) if isinstance(source, Segment) else source
    return rows.order_by()[limits.SLOW_ROWS :].exists()
