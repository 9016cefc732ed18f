"""The scores of a report, with their intervals."""

from monitor.reporting import shape
from monitor.reporting.figures import figure, figures
from monitor.stats.bins import Bins
from monitor.stats.bootstrap import score_intervals
from monitor.stats.intervals import Interval
from monitor.stats.scores import ece, ece_if_calibrated, score
from monitor.stats.series import Series
from monitor.stats.table import ValueTable

NO_OUTCOMES = "No claim has an outcome yet."


def describe_scores(series: Series, table: ValueTable, bins: Bins) -> shape.Scores:
    if not len(series):
        return {
            "brier": _null_score(NO_OUTCOMES),
            "ece": {**_null_score(NO_OUTCOMES), "if_calibrated": None},
            "auroc": _null_score(NO_OUTCOMES),
            "mcb": _null_score(NO_OUTCOMES),
            "dsc": _null_score(NO_OUTCOMES),
            "unc": _null_score(NO_OUTCOMES),
        }
    scores, totals = score(table), bins.totals(table)
    weight = None if series.weight is None else series.weights / series.counts
    intervals = score_intervals(series.confidence, series.outcome, scores, weight, series.counts)
    if scores.auroc is None:
        result = "held" if series.mean(series.outcome) > 0.5 else "failed"
        auroc = _null_score(
            f"Every claim {result}, and AUROC compares those that held with those that failed."
        )
    else:
        auroc = _describe_score(scores.auroc, intervals.auroc)
    return {
        "brier": _describe_score(scores.brier, intervals.brier),
        "ece": {**_describe_score(ece(totals)), "if_calibrated": figure(ece_if_calibrated(totals))},
        "auroc": auroc,
        "mcb": _describe_score(scores.mcb),
        "dsc": _describe_score(scores.dsc, intervals.dsc),
        "unc": _describe_score(scores.unc, intervals.unc),
    }


def _describe_score(value: float, ci: Interval | None = None) -> shape.Score:
    return {"value": figure(value), "ci": figures(ci) if ci else None, "reason": None}


def _null_score(reason: str) -> shape.Score:
    return {"value": None, "ci": None, "reason": reason}
