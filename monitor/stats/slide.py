"""The slow-trend test: has the gap slid one way, too slowly for the bets on drift to notice?

It has no e-value. Its limit allows for repeated looks, by simulation and only up to WINDOW outcomes.
"""

from dataclasses import dataclass, replace
from math import sqrt

import numpy as np

from monitor.stats.bins import STANDARD
from monitor.stats.series import Series
from monitor.stats.table import sum_by
from monitor.stats.trend import fit_line

MIN_OUTCOMES = 2_000
WINDOW = 20_000
LOOK_EVERY = 100
MIN_Z = 3.4
MIN_CHANGE = 0.03


@dataclass(frozen=True)
class Slide:
    """A line through the gap, in claim order: its `change` from first to last, and that in standard errors.

    It `lasts` if the latest quarter of the claims bears the line out. A bad spell that has ended also tilts a
    line, and is no trend.
    """

    z: float
    change: float
    lasts: bool = True

    @property
    def is_clear(self) -> bool:
        return abs(self.z) >= MIN_Z and abs(self.change) >= MIN_CHANGE and self.lasts


def fit_slide(series: Series, skipped: int = 0) -> Slide | None:
    """Test the last WINDOW outcomes. None if there are too few, or their times give them too little order.

    Each claim's gap is taken from its bin's mean, so that a changing mix of confidences is no trend.
    `skipped` counts the outcomes before `series`, so that the result changes only at every LOOK_EVERY-th.
    """
    stop = max(len(series) - (skipped + len(series)) % LOOK_EVERY, 0)
    window = series[max(len(series) - WINDOW, 0) : stop]
    if (n := len(window)) < MIN_OUTCOMES or fit_line(replace(window, weight=None)) is None:
        return None
    bins, gap = STANDARD.index(window.confidence), window.confidence - window.outcome
    gap = gap - sum_by(bins, gap)[bins] / np.bincount(bins)[bins]
    position = np.arange(n) - (n - 1) / 2
    tilt, scatter = float((position * gap).sum()), float((position**2).sum())
    change = n * tilt / scatter
    # On a line, the first and last quarters are three quarters of the change apart. Half of that will do.
    apart = float(gap[-(n // 4) :].mean() - gap[: n // 4].mean())
    z = tilt / sqrt(scatter * max(float((gap**2).mean()), 1e-12))
    return Slide(z, change, lasts=apart * change >= 3 / 8 * change**2)
