from contextlib import closing, suppress
from types import SimpleNamespace

import pytest
from django.db import connection

from monitor.db import storage
from monitor.models.ledger import Claim, Outcome
from tests.support.records import add_claims

PART = storage.ROWS_PER_PART


@pytest.mark.django_db
@pytest.mark.parametrize("count", [1, storage.COPY_FROM_ROWS, 2 * PART + 1])
def test_a_bulk_insert_keeps_sparse_values_in_their_own_rows(count):
    rare = {0, PART - 1, PART + 7, count - 1}
    extras = {"text": "100% ?\t\\N", "tags": {"a": 1}, "reason": "007", "truth": "1"}
    add_claims(
        [
            {"id": n, "confidence": 0.5, "outcome": n in rare, **(extras if n in rare else {})}
            for n in range(count)
        ]
    )
    claims = Claim.objects.order_by("pk").values_list("external_id", "outcome", "text", "tags")
    assert list(claims) == [
        (str(n), 1, extras["text"], {"a": 1}) if n in rare else (str(n), 0, "", None) for n in range(count)
    ]
    assert list(Outcome.objects.order_by("pk").values_list("external_id", "reason", "truth")) == [
        (str(n), "007", "1") if n in rare else (str(n), "", None) for n in range(count)
    ]


@pytest.mark.skipif(connection.vendor != "sqlite", reason="a setting of SQLite")
@pytest.mark.django_db(transaction=True)
def test_sqlite_keeps_temporary_data_in_memory_only_while_it_writes():
    def in_memory():
        return connection.cursor().execute("PRAGMA temp_store").fetchone() == (2,)

    with suppress(KeyError), storage.writing():
        assert in_memory()
        raise KeyError
    assert not in_memory()


@pytest.mark.django_db(transaction=True)
def test_postgresql_has_a_server_side_cursor_only_while_streaming():
    if connection.vendor != "postgresql":
        pytest.skip("SQLite has no server")

    def count_open_cursors():
        rows = Claim.objects.iterator(chunk_size=1)
        next(rows)
        return connection.cursor().execute("SELECT count(*) FROM pg_cursors").fetchone()[0]

    add_claims([{"confidence": 0.5}] * 3)
    assert count_open_cursors() == 0
    with storage.streaming():
        assert count_open_cursors() == 1


@pytest.mark.skipif(connection.vendor != "postgresql", reason="SQLite's check costs nothing")
@pytest.mark.django_db(transaction=True)
def test_a_connection_that_has_just_passed_its_health_check_is_not_asked_again(monkeypatch):
    clock, asked = SimpleNamespace(now=1e12), []
    monkeypatch.setattr("monitor.db.postgresql.base.time", SimpleNamespace(monotonic=lambda: clock.now))
    with closing(connection.copy()) as own:
        own.settings_dict |= {"CONN_HEALTH_CHECKS": True, "CONN_MAX_AGE": None}
        own.connect()
        own.is_usable = lambda: not asked.append(clock.now - 1e12)
        for seconds in (0, 0.125, 1):
            clock.now = 1e12 + seconds
            own.close_if_unusable_or_obsolete()  # as each request does
            own.cursor().execute("SELECT 2")
    assert asked == [0, 1]
