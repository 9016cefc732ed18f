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
            "brier": _missing(NO_OUTCOMES),
            "ece": {**_missing(NO_OUTCOMES), "if_calibrated": None},
            "auroc": _missing(NO_OUTCOMES),
            "mcb": _missing(NO_OUTCOMES),
            "dsc": _missing(NO_OUTCOMES),
            "unc": _missing(NO_OUTCOMES),
        }
    scores, totals = score(table), bins.totals(table)
    intervals = score_intervals(series.confidence, series.outcome, scores)
    if scores.auroc is None:
        fate = "held" if series.outcome.mean() > 0.5 else "failed"
        auroc = _missing(f"Every claim {fate}, and AUROC compares those that held with those that failed.")
    else:
        auroc = _known(scores.auroc, intervals.auroc)
    return {
        "brier": _known(scores.brier, intervals.brier),
        "ece": {**_known(ece(totals)), "if_calibrated": figure(ece_if_calibrated(totals))},
        "auroc": auroc,
        "mcb": _known(scores.mcb),
        "dsc": _known(scores.dsc, intervals.dsc),
        "unc": _known(scores.unc, intervals.unc),
    }


def _known(value: float, ci: Interval | None = None) -> shape.Score:
    return {"value": figure(value), "ci": figures(ci) if ci else None, "reason": None}


def _missing(reason: str) -> shape.Score:
    return {"value": None, "ci": None, "reason": reason}
