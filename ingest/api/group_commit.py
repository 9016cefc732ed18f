"""Stores the single claims that wait for SQLite's one writer as a batch, which costs little more than one.

Nothing is delayed to make a group, and each request is answered only after the commit, as it would be alone.
"""

import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from django.db import connection, transaction

from ingest.origin import Origin
from ingest.record import ClaimsRecorded, record_claims
from ingest.schemas import ClaimIn
from monitor.core.current_project import current_project
from monitor.db import storage


@dataclass(eq=False)
class _Post:
    claim: ClaimIn
    origin: Origin
    project: int = field(default_factory=current_project)
    recorded: ClaimsRecorded | None = None


_waiting: list[_Post] = []
_writing = threading.Lock()
_changed = threading.Condition()


def record_posted(claims: Sequence[ClaimIn], origin: Origin) -> ClaimsRecorded:
    """As `record_claims`. PostgreSQL gets no groups, since one locked agent must hold up no other."""
    if len(claims) != 1 or connection.vendor != "sqlite":
        return record_claims(claims, origin)
    post = _Post(claims[0], origin)
    with _changed:
        _waiting.append(post)
        _changed.wait_for(lambda: post.recorded or not _writing.locked())
        if post.recorded:
            return post.recorded
        _writing.acquire()
        alike = [each for each in _waiting if (each.origin, each.project) == (origin, post.project)]
        group = alike if post in _waiting else []
        _waiting[:] = [each for each in _waiting if each not in group]
    try:
        if len(group) > 1:
            # Whatever the error, each post then tries alone, and so gets its own.
            with suppress(Exception):
                _record_if_all_new(group, origin)
        return post.recorded or record_claims(claims, origin)
    finally:
        with _changed:
            _writing.release()
            _changed.notify_all()


def _record_if_all_new(group: Sequence[_Post], origin: Origin) -> None:
    with storage.writing():
        recorded = record_claims([post.claim for post in group], origin)
        if recorded.duplicates:  # a batch does not say which they were
            transaction.set_rollback(True)
            return
    for post, claim_id in zip(group, recorded.ids, strict=True):
        post.recorded = ClaimsRecorded(1, 0, [claim_id], len(post.claim.checks()))
