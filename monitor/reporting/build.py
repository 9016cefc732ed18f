"""Builds a report. The same claims always give the same bytes."""

from collections.abc import Mapping

from monitor.reporting import phrases, shape
from monitor.reporting.contrasts import describe_contrast
from monitor.reporting.curve import describe_bins, describe_corp, describe_histogram
from monitor.reporting.figures import figure, figures, rate_fields
from monitor.reporting.history import describe_drift, describe_live_inversion, describe_trend
from monitor.reporting.sample import Unscored, describe_actions, describe_rate, describe_sample
from monitor.reporting.scoring import describe_scores
from monitor.reporting.selection import describe_checking
from monitor.reporting.summary import headline, summary
from monitor.reporting.views import Views
from monitor.stats.bins import STANDARD, BinTotals, parse_bins
from monitor.stats.contrasts import difference_interval, newcombe_interval
from monitor.stats.level import furthest_off_class, gap_of, judge_level, more_outcomes_needed
from monitor.stats.ordering import Ordering, judge_ordering
from monitor.stats.series import Series, Stated


def build_report(
    agent: str,
    class_name: str | None,
    counts: shape.Counts,
    series: Series | Views,
    words: Mapping[float, str],
    bins: str = "standard",
    stated: Stated | None = None,
    unscored: Unscored | None = None,
    missing: Series | None = None,
) -> shape.Report:
    """Build the report on the scored claims in `series`, or on the `Views` of very many.

    `words` names the confidences that were stated in words. `stated` adds the latest pending claims, for the
    test of confidence shift. `unscored` describes the claims that are no part of `series`, and
    `missing` holds those of them that somebody chose not to check.
    """
    choose_bins = parse_bins(bins)
    views = series if isinstance(series, Views) else Views.of(series, missing)
    series, latest = views.by_confidence, views.latest
    found = judge_ordering(views.by_class)
    ordering = _describe_ordering(found, series, words)
    table = series.table
    shown, standard = choose_bins(table), STANDARD.totals(table)
    level = _describe_level(series, standard)
    off_class = (
        furthest_off_class(views.by_class) if level["verdict"] in ("calibrated", "insufficient") else None
    )
    if off_class:
        level["verdict"] = "uneven"
        if off_class.name is not None:
            level["uneven_class"] = off_class.name
    if len(series) and level["verdict"] == "insufficient":
        level["more_outcomes"] = phrases.about(more_outcomes_needed(series))
    checking = describe_checking(views, found, level, standard, off_class)
    n, held = series.n, rate_fields(standard.overall_hold_rate)
    report: shape.Report = {
        "agent": agent,
        "class": class_name,
        "counts": counts,
        "mean_confidence": figure(standard.overall_confidence) if n else None,
        "hold_rate": held["hold_rate"],
        "hold_rate_ci": held["ci"],
        "bins": describe_bins(table, shown, found, words),
        "scores": describe_scores(series, table, shown),
        "ordering": ordering,
        "level": level,
        "selective": checking is not None,
        "drift": describe_drift(
            latest, stated or Stated(latest.time, latest.confidence), words, n - latest.n
        ),
        "live_inversion": describe_live_inversion(latest, n - latest.n),
        "corp": describe_corp(table),
        "trend": describe_trend(views.by_time),
        "histogram": describe_histogram(table),
        "words": {word: value for value, word in sorted(words.items())},
        "headline": headline(ordering, level, n, checking),
        "summary": summary(ordering, level, standard, counts, off_class, checking),
    }
    if checking:
        report["checking"] = checking
    unscored = unscored or Unscored()
    if sample := describe_sample(series, unscored.cannot_tell):
        report["sample"] = sample
    if unscored.volunteered:
        report["volunteered"] = describe_rate(unscored.volunteered)
    if actions := describe_actions(unscored.actions, counts["claims"]):
        report["actions"] = actions
    return report


def _describe_level(series: Series, standard: BinTotals) -> shape.Level:
    if not len(series):
        return {"verdict": "insufficient", "gap": None, "ci": None}
    gap = gap_of(series)
    return {"verdict": judge_level(gap, standard), "gap": figure(gap.value), "ci": figures(gap.ci)}


def _describe_ordering(found: Ordering, series: Series, words: Mapping[float, str]) -> shape.Ordering:
    described: shape.Ordering = {
        "verdict": found.verdict,
        "p": found.p,
        "p_within_class": found.p_within_class,
        "gap": None,
        "ci": None,
        "contrast": None,
    }
    if found.contrast is None or not (found.falls or found.verdict == "class_mix"):
        return described
    lower, higher = found.contrast.sides(series)
    if series.weight is None:
        ci = difference_interval(lower.outcome, higher.outcome, counts=(lower.counts, higher.counts))
    else:
        ci = newcombe_interval(lower.hold_rate, higher.hold_rate)
    return {
        **described,
        "gap": figure(lower.mean(lower.outcome) - higher.mean(higher.outcome)),
        "ci": figures(ci),
        "contrast": describe_contrast(series, found.contrast, words),
    }
