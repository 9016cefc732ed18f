"""Decides which findings are selective, and changes the other rules' steps to match.

A selective finding is never critical, and never ends as recovered on evidence that is just as selective.
"""

from collections.abc import Callable
from dataclasses import replace

from monitor.alerts.rules import inversion
from monitor.alerts.rules.steps import End, Finding, Past, Raise, Step, Window
from monitor.stats import selection
from monitor.stats.selection import CUTOFFS, Cutoffs, Selection
from monitor.stats.series import Series

# With this many reviews, a sample takes the place of the selective outcomes before it.
REVIEWS_TO_REPLACE = 100
# Stricter, so that shares which hover around the cut-offs do not put an open alert's mark on and off.
CUTOFFS_TO_MARK_LATER = Cutoffs(share=0.7, ratio=1.25, z=4)

Review = Callable[[Window, Finding | None], list[Step]]


def review(
    rule: Review,
    window: Window,
    current: Finding | None,
    read_missing: Callable[[], Series],
    cutoffs: Cutoffs = CUTOFFS,
) -> list[Step]:
    """Return the steps of `rule`, allowing for missing outcomes. `current` is the open alert's finding."""
    proposed = rule(window, current)
    if not proposed and current is None:
        return []
    missing, standing = read_missing(), current
    steps: list[Step] = []
    for step in proposed:
        match step:
            case Raise():
                found = mark(step, missing, cutoffs)
                # A selective warning keeps its figures while the evidence for a rise is selective too.
                if not (found.selection and _is_selective_warning(standing)):
                    steps.append(found)
                    standing = found.finding
            case Past(start, end):
                found = mark(start, missing, cutoffs)
                steps.append(Past(found, _ending(end, found.finding, window, missing)))
            case End():
                steps.append(_ending(step, standing, window, missing))
                standing = None
    if not steps and current and (followed := _follow(rule, window, current, missing, cutoffs)):
        steps, standing = [followed], followed.finding

    if not _is_selective_warning(standing) or (start_at := _sample_start(window.series, missing)) is None:
        return steps
    if start_at > window.now:
        return steps
    end, last = End("unverified", start_at), steps.pop() if steps else None
    # A finding that has no alert yet is only recorded, so that nobody is sent what is closed at once.
    is_new = current is None or bool(steps)
    steps.append(Past(last, end) if is_new and isinstance(last, Raise) else end)
    return [*steps, *review(rule, window.restarted(end), None, lambda: missing, cutoffs)]


def mark(step: Raise, missing: Series, cutoffs: Cutoffs = CUTOFFS) -> Raise:
    """Return the step as selective, and no more than a warning, if `missing` outcomes could explain it."""
    finding, found = step.finding, None
    if len(missing):
        found = _find_selection(step, missing, cutoffs)
    severity = "warning" if found and finding.severity == "critical" else finding.severity
    return Raise(replace(finding, severity=severity, selective=bool(found)), step.series, found)


def _find_selection(step: Raise, missing: Series, cutoffs: Cutoffs) -> Selection | None:
    if change := step.finding.change:
        series, missing = step.series[change.covers(step.series)], missing[change.covers(missing)]
        return selection.in_drift(series, missing, change.onset, fell=change.size > 0, cutoffs=cutoffs)
    series, contrast = inversion.locate(step.finding, step.series)
    return selection.in_inversion(series, missing, contrast, cutoffs)


def _follow(
    rule: Review, window: Window, current: Finding, missing: Series, cutoffs: Cutoffs
) -> Raise | None:
    """Return the open finding, judged again, if it has gained or lost the mark."""
    if not current.selective and not len(missing):
        return None
    claims = window.claims_of(current.basis)
    if claims and current.change and current.change.slide:
        # A slow trend's basis is only the later part of its claims.
        claims = window.before(current.basis.last + 1).series
    if claims and (current.contrast is None or all(map(len, current.contrast.sides(claims)))):
        found = mark(Raise(current, claims), missing, cutoffs if current.selective else CUTOFFS_TO_MARK_LATER)
        return found if found.finding.selective != current.selective else None
    # Its own claims have left the window, so only the same finding in later ones can lift the mark.
    match rule(window, None) if current.selective else []:
        case [Raise() as step] if not current.outranks(step.finding):
            found = mark(step, missing, cutoffs)
            return None if found.selection else found
    return None


def _is_selective_warning(finding: Finding | None) -> bool:
    return finding is not None and finding.selective and finding.severity != "notice"


def _ending(end: End, finding: Finding | None, window: Window, missing: Series) -> End:
    """Turn a selective finding's recovery into `unverified`, if the claims since were checked unevenly."""
    if end.ending != "recovered" or finding is None or not finding.selective:
        return end
    is_uneven = selection.by_confidence(window.after(finding.basis.last), missing) is not None
    return replace(end, ending="unverified") if is_uneven else end


def _sample_start(series: Series, missing: Series) -> int | None:
    """Return when the review sample began, once it is large enough to be judged alone."""
    sample = series.time[selection.is_sampled(series)]
    sample = sample[sample > missing.time[-1]] if len(missing) else sample
    return int(sample[0]) if len(sample) >= REVIEWS_TO_REPLACE else None
