from collections.abc import Mapping, Sequence
from typing import Any

from django.http import HttpRequest, HttpResponseBase
from django.urls import URLPattern, re_path
from rest_framework.renderers import BaseRenderer, JSONRenderer
from rest_framework.request import Request
from rest_framework.views import APIView

from monitor.api.body import room_for
from monitor.models.access import Scope


class Endpoint(APIView):
    http_method_names = ["get", "head", "post"]
    # For each method, the scopes of which the caller needs one.
    scopes: Mapping[str, Sequence[Scope]] = {"GET": [Scope.READ]}

    def dispatch(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
        with room_for(request):
            return super().dispatch(request, *args, **kwargs)

    def perform_content_negotiation(self, request: Request, force: bool = False) -> tuple[BaseRenderer, str]:
        """Each route has one form, whatever `Accept` asks for."""
        return JSONRenderer(), JSONRenderer.media_type


def route(name: str, endpoint: type[Endpoint]) -> URLPattern:
    """/api/v1/NAME, with or without a trailing slash. Its route name is api-NAME."""
    return re_path(rf"^api/v1/{name}/?$", endpoint.as_view(), name=f"api-{name}")
