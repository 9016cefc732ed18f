"""Bounds the computations over many claims, which could take all the memory or every request thread."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar

from monitor.claims.query import claims_of
from monitor.core import limits
from monitor.core.errors import Busy
from monitor.models.ledger import Segment

# A report on this many claims takes long enough to hold up other requests.
SLOW_CLAIMS = 20_000
# And on this many, enough memory to matter.
LARGE_CLAIMS = 200_000

_places = threading.BoundedSemaphore(limits.SLOW_READS)
_has_place = ContextVar("has_place", default=False)
_slow_reader = threading.Lock()
_large_reader = threading.Lock()


@contextmanager
def slow_read(*segments: Segment) -> Iterator[None]:
    """Wrap a request's computation over these segments' claims. Slow ones run one at a time.

    Only a few may wait for their turn, since each holds a request thread. The rest raise `Busy`.
    """
    if _has_place.get() or not any(_has_more_than(SLOW_CLAIMS, each) for each in segments):
        yield
        return
    if not _places.acquire(blocking=False):
        raise Busy("Calibsite is computing other large reports. Ask again in a few seconds.")
    token = _has_place.set(True)
    try:
        with _slow_reader, large_read(*segments):
            yield
    finally:
        _has_place.reset(token)
        _places.release()


@contextmanager
def large_read(*segments: Segment) -> Iterator[None]:
    """Wrap any computation over these segments' claims. Large ones run one at a time, to bound memory."""
    with _large_reader if any(map(is_large, segments)) else nullcontext():
        yield


def is_large(segment: Segment) -> bool:
    return _has_more_than(LARGE_CLAIMS, segment)


def _has_more_than(claims: int, segment: Segment) -> bool:
    """Count the claims, but only up to that many. The snapshot's count may be far behind an import."""
    return claims_of(segment)[claims:].exists()
