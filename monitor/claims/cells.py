"""Cells: the sums that roll-ups are made of. A cell holds the claims that agree on all of its keys.

Every figure in a cell is a sum, so cells add up across days, versions and classes, and a claim is taken out
by adding its negative. Weights are one over the probability of the draw. What changes later, such as the
share of the draw that was reviewed, is applied when they are read.
"""

import zlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from django.db.models import QuerySet
from numpy.typing import NDArray

from monitor.db import storage
from monitor.models.ledger import ClaimAction, Status
from monitor.stats.arrays import Flags, Floats, Ints
from monitor.stats.bins import STANDARD
from monitor.stats.sums import LEVELS, Sums, level_of
from monitor.stats.table import CERTAIN
from monitor.stats.weights import Selected

HOUR, HOURS_A_DAY = 3600 * 10**6, 24
DAY = HOUR * HOURS_A_DAY
# Their order is stored.
STATUSES = ("resolved", "pending", "unchecked", "abstained", "excluded", "volunteered", "repeat")
ACTIONS = ("", ClaimAction.ANSWER, ClaimAction.ESCALATE, ClaimAction.ABSTAIN)

KEYS = [
    ("segment", "<i4"),
    ("hour", "<i4"),  # since 1970
    ("level", "<i2"),  # an index into LEVELS
    ("outcome", "i1"),  # in hundredths
    ("status", "i1"),
    ("action", "i1"),
    ("selected", "i1"),
    ("regime", "<i4"),
    ("drawn", "?"),
    ("independent", "?"),
    ("loaded", "?"),
]
# Each sums the weight times: 1, the confidence above the level's start, y, y² and (c - y)². Counting from the
# level's start keeps a confidence such as 0.9 exact, however often claims are added and taken out.
WEIGHTED = ("weight", "excess", "held", "squared_outcome", "squared_error")
# `seconds` sums how far into the cell's hour its claims were made.
SUMS = ("n", "seconds", "probability", "squared_weight", *WEIGHTED)
CELL = np.dtype([*KEYS, *((name, "<f8") for name in SUMS)])
Cells = NDArray[Any]
NO_CELLS: Cells = np.empty(0, CELL)

# What is read of a claim. A null number is read as NaN.
CLAIM = np.dtype(
    [
        ("segment_id", "i4"),
        ("version", "O"),
        ("claimed_at", "i8"),
        ("confidence", "f8"),
        ("outcome", "f8"),
        ("status", "O"),
        ("independent", "?"),
        ("load_id", "f8"),
        ("action", "O"),
        ("is_repeat", "?"),
        ("sample_probability", "f8"),
        ("sample_rank", "f8"),
        ("sample_regime", "f8"),
    ]
)
CLAIM_COLUMNS: tuple[str, ...] = CLAIM.names or ()
# Cells wait to be merged until there are this many, which bounds both the memory and the work.
MERGE_AT = 100_000
_BIN_OF_LEVEL = STANDARD.index_of_keys(LEVELS)
_FIRST_LEVEL_OF_BIN = level_of(STANDARD.edges[:-1])


class Accumulator:
    """Adds up any number of cells in bounded memory."""

    def __init__(self) -> None:
        self._merged, self._waiting = NO_CELLS, list[Cells]()

    def add(self, cells: Cells) -> None:
        self._waiting.append(cells)
        if sum(map(len, self._waiting)) > max(MERGE_AT, len(self._merged)):
            self.total()

    def total(self) -> Cells:
        if self._waiting:
            self._merged, self._waiting = merge(self._merged, *self._waiting), []
        return self._merged


def read_claims(rows: QuerySet[Any], sign: int = 1) -> Iterator[tuple[Cells, NDArray[Any]]]:
    """Yield a cell for each claim or `ClaimChange`, with its version, some at a time. -1 negates them."""
    for claims in storage.read_chunks(rows.values_list(*CLAIM_COLUMNS), CLAIM):
        cells = np.zeros(len(claims), CELL)
        confidence, outcome = np.nan_to_num(claims["confidence"]), np.nan_to_num(claims["outcome"])
        drawn_at = claims["sample_probability"]
        weight = 1 / np.nan_to_num(drawn_at, nan=1)
        cells["segment"], cells["independent"] = claims["segment_id"], claims["independent"]
        cells["hour"], cells["seconds"] = claims["claimed_at"] // HOUR, claims["claimed_at"] % HOUR // 10**6
        cells["level"], cells["outcome"] = level_of(confidence), np.rint(outcome * 100)
        cells["status"], cells["action"] = (
            _codes(claims["status"], STATUSES),
            _codes(claims["action"], ACTIONS),
        )
        cells["selected"] = (drawn_at == 1) * Selected.ALWAYS + (drawn_at < 1) * Selected.BY_CHANCE
        cells["regime"] = np.nan_to_num(claims["sample_regime"])
        cells["drawn"] = (claims["sample_rank"] < 1) & ~claims["is_repeat"]
        cells["loaded"] = ~np.isnan(claims["load_id"])
        cells["n"], cells["probability"], cells["squared_weight"] = 1, 1 / weight, weight**2
        excess = confidence - LEVELS[cells["level"]] / CERTAIN
        for name, value in zip(
            WEIGHTED, (1, excess, outcome, outcome**2, (confidence - outcome) ** 2), strict=True
        ):
            cells[name] = weight * value
        for name in SUMS:
            cells[name] *= sign
        yield cells, claims["version"]


def merge(*parts: Cells) -> Cells:
    """Add up the cells that have the same keys, and drop those left with no claim. They come out in order."""
    cells = np.concatenate(parts)
    if not len(cells):
        return cells
    cells = cells.take(np.lexsort([cells[name] for name, _ in reversed(KEYS)]))
    differs = np.logical_or.reduce([cells[name][1:] != cells[name][:-1] for name, _ in KEYS])
    starts = np.flatnonzero(np.concatenate([[True], differs]))
    merged = cells.take(starts)
    for name in SUMS:
        merged[name] = np.add.reduceat(cells[name], starts)
    return merged.compress(merged["n"] != 0)


def without_time(cells: Cells) -> Cells:
    """Return the cells at one time, so that `merge` keeps only their other keys apart."""
    return with_keys(cells, hour=0, seconds=0)


def by_time(cells: Cells) -> Cells:
    """Return the cells at the standard bins and tenths of an outcome, so that there are few to an hour."""
    return with_keys(by_bin(cells), outcome=cells["outcome"].round(-1), action=0)


def by_bin(cells: Cells) -> Cells:
    level = _FIRST_LEVEL_OF_BIN[standard_bins(cells)]
    moved = (LEVELS[cells["level"]] - LEVELS[level]) / CERTAIN
    return with_keys(cells, level=level, excess=cells["excess"] + cells["weight"] * moved)


def by_day(cells: Cells) -> Cells:
    hours = cells["hour"] % HOURS_A_DAY
    return with_keys(cells, hour=cells["hour"] - hours, seconds=cells["seconds"] + cells["n"] * hours * 3600)


def with_keys(cells: Cells, **columns: Any) -> Cells:
    changed = cells.copy()
    for name, value in columns.items():
        changed[name] = value
    return changed


def standard_bins(cells: Cells) -> Ints:
    return np.asarray(_BIN_OF_LEVEL[cells["level"]])


def days(cells: Cells) -> Ints:
    return np.asarray(cells["hour"] // HOURS_A_DAY, np.int64)


def confidences(cells: Cells) -> Floats:
    """Return the mean confidence of each cell's claims."""
    return np.asarray(LEVELS[cells["level"]] / CERTAIN + np.maximum(cells["excess"] / cells["weight"], 0))


def mean_times(cells: Cells) -> Ints:
    """Return the mean time of each cell's claims, in microseconds, to the second."""
    seconds = np.rint(cells["seconds"] / cells["n"]).astype(np.int64)
    return np.asarray(cells["hour"].astype(np.int64) * HOUR + seconds * 10**6)


def has_status(cells: Cells, *statuses: Status) -> Flags:
    return np.isin(cells["status"], [STATUSES.index(status) for status in statuses])


def was_reviewed(cells: Cells) -> Flags:
    """Flag the drawn claims that a reviewer reached, whether or not they could tell."""
    return np.asarray((cells["selected"] > 0) & has_status(cells, Status.RESOLVED, Status.UNCHECKED))


def count_by(cells: Cells, key: str, names: Sequence[str]) -> dict[str, int]:
    counts = np.bincount(cells[key], cells["n"], len(names))
    return {name: int(n) for name, n in zip(names, counts, strict=True)}


def scaled(cells: Cells, scales: Mapping[int, Floats]) -> Cells:
    """Return the cells with each sampled class's weights multiplied by its `stratum_scales`."""
    factor, bins = np.ones(len(cells)), standard_bins(cells)
    for segment_id, by_stratum in scales.items():
        rows = cells["segment"] == segment_id
        factor[rows] = by_stratum[cells["selected"][rows], bins[rows]]
    weighted = {name: cells[name] * factor for name in WEIGHTED}
    return with_keys(cells, squared_weight=cells["squared_weight"] * factor**2, **weighted)


def as_sums(cells: Cells, time: Ints | None = None, class_names: Mapping[int, str] | None = None) -> Sums:
    """Return the cells as the statistics take them, in order of `time`, which is their mean by default.

    With `class_names`, by segment id, the classes are numbered in order of name.
    """
    time = mean_times(cells) if time is None else time
    order = np.argsort(time, kind="stable")
    cells = cells.take(order)
    weight = cells["weight"]
    is_sampled, classes = cells["regime"].any(), None
    if class_names is not None:
        codes = {pk: code for code, pk in enumerate(sorted(class_names, key=class_names.__getitem__))}
        classes = np.array([codes[pk] for pk in cells["segment"].tolist()], np.int64)
    return Sums(
        time[order],
        confidences(cells),
        np.clip(cells["held"] / weight, 0, 1),
        classes,
        sorted(class_names.values()) if class_names else (),
        weight if is_sampled else None,
        cells["regime"].astype(np.int64) if is_sampled else None,
        count=cells["n"].astype(np.int64),
        mass=weight,
        squared_mass=cells["squared_weight"],
        squared_outcome=cells["squared_outcome"] / weight,
        squared_error=cells["squared_error"] / weight,
    )


def pack(cells: Cells) -> bytes:
    return zlib.compress(cells.tobytes(), 1)


def unpack(packed: bytes) -> Cells:
    return np.frombuffer(zlib.decompress(packed), CELL)


def _codes(values: NDArray[Any], names: Sequence[str]) -> list[int]:
    return list(map({name: code for code, name in enumerate(names)}.__getitem__, values))
