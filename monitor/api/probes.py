"""The health checks, /healthz and /readyz. They need no key, so they name no agent and no address."""

import redis
from django.conf import settings
from django.contrib.auth.decorators import login_not_required
from django.db import Error
from django.http import HttpRequest, JsonResponse
from django.utils import timezone
from django.views.decorators.http import require_safe
from redis.backoff import NoBackoff
from redis.retry import Retry

from monitor.api.errors import RETRY_SECONDS
from monitor.claims import freshness
from monitor.db import heartbeats

BROKER_TIMEOUT_SECONDS = 0.5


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
    if not settings.BROKER_URL:
        return "unused"
    try:
        with redis.Redis.from_url(
            settings.BROKER_URL,
            socket_timeout=BROKER_TIMEOUT_SECONDS,
            socket_connect_timeout=BROKER_TIMEOUT_SECONDS,
            retry=Retry(NoBackoff(), 0),
        ) as broker:
            broker.ping()
    except redis.RedisError:
        return "down"
    return "ok"
