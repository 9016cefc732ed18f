"""The outbox: chooses the channels for each message, and queues a delivery for each.

Deliveries are written in the same transaction as the change that they report, so none can be lost.
"""

from collections.abc import Collection, Iterable
from dataclasses import replace
from datetime import UTC, datetime
from operator import attrgetter
from typing import Literal

from django.db.models import Exists, OuterRef, Q, QuerySet
from django.urls import reverse

from monitor.claims import arrivals, freshness
from monitor.core.links import segment_url
from monitor.models.alerts import Alert, AlertEvent, Resolution, Severity, rank
from monitor.models.channels import DELIVERED, Channel, ChannelKind, Delivery, DeliveryState
from monitor.models.ledger import Agent, Segment
from monitor.notifications import agent_filter
from monitor.notifications.messages import (
    ANNOUNCEMENT_TYPES,
    OPENING_TYPES,
    Message,
    MessageType,
    message_of,
    new_message_id,
    with_project,
)

ANNOUNCED_AS: dict[str, MessageType] = {
    "autonomy": "segment.autonomy",
    "coverage": "segment.coverage",
    "budget": "segment.threshold",
}


def announce(
    segment: Segment,
    *,
    kind: Literal["autonomy", "coverage", "budget"],
    severity: Severity,
    title: str,
    summary: str,
    now: datetime,
    include_pagerduty: bool = True,
    quiet: bool = False,
    is_duplicate: bool = False,
) -> None:
    """Notify the channels of a change to a gate, coverage or a threshold. It is sent once.

    A `quiet` change is no news, and is sent only where it resolves an incident. One that `is_duplicate` of
    another segment's also goes to each webhook that has heard of this one, which would keep the old state.
    """
    message = Message(
        type=ANNOUNCED_AS[kind],
        at=timestamp(now),
        title=title,
        summary=summary,
        path=segment_url("decisions", segment),
        severity=severity,
        kind=kind,
        agent=segment.agent.name,
        class_name=segment.class_name,
        agent_version=segment.agent_version,
    )
    # A grant is only a notice, but it goes wherever warnings go. One that comes from a file does not: a first
    # import would bury its warnings under a grant for every sound class.
    latest = arrivals.latest(segment.agent_id, "outcomes")
    reach = Severity.WARNING if severity == Severity.NOTICE and (not latest or latest.is_live) else severity
    channels = {
        each
        for each in _subscribers(segment.agent, kind, reach)
        if not quiet and (include_pagerduty or each.kind != ChannelKind.PAGERDUTY)
    }
    if is_duplicate:
        earlier = Delivery.objects.filter(segment=segment, type=message.type)
        webhooks = [each for each in channels if each.kind == ChannelKind.WEBHOOK]
        channels = {each for each in webhooks if earlier.filter(channel=each).exists()}
    if severity == Severity.NOTICE:
        # An open incident is resolved whatever the channel's filters say.
        channels |= {each.channel for each in _open_incidents([segment.pk]) if each.type == message.type}
    queue(sorted(channels, key=attrgetter("pk")), message, now, segment=segment)


def resolve_incidents(segments: Collection[int] | QuerySet[Segment], summary: str, now: datetime) -> None:
    """Resolve the PagerDuty incidents of closed gates and low coverage, on segments no longer watched."""
    for delivery in _open_incidents(segments):
        message = replace(
            message_of(delivery),
            id=new_message_id(),
            at=timestamp(now),
            severity=Severity.NOTICE,
            title="No longer watched",
            summary=summary,
        )
        queue([delivery.channel], message, now, segment=delivery.segment)


def notify_open(event: AlertEvent) -> bool:
    """Notify each channel that wants the alert and has not had it at this severity. True if any was."""
    alert = event.alert
    if alert.is_silenced(event.at):
        return False
    notified = {
        delivery.channel_id: message_of(delivery).severity
        for delivery in _opening_deliveries(alert).order_by("pk")
    }
    subscribers = _subscribers(alert.segment.agent, alert.kind, alert.severity)
    behind = [
        channel for channel in subscribers if notified.get(channel.pk, alert.severity) != alert.severity
    ]
    new = [channel for channel in subscribers if channel.pk not in notified]
    _queue_event(new, event, "alert.opened", str(alert))
    _queue_event(behind, event, "alert.raised", f"Now {alert.severity}: {alert.title}")
    return bool(new or behind)


def notify_reminder(event: AlertEvent) -> None:
    alert = event.alert
    subscribers = _subscribers(alert.segment.agent, alert.kind, alert.severity)
    _queue_event(subscribers, event, "alert.reminder", f"Still critical, unacknowledged: {alert.title}")


def notify_acknowledged(event: AlertEvent) -> None:
    """Notify PagerDuty of an acknowledgement, so that it stops escalating. No other channel needs it."""
    pagers = _notified_channels(event.alert).filter(kind=ChannelKind.PAGERDUTY)
    _queue_event(pagers, event, "alert.acknowledged", f"Acknowledged: {event.alert.title}")


def notify_resolved(event: AlertEvent) -> None:
    """Notify every channel that had the alert of its end, whatever silences and filters say by now."""
    queue(
        _notified_channels(event.alert),
        resolution_message(event),
        event.at,
        segment=event.alert.segment,
        event=event,
    )


def resolution_message(event: AlertEvent) -> Message:
    """Build the message for an alert's end. Only one that recovered or was fixed says "Resolved"."""
    words = {
        Resolution.RECOVERED: "Resolved",
        Resolution.FIXED: "Resolved",
        Resolution.RETRACTED: "Retracted",
    }
    word = words.get(Resolution(event.alert.resolution), "Closed")
    return _message(event, "alert.resolved", f"{word}: {event.alert.title}")


def link_to_overview(segment_ids: Collection[int]) -> None:
    """Point waiting announcements away from the pages of segments that are being deleted."""
    waiting = Delivery.objects.filter(segment__in=segment_ids, state=DeliveryState.WAITING)
    for delivery in waiting.filter(type__in=ANNOUNCEMENT_TYPES):
        message = message_of(delivery)
        # Its incident is named after the page, and must keep that name.
        moved = replace(message, incident=message.subject, path=reverse("overview"))
        Delivery.objects.filter(pk=delivery.pk).update(message=moved.to_json())


def keep_pending_deliveries(segment_ids: Collection[int]) -> None:
    """Unlink waiting resolutions and announcements from segments about to be deleted, to keep them."""
    notified = Delivery.objects.filter(
        channel=OuterRef("channel"),
        event__alert=OuterRef("event__alert"),
        type__in=OPENING_TYPES,
        state__in=DELIVERED,
    )
    waiting = Delivery.objects.filter(segment__in=segment_ids, state=DeliveryState.WAITING)
    # An opening may be on its way this moment, and PagerDuty ignores a resolve with no incident.
    resolutions = Q(Exists(notified) | Q(channel__kind=ChannelKind.PAGERDUTY), type="alert.resolved")
    link_to_overview(segment_ids)
    waiting.filter(resolutions | Q(type__in=ANNOUNCEMENT_TYPES)).update(segment=None, event=None)


def queue(
    channels: Iterable[Channel],
    message: Message,
    now: datetime,
    *,
    segment: Segment | None = None,
    event: AlertEvent | None = None,
) -> list[Delivery]:
    """Write one delivery for each channel, and wake the delivery job."""
    fields = {"type": message.type, "segment": segment, "event": event, "created_at": now}
    deliveries = [
        Delivery(channel=channel, message=_for_channel(channel, message, event).to_json(), **fields)
        for channel in channels
    ]
    if deliveries:
        freshness.wake_job("deliver")
    return Delivery.objects.bulk_create(deliveries)


def timestamp(moment: datetime) -> str:
    return moment.astimezone(UTC).isoformat(timespec="seconds")


def _open_incidents(segments: Collection[int] | QuerySet[Segment]) -> list[Delivery]:
    """Return PagerDuty's latest announcement on each gate and coverage floor, where that is a setback."""
    pagers = Channel.objects.filter(kind=ChannelKind.PAGERDUTY)
    sent = Delivery.objects.filter(segment__in=segments, type__in=ANNOUNCEMENT_TYPES, channel__in=pagers)
    latest = {(each.channel_id, each.segment_id, each.type): each for each in sent.order_by("pk")}
    return [each for each in latest.values() if message_of(each).severity != Severity.NOTICE]


def _for_channel(channel: Channel, message: Message, event: AlertEvent | None) -> Message:
    """Name the project. For PagerDuty, add the severities that it was paged at: each has its own incident."""
    message = with_project(message, channel)
    if channel.kind != ChannelKind.PAGERDUTY or event is None:
        return message
    # Failed ones too: a send that timed out may still have opened an incident.
    pages = channel.deliveries.filter(event__alert=event.alert_id, type__in=OPENING_TYPES).order_by("pk")
    return replace(message, paged_as=list(dict.fromkeys(message_of(page).severity for page in pages)))


def _wants(channel: Channel, agent: Agent, topic: str, severity: str) -> bool:
    if agent.synthetic or agent.archived_at or not agent_filter.covers(channel, agent.name):
        return False
    return topic in channel.topics and rank(severity) >= rank(channel.min_severity)


def _subscribers(agent: Agent, topic: str, severity: str) -> list[Channel]:
    channels = Channel.objects.filter(project=agent.project_id).order_by("pk")
    return [channel for channel in channels if _wants(channel, agent, topic, severity)]


def _opening_deliveries(alert: Alert) -> QuerySet[Delivery]:
    """Return the deliveries, sent or waiting, that say the alert is open."""
    not_failed = (*DELIVERED, DeliveryState.WAITING)
    return Delivery.objects.filter(event__alert=alert, type__in=OPENING_TYPES, state__in=not_failed)


def _notified_channels(alert: Alert) -> QuerySet[Channel]:
    return Channel.objects.filter(pk__in=_opening_deliveries(alert).values("channel"))


def _queue_event(
    channels: Iterable[Channel], event: AlertEvent, message_type: MessageType, title: str
) -> None:
    queue(channels, _message(event, message_type, title), event.at, segment=event.alert.segment, event=event)


def _message(event: AlertEvent, message_type: MessageType, title: str) -> Message:
    alert, is_opening = event.alert, message_type in OPENING_TYPES
    return Message(
        type=message_type,
        at=timestamp(event.at),
        title=title,
        summary=alert.summary if is_opening else event.text or alert.summary,
        path=alert.get_absolute_url(),
        severity=alert.severity,
        kind=alert.kind,
        agent=alert.segment.agent.name,
        class_name=alert.segment.class_name,
        agent_version=alert.version,
        alert_id=alert.pk,
        incident=str(alert.uid),
        resolution=alert.resolution or None,
        selective=alert.selective,
        evidence=alert.evidence if is_opening else {},
    )
