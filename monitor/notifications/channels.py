"""Adds, changes, tests and removes channels."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from datetime import datetime
from typing import Any
from urllib.parse import urlsplit

from django.core.exceptions import ValidationError
from django.core.validators import validate_email
from django.urls import reverse
from django.utils import timezone

from monitor.accounts import audit_log
from monitor.claims import freshness
from monitor.core import limits
from monitor.core.errors import BadInput, NotFound
from monitor.core.user_input import read_text
from monitor.db import storage
from monitor.models.alerts import Action, Alert, Severity, State
from monitor.models.channels import DELIVERED, Channel, ChannelKind, Delivery, DeliveryState, Topic
from monitor.models.visibility import visible
from monitor.notifications import agent_filter, outbox
from monitor.notifications.delivery import attempt, clock_from
from monitor.notifications.messages import OPENING_TYPES, Message, message_of, new_message_id, with_project
from monitor.notifications.transports import pagerduty, webhook
from monitor.notifications.transports.outbound import validate_url

DEFAULT_TOPICS = tuple(topic for topic in Topic.values if topic != Topic.WEEKLY)
ROUTING_KEY = re.compile(r"[0-9A-Za-z]{32}")


@dataclass(frozen=True)
class Options:
    """A channel's filters. With no `min_severity`, PagerDuty gets critical alerts and others warnings too.

    `agent` has names and patterns, one to a line.
    """

    name: str = ""
    agent: str = ""
    topics: Sequence[str] = DEFAULT_TOPICS
    min_severity: str = ""


OPTION_NAMES = [field.name for field in fields(Options)]


class StaleChannel(BadInput):
    """The channel was changed after the actor read it. `current` is the channel now."""

    def __init__(self, current: Channel) -> None:
        super().__init__("This channel was changed after you opened the page.")
        self.current = current


def default_severity(kind: str) -> str:
    return (Severity.CRITICAL if kind == ChannelKind.PAGERDUTY else Severity.WARNING).value


def find_channel(channel_id: int) -> Channel:
    if channel := visible(Channel.objects).filter(pk=channel_id).first():
        return channel
    raise NotFound(f"There is no channel {channel_id}.")


def broken_channels() -> list[Channel]:
    return list(visible(Channel.objects).exclude(broken_at=None).order_by("pk"))


def reaches_some_addresses(channel: Channel) -> bool:
    """Whether a broken email channel's last message was accepted for some of its addresses."""
    last = channel.deliveries.exclude(attempted_at=None).order_by("pk").last()
    return bool(last and message_of(last).reached)


def add_channel(
    kind: str,
    target: str,
    options: Options,
    actor: object,
    now: datetime,
    *,
    events_url: str = "",
    secret: str = "",
) -> Channel:
    """Add a channel. `target` is a URL, email addresses, or a PagerDuty key for `events_url`.

    A webhook with no signing `secret` is given one.
    """
    settings = _validate_options(kind, options)
    address = _validate_address(kind, target, events_url)
    with storage.writing():
        if visible(Channel.objects).count() >= limits.CHANNELS:
            raise BadInput(f"There are {limits.CHANNELS} channels already, which is the limit.")
        _refuse_duplicate(Channel(kind=kind, **address, **settings))
        if kind == ChannelKind.WEBHOOK:
            address["secret"] = webhook.parse_secret(secret) if secret else webhook.new_secret()
        channel = Channel.objects.create(kind=kind, created_at=now, **address, **settings)
        audit_log.record(actor, "channel.added", channel, **settings)
    return channel


def editable_values(channel: Channel) -> dict[str, Any]:
    """Return what an edit can change, without secrets."""
    return {name: getattr(channel, name) for name in OPTION_NAMES} | {"target": channel.redacted_target}


def change_channel(
    channel: Channel,
    options: Options,
    actor: object,
    *,
    target: str = "",
    events_url: str = "",
    secret: str = "",
    seen: Mapping[str, Any] | None = None,
) -> None:
    """Change a channel. A new `target` keeps its log, its waiting messages and its signing secret.

    `seen` holds the `editable_values` that the actor began with. Raises `StaleChannel` if they differ now.
    """
    settings, address = _validate_options(channel.kind, options), {}
    if channel.kind == ChannelKind.PAGERDUTY and (target.strip() or events_url):
        address = _validate_address(
            channel.kind, target.strip() or channel.secret, events_url or channel.target
        )
    elif target.strip():
        address = _validate_address(channel.kind, target, "")
    if secret:
        address["secret"] = webhook.parse_secret(secret)
    with storage.writing():
        list(visible(Channel.objects).filter(pk=channel.pk).select_for_update(no_key=True))
        current = find_channel(channel.pk)
        changes = {name: value for name, value in settings.items() if value != getattr(current, name)}
        logged = dict(changes)
        is_repeat = all(getattr(current, name) == value for name, value in (settings | address).items())
        if seen not in (None, editable_values(current)) and not is_repeat:
            raise StaleChannel(current)
        if any(getattr(current, name) != value for name, value in address.items()):
            changes |= address | {"disabled": False, "failures": 0, "paused_until": None}
            logged["target"] = Channel(
                kind=channel.kind, target=address.get("target", current.target)
            ).redacted_target
        if changes:
            visible(Channel.objects).filter(pk=channel.pk).update(**changes)
            # A new name alone changes nothing that is sent.
            if changes.keys() != {"name"}:
                _refuse_duplicate(find_channel(channel.pk))
            audit_log.record(actor, "channel.changed", channel, **logged)


def remove_channel(channel: Channel, actor: object) -> None:
    """Stop sending to a channel, and erase its secrets. Its lines in alerts' timelines stay."""
    is_email = channel.kind == ChannelKind.EMAIL
    target = channel.target if is_email else f"https://{urlsplit(channel.target).netloc}/"
    with storage.writing():
        if (
            visible(Channel.objects)
            .filter(pk=channel.pk)
            .update(removed_at=timezone.now(), target=target, secret="")
        ):
            channel.deliveries.filter(event=None).delete()
            waiting = channel.deliveries.filter(state=DeliveryState.WAITING)
            waiting.update(state=DeliveryState.SKIPPED, answer="Not sent: the channel was removed")
            audit_log.record(actor, "channel.removed", channel)


def send_test(channel: Channel, actor: object, now: datetime) -> Delivery:
    """Send a test message now, by the path that alerts take. Success clears a broken channel's error."""
    message = Message(
        type="channel.test",
        at=outbox.timestamp(now),
        title="Test message",
        summary=f"This channel works. The test was sent by {actor}.",
        path=reverse("overview"),
    )
    # Failed until it is known to have arrived, so that no worker sends it as well.
    delivery = channel.deliveries.create(
        type=message.type,
        message=with_project(message, channel).to_json(),
        created_at=now,
        state=DeliveryState.FAILED,
    )
    attempt(channel, [delivery], clock_from(now))
    return delivery


def resend(delivery: Delivery, actor: object, now: datetime) -> None:
    """Queue a message again, followed by any later change, so that the channel ends up to date."""
    channel, event = delivery.channel, delivery.event
    if delivery.state == DeliveryState.WAITING:
        raise BadInput("This message is still waiting to be sent.")
    if channel.disabled:
        raise BadInput("The channel is disabled. A test that passes enables it.")
    with storage.writing():
        if delivery.segment_id:
            # So that the alert cannot resolve between the check below and the commit.
            freshness.lock_segment(delivery.segment_id)
        for each in [delivery, *_later_announcement(delivery)]:
            outbox.queue([channel], _copy_for_resend(each), now, segment=delivery.segment, event=event)
        if event and delivery.type in OPENING_TYPES:
            for resolution in event.alert.events.filter(action=Action.RESOLVED):
                outbox.queue(
                    [channel],
                    outbox.resolution_message(resolution),
                    now,
                    segment=delivery.segment,
                    event=resolution,
                )
        if event and not event.alert.is_open:
            _repeat_successor(channel, event.alert, now)
        audit_log.record(actor, "channel.resent", channel, delivery=delivery.pk)


def _later_announcement(delivery: Delivery) -> list[Delivery]:
    """Return the latest announcement on the same gate or coverage floor, if it says otherwise."""
    if not message_of(delivery).is_announcement:
        return []
    alike = delivery.channel.deliveries.filter(segment=delivery.segment_id, type=delivery.type).order_by("pk")
    latest = sorted(alike, key=lambda each: message_of(each).at)[-1:]
    return [each for each in latest if message_of(each).severity != message_of(delivery).severity]


def _repeat_successor(channel: Channel, ended: Alert, now: datetime) -> None:
    """If a newer alert of the same kind is open, repeat it, so that the channel does not think it ended."""
    successor = visible(Alert.objects).filter(segment=ended.segment_id, kind=ended.kind, state=State.OPEN)
    if (
        last := channel.deliveries.filter(event__alert__in=successor, type__in=OPENING_TYPES)
        .order_by("pk")
        .last()
    ):
        outbox.queue([channel], _copy_for_resend(last), now, segment=last.segment, event=last.event)


def _copy_for_resend(delivery: Delivery) -> Message:
    message = replace(message_of(delivery), reached=[])
    # Receivers drop an id that they have seen, or will have by then.
    is_seen = delivery.state in (*DELIVERED, DeliveryState.WAITING)
    return replace(message, id=new_message_id()) if is_seen else message


def _refuse_duplicate(channel: Channel) -> None:
    """Refuse a channel if another already sends some of the same agent's messages to the same place."""
    others = visible(Channel.objects).filter(kind=channel.kind).exclude(pk=channel.pk)
    for other in others:
        same_messages = set(other.topics) & set(channel.topics) and agent_filter.overlap(other, channel)
        if same_messages and _destination(other) == _destination(channel):
            raise BadInput(
                f"Channel {other.pk} already sends there, so each message would arrive twice. "
                f"Edit channel {other.pk} instead, or use another address."
            )


def _destination(channel: Channel) -> object:
    if channel.kind == ChannelKind.EMAIL:
        return set(channel.target.lower().split(", "))
    return channel.target, channel.secret if channel.kind == ChannelKind.PAGERDUTY else ""


def _validate_options(kind: str, options: Options) -> dict[str, Any]:
    name = read_text(options.name, "The channel's name", limits.NAME_CHARS)
    agent = agent_filter.parse(options.agent)
    if not options.topics or not set(options.topics) <= set(Topic.values):
        raise BadInput(f"Choose one or more kinds of message from {', '.join(Topic.values)}.")
    if Topic.WEEKLY in options.topics and kind != ChannelKind.EMAIL:
        raise BadInput("The weekly summary goes only to email channels.")
    topics = [topic for topic in Topic.values if topic in options.topics]
    return {
        "name": name,
        "agent": agent,
        "topics": topics,
        "min_severity": options.min_severity or default_severity(kind),
    }


def _validate_address(kind: str, target: str, events_url: str) -> dict[str, str]:
    target = read_text(target, "The target", limits.VALUE_CHARS)
    events_url = read_text(events_url, "The events URL", limits.VALUE_CHARS)
    if events_url and kind != ChannelKind.PAGERDUTY:
        raise BadInput("Only a PagerDuty channel has a URL apart from its target.")
    if kind == ChannelKind.EMAIL:
        return {"target": _validate_recipients(target)}
    if kind != ChannelKind.PAGERDUTY:
        validate_url(target)
        return {"target": target}
    if not ROUTING_KEY.fullmatch(target):
        raise BadInput(
            "PagerDuty's target is the 32-character integration key of an Events API v2 integration."
        )
    validate_url(url := events_url or pagerduty.EVENTS_URL)
    return {"target": url, "secret": target}


def _validate_recipients(target: str) -> str:
    addresses = list(dict.fromkeys(filter(None, re.split(r"[\s,;]+", target))))
    if not 0 < len(addresses) <= limits.EMAIL_RECIPIENTS:
        raise BadInput(f"An email channel takes 1 to {limits.EMAIL_RECIPIENTS} addresses, joined by commas.")
    for address in addresses:
        try:
            validate_email(address)
        except ValidationError:
            raise BadInput(f"{address[:80]!r} is not an email address.") from None
    return ", ".join(addresses)
