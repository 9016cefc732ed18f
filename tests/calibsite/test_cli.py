import pytest

from calibsite import cli, environment
from monitor.core.errors import BadInput


def test_help_lists_the_products_commands_only(capsys):
    with pytest.raises(SystemExit) as ended:
        cli.main(["--help"])
    told = capsys.readouterr().out
    assert ended.value.code == 0
    assert all(name in told for name in cli.COMMANDS)
    assert "makemigrations" not in told


@pytest.mark.parametrize("name", cli.COMMANDS)
def test_every_command_has_help(name, capsys, monkeypatch):
    monkeypatch.setenv("DJANGO_SETTINGS_MODULE", "tests.settings")
    with pytest.raises(SystemExit):
        cli.main([name, "--help"])
    assert f"usage: calibsite {name}" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("argv", "cause"),
    [
        (["serv"], "invalid choice"),
        (["report", "--nope"], "report --help"),
        (["key"], "one of create, list, revoke"),
        (["demo"], "one of add, remove"),
    ],
)
def test_bad_input_is_one_line_and_exit_2(argv, cause, capsys, monkeypatch):
    monkeypatch.setenv("DJANGO_SETTINGS_MODULE", "tests.settings")
    assert cli.main(argv) == 2
    out, err = capsys.readouterr()
    assert (out, err.count("\n"), cause in err) == ("", 1, True)


@pytest.mark.parametrize(
    ("name", "value", "read"),
    [
        ("DATABASE_URL", "mysql://me:hunter2@db/x", lambda: environment.database(None)),
        ("EMAIL_URL", "smtp://me:hunter2/@mail:25", environment.smtp),
        ("BASE_URL", "https://example.com/hunter2", environment.base_url),
    ],
)
def test_a_bad_setting_is_named_but_not_quoted(monkeypatch, name, value, read):
    monkeypatch.setenv(f"CALIBSITE_{name}", value)
    with pytest.raises(BadInput, match=f"CALIBSITE_{name}") as refused:
        read()
    assert "hunter2" not in str(refused.value)


def test_an_email_url_with_tls_and_an_escaped_password(monkeypatch):
    monkeypatch.setenv("CALIBSITE_EMAIL_URL", "smtp+tls://me%40x:p%2Fw@mail")
    expected = {
        "host": "mail",
        "port": 587,
        "user": "me@x",
        "password": "p/w",
        "starttls": True,
        "ssl": False,
    }
    assert environment.smtp() == expected


def test_the_secret_key_is_generated_once_and_private(tmp_path):
    key = environment.secret_key(tmp_path)
    assert len(key) >= 50
    assert environment.secret_key(tmp_path) == key
    assert [(each.name, each.stat().st_mode & 0o077) for each in tmp_path.iterdir()] == [("secret-key", 0)]
