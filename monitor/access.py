"""Issues and checks credentials: API keys, sign-in links and roles."""

import hashlib
import secrets
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import datetime, timedelta
from functools import wraps
from typing import Any

from django.core.exceptions import PermissionDenied
from django.db import OperationalError, transaction
from django.http import HttpRequest, HttpResponseBase

from monitor import audit_log, limits
from monitor.errors import BadInput
from monitor.models.access import ApiKey, Role, Scope, SignInLink, User

KEY_PREFIX_CHARS = 11
LINK_LIFETIME = timedelta(hours=1)
# Noting every use would add a write to every request.
LAST_USE_PRECISION = timedelta(minutes=1)

View = Callable[..., HttpResponseBase]


def digest(secret: str) -> str:
    """A fast hash is enough: secrets are long and random, so there is nothing to guess."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def create_key(
    name: str, scopes: Iterable[str], *, actor: object, agent_name: str = "", scorer: bool = False
) -> str:
    """Returns the secret, which is never available again."""
    name, agent_name, scopes = name.strip(), agent_name.strip(), sorted(set(scopes))
    if not name or max(len(name), len(agent_name)) > limits.NAME_CHARS:
        raise BadInput(f"A key's name, and its agent's, take 1 to {limits.NAME_CHARS} characters.")
    if not scopes or not set(scopes) <= set(Scope.values):
        raise BadInput(f"Scopes are one or more of {', '.join(Scope.values)}; got {','.join(scopes)!r}.")
    if scorer and (agent_name or Scope.OUTCOMES not in scopes):
        raise BadInput("A scorer's key must hold the outcomes scope and be bound to no agent.")
    secret = "cs_" + secrets.token_hex(24)
    with transaction.atomic():
        key = ApiKey.objects.create(
            name=name,
            prefix=secret[:KEY_PREFIX_CHARS],
            digest=digest(secret),
            scopes=scopes,
            agent_name=agent_name,
            scorer=scorer,
        )
        audit_log.record(actor, "key.created", key, scopes=scopes, agent=agent_name, scorer=scorer)
    return secret


def use_key(secret: str, now: datetime) -> ApiKey | None:
    key = ApiKey.objects.filter(digest=digest(secret), revoked_at=None).first()
    if key and (key.last_used_at is None or now - key.last_used_at > LAST_USE_PRECISION):
        # A full disk must not stop reads.
        with suppress(OperationalError):
            ApiKey.objects.filter(pk=key.pk).update(last_used_at=now)
    return key


def first_admin() -> tuple[User, bool]:
    """The admin that `serve` offers a link for, and whether it was only now created."""
    if admin := User.objects.filter(role=Role.ADMIN, is_active=True).order_by("pk").first():
        return admin, False
    owner = User(username="owner", role=Role.ADMIN)
    owner.set_unusable_password()
    return User.objects.get_or_create(
        username=owner.username, defaults={"role": owner.role, "password": owner.password}
    )


def create_sign_in_token(user: User, now: datetime) -> str:
    token = secrets.token_urlsafe(24)
    SignInLink.objects.filter(expires_at__lt=now).delete()
    SignInLink.objects.create(user=user, digest=digest(token), expires_at=now + LINK_LIFETIME)
    return token


def redeem_sign_in_token(token: str, now: datetime) -> User | None:
    links = SignInLink.objects.filter(digest=digest(token), expires_at__gt=now, user__is_active=True)
    link = links.select_related("user").first()
    # Of two requests at once, only one deletes the row.
    return link.user if link and link.delete()[0] else None


def requires(role: Role) -> Callable[[View], View]:
    """Guards a page. Without it, any signed-in person may see the page."""

    def guard(view: View) -> View:
        @wraps(view)
        def guarded(request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
            if not (isinstance(request.user, User) and request.user.has_role(role)):
                raise PermissionDenied(f"This needs the {role} role.")
            return view(request, *args, **kwargs)

        return guarded

    return guard
