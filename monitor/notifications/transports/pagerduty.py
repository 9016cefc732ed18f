"""Sends to PagerDuty's Events API v2. An alert, a closed gate or low coverage is one incident."""

import json
from collections.abc import Sequence
from typing import Any
from uuid import NAMESPACE_URL, uuid5

from monitor.core.links import absolute
from monitor.models.alerts import rank
from monitor.models.channels import Channel
from monitor.notifications.messages import Message, shortened
from monitor.notifications.transports.outbound import post_json

EVENTS_URL = "https://events.pagerduty.com/v2/enqueue"
SUMMARY_CHARS = 1_024
SEVERITIES = {"notice": "info", "warning": "warning", "critical": "critical"}
FOLLOW_UPS = {"alert.acknowledged": "acknowledge", "alert.resolved": "resolve"}


def send(channel: Channel, messages: Sequence[Message]) -> str:
    (message,) = messages
    if action := FOLLOW_UPS.get(message.type):
        severities = message.paged_as or [message.severity]
        return [_post(channel, _dedup_key(message, severity), action) for severity in severities][-1]
    key = _dedup_key(message, message.severity)
    if message.is_announcement and message.severity == "notice":
        # A grant, or restored coverage, pages nobody. It resolves the earlier incident, if there was one.
        return _post(channel, key, "resolve")
    response = _post(channel, key, "trigger", **_details(message))
    for severity in message.paged_as:
        if rank(severity) < rank(message.severity):
            _post(channel, _dedup_key(message, severity), "resolve")
    if message.type == "channel.test":
        _post(channel, key, "resolve")
    return response


def _dedup_key(message: Message, severity: str) -> str:
    """Name the incident. A rise gets a new one, since triggering an acknowledged incident pages nobody."""
    # A gate is named by its page, which may be longer than a key and is the same in other installations.
    name = uuid5(NAMESPACE_URL, absolute(message.subject)) if message.is_announcement else message.subject
    is_rise = message.paged_as and severity != message.paged_as[0]
    return f"calibsite-{name}-{severity}" if is_rise else f"calibsite-{name}"


def _post(channel: Channel, key: str, action: str, **details: Any) -> str:
    event = {"routing_key": channel.secret, "event_action": action, "dedup_key": key, **details}
    return post_json(channel.target, json.dumps(event).encode()).raise_for_status()


def _details(message: Message) -> dict[str, Any]:
    optional = {"component": message.class_name, "class": message.kind}
    return {
        "payload": {
            "summary": shortened(f"{message.heading}. {message.summary}", SUMMARY_CHARS),
            "source": message.agent or "Calibsite",
            "severity": SEVERITIES[message.severity],
            "timestamp": message.at,
            "custom_details": {"summary": message.summary},
            **{name: value for name, value in optional.items() if value},
        },
        "client": "Calibsite",
        "links": [{"href": absolute(message.path), "text": "Open in Calibsite"}],
    }
