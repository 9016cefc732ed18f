"""Intervals for a hold rate and for a gap. `held` is a sum of outcomes, so it may be fractional."""

from math import sqrt

from scipy.special import betaincinv, ndtri

Interval = tuple[float, float]

Z_95 = 1.959963984540054
Z_99 = 2.5758293035489004


def wilson(held: float, n: float, z: float = Z_95) -> Interval:
    """Return the score interval for `held` of `n`, `z` standard errors wide (Wilson, 1927).

    It never has zero width, and is conservative for partial scores.
    """
    if n == 0:
        return 0.0, 1.0
    held = min(max(held, 0), n)
    centre = (held + z * z / 2) / (n + z * z)
    margin = z * sqrt(held * (n - held) / n + z * z / 4) / (n + z * z)
    return 0.0 if held == 0 else max(centre - margin, 0.0), 1.0 if held == n else min(centre + margin, 1.0)


def corrected_z(alpha: float, tests: int) -> float:
    """Return the z for which `tests` two-sided intervals all hold, but for a chance `alpha` (Bonferroni)."""
    return -float(ndtri(alpha / 2 / tests))


def lower_bound(held: float, n: float, alpha: float = 0.05) -> float:
    """Return the exact lower bound for `held` of `n` at level `alpha` (Clopper and Pearson, 1934)."""
    return float(betaincinv(held, n - held + 1, alpha)) if held > 1e-9 else 0.0


def gap_interval(n: float, stated: float, held: float, squared_error: float, z: float = Z_95) -> Interval:
    """Return an interval, `z` standard errors wide, for mean confidence minus hold rate over `n` claims.

    `stated`, `held` and `squared_error` are the sums of c, y and (c - y)². This project's adaptation of
    Agresti and Coull (1998): about two held and two failed claims are added at the mean confidence. Without
    them, twenty successes at 0.9 would prove a calibrated agent underconfident.
    """
    confidence, added = stated / n, z**2 / 2
    total = n + 2 * added
    centre = (stated - held + added * (2 * confidence - 1)) / total
    second_moment = (squared_error + added * (confidence**2 + (1 - confidence) ** 2)) / total
    margin = z * sqrt(max(second_moment - centre**2, 0) / total)
    gap = (stated - held) / n
    return min(max(centre - margin, confidence - 1), gap), max(min(centre + margin, confidence), gap)
