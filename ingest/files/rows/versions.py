"""Chooses the stored id of a row that has a version.

An eval gives each version the same ids, but an id is unique within its agent. The ids are stored, so the way
they are made must never change.
"""

from collections.abc import Callable, Mapping, Sequence
from hashlib import blake2b
from typing import NamedTuple

from monitor.core import limits


class Holder(NamedTuple):
    """What has an id already: a claim, or an outcome that waits for one."""

    version: str | None
    is_claim: bool


# Looks up an agent's ids, and returns the holders of those that have one.
Holders = Callable[[str, Sequence[str]], Mapping[str, Holder]]


def no_holders(_agent: str, _ids: Sequence[str]) -> Mapping[str, Holder]:
    return {}


def qualify(claim_id: str, version: str) -> str:
    """Return `id@version`. If that is too long for an id, its end gives way to a hash of the whole."""
    qualified = f"{claim_id}@{version}"
    if len(qualified) <= limits.NAME_CHARS:
        return qualified
    end = f"@{blake2b(qualified.encode(), digest_size=10).hexdigest()}"
    return qualified[: limits.NAME_CHARS - len(end)] + end


def choose_id(claim_id: str, version: str, is_claim: bool, holders: Mapping[str, Holder]) -> str:
    """Return the id as it is where that is safe, so that the API's claims and outcomes meet the file's."""
    qualified = qualify(claim_id, version)
    plain, own = holders.get(claim_id), holders.get(qualified)
    if own and own.is_claim:
        return qualified
    if plain and plain.version == version:
        return claim_id
    is_taken = plain and (plain.is_claim or plain.version is not None)
    # Under the plain id, an early outcome would join the claim of whichever version came first.
    return qualified if own or is_taken or not is_claim else claim_id
