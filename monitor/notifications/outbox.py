"""Deciding who is told. Deliveries are written in the same transaction as the change that they report."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import UTC, datetime
from typing import Literal

from django.db.models import Exists, OuterRef, Q, QuerySet

from monitor.claims import freshness
from monitor.core.links import segment_url
from monitor.models.alerts import Alert, AlertEvent, Resolution, Severity, rank
from monitor.models.channels import Channel, ChannelKind, Delivery, DeliveryState
from monitor.models.ledger import Agent, Segment
from monitor.notifications.messages import TELLING, Message, MessageType, message_of


def announce(
    segment: Segment,
    *,
    kind: Literal["autonomy", "coverage"],
    severity: Severity,
    title: str,
    summary: str,
    now: datetime,
    page: str = "decisions",
) -> None:
    """Tell the channels of something that is not an alert. It is said once, and has no life afterwards."""
    message = Message(
        type="segment.autonomy" if kind == "autonomy" else "segment.coverage",
        at=timestamp(now),
        title=title,
        summary=summary,
        path=segment_url(page, segment),
        severity=severity,
        kind=kind,
        agent=segment.agent.name,
        class_name=segment.class_name,
    )
    # Good news is only a notice, yet it belongs wherever warnings go. Not so when it comes from a file:
    # that is history, and a first import would bury its warnings under a grant for every sound class.
    last_load = segment.agent.outcomes.order_by("-pk").values_list("load", flat=True).first()
    reach = Severity.WARNING if severity == Severity.NOTICE and last_load is None else severity
    queue(_listeners(segment.agent, kind, reach), message, now, segment=segment)


def tell_open(event: AlertEvent) -> bool:
    """Tell each channel that wants the alert and has not heard of it at its present severity. True if any."""
    alert = event.alert
    if alert.is_silenced(event.at):
        return False
    heard = {delivery.channel_id: message_of(delivery).severity for delivery in _told(alert).order_by("pk")}
    listeners = _listeners(alert.segment.agent, alert.kind, alert.severity)
    behind = [channel for channel in listeners if heard.get(channel.pk, alert.severity) != alert.severity]
    new = [channel for channel in listeners if channel.pk not in heard]
    _tell(new, event, "alert.opened", str(alert))
    _tell(behind, event, "alert.raised", f"Now {alert.severity}: {alert.title}")
    return bool(new or behind)


def tell_reminder(event: AlertEvent) -> None:
    alert = event.alert
    listeners = _listeners(alert.segment.agent, alert.kind, alert.severity)
    _tell(listeners, event, "alert.reminder", f"Still critical, unacknowledged: {alert.title}")


def tell_acknowledged(event: AlertEvent) -> None:
    """Only PagerDuty needs this: it would go on escalating."""
    pagers = _who_heard(event.alert).filter(kind=ChannelKind.PAGERDUTY)
    _tell(pagers, event, "alert.acknowledged", f"Acknowledged: {event.alert.title}")


def tell_resolved(event: AlertEvent) -> None:
    """Whoever heard of the alert hears of its end, whatever the silence or the filters say by now."""
    queue(_who_heard(event.alert), ending_of(event), event.at, segment=event.alert.segment, event=event)


def ending_of(event: AlertEvent) -> Message:
    """Only an alert that was put right is called resolved."""
    words = {
        Resolution.RECOVERED: "Resolved",
        Resolution.FIXED: "Resolved",
        Resolution.RETRACTED: "Retracted",
    }
    word = words.get(Resolution(event.alert.resolution), "Closed")
    return _message(event, "alert.resolved", f"{word}: {event.alert.title}")


def keep_endings(segment_ids: Iterable[int]) -> None:
    """Before segments are deleted: lets the endings of their alerts outlive them."""
    heard = Delivery.objects.filter(
        channel=OuterRef("channel"),
        event__alert=OuterRef("event__alert"),
        type__in=TELLING,
        state=DeliveryState.SENT,
    )
    endings = Delivery.objects.filter(
        segment__in=segment_ids, type="alert.resolved", state=DeliveryState.WAITING
    )
    # An opening may be on its way this moment, and PagerDuty drops a resolve that it has no use for.
    kept = endings.filter(Exists(heard) | Q(channel__kind=ChannelKind.PAGERDUTY))
    Delivery.objects.filter(pk__in=list(kept.values_list("pk", flat=True))).update(segment=None, event=None)


def queue(
    channels: Iterable[Channel],
    message: Message,
    now: datetime,
    *,
    segment: Segment | None = None,
    event: AlertEvent | None = None,
) -> list[Delivery]:
    fields = {"type": message.type, "segment": segment, "event": event, "created_at": now}
    deliveries = [
        Delivery(channel=channel, message=_for_channel(channel, message, event).to_json(), **fields)
        for channel in channels
    ]
    if deliveries:
        freshness.announce_work("deliver")
    return Delivery.objects.bulk_create(deliveries)


def timestamp(moment: datetime) -> str:
    return moment.astimezone(UTC).isoformat(timespec="seconds")


def _for_channel(channel: Channel, message: Message, event: AlertEvent | None) -> Message:
    if channel.kind != ChannelKind.PAGERDUTY or event is None:
        return message
    # Failed ones too: a send that timed out may still have opened an incident.
    pages = channel.deliveries.filter(event__alert=event.alert_id, type__in=TELLING).order_by("pk")
    return replace(message, paged_as=list(dict.fromkeys(message_of(page).severity for page in pages)))


def _wants(channel: Channel, agent: Agent, topic: str, severity: str) -> bool:
    if agent.synthetic or agent.archived_at or channel.agent not in ("", agent.name):
        return False
    return topic in channel.topics and rank(severity) >= rank(channel.min_severity)


def _listeners(agent: Agent, topic: str, severity: str) -> list[Channel]:
    return [channel for channel in Channel.objects.order_by("pk") if _wants(channel, agent, topic, severity)]


def _told(alert: Alert) -> QuerySet[Delivery]:
    on_their_way = (DeliveryState.SENT, DeliveryState.WAITING)
    return Delivery.objects.filter(event__alert=alert, type__in=TELLING, state__in=on_their_way)


def _who_heard(alert: Alert) -> QuerySet[Channel]:
    return Channel.objects.filter(pk__in=_told(alert).values("channel"))


def _tell(channels: Iterable[Channel], event: AlertEvent, message_type: MessageType, title: str) -> None:
    queue(channels, _message(event, message_type, title), event.at, segment=event.alert.segment, event=event)


def _message(event: AlertEvent, message_type: MessageType, title: str) -> Message:
    alert, telling = event.alert, message_type in TELLING
    return Message(
        type=message_type,
        at=timestamp(event.at),
        title=title,
        summary=alert.summary if telling else event.text or alert.summary,
        path=alert.get_absolute_url(),
        severity=alert.severity,
        kind=alert.kind,
        agent=alert.segment.agent.name,
        class_name=alert.segment.class_name,
        alert_id=alert.pk,
        incident=str(alert.uid),
        resolution=alert.resolution or None,
        evidence=alert.evidence if telling else {},
    )
