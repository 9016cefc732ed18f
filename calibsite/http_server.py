"""Runs waitress so that idle keep-alive connections cost nothing, and never lock a new client out.

Waitress's own loop asks every connection for its state several times for each request, and stops accepting
when it is full. This one leaves idle connections to epoll or kqueue, and closes the oldest to make room.
"""

import logging
import socket
import sys
import time
from collections import OrderedDict
from contextlib import nullcontext
from selectors import EVENT_READ, EVENT_WRITE, DefaultSelector
from typing import Any

from waitress import wasyncore
from waitress.channel import HTTPChannel
from waitress.server import create_server

from monitor.core import limits

if sys.platform != "win32":
    import resource

log = logging.getLogger(__name__)

# A connection that was active more recently than this is probably about to send, so it is not evicted.
MIN_IDLE_SECONDS = 1.0
# How long the loop waits for an event before it checks for timeouts.
TICK_SECONDS = 1.0


def reserve_connections() -> int:
    """Raise the process's open-file limit if it is low, and return how many connections it allows."""
    if sys.platform == "win32":
        return limits.CONNECTIONS_ON_WINDOWS
    wanted = 2 * limits.CONNECTIONS
    soft, hard = (
        wanted if each == resource.RLIM_INFINITY else each
        for each in resource.getrlimit(resource.RLIMIT_NOFILE)
    )
    if soft < wanted:
        soft = min(wanted, hard)
        resource.setrlimit(resource.RLIMIT_NOFILE, (soft, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
    # The last quarter is for the database, outgoing messages, and large bodies that are buffered on disk.
    allowed = min(limits.CONNECTIONS, soft * 3 // 4)
    if allowed < limits.CONNECTIONS:
        log.warning("The open-file limit of %d allows only %d connections. See `ulimit -Hn`.", soft, allowed)
    return allowed


class HttpServer:
    """A waitress server and its event loop. `options` are waitress's own."""

    def __init__(
        self, application: Any, listener: socket.socket, max_connections: int, **options: Any
    ) -> None:
        self._max_connections = max_connections
        self._dispatchers: dict[int, Any] = {}  # waitress keeps it up to date, by file descriptor
        self._waitress: Any = create_server(
            application,
            map=self._dispatchers,
            sockets=[listener],
            # It counts its listener and its wake-up pipe. One more is accepted, to trigger an eviction.
            connection_limit=max_connections + 3,
            **options,
        )
        self._selector = DefaultSelector()
        # Each maps a dispatcher to its descriptor. Only a socket event can change an idle one's state.
        self._busy = {dispatcher: fd for fd, dispatcher in self._dispatchers.items()}
        self._idle: OrderedDict[HTTPChannel, int] = OrderedDict()  # oldest first

    def run(self) -> None:
        """Serve until the process is interrupted or asked to exit."""
        try:
            while True:
                self.poll(TICK_SECONDS)
        except (SystemExit, KeyboardInterrupt):
            self.close()

    def close(self) -> None:
        """Give running requests a few seconds to finish, and close every socket."""
        self._waitress.task_dispatcher.shutdown()
        wasyncore.close_all(self._dispatchers)
        self._selector.close()

    def poll(self, timeout: float) -> None:
        """Wait for socket events, and handle them."""
        self._close_idle_connections()
        for dispatcher, fd in list(self._busy.items()):
            self._watch(dispatcher, fd)
        ready = self._selector.select(timeout)
        # The listener goes first, or it could reuse the descriptor of a connection that has just closed.
        for key, events in sorted(ready, key=lambda event: event[0].data is not self._waitress):
            self._handle(key.data, key.fd, events)

    def _close_idle_connections(self) -> None:
        """Close those that waitress has timed out, and the oldest if there are too many."""
        while self._idle:
            oldest = next(iter(self._idle))
            is_full = len(self._waitress.active_channels) > self._max_connections
            if not (
                oldest.will_close or (is_full and time.time() - oldest.last_activity >= MIN_IDLE_SECONDS)
            ):
                return
            self._selector.unregister(self._idle.pop(oldest))
            oldest.handle_close()

    def _watch(self, dispatcher: Any, fd: int) -> None:
        """Register for the events that a busy dispatcher wants, and note if it has become idle or closed."""
        # Read first: while a request runs, its thread may change the rest.
        is_connection = fd in self._waitress.active_channels
        is_done = is_connection and not (dispatcher.requests or dispatcher.requests_lock.locked())
        is_open, is_registered = dispatcher.socket is not None, fd in self._selector.get_map()
        # While a request's thread is sending, its bytes look unsent, and this loop would spin on them.
        with dispatcher.outbuf_lock if is_connection else nullcontext():
            wanted = _wanted_events(dispatcher) if is_open else 0
        if wanted:
            (self._selector.modify if is_registered else self._selector.register)(fd, wanted, dispatcher)
        elif is_registered:
            self._selector.unregister(fd)
        if not is_open:
            del self._busy[dispatcher]
        elif is_done and wanted == EVENT_READ:
            self._idle[dispatcher] = self._busy.pop(dispatcher)

    def _handle(self, dispatcher: Any, fd: int, events: int) -> None:
        self._idle.pop(dispatcher, None)
        self._busy[dispatcher] = fd
        (wasyncore.read if events & EVENT_READ else wasyncore.write)(dispatcher)
        if dispatcher is self._waitress:
            newest_fd, newest = next(reversed(self._dispatchers.items()))
            if newest not in self._idle:  # as it may be if nothing was accepted
                self._busy[newest] = newest_fd


def _wanted_events(dispatcher: Any) -> int:
    return (EVENT_READ if dispatcher.readable() else 0) | (EVENT_WRITE if dispatcher.writable() else 0)
