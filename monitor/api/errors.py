"""Turns exceptions into API responses, all of one shape: {"error": {"code", "message", "details"}}."""

import logging
from collections.abc import Sequence
from typing import Any

from django.conf import settings
from django.core.exceptions import TooManyFieldsSent
from django.http import JsonResponse
from rest_framework import exceptions
from typing_extensions import TypedDict

from monitor.core.errors import BadInput, Busy, Conflict, Forbidden, NotFound, Problem, Rejected, TooLarge
from monitor.db import storage

log = logging.getLogger(__name__)

RETRY_SECONDS = 5
STATUSES = {Conflict: 409, Forbidden: 403, NotFound: 404, TooLarge: 413}
CODES = {
    400: "invalid",
    401: "unauthenticated",
    403: "forbidden",
    404: "not_found",
    405: "method_not_allowed",
    406: "not_acceptable",
    409: "conflict",
    413: "too_large",
    429: "rate_limited",
    500: "server_error",
    503: "unavailable",
}


class ErrorDetail(TypedDict):
    """`index` counts the rows of a batch from 0."""

    index: int | None
    field: str | None
    message: str


class Error(TypedDict):
    code: str
    message: str
    details: list[ErrorDetail]


class ErrorResponse(TypedDict):
    error: Error


def build_response(
    status: int, message: str, problems: Sequence[Problem] = (), **headers: str
) -> JsonResponse:
    details = [ErrorDetail(index=each.index, field=each.field, message=each.message) for each in problems]
    error = Error(code=CODES.get(status, "invalid"), message=message, details=details)
    named = {name.replace("_", "-"): value for name, value in headers.items()}
    return JsonResponse(ErrorResponse(error=error), status=status, headers=named)


def build_outage_response() -> JsonResponse:
    message = "The database is unavailable, busy or full. Send the same request again; repeats are harmless."
    return build_response(503, message, Retry_After=str(RETRY_SECONDS))


def handle(error: Exception, context: dict[str, Any]) -> JsonResponse | None:
    """Convert an exception into a response, for DRF. For a bug it returns None, and Django logs it."""
    match error:
        case Rejected():
            return build_response(STATUSES.get(type(error), 400), str(error), error.problems)
        case BadInput():
            return build_response(STATUSES.get(type(error), 400), str(error))
        case Busy():
            return build_response(503, str(error), Retry_After=str(RETRY_SECONDS))
        case TooManyFieldsSent():
            return build_response(
                400, f"The query exceeds the limit of {settings.DATA_UPLOAD_MAX_NUMBER_FIELDS} fields."
            )
        case exceptions.NotAuthenticated():
            return build_response(
                401, "Send an API key as `Authorization: Bearer KEY`.", WWW_Authenticate="Bearer"
            )
        case exceptions.AuthenticationFailed():
            return build_response(401, str(error.detail), WWW_Authenticate="Bearer")
        case exceptions.Throttled():
            message = (
                f"This key has exceeded its limit of {settings.REQUESTS_PER_MINUTE:,} requests a minute."
            )
            return build_response(
                429, f"{message} Send claims in batches.", Retry_After=str(vars(error)["wait"])
            )
        case exceptions.APIException():
            return build_response(error.status_code, str(error.detail))
    if storage.is_outage(error):
        log.warning("Responded with 503: %s", error)
        return build_outage_response()
    return None
