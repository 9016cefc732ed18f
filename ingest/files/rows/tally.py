"""Counts how often each of a great many values has been seen, in eight bytes a value."""

import numpy as np
from numpy.typing import NDArray

from monitor.stats.arrays import Ints

Hashes = NDArray[np.uint64]


class Tally:
    def __init__(self) -> None:
        self._seen: Hashes = np.empty(0, np.uint64)  # sorted

    def add(self, hashes: Hashes) -> Ints:
        """Count the hashes in order, and return how many times each had then been seen."""
        order = np.argsort(hashes, kind="stable")
        new = hashes[order]
        places = np.searchsorted(self._seen, new)
        earlier = np.searchsorted(self._seen, new, side="right") - places
        counts = np.empty(len(new), np.int64)
        counts[order] = earlier + np.arange(len(new)) - np.searchsorted(new, new) + 1
        self._seen = np.insert(self._seen, places, new)
        return counts

    def repeated(self) -> Hashes:
        """Return a hash for each time that it was seen again."""
        return np.extract(self._seen[1:] == self._seen[:-1], self._seen[1:])
