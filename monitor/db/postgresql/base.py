"""Django's PostgreSQL engine, made safe for PgBouncer in transaction mode."""

from django.db.backends.postgresql import base
from django.db.backends.utils import CursorWrapper


class DatabaseWrapper(base.DatabaseWrapper):
    def chunked_cursor(self) -> CursorWrapper:
        """Use a server-side cursor only in a transaction: outside one, a fetch may reach another connection.

        So `QuerySet.iterator()` always works. To bound its memory too, run it in `storage.streaming()`.
        """
        return super().chunked_cursor() if self.in_atomic_block else self.cursor()
