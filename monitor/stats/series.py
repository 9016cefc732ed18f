"""Claims as arrays, in the order that the detectors read them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from hashlib import blake2b
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from monitor.core.times import to_microseconds
from monitor.stats.arrays import Flags, Floats, Ints
from monitor.stats.rates import Rate, effective_n
from monitor.stats.table import ValueTable


def tiebreak(claim_id: str) -> int:
    """Hash a claim's id, to order claims that share a time. It is stored, so it must never change."""
    digest = blake2b(claim_id.encode(errors="surrogatepass"), digest_size=4).digest()
    return int.from_bytes(digest, "big", signed=True)


@dataclass(frozen=True, eq=False)
class Series:
    """Scored claims, oldest first. `time` is in microseconds since 1970, UTC.

    `classes` holds each claim's class as a small whole number, for a series pooled over classes. It
    indexes `class_names`, if those are given.

    With a review sample, `weight` is how many claims each stands for, and `regime` numbers the way in which
    it was sampled. Estimates use the weights. Detectors do not.
    """

    time: Ints
    confidence: Floats
    outcome: Floats
    classes: Ints | None = None
    class_names: Sequence[str] = ()
    weight: Floats | None = None
    regime: Ints | None = None

    @classmethod
    def ordered(
        cls,
        time: ArrayLike,
        tiebreak: ArrayLike,
        confidence: ArrayLike,
        outcome: ArrayLike,
        classes: ArrayLike | None = None,
        class_names: Sequence[str] = (),
        weight: ArrayLike | None = None,
        regime: ArrayLike | None = None,
    ) -> Self:
        order = _detector_order(time, tiebreak)
        return cls(
            np.asarray(time, dtype=np.int64)[order],
            np.asarray(confidence, dtype=np.float64)[order],
            np.asarray(outcome, dtype=np.float64)[order],
            None if classes is None else np.asarray(classes, dtype=np.int64)[order],
            class_names,
            None if weight is None else np.asarray(weight, dtype=np.float64)[order],
            None if regime is None else np.asarray(regime, dtype=np.int64)[order],
        )

    def __len__(self) -> int:
        return len(self.time)

    def __getitem__(self, rows: slice | Flags | Ints) -> Self:
        arrays: dict[str, Any] = {
            name: one[rows] for name, one in vars(self).items() if isinstance(one, np.ndarray)
        }
        return replace(self, **arrays)

    def since(self, moment: datetime | None) -> "Series":
        """Return the claims made at or after `moment`, or all of them for None."""
        if moment is None:
            return self
        return self[int(np.searchsorted(self.time, to_microseconds(moment))) :]

    @property
    def n(self) -> int:
        """How many claims there are. Estimates use this and not `len`, since `Sums` merges claims."""
        return len(self)

    @property
    def counts(self) -> Ints:
        """How many claims each row holds."""
        return np.ones(len(self), dtype=np.int64)

    @property
    def hold_rate(self) -> Rate:
        return Rate.of_sums(self.total(self.outcome), self.n, self.total_weight, self.total_squared_weight)

    @property
    def table(self) -> ValueTable:
        return ValueTable.of(self.confidence, self.outcome, self.weight)

    @property
    def weights(self) -> Floats:
        """Each claim's weight, which is 1 without a sample."""
        return np.ones(len(self)) if self.weight is None else self.weight

    @property
    def squared_weights(self) -> Floats:
        return self.weights**2

    @property
    def squared_outcomes(self) -> Floats:
        return self.outcome**2

    @property
    def squared_errors(self) -> Floats:
        return (self.confidence - self.outcome) ** 2

    @property
    def unweighted(self) -> Self:
        return replace(self, weight=None)

    @property
    def total_weight(self) -> float:
        """How many claims these stand for."""
        return len(self) if self.weight is None else float(self.weight.sum())

    @property
    def total_squared_weight(self) -> float:
        return len(self) if self.weight is None else float((self.weight**2).sum())

    @property
    def n_effective(self) -> float:
        """How many equally weighted claims these are worth."""
        return self.n if self.weight is None else effective_n(self.total_weight, self.total_squared_weight)

    def total(self, values: Floats) -> float:
        """Return the weighted sum of one value for each claim."""
        return float((values if self.weight is None else values * self.weight).sum())

    def mean(self, values: Floats) -> float:
        """Return the weighted mean of one value for each claim. There must be a claim."""
        return self.total(values) / self.total_weight

    @property
    def pooled(self) -> bool:
        """Whether the claims come from more than one class."""
        return self.classes is not None and len(self) > 0 and bool(np.ptp(self.classes))


@dataclass(frozen=True, eq=False)
class Stated:
    """Stated confidences, oldest first, whether or not their outcomes are known."""

    time: Ints
    confidence: Floats

    @classmethod
    def ordered(cls, time: ArrayLike, tiebreak: ArrayLike, confidence: ArrayLike) -> Self:
        order = _detector_order(time, tiebreak)
        return cls(np.asarray(time, dtype=np.int64)[order], np.asarray(confidence, dtype=np.float64)[order])


def _detector_order(time: ArrayLike, tiebreak: ArrayLike) -> Ints:
    return np.lexsort((np.asarray(tiebreak, dtype=np.int64), np.asarray(time, dtype=np.int64)))
