"""Earned confidence: what a stated confidence has been worth, for each standard bin."""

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
    """Outcomes for each standard bin. `falls` is true when the ordering is suspected or inverted."""

    n: list[int]
    held: list[float]
    falls: bool

    @classmethod
    def of(cls, series: Series, falls: bool) -> Self:
        index, bins = STANDARD.index(series.confidence), len(STANDARD)
        held = sum_by(index, series.outcome, bins).round(9)
        return cls(np.bincount(index, minlength=bins).tolist(), held.tolist(), falls)

    def estimates(self) -> list[float]:
        n = np.array(self.n)
        rates = (np.array(self.held) + 0.5) / (n + 1)
        # Forcing a falling curve to rise would hide its collapse.
        fitted: list[float] = (rates if self.falls else isotonic_fit(n, rates * n)).tolist()
        return fitted


@dataclass(frozen=True)
class Earned:
    """`n` and `lower` are always the class's own, even where `value` is borrowed from its agent."""

    value: float | None
    lower: float | None
    n: int
    borrowed: bool


UNKNOWN = Earned(value=None, lower=None, n=0, borrowed=False)


def earned_by_bin(own: TrackRecord, agent: TrackRecord | None = None) -> list[Earned]:
    lender = own if agent is None or own.falls else agent
    earned = []
    for n, held, estimate, lender_n, lent in zip(
        own.n, own.held, own.estimates(), lender.n, lender.estimates(), strict=True
    ):
        borrowed = n < FEWEST_OUTCOMES <= lender_n
        value = lent if borrowed else estimate
        earned.append(
            Earned(value, min(lower_bound(held, n), value), n, borrowed) if n or borrowed else UNKNOWN
        )
    return earned
