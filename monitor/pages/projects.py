"""Middleware that finds a request's project in its path, and keeps out people who have no role in it."""

from typing import Any

from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect
from django.utils.deprecation import MiddlewareMixin

from monitor.core.current_project import DEFAULT_PROJECT, PATH_PREFIX, in_project
from monitor.models.access import Role, User
from monitor.pages.permissions import View
from monitor.pages.security import Handler

# These show nothing of any project.
OPEN_ROUTES = {"account", "plotly-js"}


def enter_project(get_response: Handler) -> Handler:
    """Serve /projects/ID/PAGE as /PAGE, in that project. Links made meanwhile get the same prefix."""

    def middleware(request: HttpRequest) -> HttpResponseBase:
        if not (prefix := PATH_PREFIX.match(whole := request.path_info)):
            return get_response(request)
        request.path_info = whole[prefix.end() :] or "/"
        try:
            with in_project(int(prefix[1])):
                return get_response(request)
        finally:
            request.path_info = whole  # the slow lane may run the request again

    return middleware


class RequireRole(MiddlewareMixin):
    """Refuses a page alike whether its project is another team's or does not exist."""

    def process_view(self, request: HttpRequest, view: View, *_: Any) -> HttpResponse | None:
        route, person = request.resolver_match and request.resolver_match.url_name, request.user
        if route in OPEN_ROUTES or not getattr(view, "login_required", True):
            return None
        assert isinstance(person, User), "RequireSignIn comes first"
        if person.has_role(Role.VIEWER):
            return None
        if not person.projects:
            raise PermissionDenied("You have no role in any project yet.")
        if request.path == "/" and person.role_in(DEFAULT_PROJECT) == "":
            return redirect(person.projects[0])
        raise PermissionDenied("You have no role in this project, or it does not exist.")
