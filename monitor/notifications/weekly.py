"""The weekly email: each agent's verdict, and what changed since the last one."""

from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from typing import Any

from django.db.models import Q
from django.urls import reverse

from monitor.core.current_project import in_project
from monitor.core.links import absolute, segment_url
from monitor.db import storage
from monitor.models.alerts import Alert, Severity, State
from monitor.models.channels import Channel, ChannelKind, Topic
from monitor.models.snapshots import Snapshot
from monitor.models.visibility import visible
from monitor.notifications import agent_filter, outbox
from monitor.notifications.messages import Message
from monitor.reporting import phrases

WEEK = timedelta(days=7)
FIRST_SEND_TIME = datetime(2024, 1, 1, 7, tzinfo=UTC)
LISTED_AGENTS = 100
LISTED_CHANGES = 10


def queue_due(now: datetime) -> None:
    """Queue this week's email for each channel that wants it and has not had it."""
    week_began = now - (now - FIRST_SEND_TIME) % WEEK
    due = Channel.objects.filter(kind=ChannelKind.EMAIL, created_at__lt=week_began)
    for channel in due.exclude(summarised_at__gte=week_began):
        if Topic.WEEKLY in channel.topics:
            with in_project(channel.project_id):
                message, verdicts = _summarise(channel, now)
            unsent = Channel.objects.filter(pk=channel.pk, summarised_at=channel.summarised_at)
            with storage.writing():
                if unsent.update(summarised_at=now, summarised_verdicts=verdicts):
                    outbox.queue([channel], message, now)


def _summarise(channel: Channel, now: datetime) -> tuple[Message, dict[str, Any]]:
    since = channel.summarised_at or now - WEEK
    wanted = Q(segment__agent__synthetic=False, segment__agent__archived_at=None)
    if channel.agent:
        wanted &= Q(
            segment__agent__name__in=agent_filter.matches(channel, agent_filter.watched_agents()).names
        )
    alerts = visible(Alert.objects).filter(
        wanted, Q(state=State.OPEN, segment__retired=False) | Q(resolved_at__gte=since)
    )
    by_agent: dict[int, list[Alert]] = {}
    for alert in alerts.exclude(severity=Severity.NOTICE).select_related("segment").defer("evidence"):
        by_agent.setdefault(alert.segment.agent_id, []).append(alert)

    rows, verdicts = [], {}
    aggregates = (
        visible(Snapshot.objects)
        .filter(wanted, segment__class_name=None, segment__agent_version=None)
        .select_related("segment__agent")
    )
    with storage.streaming():
        for snapshot in aggregates.iterator(chunk_size=100):
            agent = snapshot.segment.agent
            verdicts[agent.name] = {"headline": snapshot.report["headline"], "resolved": snapshot.resolved}
            before = channel.summarised_verdicts.get(agent.name)
            own = by_agent.get(agent.pk, [])
            changes = _verdict_changes(snapshot, before, since) + _alert_changes(own, since)
            rows.append(_row(snapshot, own, changes))
    rows.sort(key=lambda row: (-row["open_alerts"], not row["changes"], row["name"].casefold()))
    message = Message(
        type="summary.weekly",
        at=outbox.timestamp(now),
        title=f"Weekly summary, {now:%Y-%m-%d}",
        summary=_overall(rows),
        path=reverse("overview"),
        agents=rows[:LISTED_AGENTS],
    )
    return message, verdicts


def _row(snapshot: Snapshot, alerts: list[Alert], changes: list[str]) -> dict[str, Any]:
    more = len(changes) - LISTED_CHANGES
    return {
        "name": snapshot.segment.agent.name,
        "url": absolute(segment_url("agent", snapshot.segment)),
        "headline": snapshot.report["headline"],
        "summary": snapshot.report["summary"],
        "open_alerts": sum(alert.is_open for alert in alerts),
        "changes": changes[:LISTED_CHANGES] + [f"And {more:,} more."] * (more > 0),
    }


def _verdict_changes(snapshot: Snapshot, before: Mapping[str, Any] | None, since: datetime) -> list[str]:
    if before is None:
        return ["New this week."] if snapshot.segment.agent.created_at >= since else []
    changes = []
    if before["headline"] != snapshot.report["headline"]:
        changes.append(f"Its verdict was: {before['headline']}.")
    if snapshot.resolved > before["resolved"]:
        changes.append(f"{phrases.count(snapshot.resolved - before['resolved'], 'new outcome')}.")
    return changes


def _alert_changes(alerts: list[Alert], since: datetime) -> list[str]:
    def status(alert: Alert) -> str:
        if not alert.is_open:
            return alert.get_resolution_display().lower()
        return "opened this week" if alert.opened_at >= since else "still open"

    def place(alert: Alert) -> str:
        in_class = "" if alert.segment.is_whole else f" in {alert.segment.class_name}"
        return f"{in_class} (version {alert.version})" if alert.version else in_class

    return [
        f"{alert}{place(alert)}: {status(alert)}."
        for alert in sorted(alerts, key=lambda alert: (not alert.is_open, -alert.rank, alert.pk))
    ]


def _overall(rows: list[dict[str, Any]]) -> str:
    alerted = sum(row["open_alerts"] > 0 for row in rows)
    left_out = f" The first {LISTED_AGENTS} are listed." if len(rows) > LISTED_AGENTS else ""
    return f"{phrases.count(len(rows), 'agent')}, {alerted or 'none'} with an open alert.{left_out}"
