"""Sends to Slack's incoming webhooks. Users' text goes only into plain-text objects, to ping nobody."""

import html
import json
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from django.urls import reverse

from monitor.core.links import absolute
from monitor.models.channels import Channel
from monitor.notifications.messages import Message, digest_heading, one_line, worst_first
from monitor.notifications.transports.errors import SendFailed
from monitor.notifications.transports.outbound import HttpResponse, post_json

Block = dict[str, Any]

HEADER_CHARS = 150
TEXT_CHARS = 3_000
# Each takes two of a message's 50 blocks.
DIGEST_ITEMS = 20
DIGEST_ITEM_CHARS = 900
# Mattermost ignores blocks and reads `text` as Markdown, where these would make a mention or a link.
MARKDOWN_TRIGGER = re.compile(r"@(?=\w)|\](?=\()")


def send(channel: Channel, messages: Sequence[Message]) -> str:
    text, blocks = _single(messages[0]) if len(messages) == 1 else _digest(messages)
    plain = {"text": text, "mrkdwn": False}
    response = _post(channel, {**plain, "blocks": blocks})
    if response.status == 400 and response.text.strip() in ("invalid_blocks", "invalid_payload"):
        response = _post(channel, plain)
    accepted = response.raise_for_status()
    if not _confirms_posting(response.text):
        # A Microsoft Teams workflow, for one, answers 202 and then drops a message in Slack's form.
        hint = "Check that the URL is a Slack incoming webhook, or compatible. Teams has its own kind."
        raise SendFailed(
            f"The response does not confirm that it was posted. {hint} {response}", permanent=True
        )
    return accepted


def _confirms_posting(body: str) -> bool:
    """Slack and Mattermost answer `ok`. Other compatible services answer `ok` or `success` in JSON."""
    with suppress(ValueError, AttributeError):
        result = json.loads(body)
        return result.get("ok") is True or result.get("success") is True
    return body.strip() == "ok"


def _post(channel: Channel, payload: dict[str, Any]) -> HttpResponse:
    return post_json(channel.target, json.dumps(payload).encode())


def _single(message: Message) -> tuple[str, list[Block]]:
    blocks = [_header(message.heading), _section(message.summary, TEXT_CHARS)]
    if len(_escaped(message.heading, TEXT_CHARS)) > HEADER_CHARS:
        blocks[:1] = [_header(message.title), _section(message.heading, TEXT_CHARS)]
    text = _escaped(f"{message.heading}\n{message.summary}", TEXT_CHARS)
    return _with_link(text, message.path), [*blocks, _link(message.path, "Open in Calibsite")]


def _digest(messages: Sequence[Message]) -> tuple[str, list[Block]]:
    heading, listed = digest_heading(messages), worst_first(messages)[:DIGEST_ITEMS]
    blocks = [_header(heading)]
    for message in listed:
        blocks.append(_section(f"{message.heading}\n{message.summary}", DIGEST_ITEM_CHARS))
        blocks.append(_link(message.path, "Open"))
    lines = [heading, *(_escaped(message.heading, HEADER_CHARS) for message in listed)]
    if left_out := len(messages) - len(listed):
        lines.append(f"{left_out:,} more left out of this message.")
        blocks.append(_section(lines[-1], TEXT_CHARS))
    blocks.append(_link(reverse("alerts"), "All alerts"))
    return _with_link("\n".join(lines), reverse("alerts")), blocks


def _with_link(text: str, path: str) -> str:
    """Build the text for notifications, and for when blocks are refused. Slack advises 4,000 characters."""
    text = MARKDOWN_TRIGGER.sub("\\g<0>\N{ZERO WIDTH SPACE}", text)
    linked = f"{text}\n{html.escape(absolute(path), quote=False)}"
    return linked if len(linked) <= 4_000 else text[:4_000]


def _header(text: str) -> Block:
    return {"type": "header", "text": _plain(one_line(text), HEADER_CHARS)}


def _section(text: str, length: int) -> Block:
    return {"type": "section", "text": _plain(text, length)}


def _plain(text: str, length: int) -> Block:
    return {"type": "plain_text", "text": _escaped(text, length), "emoji": False}


def _link(path: str, label: str) -> Block:
    link = f"<{html.escape(absolute(path), quote=False)}|{label}>"
    if len(link) > TEXT_CHARS:
        return _link(reverse("overview"), label)
    return {"type": "context", "elements": [{"type": "mrkdwn", "text": link, "verbatim": True}]}


def _escaped(text: str, length: int) -> str:
    """Escape and shorten text. Slack decodes only &amp; &lt; and &gt;, and measures the text first."""
    escaped = html.escape(text, quote=False)
    if len(escaped) <= length:
        return escaped
    return re.sub(r"&\w*$", "", escaped[: length - 1]) + "…"
