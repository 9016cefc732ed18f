"""Ranks agents and classes by how far to trust them. Reads snapshots, never claims."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from enum import StrEnum
from functools import cached_property
from typing import Any

from django.db.models import Case, Exists, OuterRef, QuerySet, When
from django.db.models.functions import Coalesce

from monitor.alerts.queries import concerns
from monitor.claims.freshness import TOLERATED_LAG
from monitor.decisions.permits import Autonomy, autonomy_by_place
from monitor.decisions.recent import FAULTS, Lately, Recent, tone_of
from monitor.decisions.troubles import Trouble, agents_alerts, version_troubles, with_threshold_status
from monitor.models.alerts import Alert, Kind, Severity
from monitor.models.calls import Call
from monitor.models.ledger import Segment
from monitor.models.snapshots import Snapshot
from monitor.reporting import phrases
from monitor.reporting.figures import read_rate
from monitor.stats.rates import Rate


class Trust(StrEnum):
    """The overview's groups, worst first. The values are those of its `show` parameter."""

    URGENT = "urgent"
    DOUBTFUL = "doubtful"
    UNKNOWN = "unknown"
    CALIBRATED = "calibrated"


_TRUST_ORDER = {trust: place for place, trust in enumerate(Trust)}
# The parts of a report that a row shows.
ROW_FIGURES = (
    "headline",
    "summary",
    "bins",
    "hold_rate",
    "hold_rate_ci",
    "mean_confidence",
    "sample",
    "selective",
    "level",
)


@dataclass
class Row:
    """One segment in a list. The fields from `claims` to `gap` cover all time, and are None until a snapshot.

    It is ranked and coloured by its latest outcomes, where those have a verdict of their own.

    A pooled row's `alerts` include those of its active versions. Its `version_troubles` are those versions'
    warnings and thresholds, in every class that it covers.
    """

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
    threshold_status: str | None
    version: str | None
    has_versions: bool
    alerts: Sequence[Alert]
    overdue: bool
    version_troubles: Sequence[Trouble]
    recent: Recent
    # Its newest checked claim is too old to vouch for it.
    is_silent: bool
    figures: dict[str, Any] = field(default_factory=dict)
    autonomy: Autonomy | None = None
    # For an agent with several classes, their rows. Drift is judged for each alone.
    class_rows: Sequence["Row"] = ()

    @property
    def lately(self) -> Lately | None:
        return self.recent.lately

    @property
    def verdicts(self) -> tuple[str | None, str | None, float | None]:
        """The ordering, level and gap that it is judged by."""
        source = self.lately or self
        return source.ordering, source.level, source.gap

    @property
    def headline(self) -> str:
        return self.lately.headline if self.lately else str(self.figures["headline"])

    @property
    def has_changed(self) -> bool:
        """Whether its latest outcomes have another verdict than all of them together."""
        return bool(self.lately and self.lately.headline != self.figures["headline"])

    @property
    def drift(self) -> str:
        is_over = self.recent.drift == "worse" and self.recent.drift_is_over and not self.alerts
        return "stable" if is_over else self.recent.drift

    @property
    def direction(self) -> tuple[str, str]:
        """Which way its calibration is moving, and since when or where."""
        rows = self.class_rows or [self]
        for verdict in ("worse", "better"):
            moved = [row for row in rows if row.drift == verdict]
            if moved and self.class_rows:
                return verdict, f"in {phrases.count(len(moved), 'class', 'classes')}"
            if moved and self.recent.drift_onset:
                onset = datetime.fromisoformat(self.recent.drift_onset)
                return verdict, f"since {onset.day} {onset:%b %Y}"
        is_steady = not self.is_silent and any(row.drift == "stable" for row in rows)
        return "steady" * is_steady, ""

    @property
    def trouble(self) -> Trouble | None:
        """What is wrong with its own threshold."""
        status = self.threshold_status
        return Trouble(self.agent_name, self.class_name, self.version, status) if status else None

    @property
    def unlisted_troubles(self) -> list[Trouble]:
        """Its versions' troubles, less those that `alerts` has."""
        return [one for one in self.version_troubles if one.alert not in self.alerts]

    @property
    def has_troubled_version(self) -> bool:
        return bool(self.version_troubles or (self.version is not None and self.threshold_status))

    @property
    def hold_rate(self) -> Rate:
        return read_rate({**self.figures, "n": self.resolved, "ci": self.figures["hold_rate_ci"]})

    @property
    def latest_hold_rate(self) -> Rate:
        return self.lately.held if self.lately else self.hold_rate

    @property
    def tone(self) -> str:
        """The colour of the verdict's badge. Calibrated has none if out of date, or if a version ails."""
        tone = self.lately.tone if self.lately else self._tone_of_all_time
        in_doubt = self.failure or self.overdue or self.has_troubled_version or self.is_silent
        return "muted" if tone == "info" and in_doubt else tone

    @property
    def all_time_tone(self) -> str:
        return "muted" if self._tone_of_all_time == "info" != self.tone else self._tone_of_all_time

    @property
    def _tone_of_all_time(self) -> str:
        return tone_of(self.ordering, self.level, bool(self.figures.get("selective")))

    @property
    def is_selective(self) -> bool:
        return bool(self.figures.get("selective")) or any(alert.selective for alert in self.alerts)

    @property
    def alert_repeats_verdict(self) -> bool:
        """Whether the worst alert is an inversion, and the all-time verdict says the same."""
        if not self.alerts or self.alerts[0].kind != Kind.INVERSION:
            return False
        return self.ordering == ("suspected" if self.alerts[0].severity == Severity.NOTICE else "inverted")

    @cached_property
    def trust(self) -> Trust:
        is_warned = any(alert.severity != Severity.NOTICE for alert in self.alerts)
        troubles = list(filter(None, [self.trouble, *self.version_troubles]))
        if self.failure or is_warned or any(one.is_urgent for one in troubles):
            return Trust.URGENT
        if self.alerts or troubles or self.tone in ("bad", "caution"):
            return Trust.DOUBTFUL
        return Trust.CALIBRATED if self.tone == "info" else Trust.UNKNOWN

    @cached_property
    def rank(self) -> tuple[int, int, int, float, str, str]:
        """The sort key that puts the worst first."""
        ordering, level, gap = self.verdicts
        fault = next((at for at, name in enumerate(FAULTS) if name in (ordering, level)), None)
        return (
            _TRUST_ORDER[self.trust],
            -max((alert.rank for alert in self.alerts), default=0),
            len(FAULTS) if fault is None else fault,
            # Rounded, and only among faults, so that rows do not swap places on every refresh.
            0 if fault is None else -round(abs(gap or 0), 2),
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
        """The row that the agent is ranked by. Classes with too few outcomes are ignored."""
        judged = [row for row in self.classes if row.trust != Trust.UNKNOWN]
        return min([self.head, *judged], key=lambda row: row.rank)


def read_rows(segments: QuerySet[Segment], now: datetime) -> list[Row]:
    """Return a row for each segment, worst first. `add_figures` parses the reports of those shown."""
    alerts = agents_alerts(segments)
    alerts_by_class, troubles = defaultdict(list), defaultdict(list)
    for alert in alerts:
        alerts_by_class[alert.segment.agent.name, alert.segment.class_name].append(alert)
    for trouble in version_troubles(segments, alerts):
        for class_name in {trouble.class_name, None}:
            troubles[trouble.agent_name, class_name].append(trouble)
    columns = with_threshold_status(segments).values_list(
        "first_claim_at",
        "snapshot__recent",
        "pk",
        "agent__name",
        "class_name",
        "agent__synthetic",
        Coalesce("report_stale_since", "stale_since"),
        Case(When(failure="", then="report_failure"), default="failure"),
        "snapshot__claims",
        "snapshot__resolved",
        "snapshot__ordering_verdict",
        "snapshot__level_verdict",
        "snapshot__gap",
        Exists(Call.objects.filter(agent=OuterRef("agent"))),
        "status",
        "agent_version",
        "has_versions",
    )
    rows = []
    for first_claim_at, stored, *values in columns:
        place, stale_since, version = (values[1], values[2]), values[4], values[-2]
        own = alerts_by_class.get(place, [])
        if own:
            segment = Segment(class_name=place[1], agent_version=version, first_claim_at=first_claim_at)
            own = [alert for alert in own if concerns(alert, segment)]
        overdue = stale_since is not None and now - stale_since > TOLERATED_LAG
        recent = Recent.from_json(stored or {})
        own_troubles = troubles.get(place, ()) if version is None else ()
        fields: tuple[Any, ...] = (*values, own, overdue, own_troubles, recent, recent.is_too_old(now))
        rows.append(Row(*fields))
    return sorted(rows, key=lambda row: row.rank)


def add_figures(rows: Sequence[Row]) -> None:
    """Fill in each row's `figures` from its stored report."""
    by_id = {row.id: row for row in rows}
    parts = [f"report__{name}" for name in ROW_FIGURES]
    for segment_id, *figures in Snapshot.objects.filter(segment__in=by_id).values_list("segment", *parts):
        by_id[segment_id].figures = dict(zip(ROW_FIGURES, figures, strict=True))


def read_agents(segments: QuerySet[Segment], now: datetime) -> list[AgentRows]:
    """Return the agents of these pooled segments, worst first, with what each row may do alone."""
    rows = read_rows(segments, now)
    autonomy = autonomy_by_place(Segment.with_versions.filter(agent__in=segments.values("agent")), now)
    for row in rows:
        row.autonomy = autonomy.get((row.agent_name, row.class_name))
    return by_agent(rows)


def by_agent(rows: Iterable[Row]) -> list[AgentRows]:
    """Group rows by agent, worst agent first."""
    aggregates: dict[str, Row] = {}
    classes: dict[str, list[Row]] = defaultdict(list)
    for row in rows:
        if row.class_name is None:
            aggregates[row.agent_name] = row
        else:
            classes[row.agent_name].append(row)
    agents = []
    for name, aggregate in aggregates.items():
        if len(classes[name]) == 1 and not aggregate.failure:
            [only] = classes[name]
            # A no-data alert is opened on the agent's aggregate, so show it on this row.
            alerts = sorted([*only.alerts, *aggregate.alerts], key=lambda alert: -alert.rank)
            agents.append(
                AgentRows(replace(only, alerts=alerts, version_troubles=aggregate.version_troubles), [])
            )
        else:
            agents.append(AgentRows(replace(aggregate, class_rows=classes[name]), classes[name]))
    return sorted(agents, key=lambda agent: agent.worst.rank)
