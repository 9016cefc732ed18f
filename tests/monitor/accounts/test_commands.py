"""The commands, run in this process against the test database."""

import io

import pytest
from django.test import Client

from calibsite import cli
from monitor.models.ledger import Agent, Claim
from tests.support.records import add_claims
from tests.support.tallies import tallied
from tests.support.team import choose_password, is_signed_in, link_in, logged


@pytest.fixture
def run(db, capsys, monkeypatch):
    monkeypatch.setenv("DJANGO_SETTINGS_MODULE", "tests.settings")
    monkeypatch.setattr("django.setup", lambda: None)
    monkeypatch.setattr("calibsite.database._has_pending_migrations", lambda: False)

    def command(*arguments, status=0):
        """Return stdout, or stderr if the command is expected to fail."""
        assert cli.main(arguments) == status
        out, err = capsys.readouterr()
        return (err if status else out).strip()

    return command


class Terminal(io.StringIO):
    def isatty(self):
        return True


def test_key_create_list_and_revoke(run):
    secret = run("key", "create", "ci", "--scopes", "read", "--agent", "bot")
    assert run("key", "list").split("\t") == [secret[:11], "ci", "read", "bot", "never", "active"]
    run("key", "revoke", secret[:11])
    assert run("key", "list").endswith("revoked")
    assert Client().get("/api/v1/agents", headers={"Authorization": f"Bearer {secret}"}).status_code == 401
    assert "No key in use" in run("key", "revoke", "ci", status=2)


def test_login_link_makes_an_owner_if_there_is_no_admin(run):
    client = Client()
    client.get(link_in(run("login-link")))
    assert client.get("/people").status_code == 200
    assert logged("person.link_issued") == [("command line", "owner", {"purpose": "sign in"})]
    assert "Nobody is named 'alan'" in run("login-link", "alan", status=2)


def test_user_invite_role_list_and_remove(run):
    grace = Client()
    choose_password(grace, link_in(run("user", "invite", "Grace", "--role", "viewer")))
    assert run("user", "list").startswith("grace\tviewer\t20")
    run("user", "role", "grace", "admin")
    assert "last admin" in run("user", "remove", "grace", status=2)

    choose_password(Client(), link_in(run("user", "invite", "alan", "--role", "admin")))
    run("user", "remove", "grace")
    assert not is_signed_in(grace)


def test_agent_list_and_archive(run):
    add_claims(tallied((0.9, 1, 2)), agent="a\x1b[2Jb")
    run("agent", "archive", "a\x1b[2Jb")
    assert run("agent", "list") == "a\\x1b[2Jb\t2\tarchived"
    assert "no agent named 'bot'" in run("agent", "unarchive", "bot", status=2)


def test_agent_delete_shows_the_counts_and_needs_confirmation(run, monkeypatch):
    add_claims(tallied((0.9, 1, 2)))
    monkeypatch.setattr("sys.stdin", io.StringIO("yes\n"))
    assert "2 claims and 2 outcomes" in run("agent", "delete", "bot", status=2)
    monkeypatch.setattr("sys.stdin", Terminal("\nyes\n"))
    assert "Nothing was deleted" in run("agent", "delete", "bot", status=2)
    assert Agent.objects.exists()
    assert run("agent", "delete", "bot") == "Deleted bot, with 2 claims and 2 outcomes."


def test_a_deleted_import_can_be_loaded_again(run, tmp_path):
    file = tmp_path / "results.csv"
    file.write_text("agent,confidence,outcome\nbot,0.9,true\nbot,0.8,false\n")
    run("load", str(file))
    load_id, name, *_, rows = run("agent", "imports").split("\t")
    assert (name, rows) == ("results.csv", "2")

    run("agent", "delete-import", load_id, "--yes")
    assert not Claim.objects.exists()
    assert "no import" in run("agent", "delete-import", "9" * 30, status=2)
    run("load", str(file))
    assert Claim.objects.count() == 2
