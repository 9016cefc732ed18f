"""Finds the cases and classes of a baseline that a candidate should have, and lacks.

They could be its failures. But a stored baseline also has live cases, which no candidate is expected to have.
"""

from dataclasses import dataclass
from math import sqrt
from typing import Self

import numpy as np

from monitor.stats.arrays import Flags, Floats, Ints
from monitor.stats.intervals import Z_95
from monitor.stats.pairing import NO_FILE, NO_KEY, PairedOn, Side

# A file is of the shared eval if the candidate has this share of it, or it gives this share of the matches.
# A log of live work that happens to hold a few of the eval's cases is not.
SHARED_FILE = 0.1


@dataclass(frozen=True, eq=False)
class Expected:
    """What is expected of the candidate, for each of the baseline's claims.

    Attributes:
        weight: The claim's weight if it is a scored case of a file that the two share, and otherwise 0.
        found: The weight of the candidate's claim on that case, or 0 if it has none.
        could_be_eval: Scored, and not known to be live work.
    """

    weight: Floats
    found: Floats
    could_be_eval: Flags

    @classmethod
    def of(cls, baseline: Side, candidate: Side, on: PairedOn) -> Self:
        keys, found = baseline.keys(on), np.zeros(len(baseline))
        _, in_old, in_new = np.intersect1d(keys, candidate.keys(on), return_indices=True)
        found[in_old] = candidate.weight[in_new]
        matched = (found > 0) & (keys != NO_KEY)

        file = np.full(len(baseline), NO_FILE + 1) if baseline.file is None else baseline.file
        _, number, size = np.unique(file, return_inverse=True, return_counts=True)
        is_shared = np.bincount(number, matched) >= SHARED_FILE * np.minimum(size, max(matched.sum(), 1))
        from_file = file != NO_FILE
        is_expected = baseline.scored & from_file & is_shared[number] & (keys != NO_KEY)

        # A claim from the API is live work unless one like it, with a case_id or without, found a match.
        has_case = baseline.case_key != NO_KEY
        is_like_a_match = np.isin(has_case, has_case[matched & ~from_file])
        return cls(baseline.weight * is_expected, found, baseline.scored & (from_file | is_like_a_match))

    def missing(self, rows: Ints | slice) -> tuple[int, float]:
        """Return how many of the expected cases in `rows` the candidate lacks, and their share.

        A sampled candidate shows only some of its cases, each standing for several. This is then the low
        end of a 95% interval around the estimate of Horvitz and Thompson (1952).
        """
        weight, found = self.weight[rows], self.found[rows]
        variance = float((weight**2 * found * np.maximum(found - 1, 0)).sum())
        missing = float((weight * (1 - found)).sum()) - Z_95 * sqrt(variance)
        return (round(missing), missing / float(weight.sum())) if missing > 0 else (0, 0.0)
