"""Middleware that takes an API request with a key straight to its view."""

from django.http import HttpRequest, HttpResponseBase
from django.template.response import SimpleTemplateResponse
from django.urls import resolve

from monitor.accounts.keys import KEY_MARK
from monitor.pages.security import Handler


def skip_browser_middleware(get_response: Handler) -> Handler:
    """Skip the middleware below this one: sessions, CSRF, sign-in and messages, which a key never uses.

    The view still authenticates the key.
    """

    def middleware(request: HttpRequest) -> HttpResponseBase:
        has_key = request.META.get("HTTP_AUTHORIZATION", "").startswith(f"Bearer {KEY_MARK}")
        if not (has_key and request.path_info.startswith(("/api/v1/", "/v1/"))):
            return get_response(request)
        request.resolver_match = resolve(request.path_info)
        response: HttpResponseBase = request.resolver_match.func(request, **request.resolver_match.kwargs)
        return response.render() if isinstance(response, SimpleTemplateResponse) else response

    return middleware
