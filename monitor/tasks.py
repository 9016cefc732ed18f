"""The background jobs, as plain functions for threads or Celery to call.

Each returns whether it found work, and is safe to run twice, or twice at once.
"""

from datetime import timedelta

from django.utils import timezone

from monitor import recompute
from monitor.alerts import periodic
from monitor.db import heartbeats
from monitor.notifications import delivery

PERIODIC_EVERY = timedelta(minutes=1)


def refresh() -> bool:
    """Refresh one stale segment."""
    now = timezone.now()
    return not recompute.waits_out_a_burst(now) and recompute.refresh_due(now)


def deliver() -> bool:
    """Send what is due on one channel."""
    return delivery.deliver_due(timezone.now())


def keep_schedule() -> bool:
    """Once a minute, check for missing data, and queue reminders and the weekly email."""
    now = timezone.now()
    if heartbeats.start_if_due("periodic", PERIODIC_EVERY, now):
        periodic.run(now)
    return False


def heartbeat() -> bool:
    """Record that the workers are running."""
    heartbeats.beat(heartbeats.SWEEP, timezone.now())
    return False
