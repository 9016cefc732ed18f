"""Working through the waiting deliveries: one channel at a time for each worker, under a short lease."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from uuid import uuid4

from django.db.models import Max, Min, Q, QuerySet

from monitor.db import storage
from monitor.models.channels import Channel, Delivery, DeliveryState
from monitor.notifications.attempt import Clock, attempt, running_from
from monitor.notifications.messages import FOLLOWING, TELLING, Message
from monitor.notifications.transports.kinds import TRANSPORTS

# Renewed for as long as a send lasts, so this is how long a killed worker keeps its channel.
LEASE = timedelta(seconds=10)
# A digest leaves once nothing has joined it for a moment, or its first message has waited long enough.
DIGEST_QUIET = timedelta(seconds=3)
DIGEST_LONGEST_WAIT = timedelta(seconds=30)
BATCH_DELIVERIES = 1_000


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
        first_of_each.setdefault(Message(**delivery.message).subject, delivery)
    return sorted(first_of_each.values(), key=lambda delivery: delivery.attempts)[:1]


def _without_unheard(channel: Channel, batch: Sequence[Delivery]) -> list[Delivery]:
    """Skip the end of a story whose beginning never arrived."""
    following = [delivery for delivery in batch if delivery.type in FOLLOWING and delivery.event_id]
    if not following:
        return list(batch)
    told = channel.deliveries.filter(
        Q(state=DeliveryState.SENT) | Q(pk__in=[delivery.pk for delivery in batch]),
        type__in=TELLING,
        event__alert__in=[delivery.message["alert_id"] for delivery in following],
    )
    heard = set(told.values_list("event__alert", flat=True))
    unheard = [delivery.pk for delivery in following if delivery.message["alert_id"] not in heard]
    channel.deliveries.filter(pk__in=unheard).update(
        state=DeliveryState.SKIPPED, answer="Not sent: this channel never heard of the alert"
    )
    return [delivery for delivery in batch if delivery.pk not in unheard]
