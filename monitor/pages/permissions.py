"""Restricts a page to a role."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponseBase

from monitor.models.access import Role, User

View = Callable[..., HttpResponseBase]


def current_person(request: HttpRequest) -> User:
    assert isinstance(request.user, User), "pages need a login unless they say otherwise"
    return request.user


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
