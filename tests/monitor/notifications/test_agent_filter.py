import pytest

from calibsite.cli import Parser
from calibsite.commands import channel as command
from monitor.core.errors import BadInput
from monitor.models.channels import Channel
from monitor.notifications import agent_filter, channels
from monitor.work import weekly
from tests.support.records import add_claims, refresh_all
from tests.support.timeline import MILD


def run(*arguments):
    command.add_arguments(parser := Parser())
    command.run(parser.parse_args(arguments))


def report(*names):
    add_claims([{"agent": name, "confidence": 0.9, "outcome": True} for name in names])


@pytest.mark.parametrize(
    ("stored", "name", "expected"),
    [
        ("", "any", True),
        ("triage", "triage-2", False),
        ("Triage", "triage", True),
        ("a\nbilling/*", "billing/refunds/eu", True),
        ("billing/*", "old-billing/refunds", False),
        ("*/prod", "billing/prod", True),
        ("bot[1]?", "bot[1]?", True),
        ("bot[1]?", "bot1x", False),
        ("two\nlines", "two\nlines", True),
        ("*a" * 60 + "b", "a" * 255, False),
    ],
)
def test_which_names_a_filter_covers(stored, name, expected):
    assert agent_filter.covers(Channel(agent=stored), name) is expected


def test_a_channel_gets_the_alerts_of_each_agent_that_it_covers(time, webhook):
    channels.change_channel(webhook.channel, channels.Options(agent="Triage\ngate/*"), "ana")
    for name in ("triage", "gate/later", "gateway"):
        time.story(MILD, agent=name)
    assert [each["data"]["agent"] for each in webhook.messages] == ["triage", "gate/later"]


def test_the_weekly_email_covers_the_same_agents(time, smtp):
    channels.change_channel(smtp.channel, channels.Options(agent="gate/*", topics=["weekly"]), "ana")
    report("gate/a", "gate/b", "other")
    refresh_all()
    weekly.queue_due(time.wait(days=8).now)
    assert sorted(Channel.objects.get().summarised_verdicts) == ["gate/a", "gate/b"]


def test_the_command_keeps_every_agent_and_says_what_matches(db, capsys):
    report("triage", "gate/a", "other")
    run("add", "email", "a@example.com", "--agent", "Triage", "--agent", "gate/*", "--agent", "biling")
    run("list")
    printed = capsys.readouterr()
    assert "\tTriage, gate/*, biling\t" in printed.out
    assert printed.err.count("matches gate/a and triage now. No agent matches 'biling' yet.") == 2


def test_overlapping_filters_may_not_send_to_one_place(time):
    time.add_channel("email", "a@example.com", agent="triage\ngate/*")
    time.add_channel("email", "a@example.com", agent="billing/*")
    with pytest.raises(BadInput, match="already sends there"):
        time.add_channel("email", "a@example.com", agent="Gate/a")


def test_the_form_takes_one_to_a_line_and_the_pages_show_what_matches(signed_in):
    report("gate/<b>", "other")
    admin = signed_in()
    fields = {"target": "a@example.com", "min_severity": "warning", "topics": ["inversion"]}
    too_many = admin.post("/channels/add?kind=email", fields | {"agent": "\r\n".join(map(str, range(101)))})
    assert "at most 100 agents" in too_many.text
    added = admin.post(
        "/channels/add?kind=email", fields | {"agent": " gate/* \r\n\r\nbiling\r\n"}, follow=True
    )
    assert Channel.objects.get().agent == "gate/*\nbiling"
    for page in (added, admin.get("/channels")):
        assert "Matches gate/&lt;b&gt; now." in page.text
        assert "No agent matches &#x27;biling&#x27; yet." in page.text
