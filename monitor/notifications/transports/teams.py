"""Sends Adaptive Cards to a Teams workflow. Users' text goes only into runs, which are not Markdown."""

import json
from collections.abc import Sequence
from typing import Any

from django.urls import reverse

from monitor.core.links import absolute
from monitor.models.channels import Channel
from monitor.notifications.messages import Message, digest_heading, one_line, shortened, worst_first
from monitor.notifications.transports.outbound import post_json

Element = dict[str, Any]

# Teams takes about 28 KB, and a workflow answers 202 even to a card that it then cannot post.
CARD_BYTES = 25_000
HEADING_CHARS = 600
SUMMARY_CHARS = 2_000
DIGEST_ITEMS = 20
COLOURS = {"critical": "attention", "warning": "warning"}


def send(channel: Channel, messages: Sequence[Message]) -> str:
    body = _single(messages[0]) if len(messages) == 1 else _digest(messages)
    return post_json(channel.target, body).raise_for_status()


def _single(message: Message) -> bytes:
    return _card(_describe(message, size="medium"), "Open in Calibsite", message.path)


def _digest(messages: Sequence[Message]) -> bytes:
    """List the worst messages, as many as fit."""

    def card(listed: Sequence[Message]) -> bytes:
        body = [_text(digest_heading(messages), weight="bolder", size="medium")]
        for message in listed:
            opens = _link("Open", message.path)
            body.append(
                {"type": "Container", "separator": True, "items": _describe(message, selectAction=opens)}
            )
        if left_out := len(messages) - len(listed):
            body.append(_text(f"{left_out:,} more left out of this message."))
        return _card(body, "All alerts", reverse("alerts"))

    listed = worst_first(messages)[:DIGEST_ITEMS]
    while listed and len(card(listed)) > CARD_BYTES:
        listed.pop()
    return card(listed)


def _describe(message: Message, **heading_style: Any) -> list[Element]:
    colour = "good" if message.type == "alert.resolved" else COLOURS.get(message.severity, "default")
    return [
        _text(shortened(message.heading, HEADING_CHARS), weight="bolder", color=colour, **heading_style),
        _text(shortened(one_line(message.summary), SUMMARY_CHARS)),
    ]


def _text(text: str, **style: Any) -> Element:
    # A card replaces {{DATE(...)}} and {{TIME(...)}}, even in a run.
    inert = text.replace("{", "{\N{ZERO WIDTH SPACE}") if "{{" in text else text
    return {"type": "RichTextBlock", "inlines": [{"type": "TextRun", "text": inert, **style}]}


def _link(title: str, path: str) -> Element:
    return {"type": "Action.OpenUrl", "title": title, "url": absolute(path)}


def _card(body: list[Element], link_title: str, path: str) -> bytes:
    card = {
        "type": "AdaptiveCard",
        "version": "1.4",
        "body": body,
        "actions": [_link(link_title, path)],
        "msteams": {"width": "Full"},
    }
    attachment = {"contentType": "application/vnd.microsoft.card.adaptive", "content": card}
    return json.dumps({"type": "message", "attachments": [attachment]}, ensure_ascii=False).encode()
