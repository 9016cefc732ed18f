"""Finds the earlier imports whose claims a file's "new" rows look like.

A renamed file, a respelled header, another id column or a note in a cell gives a row another id. Its
confidence, time and outcome stay, and so does its place among the other rows, unless the sheet was sorted.
Those are what is compared, so that imports from any release are found.
"""

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.special import bdtr

from ingest.files.rows.stage import Stage
from ingest.files.rows.tally import Hashes
from ingest.loading.stored import Known
from ingest.offline.claims import FIELDS, NO_TIME
from monitor.core.times import to_microseconds
from monitor.db import storage
from monitor.models.ledger import Load
from monitor.models.visibility import visible
from monitor.stats.arrays import Flags

IMPORTS = 20
COMPARED_ROWS = 20_000
# Fewer rows than this may agree by chance.
FEWEST_ROWS = 10
# Rows are compared in runs, of the first of these lengths at which nearly all of a side's runs differ.
RUN_LENGTHS = (1, 2, 4, 8, 16)
DISTINCT_RUNS = 0.99
# Of the smaller side, this share must be in matching runs. Of their outcomes, this share must agree.
MATCHING_ROWS, AGREEING_OUTCOMES = 0.8, 0.9
# Rows in another order are alike only if unrelated ones would agree so well less often than this.
RESORTED_CHANCE = 1e-6
ROW = np.dtype([("number", "i8"), ("time", "i8"), ("confidence", "f8"), ("outcome", "f8")])
Rows = NDArray[np.void]


def find_lookalikes(stage: Stage, file: int, known: Known) -> dict[Load, int]:
    """Return each recent import that the file's new rows look like, with how many of them do."""
    new = _new_rows(stage, file, known)
    recent = visible(Load.objects).order_by("-pk")[:IMPORTS] if len(new) >= FEWEST_ROWS else []
    return {load: n for load in recent if (n := count_alike(new, _other_claims(load, known)))}


def _new_rows(stage: Stage, file: int, known: Known) -> Rows:
    """Rows that have a version are left out, since versions do resemble each other."""
    rows = np.empty(0, ROW)
    staged = [
        "number",
        "file",
        "is_claim",
        "is_repeat",
        "version",
        "claimed_at",
        "confidence",
        "stated",
        "score",
    ]
    for frame in stage.frames(staged):
        frame = frame.filter("is_claim", ~pl.col("is_repeat"), pl.col("version").is_null(), file=file)
        some = np.empty(frame.height, ROW)
        for name in ROW.names or ():
            some[name] = frame.select(FIELDS[name][1]).to_series().to_numpy()
        rows = np.concatenate([rows, some[~np.isin(some["number"], known.entries)]])
        if len(rows) >= COMPARED_ROWS:
            break
    return rows[:COMPARED_ROWS]


def _other_claims(load: Load, known: Known) -> Rows:
    """Return the import's claims that no row of the file has the id of."""
    claims = load.claims.order_by("pk").values_list("pk", "claimed_at", "confidence", "outcome")
    matched = known.claims[load.pk]
    rows = np.concatenate(
        [np.empty(0, ROW), *storage.read_chunks(claims[: COMPARED_ROWS + len(matched)], ROW)]
    )
    rows["time"][rows["time"] == to_microseconds(load.started_at)] = NO_TIME
    return np.extract(~np.isin(rows["number"], matched), rows)


def count_alike(new: Rows, old: Rows) -> int:
    """Return how many of the new rows repeat old ones, or 0 if chance could explain that."""
    size = min(len(new), len(old))
    if size < FEWEST_ROWS:
        return 0
    is_dated = all((side["time"] != NO_TIME).any() for side in (new, old))
    ours, theirs = (
        pl.DataFrame({"confidence": side["confidence"], "time": side["time"] * is_dated})
        .hash_rows()
        .to_numpy()
        for side in (new, old)
    )
    # A log grows at one end.
    for end in (slice(size), slice(-size, None)):
        if (ours[end] == theirs[end]).all() and _outcomes_agree(new[end], old[end]):
            return size
    for length in (each for each in RUN_LENGTHS if each < size):
        runs = _runs(ours, length), _runs(theirs, length)
        if all(len(np.unique(each)) >= DISTINCT_RUNS * len(each) for each in runs):
            _, here, there = np.intersect1d(*runs, return_indices=True)
            alike = len(np.unique(here[:, None] + np.arange(length)))
            if alike >= MATCHING_ROWS * size and _outcomes_agree(new[here], old[there]):
                return alike
            break
    return size if _is_resorted(new, old, is_dated) else 0


def _is_resorted(new: Rows, old: Rows, is_dated: bool) -> bool:
    """Whether one side holds all of the other's rows, in any order, and chance could not explain that."""
    both = np.concatenate(sorted((new, old), key=len))
    size = min(len(new), len(old))
    keys = pl.DataFrame(
        {"confidence": both["confidence"], "time": both["time"] * is_dated, "outcome": both["outcome"]}
    )
    _, kinds, totals = np.unique(
        keys.fill_nan(None).hash_rows().to_numpy(), return_inverse=True, return_counts=True
    )
    if (np.bincount(kinds[:size], minlength=len(totals)) > totals // 2).any():
        return False
    # Were the rows dealt to the sides at random, this is how often the smaller would get at most half of each
    # kind. The divisor is the chance that it gets as many rows as it has.
    share = size / len(both)
    log_chance = np.log(bdtr(totals // 2, totals, share)).sum()
    log_chance -= np.log(bdtr(size, len(both), share) - bdtr(size - 1, len(both), share))
    return bool(log_chance < np.log(RESORTED_CHANCE))


def _runs(keys: Hashes, length: int) -> Hashes:
    """Return a hash of each run of this many rows."""
    weights = np.random.default_rng(0).integers(2**64, size=length, dtype=np.uint64) | np.uint64(1)
    return np.asarray(np.lib.stride_tricks.sliding_window_view(keys, length) @ weights)


def _outcomes_agree(new: Rows, old: Rows) -> bool:
    both: Flags = ~(np.isnan(new["outcome"]) | np.isnan(old["outcome"]))
    return bool((new["outcome"] == old["outcome"]).sum() >= AGREEING_OUTCOMES * both.sum())
