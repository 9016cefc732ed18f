"""The health checks, /healthz and /readyz. They need no key, so they name no agent and no address."""

import re
from collections.abc import Callable
from contextlib import suppress
from ipaddress import ip_address

from django.conf import settings
from django.contrib.auth.decorators import login_not_required
from django.db import Error
from django.http import HttpRequest, HttpResponseBase, JsonResponse
from django.http.request import split_domain_port
from django.utils import timezone
from django.views.decorators.http import require_safe
from kombu.connection import Connection

from monitor.api.errors import RETRY_SECONDS
from monitor.claims import freshness
from monitor.db import heartbeats

BROKER_OPTIONS = {"socket_timeout": 0.5, "socket_connect_timeout": 0.5}

Handler = Callable[[HttpRequest], HttpResponseBase]


def allow_ip_hosts(get_response: Handler) -> Handler:
    """Middleware that lets a request to a probe or /metrics have an IP address as its Host, or no Host.

    Load balancers and scrapers send their target's address, which cannot be listed in advance. Checking Host
    guards against forged links and DNS rebinding; these routes make no link, and rebinding needs a name.
    """

    def middleware(request: HttpRequest) -> HttpResponseBase:
        if re.match(settings.PROBE_PATHS, request.path_info.removeprefix("/")):
            domain, _ = split_domain_port(request.META.get("HTTP_HOST", "127.0.0.1"))
            with suppress(ValueError):  # a name, which Django checks as usual
                ip_address(domain.strip("[]"))
                request.META["HTTP_HOST"] = "localhost"
        return get_response(request)

    return middleware


@login_not_required
@require_safe
def alive(request: HttpRequest) -> JsonResponse:
    return JsonResponse({"status": "ok"})


@login_not_required
@require_safe
def ready(request: HttpRequest) -> JsonResponse:
    now = timezone.now()
    try:
        lag = freshness.lag(now)
        workers = (
            "stopped"
            if not heartbeats.workers(now).alive
            else "behind"
            if lag > freshness.TOLERATED_LAG
            else "ok"
        )
        database, lag_seconds = "ok", round(lag.total_seconds(), 1)
    except Error:
        database, workers, lag_seconds = "down", "unknown", None
    parts = {"database": database, "broker": _check_broker(), "workers": workers}
    if set(parts.values()) <= {"ok", "unused"}:
        return JsonResponse({"status": "ok", **parts, "lag_seconds": lag_seconds})
    body = {"status": "degraded", **parts, "lag_seconds": lag_seconds}
    return JsonResponse(body, status=503, headers={"Retry-After": str(RETRY_SECONDS)})


def _check_broker() -> str:
    """Connect through Celery's own library, so that both read the URL and its TLS options alike."""
    if not settings.BROKER_URL:
        return "unused"
    try:
        with Connection(settings.BROKER_URL, transport_options=BROKER_OPTIONS) as broker:
            broker.ensure_connection(max_retries=0)
    except Exception:  # whatever stops this stops the workers too, and their log gives the cause
        return "down"
    return "ok"
