"""The base class of API views, and the helper that gives each its URL."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from typing import Any

from django.http import HttpRequest, HttpResponseBase
from django.urls import URLPattern, re_path
from rest_framework.renderers import BaseRenderer, JSONRenderer
from rest_framework.request import Request
from rest_framework.views import APIView

from monitor.api.auth import key_of
from monitor.api.body import limit_large_bodies
from monitor.core.current_project import in_project
from monitor.models.access import Scope


class Endpoint(APIView):
    http_method_names = ["get", "head", "post"]
    # For each method, the caller needs one of these scopes.
    scopes: Mapping[str, Sequence[Scope]] = {"GET": [Scope.READ]}

    def dispatch(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
        with limit_large_bodies(request), ExitStack() as self._until_response:
            return super().dispatch(request, *args, **kwargs)

    def perform_authentication(self, request: Request) -> None:
        """A key acts in its own project, whatever the path says. A person acts in the path's."""
        if key := key_of(request):
            self._until_response.enter_context(in_project(key.project_id))

    def perform_content_negotiation(self, request: Request, force: bool = False) -> tuple[BaseRenderer, str]:
        """Ignore the `Accept` header, since each route has one format."""
        return JSONRenderer(), JSONRenderer.media_type


def route(name: str, endpoint: type[Endpoint]) -> URLPattern:
    """Build the route /api/v1/NAME, with an optional trailing slash, under the name api-NAME."""
    return re_path(rf"^api/v1/{name}/?$", endpoint.as_view(), name=f"api-{name}")
