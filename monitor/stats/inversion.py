"""The live inversion detector, which can be read after every batch with a bounded false alarm rate.

Claims are cut into blocks. In each, every contrast bets that its lower side holds more often than its higher
side, at odds that are fair if it does not. The evidence is the mean wealth of those bets, as in an e-detector
(Shin, Ramdas and Rinaldo, 2024). The bets are this project's own; docs/reference/methods.md gives the bound.
"""

from dataclasses import dataclass
from functools import cache
from math import comb, log

import numpy as np

from monitor.stats.arrays import Flags, Floats, Ints
from monitor.stats.bins import STANDARD
from monitor.stats.contrasts import Contrast, all_contrasts, side_totals
from monitor.stats.series import Series
from monitor.stats.table import sum_by

BLOCK = 10
WINDOW = 5_000
ODDS_RATIOS = (2.0, 6.0)
OPENING_STAKE = 0.5
# Added to each bet in every block, so that a long healthy history cannot hide a new inversion.
TOP_UP = 0.001
WEALTH_CAP = 1e8
RECOVERY_LOSS = 1_000
# So many in a row put the higher side's hold rate over 99% with 95% confidence, which leaves no room to fall.
RECOVERY_RUN = 300
# A later onset must fit this many times better than an inversion that was there from the start.
ONSET_ODDS = 20

_CONTRASTS = all_contrasts(len(STANDARD))


@dataclass(frozen=True, eq=False)
class Inversion:
    """The `evidence` after `n` outcomes, its `history` by block, and the `contrast` with the most of it."""

    evidence: float
    history: Floats
    contrast: Contrast | None
    n: int


def detect(series: Series, skipped: int = 0) -> Inversion:
    """Return the evidence of an inversion in the last WINDOW outcomes of `series`.

    `skipped` counts the outcomes before `series`, so that blocks start at the same claims on every call.
    """
    stop = (skipped + len(series)) // BLOCK * BLOCK
    start = max(stop - WINDOW, -(-skipped // BLOCK) * BLOCK)
    opening = OPENING_STAKE if start == 0 else 0.0
    if stop <= start:
        return Inversion(opening, np.empty(0), None, 0)

    replayed = series[start - skipped : stop - skipped]
    wealth_by_block = np.exp(_log_payoffs(replayed, _CONTRASTS, ODDS_RATIOS))
    wealth = np.full(wealth_by_block.shape[1:], opening)
    for payoff in wealth_by_block:
        payoff *= wealth + TOP_UP
        wealth = np.minimum(payoff, WEALTH_CAP, out=payoff)
    history = wealth_by_block.mean(axis=(1, 2))
    return Inversion(float(history[-1]), history, _strongest_contrast(wealth, replayed), len(replayed))


def recovery(since_alert: Series, contrast: Contrast) -> Flags:
    """Return, for each complete block of `since_alert`, whether `contrast` has stopped being inverted.

    It has once the bet at the lowest odds ratio is RECOVERY_LOSS times below its peak. This project's own
    rule.
    """
    bet = np.array([[contrast.start, contrast.split, contrast.stop]])
    log_wealth = np.cumsum(_log_payoffs(since_alert, bet, ODDS_RATIOS[:1]).ravel())
    return np.asarray(np.maximum.accumulate(np.maximum(log_wealth, 0)) - log_wealth >= log(RECOVERY_LOSS))


def unbroken_run(since_alert: Series, contrast: Contrast) -> Flags:
    """Return, for each complete block, whether the higher side's last RECOVERY_RUN claims have all held.

    A block in which every claim holds moves no bet, so `recovery` alone would wait for ever.
    """
    is_higher = np.isin(STANDARD.index(since_alert.confidence), contrast.higher)
    seen = np.cumsum(is_higher)
    at_last_failure = np.maximum.accumulate(np.where(is_higher & (since_alert.outcome < 1), seen, 0))
    return np.asarray((seen - at_last_failure)[BLOCK - 1 :: BLOCK] >= RECOVERY_RUN)


def onset(series: Series, contrast: Contrast) -> int:
    """Estimate where an inversion began, so that it can be shown without the sound claims before it.

    A likelihood-ratio change point: the start from which the contrast's fall is the most standard errors.
    Claims that share a time stay together.

    Args:
        series: The claims in which `detect` found it.
        contrast: The comparison that falls.

    Returns:
        The index of the first claim since the onset; 0 if the whole series fits about as well.
    """
    index = STANDARD.index(series.confidence)
    starts = np.flatnonzero(np.diff(series.time, prepend=series.time[0] - 1))
    sides = np.array([np.isin(index, contrast.lower), np.isin(index, contrast.higher)])
    n, held = (
        np.cumsum(each[:, ::-1], axis=1)[:, ::-1][:, starts] for each in (sides, sides * series.outcome)
    )
    usable = n.min(axis=0) > 0
    starts, n, held = starts[usable], n[:, usable], held[:, usable]
    # One held and one failed claim are added, so that a few unanimous outcomes prove nothing.
    pooled = (held.sum(axis=0) + 1) / (n.sum(axis=0) + 2)
    z = (held[0] / n[0] - held[1] / n[1]) / np.sqrt(pooled * (1 - pooled) * (1 / n).sum(axis=0))
    log_likelihood = z * np.abs(z) / 2
    best = int(np.argmax(log_likelihood))
    is_later = z[0] <= 0 or log_likelihood[best] - log_likelihood[0] > log(ONSET_ODDS)
    return int(starts[best]) if is_later else 0


def _strongest_contrast(wealth: Floats, series: Series) -> Contrast | None:
    n = np.bincount(STANDARD.index(series.confidence), minlength=len(STANDARD))
    two_sided = np.minimum(*side_totals(n, _CONTRASTS)) > 0
    if not two_sided.any():
        return None
    strongest = _CONTRASTS[np.argmax(np.where(two_sided, wealth.sum(axis=0), -1))]
    return Contrast(*strongest.tolist()).trimmed(series.confidence)


def _log_payoffs(series: Series, contrasts: Ints, odds_ratios: tuple[float, ...]) -> Floats:
    """Return each bet's log payoff, with shape (complete blocks, odds ratios, contrasts)."""
    blocks, bins = len(series) // BLOCK, len(STANDARD)
    complete = series[: blocks * BLOCK]
    cell = STANDARD.index(complete.confidence) * blocks + np.arange(len(complete)) // BLOCK
    n = np.bincount(cell, minlength=bins * blocks).reshape(bins, blocks)
    held = sum_by(cell, complete.outcome, bins * blocks).reshape(bins, blocks)
    n_lower, n_higher = side_totals(n, contrasts)
    held_lower, held_higher = side_totals(held, contrasts)

    # Partial scores give totals between whole numbers, where the fair price is interpolated.
    held_both = held_lower + held_higher
    floor = np.floor(held_both)
    entry = ((n_lower * (BLOCK + 1) + n_higher) * (BLOCK + 2) + floor).astype(np.int64)
    payoffs = np.empty((blocks, len(odds_ratios), len(contrasts)))
    for index, odds in enumerate(odds_ratios):
        prices = _log_fair_prices(odds)
        price = prices[entry] + (held_both - floor) * np.diff(prices)[entry]
        payoffs[:, index] = (held_lower * log(odds) - price).T
    return payoffs


@cache
def _log_fair_prices(odds: float) -> Floats:
    """Return the log mean of odds ** (successes on the lower side) if successes fall at random.

    The table is flattened from (claims on the lower side, claims on the higher, successes).
    """
    prices = np.zeros((BLOCK + 1, BLOCK + 1, BLOCK + 2))
    for lower in range(BLOCK + 1):
        for higher in range(BLOCK + 1 - lower):
            for held in range(lower + higher + 1):
                ways = sum(comb(lower, k) * comb(higher, held - k) * odds**k for k in range(held + 1))
                prices[lower, higher, held] = log(ways / comb(lower + higher, held))
    return prices.ravel()
