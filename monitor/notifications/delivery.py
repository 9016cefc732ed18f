"""Working through the waiting deliveries: one channel at a time for each worker, under a short lease."""

import logging
import time
import traceback
from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from dataclasses import replace
from datetime import datetime, timedelta
from threading import Thread
from urllib.parse import parse_qsl, urlsplit
from uuid import uuid4

from django.conf import settings
from django.db.models import Max, Min, Q, QuerySet

from monitor.db import storage
from monitor.models.channels import Channel, ChannelKind, Delivery, DeliveryState
from monitor.notifications.messages import FOLLOWING, TELLING, Message, message_of, one_line, shortened
from monitor.notifications.transports import TRANSPORTS
from monitor.notifications.transports.failure import SendFailed

# Renewed for as long as a send lasts, so this is how long a killed worker keeps its channel.
LEASE = timedelta(seconds=10)
# A digest leaves once nothing has joined it for a moment, or its first message has waited long enough.
DIGEST_QUIET = timedelta(seconds=3)
DIGEST_LONGEST_WAIT = timedelta(seconds=30)
BATCH_DELIVERIES = 1_000
logger = logging.getLogger(__name__)
Clock = Callable[[], datetime]
# Socket timeouts alone would let a server that answers a byte at a time keep a worker for ever.
DEADLINE_SECONDS = 45.0
HEARTBEAT_SECONDS = 2.0
LONGEST_BACKOFF_SECONDS = 120
LONGEST_RETRY_AFTER_SECONDS = 24 * 3600
# About four minutes of backoff.
FAILURES_UNTIL_BROKEN = 8
GIVE_UP_AFTER = timedelta(days=3)
ANSWER_CHARS = 300


def deliver_due(now: datetime) -> bool:
    """Send what one channel is due. False if there was nothing to do."""
    clock = running_from(now)
    for channel_id in _due_channels(now):
        lease = uuid4()
        with storage.writing():
            taken = _free(now).filter(pk=channel_id).update(lease=lease, leased_until=clock() + LEASE)
        if taken:
            held = Channel.objects.filter(pk=channel_id, lease=lease)
            try:
                _deliver(held, clock)
            finally:
                held.update(lease=None, leased_until=None)
            return True
    return False


def backlog() -> int:
    return Delivery.objects.filter(state=DeliveryState.WAITING).count()


def _free(now: datetime) -> QuerySet[Channel]:
    return Channel.objects.exclude(leased_until__gt=now).exclude(paused_until__gt=now)


def _due_channels(now: datetime) -> list[int]:
    """Healthy channels first, so that they are not kept waiting by the timeouts of dead ones."""
    queues = (
        Delivery.objects.filter(state=DeliveryState.WAITING, channel__in=_free(now))
        .values("channel", "channel__kind", "channel__failures")
        .annotate(first=Min("created_at"), last=Max("created_at"))
        .order_by("channel__failures", "first")
    )
    return [
        queue["channel"]
        for queue in queues
        if not TRANSPORTS[queue["channel__kind"]].digests
        or now >= min(queue["last"] + DIGEST_QUIET, queue["first"] + DIGEST_LONGEST_WAIT)
    ]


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
    batch = _next_batch(channel, list(waiting.order_by("pk")[:BATCH_DELIVERIES]))
    if batch := _without_unheard(channel, batch):
        attempt(channel, batch, clock, heartbeat=renew)


def _next_batch(channel: Channel, waiting: Sequence[Delivery]) -> list[Delivery]:
    if TRANSPORTS[channel.kind].digests:
        news = [delivery for delivery in waiting if delivery.type != "summary.weekly"]
        return news or list(waiting[:1])
    # Each subject's messages keep their order, while one that keeps failing makes way for other subjects.
    first_of_each: dict[str, Delivery] = {}
    for delivery in waiting:
        first_of_each.setdefault(message_of(delivery).subject, delivery)
    return sorted(first_of_each.values(), key=lambda delivery: delivery.attempts)[:1]


def _without_unheard(channel: Channel, batch: Sequence[Delivery]) -> list[Delivery]:
    """Skip the end of a story whose beginning never arrived."""
    following = [delivery for delivery in batch if delivery.type in FOLLOWING and delivery.event_id]
    if not following:
        return list(batch)
    told = channel.deliveries.filter(
        Q(state=DeliveryState.SENT) | Q(pk__in=[delivery.pk for delivery in batch]),
        type__in=TELLING,
        event__alert__in=[message_of(delivery).alert_id for delivery in following],
    )
    heard = set(told.values_list("event__alert", flat=True))
    unheard = [delivery.pk for delivery in following if message_of(delivery).alert_id not in heard]
    channel.deliveries.filter(pk__in=unheard).update(
        state=DeliveryState.SKIPPED, answer="Not sent: this channel never heard of the alert"
    )
    return [delivery for delivery in batch if delivery.pk not in unheard]


def running_from(now: datetime) -> Clock:
    """A clock that reads `now` at this moment. Sends and locks take long enough for it to matter."""
    started = time.monotonic()
    return lambda: now + timedelta(seconds=time.monotonic() - started)


def attempt(
    channel: Channel,
    deliveries: Sequence[Delivery],
    clock: Clock,
    heartbeat: Callable[[], object] | None = None,
) -> None:
    """Send the deliveries as one message. Nothing is recorded until the other end has answered."""
    started = time.monotonic()
    sending = _start(channel, _latest_news(deliveries))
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
    """Servers quote the request in their errors, secrets and all."""
    secrets = [channel.secret, settings.EMAIL_HOST_PASSWORD]
    if channel.kind != ChannelKind.EMAIL:
        url = urlsplit(channel.target)
        parts = [url.path, url.query, *url.path.split("/"), *(value for _, value in parse_qsl(url.query))]
        secrets += [channel.target, *(part for part in parts if len(part) >= 6)]
    for secret in sorted(filter(None, secrets), key=len, reverse=True):
        text = text.replace(secret, "[redacted]")
    return text


def _latest_news(deliveries: Sequence[Delivery]) -> list[Message]:
    """An alert or a gate that changed more than once within one digest is listed as it now stands."""
    # By when it happened, since a message that is resent joins the queue behind later news.
    messages = sorted((message_of(delivery) for delivery in deliveries), key=lambda each: each.at)
    latest = {(m.subject, m.type == "alert.resolved"): m for m in messages}
    return list(latest.values())


def _start(channel: Channel, messages: list[Message]) -> Future[str | SendFailed]:
    """On a thread of its own, which leaves the caller free to renew its lease and keep the deadline."""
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
    _record(deliveries, lambda delivery: DeliveryState.SENT, _shown(channel, answer), now)


def _record_failure(
    channel: Channel, deliveries: Sequence[Delivery], failure: SendFailed, now: datetime
) -> None:
    reason, failures = _shown(channel, str(failure)), channel.failures + 1
    logger.warning("Sending to %s failed: %s", channel, reason)
    row = Channel.objects.filter(pk=channel.pk, target=channel.target, secret=channel.secret)
    if not row.select_for_update(no_key=True).exists():
        # The target was changed during the send, and the new one is still to be tried.
        _record(deliveries, lambda delivery: DeliveryState(delivery.state), reason, now)
        return
    if failure.permanent:
        row.update(disabled=channel.disabled or failure.gone, paused_until=now + timedelta(seconds=1))
    else:
        backoff = min(2 ** min(failures, 16), LONGEST_BACKOFF_SECONDS)
        pause = max(backoff, min(failure.retry_after or 0, LONGEST_RETRY_AFTER_SECONDS))
        row.update(failures=failures, paused_until=now + timedelta(seconds=pause))
    if failure.permanent or failures >= FAILURES_UNTIL_BROKEN:
        row.update(broken_at=channel.broken_at or now, broken_reason=reason)

    def state(delivery: Delivery) -> DeliveryState:
        hopeless = failure.permanent or now - delivery.created_at > GIVE_UP_AFTER
        if delivery.type == "channel.test":
            return DeliveryState.FAILED
        if not hopeless:
            return DeliveryState.WAITING
        # Those who did get it must also hear of the alert's end.
        return DeliveryState.SENT if message_of(delivery).reached else DeliveryState.FAILED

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
    Delivery.objects.bulk_update(
        deliveries, ["state", "answer", "attempted_at", "attempts", "message"], batch_size=100
    )


def _shown(channel: Channel, answer: str) -> str:
    return shortened(one_line(redacted(channel, answer)), ANSWER_CHARS)
