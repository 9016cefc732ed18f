"""Sends webhooks, signed as in the Standard Webhooks specification."""

import base64
import json
import re
import secrets
from collections.abc import Sequence

from django.utils import timezone
from standardwebhooks import Webhook

from monitor.core.current_project import DEFAULT_NAME
from monitor.core.errors import BadInput
from monitor.core.links import absolute
from monitor.models.channels import Channel
from monitor.notifications.messages import Message
from monitor.notifications.transports.outbound import post_json

# 24 to 64 bytes, as the specification asks.
SECRET = re.compile(r"whsec_(?:[A-Za-z0-9+/]{4}){8,21}(?:[A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?")


def new_secret() -> str:
    return "whsec_" + base64.b64encode(secrets.token_bytes(32)).decode()


def parse_secret(text: str) -> str:
    if not SECRET.fullmatch(text):
        raise BadInput(
            "A signing secret is whsec_ and base64. `echo whsec_$(openssl rand -base64 32)` makes one."
        )
    return text


def send(channel: Channel, messages: Sequence[Message]) -> str:
    (message,) = messages
    data = {
        "id": message.alert_id,
        "kind": message.kind,
        "project": message.project or DEFAULT_NAME,
        "agent": message.agent,
        "class": message.class_name,
        "version": message.agent_version,
        "severity": message.severity,
        "selective": message.selective,
        "resolution": message.resolution,
        "title": message.title,
        "summary": message.summary,
        "url": absolute(message.path),
    }
    body = json.dumps({"type": message.type, "timestamp": message.at, "data": data}, ensure_ascii=False)
    # The receiver compares this with its own clock, so it is the real time of this attempt.
    attempted_at = timezone.now()
    headers = {
        "webhook-id": message.id,
        "webhook-timestamp": str(int(attempted_at.timestamp())),
        "webhook-signature": Webhook(channel.secret).sign(message.id, attempted_at, body),
    }
    return post_json(channel.target, body.encode(), headers).raise_for_status()
