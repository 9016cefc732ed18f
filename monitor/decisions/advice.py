"""What an agent's page leads with, and what it advises doing next."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Literal

from monitor.alerts.queries import drift_onsets
from monitor.decisions.standing import Row, read_rows
from monitor.models.alerts import Alert, Kind, Severity
from monitor.models.ledger import Segment
from monitor.reporting.shape import Report

Advice = Literal[
    "sample_first",
    "check_again",
    "read_the_latest",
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
    return replace(standing, advice=_advice(standing, report, filtered)) if report else standing


def _advice(standing: Standing, report: Report, filtered: bool) -> Advice:
    warnings = [alert.kind for _, alert in standing.alerts if alert.severity != Severity.NOTICE]
    is_confirmed = any(one.severity != Severity.NOTICE and not one.selective for _, one in standing.alerts)
    if not is_confirmed and (report.get("selective") or any(one.selective for _, one in standing.alerts)):
        return "sample_first"
    if standing.drift_onset and Kind.DRIFT in warnings:
        return "find_the_change"
    row, is_own_record = standing.row, not (filtered or standing.alerts)
    if is_own_record and row.is_silent:
        return "check_again"
    if is_own_record and row.lately and row.lately.headline != report["headline"]:
        return "read_the_latest"
    return _advice_on_verdicts(standing, report)


def _advice_on_verdicts(standing: Standing, report: Report) -> Advice:
    ordering, level = report["ordering"]["verdict"], report["level"]["verdict"]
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
