"""Chooses the proxy for one server from HTTP_PROXY, HTTPS_PROXY, ALL_PROXY and NO_PROXY.

httpx can read these itself, but it sets up every one of them at once. A single entry that it cannot use
then breaks all requests, even those that the entry does not apply to.
"""

import urllib.request
from importlib.util import find_spec
from ipaddress import ip_address, ip_network

import httpx

from calibsite_client.errors import Unavailable


def find_proxy(url: httpx.URL) -> httpx.Proxy | None:
    """Return the proxy for a URL, or None to connect directly. Raises Unavailable if it cannot be used."""
    settings = urllib.request.getproxies()
    scheme = url.scheme if settings.get(url.scheme) else "all"
    address = settings.get(scheme)
    if not address or any(_is_exempt(url, entry.strip()) for entry in settings.get("no", "").split(",")):
        return None

    variable, bypass = f"{scheme.upper()}_PROXY", f"or add {url.host} to NO_PROXY."
    try:
        proxy = httpx.Proxy(address if "://" in address else f"http://{address}")
    except (ValueError, httpx.InvalidURL):
        # The original error may quote the proxy's password.
        raise Unavailable(
            f"{variable} is not a valid http://, https:// or socks5:// address. Correct it, {bypass}"
        ) from None
    if proxy.url.scheme.startswith("socks") and not find_spec("socksio"):
        raise Unavailable(
            f"{variable} names a SOCKS proxy, which needs the package socksio. "
            f"Run `pip install socksio`, {bypass}"
        )
    return proxy


def _is_exempt(url: httpx.URL, entry: str) -> bool:
    """Return whether one NO_PROXY entry covers a URL: an IP address or range, a domain, or `*`."""
    try:
        return ip_address(url.host) in ip_network(entry, strict=False)
    except ValueError:
        domain = entry.removeprefix(f"{url.scheme}://").removeprefix("all://").removeprefix("*.")
        is_listed = urllib.request.proxy_bypass_environment  # type: ignore[attr-defined]
        return bool(is_listed(url.netloc.decode(), {"no": domain}))
