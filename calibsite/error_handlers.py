"""Django's 400, 404, 405, 500 and 503 handlers: JSON for the API, and text or a page for browsers."""

import sys

from django.core.exceptions import DisallowedHost
from django.http import HttpRequest, HttpResponse, HttpResponseBase, HttpResponseNotAllowed
from django.template.loader import render_to_string
from django.urls import reverse
from django.utils.deprecation import MiddlewareMixin
from django.views import defaults

from monitor.api import errors
from monitor.core.errors import Busy
from monitor.db import storage
from monitor.pages.security import Handler


def _wants_json(request: HttpRequest) -> bool:
    return request.path_info.startswith(("/api/", "/v1/", "/metrics"))


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    if isinstance(exception, DisallowedHost):
        message = "This host name is not allowed. Set CALIBSITE_BASE_URL or CALIBSITE_ALLOWED_HOSTS to it."
    else:
        message = "The request could not be read."
    if _wants_json(request):
        return errors.build_response(400, message)
    return HttpResponse(message, "text/plain; charset=utf-8", status=400)


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    if _wants_json(request):
        return errors.build_response(404, "There is no such route. /api/docs lists them.")
    return defaults.page_not_found(request, exception)


def explain_wrong_method(get_response: Handler) -> Handler:
    """Middleware that gives Django's blank 405 a page. A restored tab can open a form's address by GET."""

    def middleware(request: HttpRequest) -> HttpResponseBase:
        response = get_response(request)
        if isinstance(response, HttpResponseNotAllowed) and not _wants_json(request):
            response.content = render_to_string("405.html")
        return response

    return middleware


class RetryWhenBusy(MiddlewareMixin):
    """Gives a page that was refused its turn a 503, which the browser reloads by itself."""

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        if not isinstance(error, Busy):
            return None
        headers = dict.fromkeys(["Retry-After", "Refresh"], str(errors.RETRY_SECONDS))
        context = {
            "seconds": errors.RETRY_SECONDS,
            "is_download": request.path == reverse("download"),
            "agent": request.GET.get("agent"),
            "class_name": request.GET.get("class"),
        }
        return HttpResponse(render_to_string("503.html", context), status=503, headers=headers)


def server_error(request: HttpRequest) -> HttpResponse:
    error = sys.exception()
    if error and storage.is_outage(error):
        if _wants_json(request):
            return errors.build_outage_response()
        message = "Calibsite's database is unavailable, busy or full. Try again shortly."
        retry = {"Retry-After": str(errors.RETRY_SECONDS)}
        return HttpResponse(message, "text/plain; charset=utf-8", status=503, headers=retry)
    if _wants_json(request):
        return errors.build_response(
            500, "Calibsite had an internal error. The server's log has the details."
        )
    return defaults.server_error(request)
