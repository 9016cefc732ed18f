"""Restricts a page to signed-in people, or to a role."""

import re
from collections.abc import Callable
from functools import wraps
from typing import Any

from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponseBase
from django.utils.http import url_has_allowed_host_and_scheme

from monitor.models.access import Role, User

View = Callable[..., HttpResponseBase]


def current_person(request: HttpRequest) -> User:
    assert isinstance(request.user, User), "pages need a login unless they say otherwise"
    return request.user


def referring_page(request: HttpRequest) -> str:
    """Return the path and query of the page that a form was sent from, or "/". It never leaves this site."""
    page = re.sub(r"^https?://[^/]*", "", request.headers.get("Referer", ""))
    return page if page.startswith("/") and url_has_allowed_host_and_scheme(page, None) else "/"


def requires(role: Role) -> Callable[[View], View]:
    """Restrict a view to this role or a higher one. Without it, any signed-in person may use the view."""

    def guard(view: View) -> View:
        @wraps(view)
        def guarded(request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
            if not (isinstance(request.user, User) and request.user.has_role(role)):
                raise PermissionDenied(f"This needs the {role} role.")
            return view(request, *args, **kwargs)

        return guarded

    return guard
