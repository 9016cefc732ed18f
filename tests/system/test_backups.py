import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from tests.support.server import Site
from tests.support.stored import OLD_FORMATS, tables_of
from tests.support.tallies import tallied

# Recreates two content types and their permissions, so that their ids match no new database's.
GRANT_PERMISSIONS = """
from django.core.management import call_command
call_command("migrate", verbosity=0)
ContentType.objects.filter(model__in=["agent", "claim"]).delete()
ContentType.objects.clear_cache()
call_command("migrate", verbosity=0)
member = User.objects.get(username="member@example.com")
member.groups.create(name="reviewers").permissions.add(Permission.objects.get(codename="change_claim"))
member.user_permissions.add(Permission.objects.get(codename="view_agent"))
"""
PRINT_PERMISSIONS = "print(*sorted(User.objects.get(username='member@example.com').get_all_permissions()))"


@pytest.fixture(scope="module")
def in_postgres(postgres, tmp_path_factory):
    with Site(tmp_path_factory.mktemp("site"), DATABASE_URL=postgres.new_database()) as site:
        yield site


def test_a_move_from_sqlite_to_postgresql_and_back_keeps_every_value(in_postgres, new_site, tmp_path):
    first, second, third = (tmp_path / name for name in ("first", "second", "third"))
    OLD_FORMATS[-1].unpack(new_site.folder / "data" / "calibsite.sqlite3")
    new_site.manage("shell", "-c", GRANT_PERMISSIONS)
    new_site.run("backup", first)
    in_postgres.run("restore", first, "--replace")
    granted = in_postgres.manage("shell", "-v0", "-c", PRINT_PERMISSIONS).stdout
    assert granted.split() == ["monitor.change_claim", "monitor.view_agent"]
    in_postgres.run("backup", second)

    refused = new_site.run("restore", second, check=False)
    assert (refused.returncode, "--replace" in refused.stderr) == (2, True)
    new_site.run("restore", second, "--replace")
    new_site.run("backup", third)
    before, *after = (
        tables_of(file, ("monitor", "auth", "django_content")) for file in (first, second, third)
    )
    assert after == [before, before]
    assert first.stat().st_mode & 0o077 == 0


def test_a_backup_taken_while_serving_holds_only_complete_batches(in_postgres, new_site, tmp_path):
    def stream(site, stop):
        while not stop.wait(0.05):
            site.post("claims", [row | {"agent": "busy"} for row in tallied((0.9, 9, 10))])

    for site in (in_postgres, new_site):
        # After a restore the old key works, and new rows get new ids.
        site.run("restore", OLD_FORMATS[-1].unpack(tmp_path / "old"), "--replace")
        site.serve().key = OLD_FORMATS[-1].key
        stop = threading.Event()
        with ThreadPoolExecutor() as pool:
            streaming = pool.submit(stream, site, stop)
            try:
                site.run("backup", tmp_path / "backup")
            finally:
                stop.set()
            streaming.result()
        with closing(sqlite3.connect(tmp_path / "backup")) as backup:
            count = (
                "SELECT count(*) FROM monitor_{} JOIN monitor_agent a ON a.id = agent_id WHERE name = 'busy'"
            )
            claims, outcomes = (
                backup.execute(count.format(table)).fetchone()[0] for table in ("claim", "outcome")
            )
        assert claims == outcomes > 0
        assert claims % 10 == 0
        site.kill_server()


def test_data_from_a_newer_release_is_refused(new_site, tmp_path):
    def make_newer(file):
        with closing(sqlite3.connect(OLD_FORMATS[-1].unpack(file))) as database, database:
            database.execute("INSERT INTO django_migrations VALUES (NULL, 'monitor', '9999', '2100-01-01')")
        return file

    restoring = new_site.run("restore", make_newer(tmp_path / "backup"), check=False)
    make_newer(new_site.folder / "data" / "calibsite.sqlite3")
    for refused in (restoring, new_site.run("migrate", check=False)):
        assert (refused.returncode, "newer Calibsite" in refused.stderr) == (2, True)
