"""Creates, finds, revokes and authenticates API keys."""

import hashlib
import secrets
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime, timedelta

from django.db import OperationalError
from django.db.models import F, QuerySet

from monitor.accounts import audit_log
from monitor.core import limits
from monitor.core.errors import BadInput, NotFound
from monitor.db import storage
from monitor.db.compiled import compiled
from monitor.models.access import ApiKey, Scope
from monitor.models.visibility import visible

KEY_MARK = "cs_"
KEY_PREFIX_CHARS = 11
# Recording every use would add a write to every request.
LAST_USE_PRECISION = timedelta(minutes=1)


def digest(secret: str) -> str:
    """Hash a secret for storage. A fast hash is enough, since secrets are long and random."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def create_key(
    name: str, scopes: Iterable[str], *, actor: object, agent_name: str = "", scorer: bool = False
) -> str:
    """Create a key and return its secret. Only the hash is stored, so it cannot be shown again."""
    name, agent_name, scopes = name.strip(), agent_name.strip(), sorted(set(scopes))
    if not name or max(len(name), len(agent_name)) > limits.NAME_CHARS:
        raise BadInput(f"A key's name and agent name must each be 1 to {limits.NAME_CHARS} characters.")
    if not (name + agent_name).isprintable():
        raise BadInput("A key's name and agent name must be printable text.")
    if not scopes or not set(scopes) <= set(Scope.values):
        raise BadInput(f"Scopes are one or more of {', '.join(Scope.values)}; got {','.join(scopes)!r}.")
    if scorer and (agent_name or Scope.OUTCOMES not in scopes):
        raise BadInput("A scorer's key must hold the outcomes scope and be bound to no agent.")
    secret = KEY_MARK + secrets.token_hex(24)
    with storage.writing():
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


def all_keys() -> QuerySet[ApiKey]:
    """Return every key: active ones first, then the newest first."""
    return visible(ApiKey.objects).order_by(F("revoked_at").desc(nulls_first=True), "-pk")


def find_key(given: str) -> ApiKey:
    """Find an active key by its prefix, its name or its full secret, which helps after a leak."""
    found = [
        key
        for key in all_keys().filter(revoked_at=None)
        if given in (key.prefix, key.name) or digest(given) == key.digest
    ]
    if len(found) > 1:
        raise BadInput(
            f"{len(found)} keys match. Give one of these prefixes: {', '.join(key.prefix for key in found)}."
        )
    if not found:
        # The input is not quoted, since it may be a secret.
        raise NotFound("No key in use has that prefix or name. `calibsite key list` shows them.")
    return found[0]


def revoke_key(key: ApiKey, actor: object, now: datetime) -> None:
    """Revoke a key. Keys are not cached, so its next request is refused."""
    with storage.writing():
        if ApiKey.objects.filter(pk=key.pk, revoked_at=None).update(revoked_at=now):
            audit_log.record(actor, "key.revoked", key)


def use_key(secret: str, now: datetime) -> ApiKey | None:
    """Return the active key with this secret, if any, and record that it was used."""
    key = next(iter(_active_keys(digest(secret))), None)
    if key and (key.last_used_at is None or now - key.last_used_at > LAST_USE_PRECISION):
        # A full disk must not stop reads.
        with suppress(OperationalError):
            ApiKey.objects.filter(pk=key.pk).update(last_used_at=now)
    return key


@compiled
def _active_keys(hashed: str) -> QuerySet[ApiKey]:
    return ApiKey.objects.filter(digest=hashed, revoked_at=None)
