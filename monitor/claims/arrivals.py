"""Keeps the hours in which each agent's data arrived, so that its cadence can be read without its claims."""

from collections.abc import Iterable
from datetime import datetime, timedelta
from itertools import chain, islice
from typing import Literal

from django.db import connection

from monitor.core.times import MICROSECOND, to_microseconds
from monitor.models.ledger import Arrival

Stream = Literal["claims", "outcomes"]

HOUR = timedelta(hours=1)
ROWS_AT_ONCE = 250


def record(streams: Iterable[tuple[int, Stream]], now: datetime, *, is_live: bool) -> None:
    """Note that these streams of these agents had an arrival, in a transaction that has locked the agents."""
    time, table, rows = to_microseconds(now), Arrival._meta.db_table, iter(streams)
    least, greatest = ("MIN", "MAX") if connection.vendor == "sqlite" else ("LEAST", "GREATEST")
    while part := list(islice(rows, ROWS_AT_ONCE)):
        # In SQL, since it is part of every post. SQLite needs the WHERE to parse what follows it.
        sql = f"""INSERT INTO {table} (hour, is_live, first_at, last_at, agent_id, stream)
            SELECT %s, %s, %s, %s, * FROM (VALUES {", ".join(["(%s, %s)"] * len(part))}) AS arrived WHERE true
            ON CONFLICT (agent_id, stream, hour, is_live) DO UPDATE
            SET first_at = {least}({table}.first_at, excluded.first_at),
                last_at = {greatest}({table}.last_at, excluded.last_at)"""
        with connection.cursor() as cursor:
            cursor.execute(sql, [time // (HOUR // MICROSECOND), is_live, time, time, *chain(*part)])


def latest(agent_id: int, stream: Stream) -> Arrival | None:
    return Arrival.objects.filter(agent=agent_id, stream=stream).order_by("-hour", "-last_at").first()
