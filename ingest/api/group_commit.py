"""Stores the single claims that wait for the one before them as a batch, which costs little more than one.

Nothing is delayed to make a group, and each request is answered only after the commit, as it would be alone.
"""

import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from django.db import transaction
from django.utils import timezone

from ingest.origin import Origin
from ingest.record import ClaimsRecorded, record_claims, write_claims
from ingest.schemas import ClaimIn
from monitor.core.current_project import current_project
from monitor.db import storage

# A locked agent must hold up no other. So a post waits only this long for the write before it, and a group
# for a row's lock.
PATIENCE_SECONDS = 0.25


@dataclass(eq=False)
class _Post:
    claim: ClaimIn
    origin: Origin
    project: int = field(default_factory=current_project)
    is_in_group: bool = False
    recorded: ClaimsRecorded | None = None


_waiting: list[_Post] = []
_changed = threading.Condition()
# Until when, by `time.monotonic`, posts wait for the write in flight.
_busy_until = 0.0


def record_posted(claims: Sequence[ClaimIn], origin: Origin) -> ClaimsRecorded:
    """As `record_claims`."""
    global _busy_until
    if len(claims) != 1:
        return record_claims(claims, origin)
    post = _Post(claims[0], origin)
    with _changed:
        if group := _wait_to_lead(post):
            _busy_until = turn = time.monotonic() + PATIENCE_SECONDS
    if not group:
        return post.recorded or record_claims(claims, origin)
    try:
        if len(group) > 1:
            # Whatever the error, each post then tries alone, and so gets its own.
            with suppress(Exception):
                _record_if_all_new(group, origin)
            _release(group)
        return post.recorded or record_claims(claims, origin)
    finally:
        with _changed:
            if _busy_until == turn:
                _busy_until = 0.0
            _changed.notify_all()


def _wait_to_lead(post: _Post) -> list[_Post]:
    """Return the posts that this one is to store. There are none if another post has tried to store it."""
    _waiting.append(post)
    while post in _waiting and (left := _busy_until - time.monotonic()) > 0:
        _changed.wait(left)
    if post not in _waiting:
        _changed.wait_for(lambda: not post.is_in_group)
        return []
    group = [each for each in _waiting if (each.origin, each.project) == (post.origin, post.project)]
    for each in group:
        _waiting.remove(each)
        each.is_in_group = True
    return group


def _release(group: Sequence[_Post]) -> None:
    with _changed:
        for post in group:
            post.is_in_group = False
        _changed.notify_all()


def _record_if_all_new(group: Sequence[_Post], origin: Origin) -> None:
    now = timezone.now()
    with storage.writing():
        storage.limit_lock_waits(PATIENCE_SECONDS)
        recorded = write_claims([post.claim for post in group], origin, now)
        if recorded.duplicates:  # a batch does not say which they were
            transaction.set_rollback(True)
            return
    for post, claim_id in zip(group, recorded.ids, strict=True):
        post.recorded = ClaimsRecorded(1, 0, [claim_id], len(post.claim.checks()))
