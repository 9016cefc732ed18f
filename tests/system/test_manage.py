"""`manage.py`, which runs both Calibsite's commands and Django's."""

import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from tests.support.shared import ROOT

# In one process, since starting one for each command would take a minute.
SHOW_EVERY_HELP = """
import contextlib
from calibsite import cli
import manage
from django.core.management import get_commands

def show(runner, *argv):
    with contextlib.suppress(SystemExit):
        assert cli.main(argv, runner) == 0, argv

for name in ["--help", *cli.COMMANDS]:
    show(cli.run, name, "--help")
show(cli.run, "key", "create", "-h")
show(manage.run, "help")
for name in [*cli.COMMANDS, *get_commands()]:
    show(manage.run, name, "--help")
    show(manage.run, "help", name)
"""


def test_help_creates_no_data_folder(new_site):
    new_site.env["PYTHONPATH"] = str(ROOT)
    shown = new_site.python("-c", SHOW_EVERY_HELP).stdout
    assert shown.count("usage: calibsite serve") == 3
    assert shown.count("usage: manage.py migrate") >= 2
    assert list(new_site.folder.iterdir()) == []


def test_djangos_forms_of_migrate_work(new_site):
    assert "monitor.0001_initial" in new_site.manage("migrate", "--plan").stdout
    assert new_site.manage("migrate", "--check", check=False).returncode == 1
    new_site.manage("migrate", "monitor", "0001")
    assert "[X] 0001_initial" in new_site.manage("showmigrations", "monitor").stdout
    with closing(sqlite3.connect(new_site.folder / "data" / "calibsite.sqlite3")) as database:
        assert database.execute("PRAGMA journal_mode").fetchone() == ("wal",)
    assert "up to date" in new_site.manage("migrate").stderr
    new_site.manage("migrate", "--check")


@pytest.mark.parametrize("database", ["sqlite", "postgresql"])
def test_every_form_of_migrate_can_start_at_once(new_site, database, request):
    if database == "postgresql":
        new_site.env["CALIBSITE_DATABASE_URL"] = request.getfixturevalue("postgres").new_database()
    with ThreadPoolExecutor() as pool:
        runs = [pool.submit(new_site.run, "migrate"), pool.submit(new_site.manage, "migrate")]
        runs += [pool.submit(new_site.manage, "migrate", "--noinput") for _ in range(2)]
    assert [run.result().returncode for run in runs] == [0] * 4


def test_a_data_folder_that_cannot_be_created_is_one_clear_message(new_site):
    (new_site.folder / "data").touch()
    for done in (new_site.run("migrate", check=False), new_site.manage("showmigrations", check=False)):
        assert (done.returncode, done.stderr.count("\n")) == (2, 1)
        assert "CALIBSITE_DATA_DIR" in done.stderr
