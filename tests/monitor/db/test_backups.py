import sqlite3
from contextlib import closing
from datetime import timedelta
from unittest.mock import patch

import pytest
from axes.models import AccessAttempt
from django.apps import apps
from django.contrib.auth.models import Group, Permission
from django.contrib.sessions.backends.db import SessionStore
from django.core.management import call_command
from django.db.backends.base.base import BaseDatabaseWrapper
from django.utils import timezone

from monitor.alerts import no_data
from monitor.core.errors import BadInput
from monitor.db import backups, heartbeats
from monitor.models.access import User
from monitor.models.ledger import Agent, Claim, Outcome
from monitor.models.sampling import SampleDay
from tests.support.records import add_claims, add_outcomes
from tests.support.sampling import add_with_draws, start_sampling, statuses
from tests.support.stored import OLD_FORMATS

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    "corrupt",
    [lambda _: b"id,confidence\n" * 100, lambda data: data[:200_000], lambda _: b""],
    ids=["text", "cut short", "empty"],
)
def test_a_bad_backup_is_refused_and_replaces_nothing(db, tmp_path, corrupt):
    add_claims([{"id": "kept", "confidence": 0.5}])
    file = OLD_FORMATS[-1].unpack(tmp_path / "backup")
    file.write_bytes(corrupt(file.read_bytes()))
    with pytest.raises(BadInput, match="not a complete Calibsite backup"):
        backups.restore(file, tmp_path, replace=True)
    assert Claim.objects.get().external_id == "kept"


@pytest.fixture
def restore(transactional_db, tmp_path):
    # Django's test cases refuse a database alias that is not in the settings.
    with patch.object(BaseDatabaseWrapper, "ensure_connection", lambda db: db.connection or db.connect()):
        yield lambda file, replace=True: backups.restore(file, tmp_path, replace)


def test_a_restore_over_a_live_database_restarts_the_no_data_timers(restore, tmp_path):
    stopped = timezone.now()
    no_data.record_round(stopped)
    restore(OLD_FORMATS[-1].unpack(tmp_path / "backup"))
    back = stopped + timedelta(minutes=1)
    assert no_data.record_round(back) == back


def test_a_database_file_is_restored_with_the_writes_in_its_log(restore, tmp_path):
    file = OLD_FORMATS[-1].unpack(tmp_path / "calibsite.sqlite3")
    with closing(sqlite3.connect(file, isolation_level=None)) as live:
        live.execute("PRAGMA journal_mode=WAL")
        live.execute("UPDATE monitor_agent SET name = 'latest' WHERE name = 'triage'")
        restore(file)
    assert Agent.objects.filter(name="latest").exists()


def test_a_backup_keeps_the_draw_and_the_days_count(restore, tmp_path):
    start_sampling(reviews_per_day=1)
    add_with_draws({"a": 0.1, "b": 0.9}, action="answer")
    add_with_draws({"c": 0.1, "d": 0.1}, case_id="7", outcome=False, volunteered=True)
    before = [list(model.objects.order_by("pk").values()) for model in (Claim, Outcome, SampleDay)]
    backups.back_up(tmp_path / "backup")
    Agent.objects.all().delete()
    restore(tmp_path / "backup")
    assert [list(model.objects.order_by("pk").values()) for model in (Claim, Outcome, SampleDay)] == before


def test_claims_from_before_sampling_count_in_full_once_it_is_turned_on(restore, tmp_path):
    restore(OLD_FORMATS[0].unpack(tmp_path / "backup"))
    assert set(Claim.objects.values_list("action", "case_id", "is_repeat", "sample_rank")) == {
        ("", None, False, None)
    }
    assert not Outcome.objects.filter(volunteered=True).exists()
    old = Claim.objects.filter(status="pending").first()
    agent = old.agent.name
    start_sampling(agent)
    add_with_draws({"new": 0.9}, agent=agent)
    add_outcomes([{"id": old.external_id}, {"id": "new"}], agent=agent, outcome=True)
    old.refresh_from_db()
    assert (old.status, statuses()["new"]) == ("resolved", "volunteered")


@pytest.fixture
def added_apps(restore, settings):
    """Installs two of Django's apps. One has a many-to-many table, and migrating the other creates a row."""
    settings.INSTALLED_APPS = [*settings.INSTALLED_APPS, "django.contrib.sites", "django.contrib.flatpages"]
    call_command("migrate", verbosity=0)
    yield
    call_command("migrate", "flatpages", "zero", verbosity=0)
    call_command("migrate", "sites", "zero", verbosity=0)


def test_it_restores_groups_permissions_and_the_tables_of_an_added_app(added_apps, restore, tmp_path):
    pages = apps.get_model("flatpages.FlatPage").objects
    pages.create(url="/about/").sites.create(domain="added.test")
    group = User.objects.create(username="ada").groups.create(name="reviewers")
    group.permissions.add(Permission.objects.get(codename="change_flatpage"))
    backups.back_up(tmp_path / "backup")
    call_command("flush", interactive=False)

    restore(tmp_path / "backup", replace=False)
    assert User.objects.get().get_all_permissions() == {"flatpages.change_flatpage"}
    assert list(pages.values_list("url", "sites__domain")) == [("/about/", "added.test")]
    assert Group.objects.create(name="next").pk > group.pk


def test_a_database_that_holds_only_a_group_is_not_empty(restore, tmp_path):
    Group.objects.create(name="reviewers")
    with pytest.raises(BadInput, match="--replace"):
        restore(OLD_FORMATS[-1].unpack(tmp_path / "backup"), replace=False)


def test_a_backup_leaves_out_sessions_sign_in_attempts_and_heartbeats(restore, tmp_path):
    session = SessionStore()
    session.create()
    AccessAttempt.objects.create(username="a-mistyped-name", failures_since_start=1)
    heartbeats.beat("a-running-job", timezone.now())
    Group.objects.create(name="a-kept-group")
    backups.back_up(tmp_path / "backup")
    content = (tmp_path / "backup").read_bytes()
    texts = [session.session_key, "a-mistyped-name", "a-running-job", "a-kept-group"]
    assert [text for text in texts if text.encode() in content] == ["a-kept-group"]


def test_it_names_the_tables_that_no_installed_app_owns(restore, tmp_path):
    file = OLD_FORMATS[-1].unpack(tmp_path / "backup")
    with closing(sqlite3.connect(file)) as backup:
        backup.execute("CREATE TABLE notes_note (text)")
    assert restore(file) == ["notes_note"]
