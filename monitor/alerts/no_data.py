"""Opens a no-data alert when an agent's claims or outcomes stop. Times are arrivals, by our clock."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db.models import Max
from django.utils.timesince import timesince

from monitor.alerts import lifecycle
from monitor.alerts.evidence import AlertContent
from monitor.alerts.rules import cadence
from monitor.claims import arrivals, freshness
from monitor.claims.arrivals import HOUR, Stream
from monitor.core.current_project import in_project
from monitor.core.times import MICROSECOND
from monitor.db import heartbeats, storage
from monitor.models.alerts import Alert, Kind, Severity, SilenceCheck, State
from monitor.models.ledger import Agent, Segment
from monitor.models.snapshots import Heartbeat

# A cadence can change, so it is worked out again at least this often.
MAX_CHECK_INTERVAL = timedelta(hours=12)
KEEP_ARRIVALS = 3 * cadence.HISTORY
LAST_ROUND = "watch"
RESUMED = "watch resumed"
# Longer than a restart or an upgrade, and short beside the shortest gap that warns.
MAX_BREAK = timedelta(minutes=10)


@dataclass(frozen=True)
class Cadence:
    """When one stream last had an arrival, how long it usually pauses, and when it becomes overdue."""

    stream: Stream
    last: datetime
    usual_pause: timedelta
    overdue_at: datetime


def check_agents(now: datetime) -> None:
    """Check each agent that could be overdue by now."""
    up_since = record_round(now)
    watched = Segment.objects.wholes().filter(agent__synthetic=False, agent__archived_at=None)
    alerted = Alert.objects.filter(kind=Kind.NO_DATA, state=State.OPEN).values("segment")
    due = watched.exclude(agent__silence_check__due_at__gt=now).exclude(pk__in=alerted)
    for aggregate in due.select_related("agent"):
        with in_project(aggregate.agent.project_id):
            _check_agent(aggregate, up_since, now)


def has_ended(alert: Alert) -> bool:
    """Whether data has arrived since a no-data alert opened."""
    last = datetime.fromisoformat(alert.evidence["last_at"])
    return _arrived_after(alert.segment.agent, alert.evidence["stream"], last)


def _check_agent(aggregate: Segment, up_since: datetime, now: datetime) -> None:
    """Open an alert if the agent is overdue, and store when it next needs checking."""
    claims = _read_cadence(aggregate.agent, "claims", up_since, now)
    # Outcomes follow claims, so their usual delay starts again when an agent resumes.
    back_at = aggregate.alerts.filter(kind=Kind.NO_DATA).aggregate(back=Max("resolved_at"))["back"]
    outcomes = _read_cadence(aggregate.agent, "outcomes", max(up_since, back_at or up_since), now)
    overdue = claims if claims and claims.overdue_at <= now else None
    if not overdue and outcomes and _claims_still_arrive(aggregate.agent, outcomes, now):
        overdue = outcomes
    soonest = min(
        (found.overdue_at for found in (claims, outcomes) if found), default=now + MAX_CHECK_INTERVAL
    )
    due_at = min(soonest, now + MAX_CHECK_INTERVAL) if soonest > now else now + HOUR
    with storage.writing():
        if not freshness.lock_segment(aggregate.pk):
            return
        SilenceCheck.objects.update_or_create(agent=aggregate.agent, defaults={"due_at": due_at})
        aggregate.agent.arrivals.filter(last_at__lt=now - KEEP_ARRIVALS).delete()
        if not overdue or _arrived_after(aggregate.agent, overdue.stream, overdue.last):
            return
        if not aggregate.alerts.filter(kind=Kind.NO_DATA, state=State.OPEN).exists():
            lifecycle.open_alert(aggregate, Kind.NO_DATA, _describe(overdue, now), now)
            freshness.mark_stale([aggregate.pk], now)


def _read_cadence(agent: Agent, stream: Stream, count_from: datetime, now: datetime) -> Cadence | None:
    """Learn a stream's cadence from its arrivals. A gap counts only from `count_from`."""
    recent = agent.arrivals.filter(stream=stream, last_at__gte=now - KEEP_ARRIVALS)
    # Loaded files do not count toward the cadence, though they do end a gap.
    active_hours = list(recent.filter(is_live=True).order_by("hour").values_list("first_at", "last_at"))
    active_hours = [one for one in active_hours if one[0] >= active_hours[-1][1] - cadence.HISTORY]
    if not active_hours:
        return None
    last = recent.aggregate(last=Max("last_at"))["last"]
    overdue_at = cadence.overdue_at(active_hours, max(last, count_from))
    return Cadence(stream, last, cadence.usual_pause(active_hours), overdue_at) if overdue_at else None


def _claims_still_arrive(agent: Agent, outcomes: Cadence, now: datetime) -> bool:
    return outcomes.overdue_at <= now and _arrived_after(agent, "claims", outcomes.overdue_at - MICROSECOND)


def _arrived_after(agent: Agent, stream: Stream, last: datetime) -> bool:
    latest = arrivals.latest(agent.pk, stream)
    return latest is not None and latest.last_at > last


def _describe(found: Cadence, now: datetime) -> AlertContent:
    what = "No claim has" if found.stream == "claims" else "Claims are still arriving, but no outcome has"
    pause = _duration(now, max(found.usual_pause, HOUR))
    summary = (
        f"{what} arrived for {_duration(now, now - found.last)}, since {found.last:%Y-%m-%d %H:%M} UTC. "
        f"Its usual pauses last {pause} at most."
    )
    evidence = {"stream": found.stream, "last_at": found.last.isoformat(), "usual_pause": pause}
    return AlertContent(Severity.WARNING, summary, evidence)


def _duration(now: datetime, length: timedelta) -> str:
    return timesince(now - length, now).replace("\N{NO-BREAK SPACE}", " ")


def record_round(now: datetime) -> datetime:
    """Record this round of checks, and return since when they have run without a break.

    An agent is not overdue for a time when the server was down and could not have received its data.
    """
    beats = dict(Heartbeat.objects.filter(job__in=[LAST_ROUND, RESUMED]).values_list("job", "at"))
    resumed = beats.get(RESUMED)
    if resumed is None or now - beats.get(LAST_ROUND, resumed) > MAX_BREAK:
        # First, so that a worker which sees the round below also sees the break.
        heartbeats.beat(RESUMED, resumed := now)
    heartbeats.beat(LAST_ROUND, now)
    return resumed
