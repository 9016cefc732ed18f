"""Encodes requests and parses responses, for both the sync and async connections."""

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, date, datetime
from decimal import Decimal
from email.utils import parsedate_to_datetime
from enum import Enum
from http import HTTPStatus
from pathlib import PurePath
from typing import Any
from uuid import UUID

import httpx

from calibsite_client.errors import Refused, Unavailable

Json = dict[str, Any]

# The cap on Retry-After, in seconds. A mistaken header must not stop recording for a day.
LONGEST_RETRY_AFTER = 600.0


@dataclass(frozen=True)
class Request:
    route: str
    body: bytes | None = None
    query: Mapping[str, Any] = field(default_factory=dict)

    @property
    def method(self) -> str:
        return "GET" if self.body is None else "POST"


def get(route: str, query: Mapping[str, Any]) -> Request:
    given = without_nulls(query).items()
    return Request(route, query={name: v.isoformat() if isinstance(v, date) else v for name, v in given})


def post(route: str, body: Json | list[Json]) -> Request:
    return Request(route, encode(body))


def without_nulls(fields: Mapping[str, Any]) -> Json:
    return {name: value for name, value in fields.items() if value is not None}


def encode(body: Json | list[Json]) -> bytes:
    try:
        return json.dumps(body, allow_nan=False, separators=(",", ":"), default=_to_json_value).encode()
    except (TypeError, ValueError, RecursionError) as error:
        raise Refused(f"It cannot be sent as JSON: {error}") from error


def _to_json_value(value: object) -> object:
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, Decimal):
        return float(value)
    if isinstance(value, UUID | PurePath):
        return str(value)
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(value, "tolist"):  # numpy and torch values, without importing either
        return value.tolist()
    raise TypeError(f"a {type(value).__name__} has no JSON form")


def read(response: httpx.Response) -> Json:
    """Return the response's JSON object, or raise Refused or Unavailable with the cause."""
    try:
        body = response.json()
    except ValueError:
        body = None
    if response.is_success and isinstance(body, dict):
        return body

    status = response.status_code
    error = body.get("error") if isinstance(body, dict) else None
    if not (isinstance(error, dict) and isinstance(error.get("message"), str)):
        error = None
    message = f"The server answered {status}: {error['message'] if error else _describe_unexpected(response)}"
    retryable = status in (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS)
    # Some proxies answer 404 while the server behind them restarts.
    from_proxy = status == HTTPStatus.NOT_FOUND and error is None
    if response.is_client_error and not retryable and not from_proxy:
        raise Refused(message, status, _row_errors(error or {}))
    raise Unavailable(message, status, _parse_retry_after(response.headers.get("Retry-After", "")))


def results_of(page: Json) -> list[Json]:
    if not isinstance(results := page.get("results"), list):
        raise Unavailable("The server's response is not a list. Check CALIBSITE_URL.")
    return results


def _describe_unexpected(response: httpx.Response) -> str:
    """Describe a response that did not come from Calibsite, such as a proxy's error page."""
    if response.has_redirect_location:
        return f"it redirects to {response.headers['Location']}. Check CALIBSITE_URL."
    return f"{response.reason_phrase}, and not in Calibsite's format. Check CALIBSITE_URL and any proxy."


def _row_errors(error: Json) -> dict[int, str]:
    rows: dict[int, str] = {}
    for detail in error.get("details") or []:
        if isinstance(detail, dict) and isinstance(detail.get("index"), int):
            problem = ": ".join(str(detail[part]) for part in ("field", "message") if detail.get(part))
            rows.setdefault(detail["index"], problem)
    return rows


def _parse_retry_after(header: str) -> float:
    """Parse a Retry-After header, in seconds or as a date. An invalid one gives 0."""
    try:
        seconds = float(header)
    except ValueError:
        try:
            seconds = (parsedate_to_datetime(header) - datetime.now(UTC)).total_seconds()
        except (TypeError, ValueError):
            return 0.0
    return 0.0 if math.isnan(seconds) else min(max(seconds, 0.0), LONGEST_RETRY_AFTER)
