"""Middleware that keeps reads of many claims from holding up ingest, decisions and other pages.

A request that comes to a slow read is stopped there, and run again in its turn. Only a few may run or wait,
since each holds a request thread. The rest keep the 503 that stopped them, which asks them to retry.
"""

import threading
from contextlib import closing

from django.conf import settings
from django.http import HttpRequest, HttpResponseBase, StreamingHttpResponse

from calibsite import slow_process
from calibsite.slow_process import Parts
from monitor.claims.slow_reads import refusing_slow_reads
from monitor.core import limits
from monitor.pages.security import Handler

_places = threading.BoundedSemaphore(limits.SLOW_READS)
_turn = threading.Lock()


def run_slow_reads_apart(get_response: Handler) -> Handler:
    def answer_here(request: HttpRequest) -> Parts:
        yield from slow_process.split(get_response(request))

    def middleware(request: HttpRequest) -> HttpResponseBase:
        if request.method not in ("GET", "HEAD") or slow_process.IS_CHILD in request.META:
            return get_response(request)
        with refusing_slow_reads() as watch:
            response = get_response(request)
        if not watch.found_slow_read:
            return response
        if not _places.acquire(blocking=False):
            vars(response)["_has_been_logged"] = True  # Django would log it as an error, like an outage
            return response
        answer = slow_process.answer_in_child if settings.SLOW_READS_IN_CHILD else answer_here
        parts = _in_turn(answer(request))
        answered: HttpResponseBase = next(parts)
        if isinstance(answered, StreamingHttpResponse):
            answered.streaming_content = parts
        else:
            parts.close()
        return answered

    return middleware


def _in_turn(parts: Parts) -> Parts:
    """Compute one response at a time, to bound memory. A download then streams, and keeps only its place."""
    try:
        with closing(parts):
            with _turn:
                response = next(parts)
            yield response
            yield from parts
    finally:
        _places.release()
