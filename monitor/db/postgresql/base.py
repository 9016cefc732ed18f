"""Django's PostgreSQL engine, made safe for PgBouncer in transaction mode."""

import time

from django.db.backends.postgresql import base
from django.db.backends.utils import CursorWrapper

# No database restarts in less.
TRUSTED_SECONDS = 0.25


class DatabaseWrapper(base.DatabaseWrapper):
    health_check_done: bool
    _trusted_until = 0.0

    def close_if_health_check_failed(self) -> None:
        """Skip the `SELECT 1` before a request if one has just passed, since it costs a round trip."""
        if self.health_check_done or (now := time.monotonic()) < self._trusted_until:
            self.health_check_done = True
        else:
            super().close_if_health_check_failed()
            self._trusted_until = now + TRUSTED_SECONDS

    def chunked_cursor(self) -> CursorWrapper:
        """Use a server-side cursor only in a transaction: outside one, a fetch may reach another connection.

        So `QuerySet.iterator()` always works. To bound its memory too, run it in `storage.streaming()`.
        """
        return super().chunked_cursor() if self.in_atomic_block else self.cursor()
