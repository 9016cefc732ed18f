"""Answers one request in a child process of low priority.

On a thread, a long computation would hold the GIL against every other request, and the process would keep
its memory afterwards. This module imports no model, since a child loads it before it sets Django up.
"""

import io
import multiprocessing
import os
import signal
import sys
from collections.abc import Generator
from contextlib import suppress
from importlib import import_module
from multiprocessing.connection import Connection
from typing import Any

from django.conf import settings
from django.core.handlers.wsgi import WSGIRequest
from django.http import HttpRequest, HttpResponse, StreamingHttpResponse

from calibsite.tuning import tune_process

# A key of the child's WSGI environ. No header can set it.
IS_CHILD = "calibsite.is_child"
NICENESS = 10

# A response and then, if it streams, its chunks.
Parts = Generator[Any, None, None]

if sys.platform == "win32":
    _context = multiprocessing.get_context("spawn")
else:
    # A process with threads cannot safely fork. The fork server has none, and loads Calibsite only once.
    _context = multiprocessing.get_context("forkserver")


def use_child_processes() -> None:
    """Run slow reads in child processes from now on. Only `serve` does: another server may not allow it."""
    # Otherwise they would have the working folder on sys.path, where a user's files can shadow ours.
    os.environ["PYTHONSAFEPATH"] = "1"
    _context.set_forkserver_preload(["calibsite.wsgi", "calibsite.urls", "calibsite.cli"])
    settings.SLOW_READS_IN_CHILD = True


def answer_in_child(request: HttpRequest) -> Parts:
    """Have a new process answer the request. Closing the generator ends the process."""
    environ = {name: value for name, value in request.META.items() if isinstance(value, str)}
    receiver, sender = _context.Pipe(duplex=False)
    child = _context.Process(target=_answer, args=(environ, settings.ALLOWED_HOSTS, sender), daemon=True)
    with receiver:
        with sender:
            child.start()
        try:
            yield from iter(receiver.recv, None)
        except EOFError:
            child.join()
            raise RuntimeError(
                f"The process of a slow read ended with code {child.exitcode}. -9 may mean too little memory."
            ) from None
        finally:
            child.kill()
            child.join()


def split(response: Any) -> Parts:
    """Yield a copy of the response that can be pickled, and then any chunks that it streams."""
    copy = StreamingHttpResponse() if response.streaming else HttpResponse(response.content)
    copy.status_code, copy.headers, copy.cookies = response.status_code, response.headers, response.cookies
    yield copy
    if response.streaming:
        yield from response.streaming_content


def _answer(environ: dict[str, Any], allowed_hosts: list[str], sender: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # on Ctrl-C, the server ends it
    if sys.platform != "win32":
        os.nice(NICENESS)
    application = import_module("calibsite.wsgi").application
    tune_process()
    settings.ALLOWED_HOSTS = allowed_hosts  # `serve` has added its address
    request = WSGIRequest(environ | {"wsgi.input": io.BytesIO(), "CONTENT_LENGTH": "0", IS_CHILD: True})
    with suppress(BrokenPipeError):  # the server was killed
        for part in split(application.get_response(request)):
            sender.send(part)
        sender.send(None)
