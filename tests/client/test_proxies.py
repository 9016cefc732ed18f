"""The proxy variables. Every proxy and server here is on a loopback port of the test's own."""

import select
import socket
import sys
import threading
from socketserver import BaseRequestHandler, ThreadingTCPServer

import httpx
import pytest

from calibsite_client._proxy import find_proxy
from tests.client.scripted_server import ok


class SocksProxy(ThreadingTCPServer):
    """A SOCKS5 proxy that relays every connection to one loopback port."""

    daemon_threads = True

    def __init__(self, target_port):
        super().__init__(("127.0.0.1", 0), SocksHandler)
        self.url = f"socks5://127.0.0.1:{self.server_address[1]}"
        self.target_port, self.connections, self.greeting = target_port, 0, b"\x05\x00"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()


class SocksHandler(BaseRequestHandler):
    def handle(self):
        self.server.connections += 1
        self.request.recv(300)
        self.request.sendall(self.server.greeting)
        if not self.request.recv(300):
            return
        self.request.sendall(b"\x05\x00\x00\x01" + bytes(6))
        with socket.create_connection(("127.0.0.1", self.server.target_port)) as target:
            other_end = {self.request: target, target: self.request}
            while True:
                source = select.select(other_end, [], [])[0][0]
                if not (data := source.recv(65_536)):
                    return
                other_end[source].sendall(data)


@pytest.fixture
def socks(scripted, monkeypatch):
    scripted.respond_in_order(ok({"action": "answer", "eligible": True}))
    with SocksProxy(scripted.server_port) as proxy:
        monkeypatch.setenv("ALL_PROXY", proxy.url)
        yield proxy
        proxy.shutdown()


@pytest.fixture
def no_socksio(monkeypatch):
    monkeypatch.setitem(sys.modules, "socksio", None)


def assert_works(client, scripted):
    claim_id = client.claim(0.9)
    assert client.decide(0.9)
    assert client.gate()
    assert scripted.accepted_ids == [claim_id]


def failure_message(client):
    decision, gate = client.decide(0.9), client.gate()
    assert (decision.action, gate.eligible) == ("escalate", False)
    assert decision.reason == gate.reason == "unavailable"
    assert decision.message == gate.message
    return decision.message


def test_it_works_through_a_socks_proxy(socks, connect, scripted):
    assert_works(connect(scripted.url), scripted)
    assert socks.connections == len(scripted.requests)


def test_without_socksio_it_fails_closed_and_names_the_fix(socks, no_socksio, connect, scripted, caplog):
    client = connect(scripted.url, timeout=0.3)
    assert "ALL_PROXY names a SOCKS proxy" in failure_message(client)
    caplog.clear()
    client.claim(0.9)
    assert not client.flush(0.3)
    assert "pip install socksio" in caplog.text
    assert scripted.requests == []


@pytest.mark.parametrize("no_proxy", ["127.0.0.1", "fd00::/8, 127.0.0.0/8", "[::1],*"])
def test_a_proxy_that_does_not_apply_is_not_set_up(
    socks, no_socksio, connect, scripted, monkeypatch, no_proxy
):
    monkeypatch.setenv("NO_PROXY", no_proxy)
    assert_works(connect(scripted.url), scripted)
    assert socks.connections == 0


def test_an_ipv6_range_in_no_proxy_works_with_no_proxy_set(connect, scripted, monkeypatch):
    scripted.respond_in_order(ok({"action": "answer", "eligible": True}))
    monkeypatch.setenv("NO_PROXY", "fd00::/8")
    assert_works(connect(scripted.url), scripted)


@pytest.mark.parametrize("greeting", [b"", b"HTTP/1.1 400 Bad Request"], ids=["silent", "not SOCKS"])
def test_a_broken_socks_proxy_fails_closed_and_is_named(socks, connect, scripted, greeting):
    socks.greeting = greeting
    assert f"through the proxy {socks.url}" in failure_message(connect(scripted.url, timeout=0.05))


@pytest.mark.parametrize(
    ("address", "cause"),
    [
        ("http://me:secret@{}", "through the proxy http://127.0.0.1:"),
        ("socks4://me:secret@{}", "HTTP_PROXY is not a valid"),
        ("http://me:secret@{}x", "HTTP_PROXY is not a valid"),
    ],
)
def test_an_unusable_proxy_is_named_without_its_password(
    connect, scripted, dead_url, monkeypatch, address, cause
):
    monkeypatch.setenv("HTTP_PROXY", address.format(dead_url.removeprefix("http://")))
    message = failure_message(connect(scripted.url))
    assert cause in message
    assert "secret" not in message
    assert scripted.requests == []


@pytest.mark.parametrize(
    ("no_proxy", "host", "is_direct"),
    [
        ("fd00::/8", "[fd12::1]:8000", True),
        ("fd00::/8", "[::1]", False),
        ("fd00::/8", "calibsite.test", False),
        ("::1", "[::1]:8000", True),
        ("127.0.0.0/30", "127.0.0.2", True),
        ("127.0.0.0/30", "127.0.0.9", False),
        ("a.test, .calibsite.test", "api.calibsite.test", True),
        ("site.test", "calibsite.test", False),
        ("calibsite.test:8000", "calibsite.test:8000", True),
        ("calibsite.test:8000", "calibsite.test:9000", False),
        ("http://calibsite.test", "calibsite.test", True),
        ("https://calibsite.test", "calibsite.test", False),
        (",", "calibsite.test", False),
    ],
)
def test_no_proxy_takes_domains_ports_addresses_and_ranges(dead_url, monkeypatch, no_proxy, host, is_direct):
    """Only the choice is tested: nothing connects to these hosts."""
    monkeypatch.setenv("HTTP_PROXY", dead_url)
    monkeypatch.setenv("NO_PROXY", no_proxy)
    assert (find_proxy(httpx.URL(f"http://{host}")) is None) == is_direct
