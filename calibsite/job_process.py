"""Gives the background jobs a process of their own, so that they do not share a core with the requests.

The threads of one Python process take turns. A busy fleet's checks would take half of them.
"""

import logging
import os
import select
import signal
import socket
import sys
import threading
from collections.abc import Callable
from contextlib import suppress

from django.db import connections

from calibsite import background
from calibsite.tuning import let_requests_go_first

log = logging.getLogger(__name__)


def fork_jobs(listener: socket.socket) -> Callable[[], None]:
    """Start the jobs in a child that ends with the server. Call it before any thread is started.

    Returns a function for a web process to call, which has it take the jobs over if the child dies. Only
    Linux can fork safely, so elsewhere that runs them from the start.
    """
    if sys.platform != "linux":
        return background.start_threads
    connections.close_all()  # a connection must not be shared across a fork
    # Nothing is sent. A read returns when the other side has ended, however that came about.
    ours, theirs = socket.socketpair()
    if (child := os.fork()) == 0:
        try:
            ours.close()
            listener.close()
            signal.signal(signal.SIGINT, signal.SIG_IGN)
            let_requests_go_first()
            background.start_threads()
            theirs.recv(1)
        finally:
            os._exit(0)
    theirs.close()

    def take_over() -> None:
        was_running = not select.select([ours], [], [], 0)[0]
        ours.recv(1)
        with suppress(ChildProcessError):  # under gunicorn, its parent is the master
            os.waitpid(child, 0)
        if was_running:  # otherwise they come from another web process
            log.warning("The process of the background jobs has ended. A web process runs them from now on.")
        background.start_threads()

    return lambda: threading.Thread(target=take_over, name="stand-by", daemon=True).start()
