"""Makes the current project's channels match the file's."""

import os
import re

from django.utils import timezone

from ingest.config import stored
from ingest.config.changes import Changes
from ingest.config.nodes import Node
from monitor.models.alerts import Severity
from monitor.models.channels import Channel, ChannelKind, Topic
from monitor.notifications import agent_filter, channels
from monitor.notifications.transports import pagerduty

VARIABLE = re.compile(r"\$\{(\w+)\}")
FIELDS = ("kind", "target", "secret", "url", "agents", "kinds", "min_severity")
# The file's name for each column.
COLUMNS = {"agent": "agents", "topics": "kinds", "min_severity": "min_severity"}


def apply_channels(wanted: dict[str, Node], changes: Changes) -> None:
    existing = stored.channels()
    # First, since a channel that was renamed would be refused as a duplicate of itself.
    for name in (each for each in existing if each not in wanted):
        if changes.may_remove(f"channel {name}"):
            channels.remove_channel(existing[name], changes.actor)
            changes.add(f"remove channel {name}")
    for name, node in wanted.items():
        with node.blamed():
            _apply(name, node.fields(*FIELDS), existing.get(name), changes)
    agents = agent_filter.watched_agents()
    for name, channel in stored.channels().items():
        if warning := agent_filter.matches(channel, agents).warning:
            changes.note(f"channel {name}: {warning}")


def _apply(name: str, given: dict[str, Node], channel: Channel | None, changes: Changes) -> None:
    kind = given["kind"].choice(ChannelKind.values)
    if channel and channel.kind != kind:
        raise given["kind"].mistake(f"{name} is a {channel.kind} channel. Give the {kind} one another name.")
    for field, only in (("secret", ChannelKind.WEBHOOK), ("url", ChannelKind.PAGERDUTY)):
        if kind != only and not given[field].is_empty:
            raise given[field].mistake(f"Only a {only} channel has a {field}.")
    for field in ("agents", "kinds"):
        if not (given[field].is_empty or any(each.text() for each in given[field].items())):
            raise given[field].mistake(f"The list is empty. Leave `{field}` out for all.")
    options = channels.Options(
        channel.name if channel else name,
        "\n".join(each.text() for each in given["agents"].items()),
        [each.choice(Topic.values) for each in given["kinds"].items()] or channels.DEFAULT_TOPICS,
        "" if given["min_severity"].is_empty else given["min_severity"].choice(Severity.values),
    )
    target = _secret(given["target"], f"the target of channel {name}", channel, changes)
    secret = (
        _secret(given["secret"], f"the secret of channel {name}", channel, changes)
        if kind == "webhook"
        else ""
    )
    url = given["url"].text() or (pagerduty.EVENTS_URL if kind == ChannelKind.PAGERDUTY else "")
    if channel is None:
        channels.add_channel(
            kind, target, options, changes.actor, timezone.now(), events_url=url, secret=secret
        )
        changes.add(f"add {kind} channel {name}")
        return
    channels.change_channel(channel, options, changes.actor, target=target, events_url=url, secret=secret)
    _describe(name, channel, channels.find_channel(channel.pk), changes)


def _secret(node: Node, what: str, channel: Channel | None, changes: Changes) -> str:
    """Return the value, with its variables filled in. Empty keeps what an existing channel has."""
    text = node.text()
    unset = [name for name in VARIABLE.findall(text) if not os.environ.get(name, "").strip()]
    if channel is None and (unset or not text):
        raise node.mistake(
            f"{unset[0]} is not set, and is {what}." if unset else f"Give {what}, as ${{VARIABLE}}."
        )
    if unset:
        changes.note(f"{unset[0]} is not set, so {what} stays as it is.")
    return "" if unset else VARIABLE.sub(lambda found: os.environ[found[1]].strip(), text)


def _describe(name: str, before: Channel, after: Channel, changes: Changes) -> None:
    for column, field in COLUMNS.items():
        old, new = (getattr(each, column) for each in (before, after))
        if old != new:
            changes.add(f"channel {name}: {field}: {_listed(old)} -> {_listed(new)}")
    if (before.target, before.secret) != (after.target, after.secret):
        changes.add(f"channel {name}: new address or secret")


def _listed(value: str | list[str]) -> str:
    return ", ".join(value.split("\n") if isinstance(value, str) else value) or "all"
