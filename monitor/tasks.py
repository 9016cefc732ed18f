"""The background jobs, as plain functions for threads or Celery to call.

Each returns whether it found work, and may run twice, or twice at once.
"""

from datetime import timedelta

from django.utils import timezone

from monitor import health, recompute
from monitor.alerts import delivery, periodic

PERIODIC_EVERY = timedelta(minutes=1)


def refresh() -> bool:
    now = timezone.now()
    return not recompute.waits_out_a_burst(now) and recompute.refresh_due(now)


def deliver() -> bool:
    return delivery.deliver_due(timezone.now())


def keep_schedule() -> bool:
    """What the clock alone brings on: quiet agents, reminders and the weekly email."""
    now = timezone.now()
    if health.take_turn("periodic", PERIODIC_EVERY, now):
        periodic.run(now)
    return False


def heartbeat() -> bool:
    health.beat(health.SWEEP, timezone.now())
    return False
