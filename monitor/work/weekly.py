"""The weekly email: what the overview says of each agent, and what changed since the last one."""

from collections.abc import Iterator, Mapping
from datetime import UTC, datetime, timedelta
from typing import Any

from django.db.models import Q
from django.urls import reverse

from monitor.core.current_project import in_project
from monitor.core.links import absolute, agent_url
from monitor.db import storage
from monitor.decisions.permits import Autonomy
from monitor.decisions.standing import AgentRows, Row, Trust, add_figures, read_agents
from monitor.models.alerts import Alert, Severity, State
from monitor.models.channels import Channel, ChannelKind, Topic
from monitor.models.ledger import Agent
from monitor.models.visibility import visible, visible_segments
from monitor.notifications import agent_filter, outbox
from monitor.notifications.messages import Message
from monitor.reporting import phrases

WEEK = timedelta(days=7)
FIRST_SEND_TIME = datetime(2024, 1, 1, 7, tzinfo=UTC)
LISTED_AGENTS = 100
LISTED_CHANGES = 10


@in_project(None)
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
    watched = visible(Agent.objects).filter(synthetic=False, archived_at=None)
    if channel.agent:
        watched = watched.filter(name__in=agent_filter.matches(channel, agent_filter.watched_agents()).names)
    alerts = visible(Alert.objects).filter(
        Q(state=State.OPEN, segment__retired=False) | Q(resolved_at__gte=since), segment__agent__in=watched
    )
    by_agent: dict[str, list[Alert]] = {}
    for alert in alerts.exclude(severity=Severity.NOTICE).select_related("segment__agent").defer("evidence"):
        by_agent.setdefault(alert.segment.agent.name, []).append(alert)

    listed = visible_segments().filter(agent__in=watched)
    agents = [each for each in read_agents(listed, now) if each.head.claims is not None]
    add_figures([each.head for each in agents])
    is_new = set(watched.filter(created_at__gte=since).values_list("name", flat=True))
    rows, verdicts = [], {}
    for each in agents:
        head, name = each.head, each.head.agent_name
        verdicts[name] = {"headline": head.headline, "resolved": head.resolved}
        before, own = channel.summarised_verdicts.get(name), by_agent.get(name, [])
        changes = _verdict_changes(head, before) if before else ["New this week."] * (name in is_new)
        rows.append(_row(each, own, changes + _alert_changes(own, since)))
    message = Message(
        type="summary.weekly",
        at=outbox.timestamp(now),
        title=f"Weekly summary, {now:%Y-%m-%d}",
        summary=_overall(rows),
        path=reverse("overview"),
        agents=rows[:LISTED_AGENTS],
    )
    return message, verdicts


def _row(agent: AgentRows, alerts: list[Alert], changes: list[str]) -> dict[str, Any]:
    head, more = agent.head, len(changes) - LISTED_CHANGES
    verdict = "Nothing recent" if head.is_silent and head.tone == "muted" else head.headline
    return {
        "name": head.agent_name,
        "url": absolute(agent_url("agent", head.agent_name)),
        "headline": f"{verdict} (needs you now)" if agent.worst.trust == Trust.URGENT else verdict,
        "summary": head.lately.summary if head.lately else head.figures["summary"],
        "facts": [*_autonomy_sentences(head.autonomy), *_evidence_sentences(head)],
        "open_alerts": sum(alert.is_open for alert in alerts),
        "changes": changes[:LISTED_CHANGES] + [f"And {more:,} more."] * (more > 0),
    }


def _autonomy_sentences(alone: Autonomy | None) -> Iterator[str]:
    if alone is None:
        return
    share = f"{phrases.format_rate(alone.share)} of its latest cases" if alone.share.n else "yes"
    yield f"Answers alone: {share if alone.answering else 'no'}, {alone.answer_terms}."
    if (one := alone.riskiest) and one.error:
        yield f"Wrong: {phrases.format_rate(one.error)}, {alone.error_terms}."
    terms = filter(None, ["yes" if alone.merging else "no", alone.merge_terms])
    yield f"Merges alone: {', '.join(terms)}."


def _evidence_sentences(head: Row) -> Iterator[str]:
    checked_at = head.recent.checked_at
    yield f"Last checked: {checked_at:%Y-%m-%d}." if checked_at else "Last checked: never."
    if direction := " ".join(head.direction).strip():
        yield f"Trend: {direction}."


def _verdict_changes(head: Row, before: Mapping[str, Any]) -> list[str]:
    changes = []
    if before["headline"] != head.headline:
        changes.append(f"Its verdict was: {before['headline']}.")
    if (new := (head.resolved or 0) - before["resolved"]) > 0:
        changes.append(f"{phrases.count(new, 'new outcome')}.")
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
