"""Sends the waiting deliveries, and records how each attempt went.

A worker takes one channel at a time under a short lease, so a slow channel holds up no other.
"""

import logging
import time
import traceback
from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from dataclasses import replace
from datetime import datetime, timedelta
from operator import attrgetter
from threading import Thread
from typing import Any
from urllib.parse import parse_qsl, urlsplit
from uuid import uuid4

from django.conf import settings
from django.db.models import Max, Min, Q, QuerySet

from monitor.core.current_project import in_project
from monitor.db import storage
from monitor.db.compiled import compiled
from monitor.models.channels import DELIVERED, Channel, ChannelKind, Delivery, DeliveryState
from monitor.models.visibility import visible
from monitor.notifications.messages import (
    ANNOUNCEMENT_TYPES,
    FOLLOW_UP_TYPES,
    OPENING_TYPES,
    Message,
    message_of,
    one_line,
    shortened,
)
from monitor.notifications.transports import TRANSPORTS
from monitor.notifications.transports.errors import SendFailed

# Renewed for as long as a send lasts, so this is how long a killed worker keeps its channel.
LEASE = timedelta(seconds=10)
# A digest leaves once nothing has joined it for a moment, or its first message has waited long enough.
DIGEST_QUIET = timedelta(seconds=3)
DIGEST_MAX_WAIT = timedelta(seconds=30)
BATCH_DELIVERIES, FEW_DELIVERIES = 1_000, 5
logger = logging.getLogger(__name__)
Clock = Callable[[], datetime]
# Socket timeouts alone would let a server that answers a byte at a time keep a worker for ever.
DEADLINE_SECONDS = 45.0
HEARTBEAT_SECONDS = 2.0
MAX_BACKOFF_SECONDS = 120
MAX_RETRY_AFTER_SECONDS = 24 * 3600
# About four minutes of backoff.
FAILURES_UNTIL_BROKEN = 8
GIVE_UP_AFTER = timedelta(days=3)
ANSWER_CHARS = 300


def deliver_due(now: datetime) -> bool:
    """Send what is due on one channel. Returns False if there was nothing to do."""
    clock = clock_from(now)
    for channel_id in _due_channels(now):
        lease = uuid4()
        with storage.writing():
            taken = (
                _available_channels(now)
                .filter(pk=channel_id)
                .update(lease=lease, leased_until=clock() + LEASE)
            )
        if taken:
            held = Channel.objects.filter(pk=channel_id, lease=lease)
            try:
                _deliver(held, clock)
            finally:
                held.update(lease=None, leased_until=None)
            return True
    return False


def backlog() -> int:
    return visible(Delivery.objects).filter(state=DeliveryState.WAITING, channel__removed_at=None).count()


def _available_channels(now: datetime) -> QuerySet[Channel]:
    return Channel.objects.exclude(leased_until__gt=now).exclude(paused_until__gt=now)


def _due_channels(now: datetime) -> list[int]:
    """Return the channels with something to send, healthy ones first: dead ones take a timeout each."""
    if not _any_waiting():
        return []
    # Only these are summed, since a channel that is down may have days of deliveries waiting.
    available = list(_available_channels(now).values_list("pk", flat=True))
    return [
        channel_id
        for channel_id, kind, first, last in _queues(available)
        if not TRANSPORTS[kind].digests or now >= min(last + DIGEST_QUIET, first + DIGEST_MAX_WAIT)
    ]


@compiled
def _any_waiting() -> QuerySet[Delivery, tuple[int]]:
    return Delivery.objects.filter(state=DeliveryState.WAITING).values_list("pk")[:1]


@compiled
def _queues(channel_ids: list[int]) -> QuerySet[Delivery, Any]:
    """Select those that have deliveries waiting, each with its kind and the times of the first and last."""
    waiting = Delivery.objects.filter(state=DeliveryState.WAITING, channel__in=channel_ids)
    queues = waiting.values_list("channel", "channel__kind")
    timed = queues.annotate(first=Min("created_at"), last=Max("created_at"))
    return timed.order_by("channel__failures", "first")


def _deliver(held: QuerySet[Channel], clock: Clock) -> None:
    def renew() -> None:
        with storage.writing():
            held.update(leased_until=clock() + LEASE)

    channel = held.first()
    if channel is None:
        return
    waiting = channel.deliveries.filter(state=DeliveryState.WAITING)
    if channel.disabled:
        waiting.update(state=DeliveryState.FAILED, answer="Not sent: the channel is disabled")
        return
    batch = _next_digest(waiting) if TRANSPORTS[channel.kind].digests else _next_alone(waiting)
    if batch := _skip_superseded(_skip_orphaned_follow_ups(channel, batch)):
        with in_project(channel.project_id):
            attempt(channel, batch, clock, heartbeat=renew)


def _next_digest(waiting: QuerySet[Delivery]) -> list[Delivery]:
    """Choose what goes in the next message to people. A weekly summary goes by itself."""
    first = list(_alerts_first(waiting))
    news = [delivery for delivery in first if delivery.type != "summary.weekly"]
    return sorted(news, key=attrgetter("pk")) or first[:1]


def _next_alone(waiting: QuerySet[Delivery]) -> list[Delivery]:
    """Choose the next delivery to a machine, if one is still waiting.

    Each subject's messages keep their order, while one that keeps failing makes way for other subjects.
    """
    first_of_each: dict[str, Delivery] = {}
    for delivery in _alerts_first(waiting).iterator(FEW_DELIVERIES):
        if not first_of_each.setdefault(message_of(delivery).subject, delivery).attempts:
            break
    return sorted(first_of_each.values(), key=attrgetter("attempts"))[:1]


def _alerts_first(waiting: QuerySet[Delivery]) -> QuerySet[Delivery]:
    """Order a channel's queue. A large fleet's gates open and close all the time, and must delay no alert."""
    ranked = waiting.alias(can_wait=Q(type__in=ANNOUNCEMENT_TYPES))
    return ranked.order_by("can_wait", "pk")[:BATCH_DELIVERIES]


def _skip_superseded(batch: Sequence[Delivery]) -> list[Delivery]:
    """Skip an alert whose successor is in the digest, since its end would read as the end of both."""
    messages = list(map(message_of, batch))
    in_order = sorted(messages, key=lambda each: each.alert_id or 0)
    newest = {
        (each.agent, each.class_name, each.agent_version, each.kind): each.alert_id for each in in_order
    }
    kept = []
    for delivery, message in zip(batch, messages, strict=True):
        successor = newest[message.agent, message.class_name, message.agent_version, message.kind]
        if message.alert_id in (None, successor):
            kept.append(delivery)
        else:
            Delivery.objects.filter(pk=delivery.pk).update(
                state=DeliveryState.SKIPPED, answer=f"Not sent: replaced by alert {successor}"
            )
    return kept


def _skip_orphaned_follow_ups(channel: Channel, batch: Sequence[Delivery]) -> list[Delivery]:
    """Skip an acknowledgement or a resolution if the channel never got the alert itself."""
    follow_ups = [delivery for delivery in batch if delivery.type in FOLLOW_UP_TYPES and delivery.event_id]
    if not follow_ups:
        return list(batch)
    openings = channel.deliveries.filter(
        Q(state__in=DELIVERED) | Q(pk__in=[delivery.pk for delivery in batch]),
        type__in=OPENING_TYPES,
        event__alert__in=[message_of(delivery).alert_id for delivery in follow_ups],
    )
    notified = set(openings.values_list("event__alert", flat=True))
    orphaned = [delivery.pk for delivery in follow_ups if message_of(delivery).alert_id not in notified]
    channel.deliveries.filter(pk__in=orphaned).update(
        state=DeliveryState.SKIPPED, answer="Not sent: this channel was never sent the alert"
    )
    return [delivery for delivery in batch if delivery.pk not in orphaned]


def clock_from(now: datetime) -> Clock:
    """Return a clock that reads `now` at this moment, and runs on. A send can take many seconds."""
    started = time.monotonic()
    return lambda: now + timedelta(seconds=time.monotonic() - started)


def attempt(
    channel: Channel,
    deliveries: Sequence[Delivery],
    clock: Clock,
    heartbeat: Callable[[], object] | None = None,
) -> None:
    """Send the deliveries as one message, and record the result. The test button also calls this."""
    started = time.monotonic()
    sending = _send_in_thread(channel, _latest_messages(deliveries))
    while not wait([sending], HEARTBEAT_SECONDS).done and time.monotonic() - started < DEADLINE_SECONDS:
        if heartbeat:
            heartbeat()
    result = sending.result() if sending.done() else SendFailed(f"No answer in {DEADLINE_SECONDS:.0f} s")
    with storage.writing():
        if isinstance(result, SendFailed):
            _record_failure(channel, deliveries, result, clock())
        else:
            _record_success(channel, deliveries, result, clock())


def redacted(channel: Channel, text: str) -> str:
    """Remove the channel's secrets from text, since servers quote the request in their errors."""
    secrets = [channel.secret, settings.EMAIL_HOST_PASSWORD]
    if channel.kind != ChannelKind.EMAIL:
        url = urlsplit(channel.target)
        parts = [url.path, url.query, *url.path.split("/"), *(value for _, value in parse_qsl(url.query))]
        secrets += [channel.target, *(part for part in parts if len(part) >= 6)]
    for secret in sorted(filter(None, secrets), key=len, reverse=True):
        text = text.replace(secret, "[redacted]")
    return text


def _latest_messages(deliveries: Sequence[Delivery]) -> list[Message]:
    """Keep the latest message about each alert or gate, so that a digest shows how it stands now."""
    # By when it happened, since a message that is resent joins the queue behind later ones.
    messages = sorted((message_of(delivery) for delivery in deliveries), key=lambda each: each.at)
    latest = {each.subject: each for each in messages if each.type != "alert.resolved"}
    for end in {each.subject: each for each in messages if each.type == "alert.resolved"}.values():
        # An alert that has already ended is listed once, as ended, with what it had found.
        opening = latest.get(end.subject)
        found = f"{opening.title}. {opening.summary} It has since ended. " if opening else ""
        latest[end.subject] = replace(end, summary=found + end.summary)
    return list(latest.values())


def _send_in_thread(channel: Channel, messages: list[Message]) -> Future[str | SendFailed]:
    """Start the send on its own thread, so that the caller can renew its lease and keep the deadline."""
    sending: Future[str | SendFailed] = Future()

    def send() -> None:
        try:
            sending.set_result(TRANSPORTS[channel.kind].send(channel, messages))
        except SendFailed as failure:
            sending.set_result(failure)
        except Exception as error:
            logger.error("Sending to %s raised:\n%s", channel, redacted(channel, traceback.format_exc()))
            sending.set_result(SendFailed(f"{type(error).__name__} while sending; see the server's log"))

    Thread(target=send, name=f"send-{channel.pk}", daemon=True).start()
    return sending


def _record_success(channel: Channel, deliveries: Sequence[Delivery], answer: str, now: datetime) -> None:
    Channel.objects.filter(pk=channel.pk).update(
        broken_at=None,
        broken_reason="",
        disabled=False,
        failures=0,
        paused_until=now + TRANSPORTS[channel.kind].spacing,
    )
    _record(deliveries, lambda delivery: DeliveryState.SENT, _loggable(channel, answer), now)


def _record_failure(
    channel: Channel, deliveries: Sequence[Delivery], failure: SendFailed, now: datetime
) -> None:
    """Back the channel off or mark it broken, and retry or fail each delivery."""
    reason, failures = _loggable(channel, str(failure)), channel.failures + 1
    logger.warning("Sending to %s failed: %s", channel, reason)
    row = Channel.objects.filter(pk=channel.pk, target=channel.target, secret=channel.secret)
    if not row.select_for_update(no_key=True).exists():
        # During the send the target was changed, and the new one is still to be tried; or it was removed.
        removed = None if Channel.objects.filter(pk=channel.pk).exists() else DeliveryState.FAILED
        _record(deliveries, lambda delivery: removed or DeliveryState(delivery.state), reason, now)
        return
    if failure.permanent:
        row.update(disabled=channel.disabled or failure.gone, paused_until=now + timedelta(seconds=1))
    else:
        backoff = min(2 ** min(failures, 16), MAX_BACKOFF_SECONDS)
        pause = max(backoff, min(failure.retry_after or 0, MAX_RETRY_AFTER_SECONDS))
        row.update(failures=failures, paused_until=now + timedelta(seconds=pause))
    if failure.permanent or failures >= FAILURES_UNTIL_BROKEN:
        row.update(broken_at=channel.broken_at or now, broken_reason=reason)

    def state(delivery: Delivery) -> DeliveryState:
        gives_up = failure.permanent or now - delivery.created_at > GIVE_UP_AFTER
        if not gives_up and delivery.type != "channel.test":
            return DeliveryState.WAITING
        return DeliveryState.PARTIAL if message_of(delivery).reached else DeliveryState.FAILED

    for delivery in deliveries:
        message = message_of(delivery)
        delivery.message = replace(message, reached=sorted({*message.reached, *failure.reached})).to_json()
    _record(deliveries, state, reason, now)


def _record(
    deliveries: Sequence[Delivery], state: Callable[[Delivery], DeliveryState], answer: str, now: datetime
) -> None:
    for delivery in deliveries:
        delivery.state, delivery.answer, delivery.attempted_at = state(delivery), answer, now
        delivery.attempts += 1
    storage.save_fields(deliveries, ["state", "answer", "attempted_at", "attempts", "message"])


def _loggable(channel: Channel, answer: str) -> str:
    return shortened(one_line(redacted(channel, answer)), ANSWER_CHARS)
