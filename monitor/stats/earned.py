"""Earned confidence: how often each stated confidence has held, for each standard bin."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from monitor.core.versioned import VersionedJson
from monitor.stats.bins import STANDARD
from monitor.stats.intervals import lower_bound
from monitor.stats.level import FEWEST_OUTCOMES
from monitor.stats.scores import isotonic_fit
from monitor.stats.series import Series
from monitor.stats.table import sum_by


@dataclass(frozen=True)
class TrackRecord(VersionedJson):
    """Counts and summed outcomes for each standard bin. `falls` means suspected or confirmed inverted."""

    n: list[int]
    held: list[float]
    falls: bool

    @classmethod
    def of(cls, series: Series, falls: bool) -> Self:
        index, bins = STANDARD.index(series.confidence), len(STANDARD)
        held = sum_by(index, series.outcome, bins).round(9)
        return cls(np.bincount(index, minlength=bins).tolist(), held.tolist(), falls)

    def estimates(self) -> list[float]:
        """Return each bin's (held + 0.5) / (n + 1), made to rise by `isotonic_fit` unless it `falls`."""
        n = np.array(self.n)
        rates = (np.array(self.held) + 0.5) / (n + 1)
        # Forcing a falling curve to rise would hide the inversion.
        fitted: list[float] = (rates if self.falls else isotonic_fit(n, rates * n)).tolist()
        return fitted


@dataclass(frozen=True)
class Earned:
    """A bin's earned confidence. `n` and `lower` are the class's own, even if `value` is `borrowed`."""

    value: float | None
    lower: float | None
    n: int
    borrowed: bool


UNKNOWN = Earned(value=None, lower=None, n=0, borrowed=False)


def earned_by_bin(own: TrackRecord, agent: TrackRecord | None = None) -> list[Earned]:
    """Return the earned confidence of each standard bin, from a class's `own` record.

    A bin with too few outcomes borrows the estimate of its `agent`, unless the class's curve falls. That rule
    is this project's own. `lower` is the `lower_bound` of the class's own outcomes.
    """
    source = own if agent is None or own.falls else agent
    earned = []
    for n, held, estimate, source_n, source_estimate in zip(
        own.n, own.held, own.estimates(), source.n, source.estimates(), strict=True
    ):
        borrowed = n < FEWEST_OUTCOMES <= source_n
        value = source_estimate if borrowed else estimate
        earned.append(
            Earned(value, min(lower_bound(held, n), value), n, borrowed) if n or borrowed else UNKNOWN
        )
    return earned
