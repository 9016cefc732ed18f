"""Runs several web processes under gunicorn, which starts them, replaces any that die, and stops them.

Each runs the same `HttpServer` as a single process does, so limits, timeouts and errors are the same.
Gunicorn's own workers would give a request thread to a client that is slow to send. Not for Windows.
"""

import fcntl
import os
import socket
import tempfile
import threading
from collections.abc import Callable
from contextlib import closing
from typing import Any

from django.db import connections
from gunicorn.app.base import BaseApplication
from gunicorn.workers.base import Worker

from calibsite.http_server import TICK_SECONDS, HttpServer

# A process whose event loop has not run for this long is taken to hang, and is replaced.
HANG_SECONDS = 120
# `HttpServer.close` waits five seconds for running requests. Docker waits ten.
STOP_SECONDS = 8


class WebProcesses(BaseApplication):  # type: ignore[misc]
    """`start_server` is called in each process. `start_jobs` is called in one, and again if that ends."""

    def __init__(
        self,
        count: int,
        listener: socket.socket,
        start_server: Callable[[socket.socket], HttpServer],
        start_jobs: Callable[[], None],
    ) -> None:
        self.start_server, self._start_jobs = start_server, start_jobs
        self._options = {
            "bind": f"fd://{listener.detach()}",
            "workers": count,
            "worker_class": WebProcess,
            "timeout": HANG_SECONDS,
            "graceful_timeout": STOP_SECONDS,
            "loglevel": "warning",
            "control_socket_disable": True,
        }
        super().__init__()

    def load_config(self) -> None:
        for name, value in self._options.items():
            self.cfg.set(name, value)

    def load(self) -> None:
        """Load nothing: the processes inherit the application."""

    def run(self) -> None:
        """Serve until interrupted or asked to stop, and then exit."""
        connections.close_all()  # a connection must not be shared across a fork
        with tempfile.TemporaryFile() as self._jobs_lock:
            super().run()

    def stand_by_for_jobs(self) -> None:
        """Wait for the lock, and start the jobs. The system frees it however its holder ends."""
        fcntl.lockf(self._jobs_lock, fcntl.LOCK_EX)
        self._start_jobs()


class WebProcess(Worker):  # type: ignore[misc]
    app: WebProcesses

    def run(self) -> None:
        threading.Thread(target=self.app.stand_by_for_jobs, name="stand-by", daemon=True).start()
        with closing(self.app.start_server(self.sockets[0].sock)) as server:
            # The parent changes if gunicorn itself is killed.
            while self.alive and os.getppid() == self.ppid:
                self.notify()
                server.poll(TICK_SECONDS)

    def handle_quit(self, *_: Any) -> None:
        """Let running requests finish after Ctrl-C too, as a single process does."""
        self.alive = False
