"""Ranks agents and classes by how far to trust them, and picks advice. Reads snapshots, never claims."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from enum import StrEnum
from functools import cached_property
from typing import Any, Literal

from django.db.models import Case, Exists, OuterRef, QuerySet, When
from django.db.models.functions import Coalesce

from monitor.alerts.queries import concerns, drift_onsets
from monitor.claims.freshness import TOLERATED_LAG
from monitor.decisions.troubles import Trouble, agents_alerts, version_troubles, with_threshold_status
from monitor.models.alerts import Alert, Kind, Severity
from monitor.models.calls import Call
from monitor.models.ledger import Segment
from monitor.models.snapshots import Snapshot
from monitor.reporting.figures import read_rate
from monitor.reporting.shape import Report
from monitor.stats.rates import Rate


class Trust(StrEnum):
    """The overview's groups, worst first. The values are those of its `show` parameter."""

    URGENT = "urgent"
    DOUBTFUL = "doubtful"
    UNKNOWN = "unknown"
    CALIBRATED = "calibrated"


# Verdicts of ordering and of level, worst first. A fault in the ordering outranks any in the level.
FAULTS = ("inverted", "suspected", "flat", "overconfident", "uneven", "underconfident")
_TRUST_ORDER = {trust: place for place, trust in enumerate(Trust)}
# The parts of a report that a row shows.
ROW_FIGURES = ("headline", "bins", "hold_rate", "hold_rate_ci", "mean_confidence", "sample", "selective")


def tone_of(ordering: str | None, level: str | None, selective: bool = False) -> str:
    """Return the colour of a badge for these verdicts, as a CSS class."""
    if ordering == "inverted" and not selective:
        return "bad"
    if ordering in FAULTS or level in FAULTS:
        return "caution"
    return "good" if level == "calibrated" else "muted"


@dataclass
class Row:
    """One segment in a list. The fields from `claims` to `gap` are None until its first snapshot.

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
    figures: dict[str, Any] = field(default_factory=dict)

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
    def tone(self) -> str:
        """The colour of the verdict's badge. It is never green if out of date, or over a troubled version."""
        tone = tone_of(self.ordering, self.level, bool(self.figures.get("selective")))
        in_doubt = self.failure or self.overdue or self.has_troubled_version
        return "muted" if tone == "good" and in_doubt else tone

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
        return Trust.CALIBRATED if self.tone == "good" else Trust.UNKNOWN

    @cached_property
    def rank(self) -> tuple[int, int, int, float, str, str]:
        """The sort key that puts the worst first."""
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
        """The row that the agent is ranked by. Classes with too few outcomes are ignored."""
        judged = [row for row in self.classes if row.trust != Trust.UNKNOWN]
        return min([self.head, *judged], key=lambda row: row.rank)


Advice = Literal[
    "sample_first",
    "find_the_change",
    "do_not_tune",
    "check_confident_claims",
    "read_each_class",
    "start_with_class",
    "handle_alert",
    "open_uneven_class",
    "need_outcomes",
    "choose_budget",
    "use_earned",
]


@dataclass(frozen=True)
class Standing:
    """A segment's verdicts, open alerts and advice.

    Attributes:
        row: The segment's own verdicts and alerts.
        classes: For an agent with several classes, each one's row, worst first.
        alerts: The open alerts that concern it, worst first, each with the row that it is open on.
        failing: The rows among those whose refresh is failing.
        drift_onset: When the latest drift began, whether or not its warning is still open.
        advice: What to do next. None until there is a report.
        threshold_troubles: The rows whose threshold has lapsed, is lost, is borrowed or is going unchecked.
    """

    row: Row
    classes: list[Row]
    alerts: list[tuple[Row, Alert]]
    failing: list[Row]
    drift_onset: datetime | None
    advice: Advice | None = None
    threshold_troubles: Sequence[Row] = ()

    @property
    def has_troubled_version(self) -> bool:
        return any(row.has_troubled_version for row in [self.row, *self.threshold_troubles])


def standing_of(
    segment: Segment, report: Report | None, now: datetime, *, filtered: bool = False
) -> Standing:
    """Return a segment's standing, with advice on `report`. Drift does not apply to a `filtered` one."""
    rows = read_rows(
        Segment.with_versions.filter(agent=segment.agent_id, agent_version=segment.agent_version), now
    )
    own = next(row for row in rows if row.id == segment.pk)
    covered = rows if segment.is_whole else [own]
    classes = [row for row in covered if row.class_name is not None]
    # What is open on the agent's aggregate, such as a no-data alert, concerns each class too.
    concerned = [row for row in rows if segment.is_whole or row is own or row.class_name is None]
    alerts = sorted(((row, one) for row in concerned for one in row.alerts), key=lambda pair: -pair[1].rank)
    # Drift is judged for each class, so an agent has it only through an only class.
    only = classes[0] if len(classes) == 1 and not filtered else None
    standing = Standing(
        row=own,
        classes=classes if len(classes) > 1 else [],
        alerts=alerts,
        failing=[row for row in covered if row.failure],
        threshold_troubles=[row for row in covered if row.threshold_status],
        drift_onset=max(drift_onsets(segment).values(), default=None) if only else None,
    )
    return replace(standing, advice=_advice(standing, report)) if report else standing


def _advice(standing: Standing, report: Report) -> Advice:
    ordering, level = report["ordering"]["verdict"], report["level"]["verdict"]
    warnings = [alert.kind for _, alert in standing.alerts if alert.severity != Severity.NOTICE]
    is_confirmed = any(one.severity != Severity.NOTICE and not one.selective for _, one in standing.alerts)
    if not is_confirmed and (report.get("selective") or any(one.selective for _, one in standing.alerts)):
        return "sample_first"
    if standing.drift_onset and Kind.DRIFT in warnings:
        return "find_the_change"
    if ordering in ("inverted", "flat"):
        return "do_not_tune"
    if ordering == "suspected":
        return "check_confident_claims"
    if ordering == "class_mix":
        return "read_each_class"
    if standing.alerts:
        return "start_with_class" if standing.alerts[0][0] in standing.classes else "handle_alert"
    if "uneven_class" in report["level"]:
        return "open_uneven_class"
    if level == "insufficient":
        return "need_outcomes"
    return "choose_budget" if level == "calibrated" else "use_earned"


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
    for first_claim_at, *values in columns:
        place, stale_since, version = (values[1], values[2]), values[4], values[-2]
        own = alerts_by_class.get(place, [])
        if own:
            segment = Segment(class_name=place[1], agent_version=version, first_claim_at=first_claim_at)
            own = [alert for alert in own if concerns(alert, segment)]
        overdue = stale_since is not None and now - stale_since > TOLERATED_LAG
        fields: tuple[Any, ...] = (*values, own, overdue, troubles.get(place, ()) if version is None else ())
        rows.append(Row(*fields))
    return sorted(rows, key=lambda row: row.rank)


def add_figures(rows: Sequence[Row]) -> None:
    """Fill in each row's `figures` from its stored report."""
    by_id = {row.id: row for row in rows}
    parts = [f"report__{name}" for name in ROW_FIGURES]
    for segment_id, *figures in Snapshot.objects.filter(segment__in=by_id).values_list("segment", *parts):
        by_id[segment_id].figures = dict(zip(ROW_FIGURES, figures, strict=True))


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
            agents.append(AgentRows(aggregate, classes[name]))
    return sorted(agents, key=lambda agent: agent.worst.rank)
