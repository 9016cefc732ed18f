"""Alerts for an agent whose claims or outcomes have stopped. Times are arrivals, by the server's clock."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal

from django.db.models import BigIntegerField, ExpressionWrapper, F, Max, Min, QuerySet
from django.utils.timesince import timesince

from monitor.alerts import lifecycle
from monitor.alerts.evidence import Account
from monitor.alerts.rules import silence
from monitor.claims import freshness
from monitor.core.times import MICROSECOND
from monitor.db import heartbeats, storage
from monitor.models.alerts import Alert, Kind, Severity, SilenceCheck, State
from monitor.models.ledger import Agent, Claim, Outcome, Segment
from monitor.models.snapshots import Heartbeat

Stream = Literal["claims", "outcomes"]

HOUR = timedelta(hours=1)
# A rhythm can change, so no finding about it is trusted for longer.
LONGEST_REST = timedelta(hours=12)
LAST_ROUND = "watch"
RESUMED = "watch resumed"
# Longer than a restart or an upgrade, and short beside the shortest silence that warns.
LONGEST_BREAK = timedelta(minutes=10)


@dataclass(frozen=True)
class Rhythm:
    stream: Stream
    last: datetime
    usual_pause: timedelta
    overdue_at: datetime


def check_agents(now: datetime) -> None:
    watching_since = keep_watch(now)
    watched = Segment.objects.wholes().filter(agent__synthetic=False, agent__archived_at=None)
    alerted = Alert.objects.filter(kind=Kind.NO_DATA, state=State.OPEN).values("segment")
    due = watched.exclude(agent__silence_check__due_at__gt=now).exclude(pk__in=alerted)
    for whole in due.select_related("agent"):
        _check(whole, watching_since, now)


def has_ended(alert: Alert) -> bool:
    last = datetime.fromisoformat(alert.evidence["last_at"])
    return _arrived_after(alert.segment.agent, alert.evidence["stream"], last)


def _check(whole: Segment, watching_since: datetime, now: datetime) -> None:
    claims = _rhythm(whole.agent, "claims", watching_since, now)
    # Outcomes follow claims, so an agent that is back from a silence gets their usual time again.
    back_at = whole.alerts.filter(kind=Kind.NO_DATA).aggregate(back=Max("resolved_at"))["back"]
    outcomes = _rhythm(whole.agent, "outcomes", max(watching_since, back_at or watching_since), now)
    overdue = claims if claims and claims.overdue_at <= now else None
    if not overdue and outcomes and _claims_went_on(whole.agent, outcomes, now):
        overdue = outcomes
    soonest = min((rhythm.overdue_at for rhythm in (claims, outcomes) if rhythm), default=now + LONGEST_REST)
    due_at = min(soonest, now + LONGEST_REST) if soonest > now else now + HOUR
    with storage.writing():
        if not freshness.lock_segment(whole.pk):
            return
        SilenceCheck.objects.update_or_create(agent=whole.agent, defaults={"due_at": due_at})
        if not overdue or _arrived_after(whole.agent, overdue.stream, overdue.last):
            return
        if not whole.alerts.filter(kind=Kind.NO_DATA, state=State.OPEN).exists():
            lifecycle.open_alert(whole, Kind.NO_DATA, _account(overdue, now), now)
            freshness.mark_stale([whole.pk], now)


def _rhythm(agent: Agent, stream: Stream, excused_until: datetime, now: datetime) -> Rhythm | None:
    arrivals = _arrivals(agent, stream).filter(received_at__gte=now - 3 * silence.HISTORY)
    hour = ExpressionWrapper(F("received_at") / (HOUR // MICROSECOND), output_field=BigIntegerField())
    # A file is no part of a rhythm, though it does end a silence.
    by_hour = arrivals.filter(load=None).values(hour=hour).order_by("hour")
    spells = list(by_hour.annotate(a=Min("received_at"), b=Max("received_at")).values_list("a", "b"))
    spells = [spell for spell in spells if spell[0] >= spells[-1][1] - silence.HISTORY]
    if not spells:
        return None
    last = arrivals.aggregate(last=Max("received_at"))["last"]
    overdue_at = silence.overdue_at(spells, max(last, excused_until))
    return Rhythm(stream, last, silence.usual_pause(spells), overdue_at) if overdue_at else None


def _claims_went_on(agent: Agent, outcomes: Rhythm, now: datetime) -> bool:
    return outcomes.overdue_at <= now and agent.claims.filter(received_at__gte=outcomes.overdue_at).exists()


def _arrived_after(agent: Agent, stream: Stream, last: datetime) -> bool:
    return _arrivals(agent, stream).filter(received_at__gt=last).exists()


def _arrivals(agent: Agent, stream: Stream) -> QuerySet[Claim] | QuerySet[Outcome]:
    return agent.claims.all() if stream == "claims" else agent.outcomes.all()


def _account(rhythm: Rhythm, now: datetime) -> Account:
    what = "No claim has" if rhythm.stream == "claims" else "Claims are still arriving, but no outcome has"
    pause = _duration(now, max(rhythm.usual_pause, HOUR))
    summary = (
        f"{what} arrived for {_duration(now, now - rhythm.last)}, since {rhythm.last:%Y-%m-%d %H:%M} UTC. "
        f"Its usual pauses last {pause} at most."
    )
    evidence = {"stream": rhythm.stream, "last_at": rhythm.last.isoformat(), "usual_pause": pause}
    return Account(Severity.WARNING, summary, evidence)


def _duration(now: datetime, length: timedelta) -> str:
    return timesince(now - length, now).replace("\N{NO-BREAK SPACE}", " ")


def keep_watch(now: datetime) -> datetime:
    """Call it at every round. Returns when the present unbroken run of rounds began."""
    beats = dict(Heartbeat.objects.filter(job__in=[LAST_ROUND, RESUMED]).values_list("job", "at"))
    resumed = beats.get(RESUMED)
    if resumed is None or now - beats.get(LAST_ROUND, resumed) > LONGEST_BREAK:
        # First, so that a worker which sees the round below also sees the break.
        heartbeats.beat(RESUMED, resumed := now)
    heartbeats.beat(LAST_ROUND, now)
    return resumed
