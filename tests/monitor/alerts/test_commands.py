import pytest

from calibsite.cli import Parser
from calibsite.commands import alert, channel
from monitor.core.errors import BadInput
from monitor.models.alerts import Alert
from monitor.models.channels import Channel
from tests.support.receivers import SlackReceiver
from tests.support.timeline import MILD, alerts


def run(command, *arguments):
    parser = Parser()
    command.add_arguments(parser)
    return command.run(parser.parse_args(list(map(str, arguments))))


def test_a_channel_is_added_tested_listed_and_removed(time, capsys):
    with SlackReceiver() as slack:
        run(channel, "add", "slack", slack.url, "--min-severity", "notice", "--agent", "triage")
        pk = Channel.objects.get().pk
        assert run(channel, "test", pk) == 0
        slack.answer_next(410, "channel_is_archived")
        assert run(channel, "test", pk) == 1
    run(channel, "list")
    printed = capsys.readouterr().out
    assert "triage\tnotice\tinversion,drift,no_data,autonomy,coverage,budget\tbroken: HTTP 410" in printed
    assert "s3cr3t" not in printed
    run(channel, "remove", pk)
    assert not Channel.objects.exists()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["add", "email", "nobody"], "not an email address"),
        (["add", "email", " "], "1 to 20 addresses"),
        (["add", "email", "taken@example.com"], "already sends there"),
        (["add", "email", "a@example.com", "--kinds", "gossip"], "Choose one or more kinds"),
        (["add", "email", "a@example.com", "--name", "\udc80"], "channel's name"),
        (["add", "slack", "https://hooks.test/a", "--kinds", "weekly"], "only to email"),
        (["add", "pagerduty", "short"], "32-character"),
        (["add", "webhook", "http://hooks.test/a"], "uses http"),
        (["test", 2**70], "There is no channel"),
    ],
)
def test_a_bad_channel_is_refused_with_its_cause(db, arguments, cause):
    run(channel, "add", "email", "taken@example.com")
    with pytest.raises(BadInput, match=cause):
        run(channel, *arguments)
    assert Channel.objects.count() == 1


@pytest.mark.parametrize(
    ("configured", "failures", "health"),
    [(True, 0, "ok"), (True, 1, "failing"), (False, 0, "email is not set up")],
)
def test_a_channel_is_listed_as_ok_only_with_no_fault(db, settings, capsys, configured, failures, health):
    settings.EMAIL_CONFIGURED = configured
    run(channel, "add", "email", "ana@example.com")
    Channel.objects.update(failures=failures)
    run(channel, "list")
    assert capsys.readouterr().out.endswith(f"\t{health}\n")


def test_a_terminal_gets_the_lists_under_headings(time, capsys, monkeypatch):
    time.story(MILD)
    run(channel, "add", "email", "ana@example.com")
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    for command, heading, cell in [(alert, "SEVERITY", "warning"), (channel, "AGENT", "all agents")]:
        capsys.readouterr()
        run(command, "list")
        headings, row = capsys.readouterr().out.splitlines()
        assert headings.index(heading) == row.index(cell)


def test_an_alert_is_listed_and_acted_on(time, capsys):
    time.story(MILD)
    pk = Alert.objects.get().pk
    run(alert, "list")
    assert capsys.readouterr().out.startswith(f"{pk}\topen\twarning\tinversion\tbot / default\tClaims stated")
    for arguments in [
        ["acknowledge", pk],
        ["comment", pk, "On it"],
        ["silence", pk, "4h"],
        ["unsilence", pk],
    ]:
        run(alert, *arguments)
    run(alert, "fixed", pk, "--as-of", "2026-03-02T10:00")
    assert alerts() == [("inversion", "warning", "fixed")]
    assert Alert.objects.get().events.filter(actor="command line").count() == 5
