"""Series and reports for tests that need no database."""

import csv
import importlib.util
from functools import cache

import numpy as np

from monitor.reporting.build import build_report
from monitor.stats.series import Series, tiebreak
from tests.support.shared import shared_path

MINUTE = 60_000_000
NEW_YEAR_2026 = 1_767_225_600_000_000
TYPICAL_CONFIDENCES = [0.5, 0.6, 0.7, 0.8, 0.85, 0.9, 0.95, 0.99]
TYPICAL_SHARES = [0.04, 0.06, 0.10, 0.20, 0.15, 0.25, 0.15, 0.05]


def series_of(confidence, outcome, classes=None, time=None):
    """One claim a minute, unless times are given."""
    order = np.arange(len(confidence))
    return Series.ordered(
        NEW_YEAR_2026 + order * MINUTE if time is None else time, order, confidence, outcome, classes
    )


def undated(ids, confidence, outcome, classes=None):
    """As a file with no times is read."""
    codes = None if classes is None else np.unique(classes, return_inverse=True)[1]
    return Series.ordered([NEW_YEAR_2026] * len(ids), [tiebreak(i) for i in ids], confidence, outcome, codes)


def tallied(*groups):
    """From (confidence, held, n) groups."""
    confidence = [value for value, _, n in groups for _ in range(n)]
    return series_of(confidence, [index < held for _, held, n in groups for index in range(n)])


def simulated(n, chance, seed=0, partial=False):
    """`chance(confidence, position)` is each claim's expected outcome."""
    rng = np.random.default_rng(seed)
    confidence = rng.choice(TYPICAL_CONFIDENCES, n, p=TYPICAL_SHARES)
    expected = np.broadcast_to(chance(confidence, np.arange(n)), n)
    return series_of(confidence, rng.binomial(3, expected) / 3 if partial else rng.random(n) < expected)


def report_of(series, bins="standard", words=None, **counts):
    others = {"pending": 0, "unchecked": 0, "abstained": 0, "excluded": 0, **counts}
    totals = {"claims": len(series) + sum(others.values()), "resolved": len(series), **others}
    return build_report("agent", None, totals, series, words or {}, bins)


def read_rows(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


@cache
def llm_rows():
    files = sorted(shared_path("data/llm-confidence").glob("llm-confidence-correct.*.csv"))
    return [row for path in files for row in read_rows(path)]


def llm_series(model, question_set=None):
    rows = [row for row in llm_rows() if row["llm"] == model and question_set in (None, row["qset"])]
    return undated(
        [f"{row['qset']}:{row['question_id']}" for row in rows],
        [float(row["stated_confidence"]) for row in rows],
        [row["correct"] == "TRUE" for row in rows],
        [row["qset"] for row in rows],
    )


@cache
def oracle(name="detectors"):
    """An independent implementation of the methods."""
    path = shared_path(f"reference/{name}.py")
    module = importlib.util.module_from_spec(importlib.util.spec_from_loader("oracle", loader=None))
    # Run from its text, since an import would leave bytecode in a folder that is not ours.
    exec(compile(path.read_text(), path, "exec"), vars(module))
    return module
