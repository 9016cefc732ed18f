"""Brier score and its CORP split, ECE and AUROC.

Functions that take `n` and `held` read confidences in rising order along the last axis, so that one call
scores a table, or a thousand resamples of it.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import isotonic_regression
from scipy.special import gammaln

from monitor.stats.arrays import Floats, Ints
from monitor.stats.bins import BinTotals
from monitor.stats.table import ValueTable


@dataclass(frozen=True)
class Scores:
    """brier = mcb - dsc + unc. `auroc` is None when everything held, or nothing did."""

    brier: float
    mcb: float
    dsc: float
    unc: float
    auroc: float | None


def score(table: ValueTable) -> Scores:
    total, confidence = table.total, table.confidence
    squares = float(table.squares.sum())
    brier = max(float((confidence * (table.n * confidence - 2 * table.held)).sum() + squares) / total, 0.0)
    unc = max(squares / total - (float(table.held.sum()) / total) ** 2, 0.0)
    dsc = float(discrimination(table.n, table.held))
    area = float(auroc(table.n, table.held))
    return Scores(brier, max(brier + dsc - unc, 0.0), dsc, unc, None if np.isnan(area) else area)


def isotonic_fit(n: Ints | Floats, held: Floats) -> Floats:
    """The non-decreasing hold rates nearest to those seen; 0 where n is 0."""
    occupied = n > 0
    # Lifting each resample above the one before keeps them apart, so one pass fits them all.
    lift = 2.0 * np.nonzero(np.atleast_2d(occupied))[0]
    weights = n[occupied]
    fit = np.zeros(n.shape)
    fit[occupied] = isotonic_regression(held[occupied] / weights + lift, weights=weights).x - lift
    return fit


def discrimination(n: Ints | Floats, held: Floats) -> Floats:
    """DSC: how much lower the isotonic fit's Brier score is than the overall hold rate's."""
    total = n.sum(axis=-1, keepdims=True)
    spread = isotonic_fit(n, held) - held.sum(axis=-1, keepdims=True) / total
    return np.asarray((n * spread**2 / total).sum(axis=-1))


def auroc(n: Ints | Floats, held: Floats) -> Floats:
    """The chance that a claim that held was stated above one that failed; ties count half. NaN if no pair."""
    failed = n - held
    pairs = held.sum(axis=-1) * failed.sum(axis=-1)
    in_order = (held * (np.cumsum(failed, axis=-1) - failed / 2)).sum(axis=-1)
    return np.asarray(in_order / np.where(pairs > 1e-12, pairs, np.nan))


def corp_corners(table: ValueTable) -> tuple[Floats, Floats]:
    """The confidences and fitted rates at both ends of each level stretch of the isotonic fit."""
    fit = isotonic_fit(table.n, table.held)
    steps = np.diff(fit) > 1e-12
    corner = np.r_[True, steps] | np.r_[steps, True]
    return table.confidence[corner], fit[corner]


def ece(totals: BinTotals) -> float:
    return float(np.abs(totals.held - totals.stated).sum() / totals.n.sum())


def ece_if_calibrated(totals: BinTotals) -> float:
    """The ECE that chance alone gives, on average, when each bin truly holds at its mean confidence."""
    uncertain = (totals.stated > 1e-9) & (totals.stated < totals.n - 1e-9)
    n = totals.n[uncertain]
    p = totals.stated[uncertain] / n
    # De Moivre's closed form for the mean absolute deviation of a binomial.
    k = np.floor(n * p) + 1
    log_choose = gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1)
    deviation = 2 * k * np.exp(log_choose + k * np.log(p) + (n - k + 1) * np.log1p(-p))
    return float(deviation.sum() * _spread_against_binary(totals) / totals.n.sum())


def _spread_against_binary(totals: BinTotals) -> float:
    """Partial scores vary less than held-or-failed outcomes of the same mean: the ratio of their spreads."""
    explained = (totals.held**2 / np.maximum(totals.n, 1)).sum()
    binary = totals.held.sum() - explained
    return float(np.sqrt(max(totals.squares.sum() - explained, 0) / binary)) if binary > 1e-9 else 1.0
