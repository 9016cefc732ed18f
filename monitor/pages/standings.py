"""How each agent and class stands, worst first. It reads snapshots and open alerts, never claims."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from enum import StrEnum
from functools import cached_property
from typing import Any

from django.db.models import Exists, OuterRef, QuerySet

from monitor.claims.freshness import TOLERATED_LAG
from monitor.models.alerts import Alert, Kind, Severity
from monitor.models.calls import Call
from monitor.models.ledger import Segment
from monitor.models.snapshots import Snapshot
from monitor.reporting.figures import read_rate
from monitor.stats.rates import Rate


class Trust(StrEnum):
    """Worst first. The values are the overview's `show` parameter."""

    URGENT = "urgent"
    DOUBTFUL = "doubtful"
    UNKNOWN = "unknown"
    CALIBRATED = "calibrated"


# Verdicts of ordering and of level, worst first. A fault in the ordering outranks any in the level.
FAULTS = ("inverted", "suspected", "flat", "overconfident", "uneven", "underconfident")
_TRUST_ORDER = {trust: place for place, trust in enumerate(Trust)}
# The parts of a report that a row shows.
ROW_FIGURES = ("headline", "bins", "hold_rate", "hold_rate_ci", "mean_confidence")


def tone_of(ordering: str | None, level: str | None) -> str:
    if ordering == "inverted":
        return "bad"
    if ordering in FAULTS or level in FAULTS:
        return "caution"
    return "good" if level == "calibrated" else "muted"


@dataclass
class Row:
    """One segment. The fields from `claims` to `gap` are None until its first snapshot."""

    id: int
    agent_name: str
    class_name: str | None
    synthetic: bool
    stale_since: datetime | None
    failure: str
    claims: int | None
    resolved: int | None
    ordering: str | None
    level: str | None
    gap: float | None
    has_calls: bool
    alerts: Sequence[Alert]
    overdue: bool
    figures: dict[str, Any] = field(default_factory=dict)

    @property
    def hold_rate(self) -> Rate:
        return read_rate({**self.figures, "n": self.resolved, "ci": self.figures["hold_rate_ci"]})

    @property
    def tone(self) -> str:
        """Of the verdict alone. An old verdict is no ground for trust."""
        tone = tone_of(self.ordering, self.level)
        return "muted" if tone == "good" and (self.failure or self.overdue) else tone

    @property
    def alert_repeats_verdict(self) -> bool:
        """Whether the worst alert is of an inversion, and the all-time verdict is just as sure of it."""
        if not self.alerts or self.alerts[0].kind != Kind.INVERSION:
            return False
        return self.ordering == ("suspected" if self.alerts[0].severity == Severity.NOTICE else "inverted")

    @cached_property
    def trust(self) -> Trust:
        if self.failure or any(alert.severity != Severity.NOTICE for alert in self.alerts):
            return Trust.URGENT
        if self.alerts or self.tone in ("bad", "caution"):
            return Trust.DOUBTFUL
        return Trust.CALIBRATED if self.tone == "good" else Trust.UNKNOWN

    @cached_property
    def rank(self) -> tuple[int, int, int, float, str, str]:
        fault = next((at for at, name in enumerate(FAULTS) if name in (self.ordering, self.level)), None)
        return (
            _TRUST_ORDER[self.trust],
            -max((alert.rank for alert in self.alerts), default=0),
            len(FAULTS) if fault is None else fault,
            # Rounded, and only among faults, so that rows do not swap places on every refresh.
            0 if fault is None else -round(abs(self.gap or 0), 2),
            self.agent_name.casefold(),
            (self.class_name or "").casefold(),
        )

    def matches(self, words: Iterable[str]) -> bool:
        names = f"{self.agent_name} {self.class_name or ''}".casefold()
        return all(word in names for word in words)


@dataclass
class AgentRows:
    """An agent's own row, and its classes'. With one class, that class's row stands for the agent."""

    head: Row
    classes: list[Row]
    left_out: int = 0

    @property
    def rows(self) -> list[Row]:
        return [self.head, *self.classes]

    @cached_property
    def worst(self) -> Row:
        """A young class with few outcomes does not make its agent unknown."""
        judged = [row for row in self.classes if row.trust != Trust.UNKNOWN]
        return min([self.head, *judged], key=lambda row: row.rank)


def read_rows(segments: QuerySet[Segment], alerts: dict[int, list[Alert]], now: datetime) -> list[Row]:
    """Worst first, without their figures: parsing a report is left for the rows that are shown."""
    columns = segments.values_list(
        "pk",
        "agent__name",
        "class_name",
        "agent__synthetic",
        "stale_since",
        "failure",
        "snapshot__claims",
        "snapshot__resolved",
        "snapshot__ordering_verdict",
        "snapshot__level_verdict",
        "snapshot__gap",
        Exists(Call.objects.filter(agent=OuterRef("agent"))),
    )
    rows = []
    for values in columns:
        stale_since = values[4]
        overdue = stale_since is not None and now - stale_since > TOLERATED_LAG
        fields: tuple[Any, ...] = (*values, alerts.get(values[0], ()), overdue)
        rows.append(Row(*fields))
    return sorted(rows, key=lambda row: row.rank)


def add_figures(rows: Sequence[Row]) -> None:
    by_id = {row.id: row for row in rows}
    parts = [f"report__{name}" for name in ROW_FIGURES]
    for segment_id, *figures in Snapshot.objects.filter(segment__in=by_id).values_list("segment", *parts):
        by_id[segment_id].figures = dict(zip(ROW_FIGURES, figures, strict=True))


def by_agent(rows: Iterable[Row]) -> list[AgentRows]:
    wholes: dict[str, Row] = {}
    classes: dict[str, list[Row]] = defaultdict(list)
    for row in rows:
        if row.class_name is None:
            wholes[row.agent_name] = row
        else:
            classes[row.agent_name].append(row)
    agents = []
    for name, whole in wholes.items():
        if len(classes[name]) == 1 and not whole.failure:
            [only] = classes[name]
            # An alert of no data hangs on the whole.
            alerts = sorted([*only.alerts, *whole.alerts], key=lambda alert: -alert.rank)
            agents.append(AgentRows(replace(only, alerts=alerts), []))
        else:
            agents.append(AgentRows(whole, classes[name]))
    return sorted(agents, key=lambda agent: agent.worst.rank)
