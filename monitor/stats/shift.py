"""Detects a change in the confidences that an agent states. It needs no outcomes."""

from dataclasses import dataclass
from math import sqrt

import numpy as np

from monitor.stats.series import Stated
from monitor.stats.table import billionths

RECENT = 200
WINDOW = RECENT + 2_000
# The Kolmogorov-Smirnov bound at 5%, shared among 200 looks: ln(2 * 200 / 0.05) / 2.
CRITICAL = 4.49


@dataclass(frozen=True)
class Shift:
    """The `distance` between recent and earlier confidences, and the `limit` above which they differ."""

    distance: float
    limit: float
    n_recent: int
    n_before: int
    mean_recent: float
    mean_before: float

    @property
    def shifted(self) -> bool:
        return self.distance > self.limit


def confidence_shift(stated: Stated) -> Shift | None:
    """Compare the last RECENT confidences in `stated` with those before them.

    It is the two-sample Kolmogorov-Smirnov test (Smirnov, 1939). Claims that share a time stay on one side.
    Returns None until each side has RECENT claims.
    """
    time, confidence = stated.time[-WINDOW:], stated.confidence[-WINDOW:]
    if len(time) < 2 * RECENT:
        return None
    cut = int(np.searchsorted(time, time[-RECENT]))
    if cut < RECENT:
        return None
    before, recent = np.sort(billionths(confidence[:cut])), np.sort(billionths(confidence[cut:]))
    values = np.union1d(before, recent)
    share_before, share_recent = (
        np.searchsorted(side, values, "right") / len(side) for side in (before, recent)
    )
    return Shift(
        distance=float(np.abs(share_before - share_recent).max()),
        limit=sqrt(CRITICAL * (1 / len(recent) + 1 / len(before))),
        n_recent=len(recent),
        n_before=len(before),
        mean_recent=float(confidence[cut:].mean()),
        mean_before=float(confidence[:cut].mean()),
    )
