"""Decides when a drift alert opens, rises and ends: for a shift, a drop in some bins, or a slow trend."""

from collections.abc import Sequence
from dataclasses import replace
from math import ceil

import numpy as np

from monitor.alerts.rules.inversion import RECENT
from monitor.alerts.rules.steps import (
    EVER,
    EVIDENCE_TO_RETRACT,
    EVIDENCE_TO_WARN,
    End,
    Ending,
    Finding,
    FleetSize,
    Past,
    Raise,
    Step,
    Window,
    severity_of,
)
from monitor.stats import drift, slide
from monitor.stats.arrays import Flags, Floats
from monitor.stats.contrasts import running_totals
from monitor.stats.drift import SAME_GAP, Change
from monitor.stats.intervals import Z_99
from monitor.stats.level import gap_of
from monitor.stats.series import Series

RECOVERY_OUTCOMES = 500
MIN_RECOVERY_OUTCOMES = 100
# Well under the z that warns, so that a trend which hovers around it keeps one alert open.
Z_TO_RETRACT = 2


def review(
    window: Window, current: Finding | None, fleet_size: FleetSize, drops_from: int | None = None
) -> list[Step]:
    """Return the steps that bring one class's alert up to date. `current` is its open alert's finding.

    A drop among claims made before `drops_from` raises no new warning. See `first_unreported`.
    """
    if current and _was_corrected_away(window, current):
        return [End("retracted"), *review(window, None, fleet_size, drops_from)]
    if current and (end := _ending(window, current)):
        return [end, *review(window.restarted(end), None, fleet_size, drops_from)]
    live = _detect(window, drops_from)
    if current is None and live and (past := _past_episode(window, live, fleet_size, drops_from)):
        return [past, *review(window.restarted(past.end), None, fleet_size, drops_from)]

    found = _find_sudden(window, live, fleet_size) or _find_slow(window)
    if found is None or current is None:
        return [found] if found else []
    return [found] if _rises(window, current, found.finding, fleet_size) else []


def first_unreported(
    inversion: Finding | None, steps: Sequence[Step], restarted_at: int | None
) -> int | None:
    """Return the time from which no inversion warning has reported a class's claims.

    A collapse of the top bins is both an inversion and a drop, and people who know of the first need not be
    paged for the second. `inversion` is the open alert's finding, and `steps` are about to be applied to it.
    """
    for step in steps:
        if isinstance(step, Raise):
            inversion = step.finding
        else:
            end = step.end if isinstance(step, Past) else step
            inversion, restarted_at = None, end.restart_at or restarted_at
    return EVER if inversion and inversion.severity != "notice" else restarted_at


def recovery_outcomes(change: Change) -> int:
    """Return how many outcomes, in the bins that changed, must be back at the old gap."""
    if change.slide:
        return slide.MIN_OUTCOMES
    if not change.from_bin:
        return RECOVERY_OUTCOMES
    # Those bins may get few claims. This puts the dropped level 4 standard errors, of 0.5/√n, from passing.
    beyond = max(change.size - SAME_GAP, SAME_GAP)
    return min(MIN_RECOVERY_OUTCOMES * ceil((2 / beyond) ** 2 / MIN_RECOVERY_OUTCOMES), RECOVERY_OUTCOMES)


def recovery_margin(change: Change) -> float:
    """Return how much further from zero than before the gap may be. A small slide must not pass as it is."""
    return min(SAME_GAP, abs(change.slide.change) / 3) if change.slide else SAME_GAP


def _detect(window: Window, drops_from: int | None = None) -> drift.Drift | None:
    """Run the detectors. A version takes over the evidence of those before it, unless that made an alert."""
    earlier = drift.detect(window.before(window.own_from).series) if window.own_from > -EVER else None
    is_theirs = earlier is not None and earlier.peak >= EVIDENCE_TO_WARN
    return drift.detect(window.series, drops_from, window.own_from if is_theirs else None)


def _is_its_own(window: Window, change: Change, series: Series) -> bool:
    """Whether a version's own claims show a change that was found with earlier ones' in `series`."""
    if window.own_from <= (series.time[0] if change.slide else change.onset):
        return True
    excess = change.excess_gaps(window.after(max(window.own_from, change.onset) - 1))
    # A sudden change has been tested on this version's claims, but a line can slope without them.
    margin = Z_99 * 0.5 / np.sqrt(max(len(excess), 1)) if change.slide else 0
    return bool(len(excess) and excess.mean() >= max(abs(change.size) / 2, margin))


def _find_sudden(window: Window, live: drift.Drift | None, fleet_size: FleetSize) -> Raise | None:
    found = drift.clearest_change(window.series, live, EVIDENCE_TO_WARN) if live else None
    if found is None or not found[0].is_material:
        return None
    change, evidence = found
    series = change.claims_in(window.series)
    if not _is_its_own(window, change, series):
        return None
    level = severity_of(evidence, fleet_size) if change.worse else "notice"
    return Raise(Finding(level, window.basis_of(series), evidence, change=change), series)


def _find_slow(window: Window) -> Raise | None:
    if (change := drift.find_slide(window.series, window.skipped)) is None:
        return None
    series = change.claims_in(window.series)
    if not _is_its_own(window, change, series):
        return None
    # Corrections are noticed only while the whole basis is read, and a full window moves on at once.
    basis = window.basis_of(series[-drift.WINDOW // 2 :])
    return Raise(Finding("warning" if change.worse else "notice", basis, None, change=change), series)


def _rises(window: Window, current: Finding, found: Finding, fleet_size: FleetSize) -> bool:
    if found.outranks(current) and current.severity == "warning" and _has_one_baseline(current):
        # Keener detectors are no news about a drift that was already sent, so an upgrade must not page.
        peak = drift.peak_against_one_baseline(window.series)
        return severity_of(peak, fleet_size) == "critical"
    return found.outranks(current)


def _has_one_baseline(finding: Finding) -> bool:
    return finding.change is not None and finding.change.bin_gaps is None


def _was_corrected_away(window: Window, finding: Finding) -> bool:
    """Whether the finding's claims were changed, and now lack the evidence both up to its time and today."""
    if window.revised(finding.basis) is None:
        return False
    return not any(_has_evidence(each, finding) for each in (window.before(finding.basis.last + 1), window))


def _has_evidence(window: Window, finding: Finding) -> bool:
    """Whether the test that raised `finding` still has enough evidence in `window` to keep it open."""
    if finding.change and finding.change.slide:
        line = slide.fit_slide(window.series, window.skipped)
        return line is not None and line.z * np.sign(finding.change.slide.z) >= Z_TO_RETRACT
    if _has_one_baseline(finding) and drift.peak_against_one_baseline(window.series) >= EVIDENCE_TO_RETRACT:
        return True
    live = _detect(window)
    return live is not None and live.peak >= EVIDENCE_TO_RETRACT


def _past_episode(
    window: Window, live: drift.Drift, fleet_size: FleetSize, drops_from: int | None
) -> Past | None:
    """Return the alert that would have opened and resolved by now, had the claims arrived live."""
    if live.peak < EVIDENCE_TO_WARN:
        return None
    crossing = int(np.argmax(live.history >= EVIDENCE_TO_WARN))
    then = window.before(int(window.series.time[crossing - len(live.history)]) + 1)
    start = _find_sudden(then, _detect(then, drops_from), fleet_size)
    end = _ending(window, start.finding) if start else None
    return Past(start, end) if start and end else None


def _ending(window: Window, finding: Finding) -> End | None:
    """End the alert if its claims have recovered, or are no longer made. The baseline restarts from there."""
    if (change := finding.change) is None:
        return None
    since_alert = window.after(finding.basis.last)
    covered = change.covers(since_alert)
    ending: Ending = "recovered"
    ended_at, others = _recovery_time(since_alert[covered], change), since_alert[~covered]
    if ended_at is None:
        ending, unused = (
            "no_recent_data",
            since_alert.time[int(np.flatnonzero(covered).max(initial=-1)) + 1 :],
        )
        ended_at = int(unused[RECENT - 1]) if len(unused) >= RECENT else None
    if ended_at is None or _is_worse(others[-RECOVERY_OUTCOMES:], change):
        return None
    return End(ending, restart_at) if (restart_at := window.restart_after(ended_at)) else None


def _recovery_time(claims: Series, change: Change) -> int | None:
    """Return when `claims` were first back at the old gap, if the latest are, or all since then are."""
    n = recovery_outcomes(change)
    if len(claims) < n:
        return None
    gaps = running_totals(claims.confidence - claims.outcome)
    earlier = running_totals(change.earlier_gaps(claims))

    def is_back(gap: Floats, before: Floats) -> Flags:
        # After a drop, holding more often than stated is no reason to wait.
        return (gap if change.from_bin else np.abs(gap)) <= np.abs(before) + recovery_margin(change)

    back = is_back((gaps[n:] - gaps[:-n]) / n, (earlier[n:] - earlier[:-n]) / n)
    first = int(np.argmax(back))
    rest = len(claims) - first
    stayed_back = is_back((gaps[-1] - gaps[first]) / rest, (earlier[-1] - earlier[first]) / rest)
    return int(claims.time[first + n - 1]) if back[-1] or (back[first] and stayed_back) else None


def _is_worse(others: Series, change: Change) -> bool:
    """Whether claims outside the bins that dropped have clearly drifted too. A restart would hide that."""
    if not len(others):
        return False
    low, high = gap_of(replace(others, weight=None), Z_99).ci
    return bool(max(low, -high) > abs(change.earlier_gaps(others).mean()) + SAME_GAP)
