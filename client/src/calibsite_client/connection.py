"""HTTP connections to a Calibsite server, sync and async."""

import asyncio
import os
import random
import ssl
import time
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any, Self

import httpx

from calibsite_client._proxy import find_proxy
from calibsite_client.errors import CalibsiteError, Unavailable
from calibsite_client.wire import Json, Request, read

TIMEOUT = 5.0
FIRST_BACKOFF = 0.1
LONGEST_BACKOFF = 30.0

# httpx does not wrap the last two: a missing certificate file, and text that cannot be encoded in a URL.
_TRANSPORT_ERRORS: tuple[type[Exception], ...] = (httpx.HTTPError, httpx.InvalidURL, OSError, UnicodeError)
# Nor does it wrap a malformed reply from a SOCKS proxy. socksio is optional.
with suppress(ImportError):
    from socksio import SOCKSError

    _TRANSPORT_ERRORS += (SOCKSError,)
# Separate from the global generator, which the agent may have seeded.
_jitter = random.SystemRandom()


@dataclass(frozen=True)
class Server:
    """A server's address, with the API key and timeout to use for it."""

    url: str
    key: str = field(repr=False)
    timeout: float = TIMEOUT

    @classmethod
    def find(cls, url: str | None = None, key: str | None = None, timeout: float = TIMEOUT) -> Self:
        """Validate the settings, taking any that are missing from the environment."""
        url = (url or os.environ.get("CALIBSITE_URL", "")).strip().rstrip("/")
        key = (key or os.environ.get("CALIBSITE_KEY", "")).strip()
        if not url:
            raise CalibsiteError("No server address was given. Set CALIBSITE_URL.")
        if not _is_http_url(url):
            raise CalibsiteError("CALIBSITE_URL must be an address that starts with http:// or https://.")
        if not key:
            raise CalibsiteError(
                "No API key was given. Set CALIBSITE_KEY to one from `calibsite key create`."
            )
        if not (key.isascii() and key.isprintable()):
            raise CalibsiteError("CALIBSITE_KEY contains an invalid character. Copy it again.")
        return cls(url.removesuffix("/api/v1"), key, timeout)

    def http_options(self) -> dict[str, Any]:
        headers = {
            "Authorization": f"Bearer {self.key}",
            "Accept": "application/json",
            "Content-Type": "application/json",
            "User-Agent": "calibsite-client",
        }
        tls = _tls_context(os.environ.get("SSL_CERT_FILE"), os.environ.get("SSL_CERT_DIR"))
        return {
            "base_url": f"{self.url}/api/v1/",
            "headers": headers,
            "timeout": self.timeout,
            "verify": tls,
            "proxy": find_proxy(httpx.URL(self.url)),
            "trust_env": False,
        }

    def unreachable(self, error: Exception) -> Unavailable:
        """Wrap a transport error, naming the server and any proxy without their passwords."""
        address = httpx.URL(self.url).copy_with(userinfo=b"")
        route = f" through the proxy {proxy.url}" if (proxy := find_proxy(address)) else ""
        return Unavailable(f"Could not reach {address}{route}: {str(error) or type(error).__name__}")

    def _limit_socks_handshake(self, event: str, info: dict[str, Any]) -> None:
        """Apply the timeout to a SOCKS handshake, which httpcore reads with none. An httpx `trace` hook."""
        if event == "socks.connect_tcp.complete":
            stream = info["return_value"]
            stream.read = partial(stream.read, timeout=self.timeout)


@cache
def _tls_context(*certificate_settings: str | None) -> ssl.SSLContext:
    """Return a TLS context, cached for each setting. Loading certificates is slow and would block a loop."""
    return httpx.create_ssl_context()


def _is_http_url(url: str) -> bool:
    try:
        parsed = httpx.URL(url)
    except (httpx.InvalidURL, UnicodeError):
        return False
    return parsed.scheme in ("http", "https") and bool(parsed.host)


def backoff(failures: int, error: Unavailable) -> float:
    """Return the seconds to wait after this many failures in a row. Jitter spreads out clients' retries."""
    ceiling = min(FIRST_BACKOFF * 2.0 ** min(failures, 20), LONGEST_BACKOFF)
    return error.retry_after + _jitter.uniform(ceiling / 2, ceiling)


class _Retries:
    def __init__(self, patience: float) -> None:
        self._deadline, self._failures = time.monotonic() + patience, 0

    def pause_after(self, error: Unavailable) -> float:
        """Return the seconds to wait before the next try. Raises the error if there is no time for one."""
        self._failures += 1
        pause = backoff(self._failures, error)
        if time.monotonic() + pause > self._deadline:
            raise error
        return pause


class Connection:
    def __init__(self, server: Server) -> None:
        self._server = server
        self._http: httpx.Client | None = None
        self._pid = os.getpid()

    def ask(self, request: Request) -> Json:
        """Send one request and return its JSON response. Raises Refused or Unavailable."""
        try:
            response = self._http_client().request(
                request.method,
                request.route,
                content=request.body,
                params=request.query,
                extensions={"trace": self._server._limit_socks_handshake},
            )
        except _TRANSPORT_ERRORS as error:
            raise self._server.unreachable(error) from error
        return read(response)

    def insist(self, request: Request, patience: float) -> Json:
        """Like `ask`, but retry for up to `patience` seconds while the server is unavailable."""
        retries = _Retries(patience)
        while True:
            try:
                return self.ask(request)
            except Unavailable as error:
                time.sleep(retries.pause_after(error))

    def close(self) -> None:
        http, self._http = self._http, None
        if http is not None and self._pid == os.getpid():
            http.close()

    def _http_client(self) -> httpx.Client:
        # A forked child that shared its parent's sockets could read its parent's responses.
        if self._http is None or self._pid != os.getpid():
            self._http, self._pid = httpx.Client(**self._server.http_options()), os.getpid()
        return self._http


class AsyncConnection:
    def __init__(self, server: Server) -> None:
        self._server = server
        self._http_clients: dict[asyncio.AbstractEventLoop, httpx.AsyncClient] = {}

    async def ask(self, request: Request) -> Json:
        try:
            response = await self._http_client().request(
                request.method,
                request.route,
                content=request.body,
                params=request.query,
                extensions={"trace": self._trace},
            )
        except _TRANSPORT_ERRORS as error:
            raise self._server.unreachable(error) from error
        return read(response)

    async def insist(self, request: Request, patience: float) -> Json:
        retries = _Retries(patience)
        while True:
            try:
                return await self.ask(request)
            except Unavailable as error:
                await asyncio.sleep(retries.pause_after(error))

    async def close(self) -> None:
        if http := self._http_clients.pop(asyncio.get_running_loop(), None):
            await http.aclose()

    async def _trace(self, event: str, info: dict[str, Any]) -> None:
        self._server._limit_socks_handshake(event, info)

    def _http_client(self) -> httpx.AsyncClient:
        # Sockets belong to the loop that opened them, and a program may run many loops.
        loop = asyncio.get_running_loop()
        if loop not in self._http_clients:
            for ended in [other for other in list(self._http_clients) if other.is_closed()]:
                self._http_clients.pop(ended, None)
            self._http_clients[loop] = httpx.AsyncClient(**self._server.http_options())
        return self._http_clients[loop]
