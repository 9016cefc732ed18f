"""Bins over confidence. Each is closed on the left, and the last also holds 1."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from monitor.core import limits
from monitor.core.errors import BadInput
from monitor.stats.arrays import Floats, Ints
from monitor.stats.intervals import Z_95
from monitor.stats.rates import Rate, effective_n
from monitor.stats.table import CERTAIN, ValueTable, billionths, sum_by

FORMS = "Use standard, a count such as 10, q10 for equal counts, or edges such as 0.5,0.8,0.9."


@dataclass(frozen=True, eq=False)
class BinTotals:
    """For each bin: its claims, and their sums of confidence, outcome and squared outcome.

    For a sample those sums are weighted, and `weight` and `squared_weight` sum the weights.
    """

    n: Ints
    stated: Floats
    held: Floats
    squares: Floats
    weight: Floats | None = None
    squared_weight: Floats | None = None

    @property
    def mass(self) -> Ints | Floats:
        """How many claims each bin stands for."""
        return self.n if self.weight is None else self.weight

    @property
    def n_effective(self) -> Floats:
        return np.array([effective_n(*sums) for sums in zip(self.mass, self._squared_mass, strict=True)])

    def mean_confidence(self, index: int) -> float:
        return float(self.stated[index] / self.mass[index])

    def hold_rate(self, index: int, z: float = Z_95) -> Rate:
        """Return the hold rate of the bin at `index`, with an interval `z` standard errors wide."""
        return Rate.of_sums(
            self.held[index], int(self.n[index]), self.mass[index], self._squared_mass[index], z
        )

    @property
    def overall_hold_rate(self) -> Rate:
        return Rate.of_sums(self.held.sum(), int(self.n.sum()), self.mass.sum(), self._squared_mass.sum())

    @property
    def overall_confidence(self) -> float:
        return float(self.stated.sum() / self.mass.sum())

    @property
    def _squared_mass(self) -> Ints | Floats:
        return self.n if self.squared_weight is None else self.squared_weight


@dataclass(frozen=True)
class Bins:
    """A division of 0 to 1 into bins. `cuts` are the inner edges, in billionths."""

    cuts: tuple[int, ...]

    def __len__(self) -> int:
        return len(self.cuts) + 1

    @property
    def edges(self) -> tuple[float, ...]:
        return (0.0, *(cut / CERTAIN for cut in self.cuts), 1.0)

    def index(self, confidence: ArrayLike) -> Ints:
        """Return the index of the bin that holds each confidence."""
        return self.index_of_keys(billionths(confidence))

    def index_of_keys(self, keys: Ints) -> Ints:
        return np.searchsorted(np.array(self.cuts, dtype=np.int64), keys, side="right")

    def totals(self, table: ValueTable) -> BinTotals:
        """Sum the rows of `table` into these bins."""
        index, size = self.index_of_keys(table.key), len(self)
        return BinTotals(
            n=sum_by(index, table.n, size).astype(np.int64),
            stated=sum_by(index, table.mass * table.confidence, size),
            held=sum_by(index, table.held, size),
            squares=sum_by(index, table.squares, size),
            weight=None if table.weight is None else sum_by(index, table.weight, size),
            squared_weight=None
            if table.squared_weight is None
            else sum_by(index, table.squared_weight, size),
        )


# Narrower near 1, where most stated confidences lie. Verdicts and detectors always use these bins.
STANDARD = Bins(tuple(billionths([0.2, 0.4, 0.6, 0.7, 0.8, 0.85, 0.9, 0.95, 0.99]).tolist()))


def equal_width(count: int) -> Bins:
    """Return `count` bins of equal width."""
    return Bins(tuple(billionths(np.arange(1, count) / count).tolist()))


def equal_count(count: int, table: ValueTable) -> Bins:
    """Return up to `count` bins that share the claims in `table` evenly. Equal confidences stay together."""
    below = np.cumsum(table.n)[:-1]
    if not len(below):
        return Bins(())
    wanted = np.arange(1, count) * table.total / count
    nearest = np.searchsorted((below[:-1] + below[1:]) / 2, wanted)
    return Bins(tuple(table.key[np.unique(nearest) + 1].tolist()))


def parse_bins(spec: str) -> Callable[[ValueTable], Bins]:
    """Parse a `bins` option, or raise `BadInput`. It returns a function, since q10 depends on the data."""
    text = spec.strip().lower()
    if match := re.fullmatch(r"q([0-9]+)", text):
        return partial(equal_count, _parse_count(match[1]))
    if text == "standard":
        bins = STANDARD
    elif re.fullmatch(r"[0-9]+", text):
        bins = equal_width(_parse_count(text))
    else:
        bins = _parse_edges(text)
    return lambda _table: bins


def _parse_count(digits: str) -> int:
    if len(digits) > 9 or not 1 <= int(digits) <= limits.BINS:
        raise BadInput(f"The number of bins must be from 1 to {limits.BINS}, the limit.")
    return int(digits)


def _parse_edges(text: str) -> Bins:
    try:
        edges = [float(part) for part in re.split(r"\s*,\s*|\s+", text.strip("[] "))]
    except ValueError:
        raise BadInput(f"Cannot read {text[:40]!r} as bins. {FORMS}") from None
    if not all(0 <= edge <= 1 for edge in edges):
        raise BadInput(f"Edges of bins must lie from 0 to 1. {FORMS}")
    keys = billionths(edges).tolist()
    if any(low >= high for low, high in pairwise(keys)):
        raise BadInput("Edges of bins must rise, with none repeated.")
    bins = Bins(tuple(key for key in keys if 0 < key < CERTAIN))
    if len(bins) > limits.BINS:
        raise BadInput(f"These edges make {len(bins):,} bins, and the limit is {limits.BINS}.")
    return bins
