"""A full report on a million synthetic claims, against scikit-learn's curve in a resampling loop."""

import sys
import time
import tracemalloc
from dataclasses import replace

import numpy as np
from sklearn.calibration import calibration_curve
from sklearn.metrics import brier_score_loss, roc_auc_score

from benchmarks.server.scoreboard import Scoreboard
from monitor.core.limits import MEGABYTE
from monitor.reporting.build import build_report
from monitor.reporting.shape import Counts, Report
from monitor.stats.bootstrap import RESAMPLES
from monitor.stats.intervals import Z_95
from monitor.stats.ordering import _null_distribution
from monitor.stats.series import Series

CLAIMS = 1_000_000
TIMED_RESAMPLES = 20
# Enough to know a spread to within about 7%.
COMPARED_RESAMPLES = 100


def report_of(series: Series) -> Report:
    _null_distribution.cache_clear()  # or only the first report would pay for the ordering test
    n = len(series)
    counts = Counts(claims=n, resolved=n, pending=0, unchecked=0, abstained=0, excluded=0)
    return build_report("agent", None, counts, series, {}, bins="10")


def report_seconds(series: Series) -> float:
    """Return the best processor time of three runs, so that other work on the machine counts for little."""
    taken = []
    for _ in range(3):
        started = time.process_time()
        report_of(series)
        taken.append(time.process_time() - started)
    return min(taken)


def peak_megabytes(series: Series) -> float:
    tracemalloc.start()
    report_of(series)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / MEGABYTE


def resample(series: Series, rng: np.random.Generator) -> Series:
    rows = rng.integers(0, len(series), len(series))
    return Series(series.time, series.confidence[rows], series.outcome[rows])


def loop_seconds(series: Series, rng: np.random.Generator) -> float:
    started = time.process_time()
    for _ in range(TIMED_RESAMPLES):
        drawn = resample(series, rng)
        calibration_curve(drawn.outcome, drawn.confidence, n_bins=10)
    return (time.process_time() - started) * RESAMPLES / TIMED_RESAMPLES


def compare_intervals(series: Series, rng: np.random.Generator, board: Scoreboard) -> None:
    """Compare the intervals of each bin, Brier and AUROC with mean ± 1.96 deviations of resampled rows."""
    figures = []
    for _ in range(COMPARED_RESAMPLES):
        drawn = resample(series, rng)
        rates = calibration_curve(drawn.outcome, drawn.confidence, n_bins=10)[0]
        scores = [score(drawn.outcome, drawn.confidence) for score in (brier_score_loss, roc_auc_score)]
        figures.append([*rates, *scores])
    report = report_of(series)
    named = [report["scores"]["brier"]["ci"], report["scores"]["auroc"]["ci"]]
    ours = np.array([*(each["ci"] for each in report["bins"]), *named])
    centre, margin = np.mean(figures, axis=0), Z_95 * np.std(figures, axis=0, ddof=1)
    apart = np.abs(ours - np.column_stack([centre - margin, centre + margin]))
    board.at_most(
        "furthest that an interval's end lies from scikit-learn's, in interval widths",
        float((apart / (2 * margin[:, None])).max()),
        0.2,
        f"{len(ours)} intervals, none more than {apart.max():.4f} apart",
    )


def main() -> int:
    rng, board = np.random.default_rng(0), Scoreboard()
    confidence = rng.beta(2, 1, CLAIMS).round(9)
    held = (rng.random(CLAIMS) < 0.1 + 0.8 * confidence).astype(float)
    plain = Series(np.arange(CLAIMS) * 10**7, confidence, held)
    falling = replace(plain, outcome=np.clip(1.2 - confidence + rng.normal(0, 0.2, CLAIMS), 0, 1))
    baseline = loop_seconds(plain, rng)
    for name, series in {
        "continuous confidences": plain,
        "confidences in hundredths": replace(plain, confidence=confidence.round(2)),
        "inverted, partial scores": falling,
        "the same in 200 classes": replace(falling, classes=rng.integers(0, 200, CLAIMS)),
    }.items():
        seconds = report_seconds(series)
        figures = f"{seconds:.2f} s against {baseline:.0f} s, and {peak_megabytes(series):.0f} MB at the peak"
        board.at_least(f"times faster, {name}", baseline / seconds, 50, figures)
    compare_intervals(plain, rng, board)
    return board.missed


if __name__ == "__main__":
    sys.exit(main())
