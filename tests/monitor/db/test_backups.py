import sqlite3
from contextlib import closing
from datetime import timedelta
from unittest.mock import patch

import pytest
from django.db.backends.base.base import BaseDatabaseWrapper
from django.utils import timezone

from monitor.alerts import no_data
from monitor.core.errors import BadInput
from monitor.db import backups
from monitor.models.ledger import Agent, Claim
from tests.support.records import add_claims
from tests.support.stored import OLD_FORMATS


@pytest.mark.parametrize(
    "spoil",
    [lambda _: b"id,confidence\n" * 100, lambda whole: whole[:200_000], lambda _: b""],
    ids=["text", "cut short", "empty"],
)
def test_a_bad_backup_is_refused_and_replaces_nothing(db, tmp_path, spoil):
    add_claims([{"id": "kept", "confidence": 0.5}])
    file = OLD_FORMATS[-1].unpack(tmp_path / "backup")
    file.write_bytes(spoil(file.read_bytes()))
    with pytest.raises(BadInput, match="not a whole Calibsite backup"):
        backups.restore(file, tmp_path, replace=True)
    assert Claim.objects.get().external_id == "kept"


@pytest.fixture
def restore(transactional_db, tmp_path):
    # Django's test cases refuse any database that they were not told of.
    with patch.object(BaseDatabaseWrapper, "ensure_connection", lambda db: db.connection or db.connect()):
        yield lambda file: backups.restore(file, tmp_path, replace=True)


def test_a_restore_over_a_live_database_starts_every_silence_again(restore, tmp_path):
    stopped = timezone.now()
    no_data.keep_watch(stopped)
    restore(OLD_FORMATS[-1].unpack(tmp_path / "backup"))
    back = stopped + timedelta(minutes=1)
    assert no_data.keep_watch(back) == back


def test_a_database_file_is_restored_with_the_writes_in_its_log(restore, tmp_path):
    file = OLD_FORMATS[-1].unpack(tmp_path / "calibsite.sqlite3")
    with closing(sqlite3.connect(file, isolation_level=None)) as live:
        live.execute("PRAGMA journal_mode=WAL")
        live.execute("UPDATE monitor_agent SET name = 'latest' WHERE name = 'triage'")
        restore(file)
    assert Agent.objects.filter(name="latest").exists()
