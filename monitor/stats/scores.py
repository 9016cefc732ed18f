"""The Brier score and its CORP decomposition, ECE and AUROC.

`n` and `held` are the claims and summed outcomes at each confidence, in rising order along the last axis, so
that one call scores a table or a thousand resamples of it. For a sample, both are weighted.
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
    """The scores of a set of claims: brier = mcb - dsc + unc. `auroc` is None if all held, or none did."""

    brier: float
    mcb: float
    dsc: float
    unc: float
    auroc: float | None


def score(table: ValueTable) -> Scores:
    """Return the scores of the claims in `table`, which must not be empty.

    The mean squared error (Brier, 1950) is split into miscalibration, discrimination and uncertainty by the
    CORP decomposition (Dimitriadis, Gneiting and Jordan, 2021).
    """
    n, confidence = table.mass, table.confidence
    total = float(n.sum())
    squares = float(table.squares.sum())
    if (squared_error := table.squared_error) is None:
        squared_error = float((confidence * (n * confidence - 2 * table.held)).sum() + squares)
    brier = max(squared_error / total, 0.0)
    unc = max(squares / total - (float(table.held.sum()) / total) ** 2, 0.0)
    dsc = float(discrimination(n, table.held))
    area = float(auroc(n, table.held))
    return Scores(brier, max(brier + dsc - unc, 0.0), dsc, unc, None if np.isnan(area) else area)


def isotonic_fit(n: Ints | Floats, held: Floats) -> Floats:
    """Return the non-decreasing rates nearest to `held` / `n`, or 0 where n is 0 (Ayer et al., 1955)."""
    occupied = n > 0
    # Offset each resample above the one before, so that one call fits them all independently.
    lift = 2.0 * np.nonzero(np.atleast_2d(occupied))[0]
    weights = n[occupied]
    fit = np.zeros(n.shape)
    fit[occupied] = isotonic_regression(held[occupied] / weights + lift, weights=weights).x - lift
    return fit


def discrimination(n: Ints | Floats, held: Floats) -> Floats:
    """Return CORP's DSC: how much lower the isotonic fit's Brier score is than the overall hold rate's."""
    total = n.sum(axis=-1, keepdims=True)
    spread = isotonic_fit(n, held) - held.sum(axis=-1, keepdims=True) / total
    return np.asarray((n * spread**2 / total).sum(axis=-1))


def auroc(n: Ints | Floats, held: Floats) -> Floats:
    """Return the chance that a claim that held was stated above one that failed (Hanley and McNeil, 1982).

    Ties count half. It is NaN if every claim held, or none did.
    """
    failed = n - held
    pairs = held.sum(axis=-1) * failed.sum(axis=-1)
    in_order = (held * (np.cumsum(failed, axis=-1) - failed / 2)).sum(axis=-1)
    return np.asarray(in_order / np.where(pairs > 1e-12, pairs, np.nan))


def corp_corners(table: ValueTable) -> tuple[Floats, Floats]:
    """Return the confidences and fitted rates at both ends of each flat part of `table`'s isotonic fit."""
    fit = isotonic_fit(table.mass, table.held)
    steps = np.diff(fit) > 1e-12
    corner = np.r_[True, steps] | np.r_[steps, True]
    return table.confidence[corner], fit[corner]


def ece(totals: BinTotals) -> float:
    """Return the expected calibration error: the bins' absolute gaps, weighted by n (Naeini et al., 2015)."""
    return float(np.abs(totals.held - totals.stated).sum() / totals.mass.sum())


def ece_if_calibrated(totals: BinTotals) -> float:
    """Return the mean ECE that chance gives if each bin of `totals` truly holds at its mean confidence.

    It is the baseline to read `ece` against. The adjustment for partial scores is this project's own.
    """
    uncertain = (totals.stated > 1e-9) & (totals.stated < totals.mass - 1e-9)
    n, mass = totals.n_effective[uncertain], totals.mass[uncertain]
    p = totals.stated[uncertain] / mass
    # De Moivre's closed form for the mean absolute deviation of a binomial.
    k = np.floor(n * p) + 1
    log_choose = gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1)
    deviation = 2 * k * np.exp(log_choose + k * np.log(p) + (n - k + 1) * np.log1p(-p))
    return float((deviation * (mass / n)).sum() * _spread_ratio(totals) / totals.mass.sum())


def _spread_ratio(totals: BinTotals) -> float:
    """Return the outcomes' standard deviation over that of 0-or-1 outcomes with the same means."""
    explained = (totals.held**2 / np.where(totals.n > 0, totals.mass, 1)).sum()
    binary = totals.held.sum() - explained
    return float(np.sqrt(max(totals.squares.sum() - explained, 0) / binary)) if binary > 1e-9 else 1.0
