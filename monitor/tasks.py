"""The background jobs, as plain functions for threads or Celery to call.

Each returns whether it found work, and is safe to run twice, or twice at once.
"""

import time
from datetime import timedelta

from django.utils import timezone

from monitor import recompute
from monitor.alerts import periodic
from monitor.claims import freshness, rollups
from monitor.db import heartbeats
from monitor.notifications import delivery
from monitor.work import checks, reports, weekly

PERIODIC_EVERY = timedelta(minutes=1)
LONGEST_REST_SECONDS = 30

# When this process may next compute a report that nobody is looking at, by `time.monotonic`.
_rested_at = 0.0


def refresh() -> bool:
    """Refresh one stale segment: its check, then its report."""
    return recompute.refresh_due(timezone.now())


def check() -> bool:
    """Bring the alerts and decisions of the most urgent segments up to date."""
    now = timezone.now()
    taken = checks.check_next(checks.due(now).exclude(checks.gathering(now)), now, checks.BATCH)
    if 0 < len(taken) < checks.BATCH // checks.FULL_COST:
        # Taking and storing a batch costs as much as several routine checks, so the next is left to fill.
        time.sleep(max((now + checks.DEBOUNCE - timezone.now()).total_seconds(), 0))
    return bool(taken)


def report() -> bool:
    """Store one report. While checks are waiting, those that nobody is looking at take turns with a rest."""
    global _rested_at
    now, started = timezone.now(), time.monotonic()
    if started < _rested_at and freshness.lag(now):
        return reports.any_wanted() and reports.report_next(reports.due(now).filter(report_wanted=True), now)
    if not reports.report_next(reports.due(now), now):
        return rollups.build_next() or bool(checks.check_next(reports.outdated(now), now, in_full=True))
    if freshness.lag(now := timezone.now()):
        factor = checks.BUSY_REST_FACTOR if checks.are_behind(now) else checks.REST_FACTOR
        _rested_at = time.monotonic() + min((time.monotonic() - started) * factor, LONGEST_REST_SECONDS)
    return True


def deliver() -> bool:
    """Send what is due on one channel."""
    return delivery.deliver_due(timezone.now())


def keep_schedule() -> bool:
    """Once a minute, check for missing data, and queue reminders and the weekly email."""
    now = timezone.now()
    if heartbeats.start_if_due("periodic", PERIODIC_EVERY, now):
        periodic.run(now)
        weekly.queue_due(now)
    return False


def heartbeat() -> bool:
    """Record that the workers are running."""
    heartbeats.beat(heartbeats.SWEEP, timezone.now())
    return False
