"""The hooks that decide which failed sign-ins django-axes counts together toward a lockout.

Failures are counted for each name and IP address, so a stranger behind the same proxy locks out no other
name. A browser that has signed in under that name has its own count, so it is not locked out either.
"""

import secrets
from collections.abc import Mapping
from contextlib import suppress
from datetime import timedelta
from ipaddress import IPv6Address, IPv6Network, ip_address

from django.conf import settings
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import render

from monitor.accounts.keys import digest
from monitor.models.access import User
from monitor.pages.team.proxy import is_from_proxy

BROWSER_COOKIE = "calibsite_browser"
BROWSER_COOKIE_AGE = timedelta(days=365)


def remember_browser(response: HttpResponseBase, person: User) -> None:
    response.set_signed_cookie(
        BROWSER_COOKIE,
        secrets.token_hex(8),
        salt=person.username,
        max_age=BROWSER_COOKIE_AGE,
        secure=settings.SESSION_COOKIE_SECURE,
        httponly=True,
        samesite="Lax",
    )


def lockout_name(request: HttpRequest, credentials: Mapping[str, str] | None) -> str:
    """Return the name that failures count under. It is hashed, since people may type a password there."""
    name = (credentials or {}).get("username") or ""
    browser = request.get_signed_cookie(BROWSER_COOKIE, default="", salt=name, max_age=BROWSER_COOKIE_AGE)
    return digest(f"{browser}:{name}")


def lockout_address(request: HttpRequest) -> str | None:
    """Return the IP address that failures count under."""
    candidates = [request.META.get("REMOTE_ADDR", "")]
    if is_from_proxy(request):
        # The proxy adds the last entry. The caller may have written the others.
        candidates.insert(0, request.headers.get("X-Forwarded-For", "").rpartition(",")[2].strip())
    for candidate in candidates:
        with suppress(ValueError):
            address = ip_address(candidate)
            if isinstance(address, IPv6Address):
                # One caller can use any address in its /64.
                return str(address.ipv4_mapped or IPv6Network((int(address), 64), strict=False)[0])
            return str(address)
    return None


def lockout_response(request: HttpRequest, *_: object) -> HttpResponse:
    seconds = int(settings.AXES_COOLOFF_TIME.total_seconds())
    response = render(request, "team/locked_out.html", {"minutes": seconds // 60}, status=429)
    response.headers["Retry-After"] = str(seconds)
    return response
