"""Earned confidence: how often each stated confidence has held, for each standard bin."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from monitor.core.versioned import VersionedJson
from monitor.stats.arrays import Floats
from monitor.stats.bins import STANDARD
from monitor.stats.intervals import lower_bound
from monitor.stats.level import FEWEST_OUTCOMES
from monitor.stats.scores import isotonic_fit
from monitor.stats.series import Series


@dataclass(frozen=True)
class TrackRecord(VersionedJson):
    """Counts and summed outcomes for each standard bin. `falls` means suspected or confirmed inverted.

    For a sample, `held` is weighted so that `held` / `n` is the hold rate, and `n_effective` is given.
    """

    n: list[int]
    held: list[float]
    falls: bool
    n_effective: list[float] | None = None
    # The latest restart of the evidence, in microseconds, and whether an agent's classes differ in it.
    since: int | None = None
    starts_differ: bool = False

    @classmethod
    def of(cls, series: Series, falls: bool) -> Self:
        totals = STANDARD.totals(series.table)
        held = (totals.held * (totals.n / np.where(totals.n, totals.mass, 1))).round(9)
        effective = None if series.weight is None else totals.n_effective.tolist()
        return cls(totals.n.tolist(), held.tolist(), falls, effective)

    @property
    def evidence(self) -> tuple[Floats, Floats]:
        """Each bin's effective n, and how many of those held."""
        n = np.array(self.n_effective or self.n, dtype=np.float64)
        return n, np.array(self.held) * (n / np.maximum(self.n, 1))

    def estimates(self) -> list[float]:
        """Return each bin's (held + 0.5) / (n + 1), made to rise by `isotonic_fit` unless it `falls`."""
        n, held = self.evidence
        rates = (held + 0.5) / (n + 1)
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
    for n, effective, held, estimate, source_n, source_estimate in zip(
        own.n, *own.evidence, own.estimates(), source.evidence[0], source.estimates(), strict=True
    ):
        borrowed = bool(effective < FEWEST_OUTCOMES <= source_n)
        value = source_estimate if borrowed else estimate
        earned.append(
            Earned(value, min(lower_bound(held, effective), value), n, borrowed) if n or borrowed else UNKNOWN
        )
    return earned
