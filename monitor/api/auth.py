"""The API's authentication, permissions and rate limit."""

import math
import time
from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from django.conf import settings
from django.contrib.auth.models import AnonymousUser
from django.utils import timezone
from rest_framework.authentication import BaseAuthentication, SessionAuthentication
from rest_framework.exceptions import AuthenticationFailed, PermissionDenied
from rest_framework.permissions import BasePermission
from rest_framework.request import Request
from rest_framework.throttling import BaseThrottle

from monitor.accounts.keys import KEY_MARK, use_key
from monitor.claims.segments import find_segment
from monitor.core.current_project import current_project
from monitor.core.errors import Problem, Rejected
from monitor.models.access import DEFAULT_SCOPES, ApiKey, Role, Scope, User
from monitor.models.ledger import Segment

if TYPE_CHECKING:
    from rest_framework.views import APIView

# What a signed-in person may do over the API.
ROLE_SCOPES: dict[str, Sequence[str]] = {
    "": [],
    Role.VIEWER: [Scope.READ],
    Role.MEMBER: DEFAULT_SCOPES,
    Role.ADMIN: Scope.values,
}


class KeyAuthentication(BaseAuthentication):
    def authenticate(self, request: Request) -> tuple[AnonymousUser, ApiKey] | None:
        scheme, _, credentials = request._request.META.get("HTTP_AUTHORIZATION", "").partition(" ")
        if (secret := self.read_secret(scheme.lower(), credentials)) is None:
            return None
        if not secret.strip().startswith(KEY_MARK) and request._request.user.is_authenticated:
            return None  # a proxy has added a token of its own to a signed-in person's request
        key = use_key(secret.strip(), timezone.now())
        if key is None:
            raise AuthenticationFailed("The key is unknown or revoked.")
        return AnonymousUser(), key

    def read_secret(self, scheme: str, credentials: str) -> str | None:
        return credentials if scheme == "bearer" else None

    def authenticate_header(self, request: Request) -> str:
        return "Bearer"


class PersonAuthentication(SessionAuthentication):
    """Accepts a person who signed in to the dashboard or through the proxy."""

    def enforce_csrf(self, request: Request) -> None:
        # Given DRF's request, the check would parse the body and so bypass its limits.
        super().enforce_csrf(request._request)  # type: ignore[arg-type]


def key_of(request: Request) -> ApiKey | None:
    return request.auth if isinstance(request.auth, ApiKey) else None


def actor_of(request: Request) -> str:
    """Name the caller, for the audit log."""
    return str(key_of(request) or request.user)


def may_see_draw(request: Request) -> bool:
    """Whether the caller may learn which claims were drawn. An agent that knew could steer its sample."""
    key = key_of(request)
    return key is None or key.is_independent


def bound_agent(request: Request) -> str:
    """Return the only agent that the caller may see, or "" for any."""
    key = key_of(request)
    return key.agent_name if key else ""


def resolve_agent(request: Request, name: str | None) -> str | None:
    """Return the requested agent. If none is named, return the key's own agent, or None for all."""
    bound = bound_agent(request)
    if bound and name and name != bound:
        raise PermissionDenied(f"This key is bound to the agent {bound!r}.")
    return name or bound or None


def required_agent(request: Request, name: str | None) -> str:
    if agent := resolve_agent(request, name):
        return agent
    raise Rejected([Problem(None, "agent", "is required, since the key is not bound to an agent.")])


def resolve_segment(
    request: Request, agent: str | None, class_name: str | None, version: str | None = None
) -> Segment:
    return find_segment(required_agent(request, agent), class_name, version)


class IsSignedInOrHasKey(BasePermission):
    def has_permission(self, request: Request, view: "APIView") -> bool:
        return bool(request.successful_authenticator)


class HasScope(IsSignedInOrHasKey):
    """Requires one of the scopes that the view's `scopes` lists for the request's method."""

    def has_permission(self, request: Request, view: Any) -> bool:
        if not super().has_permission(request, view):
            return False
        method = "GET" if request.method == "HEAD" else str(request.method)
        if method.lower() not in view.http_method_names or not hasattr(view, method.lower()):
            return True  # so that the response is 405
        wanted = view.scopes[method]
        if granted_scopes(request).isdisjoint(wanted):
            role = next(role for role, scopes in ROLE_SCOPES.items() if set(scopes) & set(wanted))
            need = f"a key with the scope {' or '.join(wanted)}" if key_of(request) else f"the {role} role"
            raise PermissionDenied(f"This needs {need}.")
        return True


def granted_scopes(request: Request) -> set[str]:
    if key := key_of(request):
        return set(key.scopes)
    return set(ROLE_SCOPES[request.user.role_in(current_project())] if isinstance(request.user, User) else ())


class KeyRateThrottle(BaseThrottle):
    """Limits each key's requests a minute, with a counter in memory.

    DRF's own throttles copy a list of every recent request each time.
    """

    minute = 0
    requests: Counter[str] = Counter()

    def allow_request(self, request: Request, view: "APIView") -> bool:
        key = key_of(request)
        if key is None:
            return True
        if (minute := int(time.time() // 60)) != KeyRateThrottle.minute:
            KeyRateThrottle.minute, KeyRateThrottle.requests = minute, Counter()
        KeyRateThrottle.requests[key.digest] += 1
        return bool(KeyRateThrottle.requests[key.digest] <= settings.REQUESTS_PER_MINUTE)

    def wait(self) -> float:
        return math.ceil(60 - time.time() % 60)
