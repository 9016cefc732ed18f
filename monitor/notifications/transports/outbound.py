"""Makes every outbound HTTP request, and guards against server-side request forgery.

It resolves the host, checks the addresses, connects to one that it checked, and follows no redirect.
"""

import ipaddress
import socket
from collections.abc import Mapping
from dataclasses import dataclass

import urllib3
from django.conf import settings
from urllib3.exceptions import ConnectTimeoutError, HTTPError, InvalidHeader, LocationParseError, SSLError
from urllib3.util import Retry, Url, parse_url

from monitor.core.errors import BadInput
from monitor.notifications.transports.errors import SendFailed

TIMEOUT = urllib3.Timeout(connect=5, read=15)
RESPONSE_BYTES = 2_000
HOW_TO_ALLOW = "Set CALIBSITE_ALLOW_PRIVATE_TARGETS=1 on the server to allow it."
NAT64 = ipaddress.IPv6Network("64:ff9b::/96")
GLOBAL_UNICAST = ipaddress.IPv6Network("2000::/3")


@dataclass(frozen=True)
class HttpResponse:
    status: int
    text: str
    retry_after: float | None

    def __str__(self) -> str:
        return f"HTTP {self.status} {self.text}".strip()

    def raise_for_status(self) -> str:
        """Return a successful response as text. Otherwise raise the `SendFailed` that its status means."""
        if 200 <= self.status < 300:
            return str(self)
        if self.status in (408, 425, 429) or self.status >= 500:
            raise SendFailed(str(self), retry_after=self.retry_after)
        if self.status < 400:
            raise SendFailed(f"HTTP {self.status}: redirects are not followed", permanent=True)
        raise SendFailed(str(self), permanent=True, gone=self.status == 410)


def is_public(address: str) -> bool:
    ip = ipaddress.ip_address(address)
    if isinstance(ip, ipaddress.IPv6Address):
        # Several IPv6 forms carry an IPv4 address, which is where the packets end up.
        carried = ipaddress.IPv4Address(ip.packed[-4:]) if ip in NAT64 else ip.ipv4_mapped or ip.sixtofour
        if carried:
            return is_public(str(carried))
        if ip not in GLOBAL_UNICAST:
            return False
    return ip.is_global and not ip.is_multicast


def validate_url(text: str) -> Url:
    """Parse a URL, and refuse what is wrong without a DNS look-up. Errors never quote it: it is secret."""
    try:
        url = parse_url(text)
    except (LocationParseError, UnicodeError):
        url = Url()
    if url.scheme not in ("http", "https") or not url.host or " " in text or not text.isprintable():
        raise BadInput("The address must be a URL that starts with https://.")
    if url.auth:
        raise BadInput("The URL must not hold a user name or password; put a token in its path or query.")
    if not settings.ALLOW_PRIVATE_TARGETS:
        if _is_private_literal(url.host.strip("[]")):
            raise BadInput(f"{url.host} is not a public address. {HOW_TO_ALLOW}")
        if url.scheme != "https":
            raise BadInput(f"The URL uses http, not https. {HOW_TO_ALLOW}")
    return url


def resolve(host: str, port: int) -> list[str]:
    found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
    return list(dict.fromkeys(str(entry[4][0]) for entry in found))


def post_json(target: str, body: bytes, headers: Mapping[str, str] | None = None) -> HttpResponse:
    try:
        url = validate_url(target)
    except BadInput as error:
        raise SendFailed(str(error), permanent=True) from None
    host = (url.host or "").strip("[]")
    port = url.port or (443 if url.scheme == "https" else 80)
    all_headers = {"Host": url.netloc or host, "Content-Type": "application/json", "User-Agent": "Calibsite"}
    all_headers.update(headers or {})
    # The library's own errors quote the URL, so none is chained or repeated.
    for address in _resolve_public(host, port):
        try:
            with _pool(url, host, address, port) as pool:
                return _request(pool, url.request_uri, body, all_headers)
        except ConnectTimeoutError:
            continue  # Also raised for a refused connection. Nothing was sent, so try the next address.
        except SSLError as error:
            raise SendFailed(f"TLS with {host} failed: {error}") from None
        except (HTTPError, OSError):
            raise SendFailed(f"{host} did not answer in time, or closed the connection") from None
    raise SendFailed(f"Could not connect to {host} on port {port}")


def _is_private_literal(host: str) -> bool:
    try:
        return not is_public(host)
    except ValueError:
        return host.rstrip(".").rpartition(".")[2] == "localhost"


def _resolve_public(host: str, port: int) -> list[str]:
    try:
        addresses = resolve(host, port)
    except (OSError, UnicodeError):
        raise SendFailed(f"The name {host} could not be resolved") from None
    if not settings.ALLOW_PRIVATE_TARGETS and not all(map(is_public, addresses)):
        raise SendFailed(f"{host} resolves to an address that is not public. {HOW_TO_ALLOW}", permanent=True)
    return addresses


def _pool(url: Url, host: str, address: str, port: int) -> urllib3.HTTPConnectionPool:
    if url.scheme == "https":
        return urllib3.HTTPSConnectionPool(address, port, server_hostname=host, assert_hostname=host)
    return urllib3.HTTPConnectionPool(address, port)


def _request(
    pool: urllib3.HTTPConnectionPool, path: str, body: bytes, headers: dict[str, str]
) -> HttpResponse:
    response = pool.urlopen(
        "POST",
        path,
        body=body,
        headers=headers,
        timeout=TIMEOUT,
        retries=False,
        redirect=False,
        preload_content=False,
        decode_content=False,
    )
    try:
        text = response.read(RESPONSE_BYTES).decode(errors="replace")
    finally:
        response.close()
    try:
        retry_after = Retry().get_retry_after(response)
    except (InvalidHeader, ValueError, OverflowError):
        retry_after = None
    return HttpResponse(response.status, text, retry_after)
