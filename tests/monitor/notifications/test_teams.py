import json

from monitor.notifications import channels
from monitor.notifications.messages import Message
from monitor.notifications.transports.teams import send
from tests.support.timeline import MILD


def texts(element):
    """Return the text of every run. Any other element that has text would be read as Markdown."""
    assert "text" not in element or element["type"] == "TextRun"
    inner = [one for name in ("body", "items", "inlines") for one in element.get(name, [])]
    return [element["text"]] if "text" in element else [text for one in inner for text in texts(one)]


def message(name, severity="warning", summary="It fell."):
    return Message("alert.opened", "2026-01-01", "Inverted", summary, "/alerts/1", severity, agent=name)


def test_an_alert_is_a_card_with_its_finding_and_a_link(time, teams):
    time.story(MILD, agent="triage", class_="disk")
    (card,) = teams.cards
    heading, summary = texts(card)
    assert heading == "Warning: Inverted confidence in triage / disk"
    assert "0.95 to 0.99 held 33% (n=15, 95% interval 15% to 58%)" in summary
    assert card["actions"][0]["url"].startswith("https://calibsite.test/alerts/")


def test_a_name_stays_text(teams):
    send(teams.channel, [message("[pay](https://evil.test) {{{DATE(2020-01-01T00:00:00Z)}}")])
    heading, _ = texts(teams.cards[0])
    assert "{{" not in heading
    assert heading.replace("\N{ZERO WIDTH SPACE}", "").endswith(
        "[pay](https://evil.test) {{{DATE(2020-01-01T00:00:00Z)}}"
    )


def test_the_longest_message_and_digest_fit_and_the_digest_starts_with_the_worst(teams):
    long = [message("😀" * 800, summary="😀" * 9000) for _ in range(30)]
    send(teams.channel, long[:1])
    send(teams.channel, [*long, message("worst", "critical")])
    _, digest = map(texts, teams.cards)
    assert digest[:2] == ["31 updates: 1 critical and 30 warnings", "Inverted in worst"]
    assert digest[-1] == "28 more left out of this message."


def test_the_signature_stays_out_of_an_error(time, teams):
    teams.answer_next(401, json.dumps({"error": "Bad signature s1gnatureOfTheFlow"}))
    assert (
        channels.send_test(teams.channel, "ana", time.now).answer
        == 'HTTP 401 {"error": "Bad signature [redacted]"}'
    )


def test_a_workflow_added_as_slack_is_told_of_its_own_kind(time, teams):
    answer = channels.send_test(time.add_channel("slack", teams.url), "ana", time.now).answer
    assert ("Teams has its own kind" in answer, teams.cards) == (True, [])
