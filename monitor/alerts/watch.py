"""Since when the server has been up. An agent cannot be called quiet for a time when nobody listened."""

from datetime import datetime, timedelta

from monitor.db import heartbeats
from monitor.models.snapshots import Heartbeat

LAST_ROUND = "watch"
RESUMED = "watch resumed"
# Longer than a restart or an upgrade, and short beside the shortest silence that warns.
LONGEST_BREAK = timedelta(minutes=10)


def keep_watch(now: datetime) -> datetime:
    """Call it at every round. Returns when the present unbroken run of rounds began."""
    beats = dict(Heartbeat.objects.filter(job__in=[LAST_ROUND, RESUMED]).values_list("job", "at"))
    resumed = beats.get(RESUMED)
    if resumed is None or now - beats.get(LAST_ROUND, resumed) > LONGEST_BREAK:
        # First, so that a worker which sees the round below also sees the break.
        heartbeats.beat(RESUMED, resumed := now)
    heartbeats.beat(LAST_ROUND, now)
    return resumed
