"""Decides when an inversion alert opens, rises and ends, for one class or for pooled classes.

Two tests can find one: the live detector, which is quick to see a recent collapse, and the ordering test over
the whole window.
"""

from dataclasses import replace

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
from monitor.stats import inversion
from monitor.stats.contrasts import Contrast
from monitor.stats.ordering import Ordering, judge_ordering, may_fall
from monitor.stats.series import Series

P_TO_CLEAR = 0.30
# Ten times the p that confirms an inversion.
P_TO_RETRACT = 0.02
RECENT = 1_000


def review(window: Window, current: Finding | None, fleet_size: FleetSize) -> list[Step]:
    """Return the steps that bring one class's alert up to date. `current` is its open alert's finding."""
    live, found = _run_tests(window, fleet_size)
    if len(window.after(window.now)):
        # Sound claims that are dated ahead come last in the window, and must not dilute today's.
        _, so_far = _run_tests(window.before(window.now + 1), fleet_size)
        found = so_far if so_far and (found is None or so_far.finding.outranks(found.finding)) else found

    ended: End | Past | None = None
    if current and current.severity == "notice":
        ended = _end_notice(window, current, found)
    elif current:
        ended = _end_warning(window, current, found)
    elif found:
        ended = _past_episode(window, live, fleet_size) or _close_if_unused(window, found)
    if ended:
        end = ended.end if isinstance(ended, Past) else ended
        return [ended, *review(window.restarted(end), None, fleet_size)]
    return _open_or_update(window, current, found)


def review_pooled(window: Window, current: Finding | None) -> list[Step]:
    """As `review`, with the ordering test alone: a mix of classes would fool the live detector."""
    found = _find_by_ordering_test(window, evidence=None)
    if current and (end := _end_notice(window, current, found)):
        if current.severity == "notice" or end.ending == "retracted" or not len(window.series):
            return [end]
        # The claims whose time has come must show the end too, and the restart follows the last of them.
        due = window.before(window.now + 1)
        if current.basis.last <= window.now and len(due.series) and _end_notice(due, current, found):
            return [End(end.ending, window.restart_after(due.series.time[-1]))]
    return _open_or_update(window, current, found)


def locate(finding: Finding, window: Series) -> tuple[Series, Contrast]:
    """Return the claims since the inversion began, and the comparison that a report on them would name."""
    assert finding.contrast, "a finding is a drift or an inversion"
    is_live = (finding.evidence or 0) >= EVIDENCE_TO_WARN
    series = window[inversion.onset(window, finding.contrast) :] if is_live else window
    ordering = judge_ordering(series)
    return series, ordering.contrast if ordering.falls and ordering.contrast else finding.contrast


def _run_tests(window: Window, fleet_size: FleetSize) -> tuple[inversion.Inversion, Raise | None]:
    live = inversion.detect(window.series, window.skipped)
    if found := _find_by_live_detector(window, live, fleet_size):
        return live, replace(found, finding=replace(found.finding, p=judge_ordering(found.series).p))
    return live, _find_by_ordering_test(window, live.evidence)


def _find_by_live_detector(window: Window, live: inversion.Inversion, fleet_size: FleetSize) -> Raise | None:
    if live.evidence < EVIDENCE_TO_WARN or live.contrast is None:
        return None
    judged = window.series[-inversion.WINDOW :]
    if not all(map(len, live.contrast.sides(judged))):
        return None
    level = severity_of(live.evidence, fleet_size)
    return Raise(Finding(level, window.basis_of(judged), live.evidence, None, live.contrast), judged)


def _find_by_ordering_test(window: Window, evidence: float | None) -> Raise | None:
    judged = window.series[-inversion.WINDOW :]
    if not (may_fall(judged) and (ordering := judge_ordering(judged)).falls):
        return None
    inverted, basis = ordering.verdict == "inverted", window.basis_of(judged)
    return Raise(
        Finding("warning" if inverted else "notice", basis, evidence, ordering.p, ordering.contrast), judged
    )


def _open_or_update(window: Window, current: Finding | None, found: Raise | None) -> list[Step]:
    """Return the step for a finding. A notice follows new figures; a warning keeps those that were sent."""
    if found is None or _find_disuse_time(window, found.finding) is not None:
        return []
    follows = current is not None and current.severity == "notice" and current != found.finding
    return [found] if current is None or follows or found.finding.outranks(current) else []


def _end_notice(window: Window, current: Finding, found: Raise | None) -> End | None:
    if found is None and _is_clear(judge_ordering(window.series[-inversion.WINDOW :])):
        revised = window.revised(current.basis)
        return End("retracted" if revised is not None and _is_clear(judge_ordering(revised)) else "recovered")
    return None if _find_disuse_time(window, current) is None else End("no_recent_data")


def _end_warning(window: Window, current: Finding, found: Raise | None) -> End | None:
    if found is None or found.finding.severity == "notice":
        revised = window.revised(current.basis)
        if revised is not None and _has_lost_its_evidence(revised):
            return End("retracted")
    if restart_at := _recovery_time(window, current):
        return End("recovered", restart_at)
    restart_at = _find_disuse_time(window, current)
    return None if restart_at is None else End("no_recent_data", restart_at)


def _past_episode(window: Window, live: inversion.Inversion, fleet_size: FleetSize) -> Past | None:
    """Return the warning that would have opened and resolved by now, had the claims arrived live."""
    crossings = np.flatnonzero(live.history >= EVIDENCE_TO_WARN)
    if not len(crossings):
        return None
    unfinished_block = (window.skipped + len(window.series)) % inversion.BLOCK
    later = unfinished_block + (len(live.history) - 1 - int(crossings[0])) * inversion.BLOCK
    then = Window(window.series[: len(window.series) - later], window.skipped)
    start = _find_by_live_detector(then, inversion.detect(then.series, then.skipped), fleet_size)
    if start and (restart_at := _recovery_time(window, start.finding)):
        return Past(start, End("recovered", restart_at))
    return None


def _close_if_unused(window: Window, found: Raise) -> Past | None:
    """Return a finding as already closed, if one of its sides has fallen out of use."""
    restart_at = _find_disuse_time(window, found.finding)
    if restart_at is None or found.finding.severity == "notice":
        return None
    return Past(found, End("no_recent_data", restart_at))


def _recovery_time(window: Window, finding: Finding) -> int | None:
    """Return when the contrast recovered, if it is recovered now. Later claims are judged afresh."""
    since_alert, contrast = window.after(finding.basis.last), finding.contrast
    if contrast is None:
        return None
    recovered = inversion.recovery(since_alert, contrast) | inversion.unbroken_run(since_alert, contrast)
    if not recovered[-1:].any():
        return None
    return window.restart_after(since_alert.time[(int(np.argmax(recovered)) + 1) * inversion.BLOCK - 1])


def _find_disuse_time(window: Window, finding: Finding) -> int | None:
    """If a side has no claim among the last RECENT, return the time at which that became so."""
    series = window.series
    if finding.contrast is None or len(series) < RECENT:
        return None
    sides = finding.contrast.sides(series)
    last_use = min(int(side.time[-1]) if len(side) else int(series.time[0]) - 1 for side in sides)
    later = series.time[series.time > last_use]
    return window.restart_after(later[RECENT - 1]) if len(later) >= RECENT else None


def _is_clear(ordering: Ordering) -> bool:
    return ordering.p is None or ordering.p > P_TO_CLEAR or ordering.verdict == "class_mix"


def _has_lost_its_evidence(revised: Series) -> bool:
    p = judge_ordering(revised[-inversion.WINDOW :]).p
    return (p is None or p > P_TO_RETRACT) and inversion.detect(revised).evidence < EVIDENCE_TO_RETRACT
