"""The event loop around waitress, with this system's selector and with select(), which Windows has."""

import selectors
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from http.client import HTTPConnection
from unittest.mock import patch

import pytest
from waitress.channel import HTTPChannel

from calibsite import http_server
from monitor.core import limits
from tests.support.services import wait_for


def echo(environ, start_response):
    body = environ["wsgi.input"].read() or environ["PATH_INFO"].encode()
    start_response("200 OK", [("Content-Length", str(len(body)))])
    return [body]


def post(connection, body=b"hello", **headers):
    connection.request("POST", "/", body, headers)
    return connection.getresponse().read()


@pytest.fixture(params=["DefaultSelector", "SelectSelector"])
def start(request, monkeypatch):
    """Starts a server, and returns a function that opens a connection to it."""
    monkeypatch.setattr(http_server, "DefaultSelector", getattr(selectors, request.param))
    monkeypatch.setattr(http_server, "MIN_IDLE_SECONDS", 0.05)
    stop = threading.Event()

    def start(max_connections=100, application=echo, **options):
        listener = socket.create_server(("127.0.0.1", 0))
        server = http_server.HttpServer(application, listener, max_connections, **options)

        def run():
            with closing(server):
                while not stop.is_set():
                    server.poll(0.02)

        cleanup.callback(cleanup.enter_context(ThreadPoolExecutor(1)).submit(run).result)
        cleanup.callback(stop.set)
        return lambda: cleanup.enter_context(closing(HTTPConnection(*listener.getsockname(), timeout=30)))

    with ExitStack() as cleanup:
        yield start


def test_a_request_does_no_work_for_idle_connections(start):
    connect = start()
    idle, active = [connect() for _ in range(50)], connect()
    for connection in [*idle, active, active]:
        post(connection)
    with patch.object(HTTPChannel, "readable", autospec=True, side_effect=HTTPChannel.readable) as readable:
        post(active)
    assert len({call.args[0] for call in readable.call_args_list}) < 5


def test_when_full_it_closes_the_connection_that_has_been_idle_longest(start):
    connect = start(max_connections=3, threads=1)  # so that requests finish in the order sent
    first, second, third, newcomer = (connect() for _ in range(4))
    for connection in (first, second, third, first, newcomer):
        assert post(connection) == b"hello"
    assert second.sock.recv(1) == b""
    assert [post(each) for each in (first, third, newcomer)] == [b"hello"] * 3


def test_when_full_it_closes_no_connection_whose_request_is_running(start):
    running, release = [], threading.Event()

    def wait_then_echo(environ, start_response):
        running.append(environ)
        release.wait(30)
        return echo(environ, start_response)

    connect = start(max_connections=2, application=wait_then_echo)
    with ThreadPoolExecutor(6) as pool:
        responses = pool.map(post, [connect() for _ in range(6)])
        wait_for(lambda: len(running) == 3, "the server to fill up", pause=0.01)
        release.set()
    assert list(responses) == [b"hello"] * 6


@pytest.mark.slow
def test_it_closes_an_idle_connection_after_the_timeout(start):
    connection = start(channel_timeout=0, cleanup_interval=1)()
    post(connection)
    assert connection.sock.recv(1) == b""


def test_it_serves_pipelined_requests_in_order(start):
    connection = start()()
    connection.connect()
    for path, ending in [("/a", "keep-alive"), ("/b", "keep-alive"), ("/c", "close")]:
        connection.sock.sendall(f"GET {path} HTTP/1.1\r\nHost: x\r\nConnection: {ending}\r\n\r\n".encode())
    with connection.sock.makefile("rb") as stream:
        assert [part[:2] for part in stream.read().split(b"\r\n\r\n")[1:]] == [b"/a", b"/b", b"/c"]


def test_it_sends_and_receives_bodies_larger_than_the_socket_buffers(start):
    connection, body = start()(), bytes(range(256)) * 80_000
    assert post(connection, body, Expect="100-continue") == body
    assert post(connection) == b"hello"


def test_clients_that_come_and_go_do_not_disturb_each_other(start):
    connect = start()

    def visit(number):
        with closing(connect()) as connection:
            if number % 3 == 0:
                connection.request("POST", "/", b"never read" * 10_000)
                return number
            return int(post(connection, b"%d" % number, Connection="close" if number % 2 else "keep-alive"))

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(visit, range(300))) == list(range(300))


@pytest.mark.parametrize(
    ("before", "raised_to", "connections"),
    [
        ((1024, 524_288), 10_000, limits.CONNECTIONS),
        ((256, "unlimited"), 10_000, limits.CONNECTIONS),
        ((1024, 4096), 4096, 3072),
        ((65_536, 65_536), None, limits.CONNECTIONS),
    ],
)
def test_the_connection_limit_follows_the_open_file_limit(before, raised_to, connections, caplog):
    resource = pytest.importorskip("resource")
    soft, hard = (resource.RLIM_INFINITY if each == "unlimited" else each for each in before)
    # A process cannot raise its hard limit again, so this one's is left alone.
    with patch("resource.getrlimit", return_value=(soft, hard)), patch("resource.setrlimit") as setrlimit:
        assert http_server.reserve_connections() == connections
    assert [call.args[1] for call in setrlimit.call_args_list] == ([(raised_to, hard)] if raised_to else [])
    assert ("open-file limit" in caplog.text) == (connections < limits.CONNECTIONS)
