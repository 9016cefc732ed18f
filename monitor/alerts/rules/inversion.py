"""The life of an inversion alert, for one class or for an agent's classes pooled."""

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
    level_of,
)
from monitor.stats import inversion
from monitor.stats.contrasts import Contrast
from monitor.stats.ordering import Ordering, judge_ordering
from monitor.stats.series import Series

P_TO_CLEAR = 0.30
# Ten times the p that confirms an inversion.
P_TO_RETRACT = 0.02
RECENT = 1_000


def review(window: Window, standing: Finding | None, fleet_size: FleetSize) -> list[Step]:
    """The steps that bring one class's alert up to date. `standing` is its open alert's finding."""
    judged = window.series[-inversion.WINDOW :]
    ordering, live = judge_ordering(judged), inversion.detect(window.series, window.skipped)
    found = _by_evidence(window, live, fleet_size, ordering) or _by_verdict(window, ordering, live.evidence)

    ended: End | Past | None = None
    if standing and standing.severity == "notice":
        ended = _notice_ending(window, standing, ordering, found)
    elif standing:
        ended = _warning_ending(window, standing, found)
    elif found:
        ended = _past_episode(window, live, fleet_size) or _abandoned(window, found)
    if ended:
        end = ended.end if isinstance(ended, Past) else ended
        return [ended, *review(window.restarted(end), None, fleet_size)]
    return _raised(window, standing, found)


def review_pooled(window: Window, standing: Finding | None) -> list[Step]:
    """The live detector would be fooled by the mix of classes, so only the verdict speaks here."""
    ordering = judge_ordering(window.series[-inversion.WINDOW :])
    found = _by_verdict(window, ordering, evidence=None)
    if standing and (end := _notice_ending(window, standing, ordering, found)):
        restarts = standing.severity != "notice" and end.ending != "retracted" and len(window.series)
        return [End(end.ending, int(window.series.time[-1]) + 1 if restarts else None)]
    return _raised(window, standing, found)


def _by_evidence(
    window: Window, live: inversion.Inversion, fleet_size: FleetSize, ordering: Ordering | None = None
) -> Raise | None:
    if live.evidence < EVIDENCE_TO_WARN or live.contrast is None:
        return None
    judged = window.series[-inversion.WINDOW :]
    if not all(map(len, live.contrast.sides(judged))):
        return None
    level, p = level_of(live.evidence, fleet_size), ordering.p if ordering else None
    return Raise(Finding(level, window.basis_of(judged), live.evidence, p, live.contrast), judged)


def _by_verdict(window: Window, ordering: Ordering, evidence: float | None) -> Raise | None:
    if not ordering.falls:
        return None
    judged, inverted = window.series[-inversion.WINDOW :], ordering.verdict == "inverted"
    basis = window.basis_of(judged)
    return Raise(
        Finding("warning" if inverted else "notice", basis, evidence, ordering.p, ordering.contrast), judged
    )


def _raised(window: Window, standing: Finding | None, found: Raise | None) -> list[Step]:
    """A notice follows its figures as they grow. A warning keeps those that people were sent."""
    if found is None or _unused_since(window.series, found.finding) is not None:
        return []
    follows = standing is not None and standing.severity == "notice" and standing != found.finding
    return [found] if standing is None or follows or found.finding.outranks(standing) else []


def _notice_ending(window: Window, standing: Finding, ordering: Ordering, found: Raise | None) -> End | None:
    if found is None and _is_clear(ordering):
        revised = window.revised(standing.basis)
        return End("retracted" if revised is not None and _is_clear(judge_ordering(revised)) else "recovered")
    return None if _unused_since(window.series, standing) is None else End("no_recent_data")


def _warning_ending(window: Window, standing: Finding, found: Raise | None) -> End | None:
    if found is None or found.finding.severity == "notice":
        revised = window.revised(standing.basis)
        if revised is not None and _has_lost_its_evidence(revised):
            return End("retracted")
    if restart_at := _recovery(window.after(standing.basis.last), standing.contrast):
        return End("recovered", restart_at)
    restart_at = _unused_since(window.series, standing)
    return None if restart_at is None else End("no_recent_data", restart_at)


def _past_episode(window: Window, live: inversion.Inversion, fleet_size: FleetSize) -> Past | None:
    """Had someone been watching, would a warning have opened and resolved by now?"""
    crossings = np.flatnonzero(live.history >= EVIDENCE_TO_WARN)
    if not len(crossings):
        return None
    unfinished_block = (window.skipped + len(window.series)) % inversion.BLOCK
    later = unfinished_block + (len(live.history) - 1 - int(crossings[0])) * inversion.BLOCK
    then = Window(window.series[: len(window.series) - later], window.skipped)
    start = _by_evidence(then, inversion.detect(then.series, then.skipped), fleet_size)
    if start and (restart_at := _recovery(window.after(start.finding.basis.last), start.finding.contrast)):
        return Past(start, End("recovered", restart_at))
    return None


def _abandoned(window: Window, found: Raise) -> Past | None:
    restart_at = _unused_since(window.series, found.finding)
    if restart_at is None or found.finding.severity == "notice":
        return None
    return Past(found, End("no_recent_data", restart_at))


def _recovery(since_alert: Series, contrast: Contrast | None) -> int | None:
    """When the contrast recovered, if it stands recovered now. What came after is judged afresh."""
    if contrast is None or not (recovered := inversion.recovery(since_alert, contrast))[-1:].any():
        return None
    return int(since_alert.time[(int(np.argmax(recovered)) + 1) * inversion.BLOCK - 1]) + 1


def _unused_since(series: Series, finding: Finding) -> int | None:
    """If a side has no claim among the last RECENT, the time at which that became so."""
    if finding.contrast is None or len(series) < RECENT:
        return None
    sides = finding.contrast.sides(series)
    last_use = min(int(side.time[-1]) if len(side) else int(series.time[0]) - 1 for side in sides)
    later = series.time[series.time > last_use]
    return int(later[RECENT - 1]) + 1 if len(later) >= RECENT else None


def _is_clear(ordering: Ordering) -> bool:
    return ordering.p is None or ordering.p > P_TO_CLEAR or ordering.verdict == "class_mix"


def _has_lost_its_evidence(revised: Series) -> bool:
    p = judge_ordering(revised[-inversion.WINDOW :]).p
    return (p is None or p > P_TO_RETRACT) and inversion.detect(revised).evidence < EVIDENCE_TO_RETRACT
