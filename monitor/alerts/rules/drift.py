"""Decides when a drift alert opens, rises and ends."""

import numpy as np

from monitor.alerts.rules.steps import (
    EVIDENCE_TO_RETRACT,
    EVIDENCE_TO_WARN,
    End,
    Finding,
    FleetSize,
    Past,
    Raise,
    Step,
    Window,
    severity_of,
)
from monitor.reporting.history import SAME_GAP
from monitor.stats import drift
from monitor.stats.contrasts import running_totals

RECOVERY_OUTCOMES = 500


def review(window: Window, current: Finding | None, fleet_size: FleetSize) -> list[Step]:
    """Return the steps that bring one class's alert up to date. `current` is its open alert's finding.

    The baseline absorbs a drift in time, so the evidence is read at its peak and not only as it is now.
    """
    live = drift.detect(window.series)
    if current:
        if (live is None or live.peak < EVIDENCE_TO_RETRACT) and window.revised(current.basis) is not None:
            return [End("retracted")]
        if end := _recovery(window, current):
            return [end, *review(window.restarted(end), None, fleet_size)]
    if live is None or live.peak < EVIDENCE_TO_WARN:
        return []
    if current is None and (past := _past_episode(window, live, fleet_size)):
        return [past, *review(window.restarted(past.end), None, fleet_size)]

    found = _finding(window, live.peak, fleet_size, at_peak=True)
    if found.finding.severity == "notice" and live.evidence >= EVIDENCE_TO_WARN:
        # An improvement at the peak must not hide a turn for the worse since.
        latest = _finding(window, live.evidence, fleet_size, at_peak=False)
        found = latest if latest.finding.outranks(found.finding) else found
    return [found] if current is None or found.finding.outranks(current) else []


def _finding(window: Window, evidence: float, fleet_size: FleetSize, *, at_peak: bool) -> Raise:
    change = drift.locate(window.series, at_peak)
    series = window.series[-(change.before.n + change.since.n) :]
    level = severity_of(evidence, fleet_size) if change.worse else "notice"
    return Raise(Finding(level, window.basis_of(series), evidence, change=change), series)


def _past_episode(window: Window, live: drift.Drift, fleet_size: FleetSize) -> Past | None:
    """Return the alert that would have opened and resolved by now, had the claims arrived live."""
    crossing = int(np.argmax(live.history >= EVIDENCE_TO_WARN))
    crossed_at = window.series.time[crossing - len(live.history)]
    then = Window(window.series[window.series.time <= crossed_at])
    start = _finding(then, float(live.history[crossing]), fleet_size, at_peak=False)
    end = _recovery(window, start.finding)
    return Past(start, end) if end else None


def _recovery(window: Window, finding: Finding) -> End | None:
    """End the alert if the latest outcomes are back near the old gap. The baseline restarts from there."""
    since_alert = window.after(finding.basis.last)
    if finding.change is None or len(since_alert) < RECOVERY_OUTCOMES:
        return None
    totals = running_totals(since_alert.confidence - since_alert.outcome)
    rolling_gap = (totals[RECOVERY_OUTCOMES:] - totals[:-RECOVERY_OUTCOMES]) / RECOVERY_OUTCOMES
    back = np.abs(rolling_gap) <= abs(finding.change.before.value) + SAME_GAP
    if not back[-1]:
        return None
    restart_at = window.restart_after(since_alert.time[int(np.argmax(back)) + RECOVERY_OUTCOMES - 1])
    return End("recovered", restart_at) if restart_at else None
