"""Makes processes take turns at SQLite's one write lock.

SQLite has a waiting writer poll. A busy process passes the lock between its own threads with no gap, so the
background jobs would never get it. Whoever waits holds a turnstile, which every new writer must pass first.
"""

import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from django.db import DEFAULT_DB_ALIAS
from django.db.backends.base.base import BaseDatabaseWrapper

if sys.platform != "win32":
    import fcntl

WRITES = ("BEGIN", "INSERT", "UPDATE", "DELETE")
POLL_SECONDS = 0.001
# After this a writer goes on without its turn, since the holder may be a process that is suspended.
PATIENCE_SECONDS = 2.0


def install(connection: BaseDatabaseWrapper, **_: Any) -> None:
    """Receive `connection_created`. On Windows one process does all the work, and needs none."""
    is_shared = (
        connection.vendor == "sqlite" and connection.alias == DEFAULT_DB_ALIAS and sys.platform != "win32"
    )
    if is_shared and _write_in_turn not in connection.execute_wrappers:
        connection.execute_wrappers.insert(0, _write_in_turn)


def _write_in_turn(
    execute: Callable[..., Any], sql: str, params: Any, many: bool, context: dict[str, Any]
) -> Any:
    database = context["connection"]
    if database.connection.in_transaction or not sql.startswith(WRITES):
        return execute(sql, params, many, context)
    with _turnstile(Path(database.settings_dict["NAME"]).parent):
        return execute(sql, params, many, context)


@contextmanager
def _turnstile(folder: Path) -> Iterator[None]:
    """Lock the database's folder. A file of its own could not be created on a full disk."""
    descriptor, deadline = os.open(folder, os.O_RDONLY), time.monotonic() + PATIENCE_SECONDS
    try:
        while not _try_lock(descriptor) and time.monotonic() < deadline:
            time.sleep(POLL_SECONDS)
        yield
    finally:
        os.close(descriptor)


def _try_lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
