from types import SimpleNamespace

import pytest

from calibsite import cli
from calibsite.commands import serve
from monitor.core.errors import BadInput


def test_help_lists_the_products_commands_only(capsys):
    with pytest.raises(SystemExit) as exited:
        cli.main(["--help"])
    printed = capsys.readouterr().out
    assert exited.value.code == 0
    assert all(name in printed for name in cli.COMMANDS)
    assert "makemigrations" not in printed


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
    ("platform", "count", "cause"), [("linux", 0, "from 1 to 64"), ("win32", 2, "Windows can run only one")]
)
def test_a_number_of_processes_that_cannot_run_is_refused(platform, count, cause, monkeypatch):
    monkeypatch.setattr(serve, "sys", SimpleNamespace(platform=platform))
    with pytest.raises(BadInput, match=cause):
        serve.run(SimpleNamespace(processes=count))
