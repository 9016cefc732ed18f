"""Keeps the hours in which each agent's data arrived, so that its cadence can be read without its claims."""

from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import Literal

from django.db import connection

from monitor.core.times import MICROSECOND, to_microseconds
from monitor.models.ledger import Arrival

Stream = Literal["claims", "outcomes"]

HOUR = timedelta(hours=1)


def record(streams: Iterable[tuple[int, Stream]], now: datetime, *, is_live: bool) -> None:
    """Note that these streams of these agents had an arrival, in a transaction that has locked the agents."""
    time, table = to_microseconds(now), Arrival._meta.db_table
    rows = [(*each, time // (HOUR // MICROSECOND), is_live, time, time) for each in streams]
    least, greatest = ("MIN", "MAX") if connection.vendor == "sqlite" else ("LEAST", "GREATEST")
    # In SQL, since it is part of every post.
    sql = f"""INSERT INTO {table} (agent_id, stream, hour, is_live, first_at, last_at)
        VALUES (%s, %s, %s, %s, %s, %s) ON CONFLICT (agent_id, stream, hour, is_live) DO UPDATE
        SET first_at = {least}({table}.first_at, excluded.first_at),
            last_at = {greatest}({table}.last_at, excluded.last_at)"""
    if rows:
        with connection.cursor() as cursor:
            cursor.executemany(sql, rows)


def latest(agent_id: int, stream: Stream) -> Arrival | None:
    return Arrival.objects.filter(agent=agent_id, stream=stream).order_by("-hour", "-last_at").first()
