"""The parts of a report that depend on the order of claims: trend, drift and the live detector."""

from collections.abc import Mapping

from monitor.core.times import from_microseconds
from monitor.reporting import phrases, shape
from monitor.reporting.contrasts import describe_group
from monitor.reporting.figures import figure, figures, timestamp
from monitor.stats import drift, inversion
from monitor.stats.bets import MIN_BASELINE
from monitor.stats.level import Gap, gap_of
from monitor.stats.series import Series, Stated
from monitor.stats.shift import confidence_shift
from monitor.stats.trend import TrendUnit, fit_line, split_into_periods

# The evidence at which a live detector reports a finding.
CONVINCING = 20
SAME_GAP = drift.SAME_GAP


def describe_live_inversion(series: Series, skipped: int = 0) -> shape.LiveInversion | None:
    """Return the live detector's evidence. None for pooled classes, or less than one block of claims.

    `skipped` counts the outcomes before `series`.
    """
    if series.pooled or len(series) < inversion.BLOCK:
        return None
    found = inversion.detect(series, skipped)
    return {"evidence": _round_evidence(found.evidence), "n": found.n}


def describe_drift(
    series: Series, stated: Stated, words: Mapping[float, str] | None = None, skipped: int = 0
) -> shape.Drift:
    """Return the drift verdict: a sudden change if there is one, or else a slow trend."""
    described: shape.Drift = {
        "verdict": "pooled",
        "summary": "Drift is judged for each class alone, since a change in their mix would look like drift.",
        "evidence": None,
        "onset": None,
        "before": None,
        "since": None,
        "confidence_shift": None,
    }
    if series.pooled:
        return described
    described["confidence_shift"] = _describe_shift(stated)
    found = drift.detect(series)
    if found is None:
        return {**described, "verdict": "insufficient", "summary": _why_no_drift_verdict(series)}
    described["evidence"] = _round_evidence(found.peak)
    sudden, _ = drift.clearest_change(series, found, CONVINCING) or (None, 0)
    change = sudden if sudden and sudden.is_material else drift.find_slide(series, skipped)
    if change is None:
        moved = f"The gap moved around {_format_day(sudden.onset)}, and came back." if sudden else None
        return {**described, "verdict": "stable", "summary": moved or "The gap has not changed suddenly."}

    claims = change.claims_in(series)
    verb, day = "widened" if change.worse else "narrowed", _format_day(change.onset)
    before, since = _format_gap(change.before), _format_gap(change.since)
    if change.slide:
        described["kind"] = "trend"
        summary = f"The gap has slowly {verb}, from {before} before {day} to {since} since."
    elif change.from_bin:
        dropped = describe_group(claims, words or {})
        described["kind"], described["min_confidence"] = "drop", dropped["low"]
        summary = (
            f"Claims stated at {dropped['label']} have held less often since about {day}. "
            f"Their gap {verb} from {before} to {since}."
        )
    else:
        described["kind"] = "shift"
        summary = f"The gap {verb} around {day}, from {before} to {since}."
    return {
        **described,
        "verdict": "worse" if change.worse else "better",
        "summary": summary + mix_caveat(change),
        "onset": timestamp(change.onset),
        "before": _describe_stretch(change.before),
        "since": _describe_stretch(change.since),
    }


def mix_caveat(change: drift.Change) -> str:
    """Return a sentence to append where the quoted gaps point the other way than the verdict, or else ''."""
    if change.worse == (abs(change.since.value) > abs(change.before.value)):
        return ""
    return " The mix of confidences changed too, which hides it: each bin is judged against its own past."


def describe_trend(series: Series) -> shape.Trend:
    periods = split_into_periods(series)
    if periods is None:
        return {"unit": None, "periods": [], "line": None}
    return {
        "unit": periods.unit,
        "periods": [
            _describe_period(start, periods.unit, claims)
            for start, claims in zip(periods.starts.tolist(), periods.claims, strict=True)
        ],
        "line": _describe_line(series),
    }


def _why_no_drift_verdict(series: Series) -> str:
    if len(series) <= drift.WARM_UP:
        return f"Drift is judged from outcome {drift.WARM_UP + 1} on."
    if (
        series.time[drift.WARM_UP - 1] == series.time[-1]
        or series.time[-drift.WINDOW :][0] == series.time[-1]
    ):
        return "These claims share one time, so they have no order in which to look for drift."
    return f"Drift is judged once a bin of confidence has over {MIN_BASELINE} outcomes."


def _describe_shift(stated: Stated) -> shape.ConfidenceShift | None:
    shift = confidence_shift(stated)
    if shift is None:
        return None
    return {
        "shifted": shift.shifted,
        "distance": figure(shift.distance),
        "limit": figure(shift.limit),
        "n_recent": shift.n_recent,
        "n_before": shift.n_before,
        "mean_recent": figure(shift.mean_recent),
        "mean_before": figure(shift.mean_before),
    }


def _describe_stretch(gap: Gap) -> shape.Stretch:
    return {"n": gap.n, "gap": figure(gap.value), "ci": figures(gap.ci)}


def _describe_period(start: int, unit: TrendUnit, claims: Series) -> shape.Period:
    gap = gap_of(claims) if len(claims) else None
    return {
        "start": timestamp(start),
        "label": _period_label(start, unit),
        "n": claims.n,
        "mean_confidence": figure(claims.mean(claims.confidence)) if gap else None,
        "hold_rate": figure(claims.mean(claims.outcome)) if gap else None,
        "gap": figure(gap.value) if gap else None,
        "ci": figures(gap.ci) if gap else None,
    }


def _period_label(start: int, unit: TrendUnit) -> str:
    time = from_microseconds(start)
    day, year = time.date().isoformat(), time.year
    return {
        "hour": f"{day} {time.hour:02}:00",
        "day": day,
        "week": f"week of {day}",
        "month": day[:7],
        "quarter": f"{year} Q{(time.month + 2) // 3}",
        "year": str(year),
    }.get(unit, f"{unit} from {year}")


def _describe_line(series: Series) -> shape.TrendLine | None:
    line = fit_line(series)
    if line is None:
        return None
    return {
        "start": timestamp(series.time[0]),
        "end": timestamp(series.time[-1]),
        "gap_at_start": figure(line.at_start),
        "gap_at_end": figure(line.at_end),
        "change": figure(line.at_end - line.at_start),
        "ci": figures(line.ci),
    }


def _format_day(time: int) -> str:
    return f"{from_microseconds(time).date()} (UTC)"


def _format_gap(gap: Gap) -> str:
    return phrases.gap(gap.value, gap.ci, gap.n)


def _round_evidence(value: float) -> float:
    return float(f"{value:.6g}")
