"""Watches whether a file's bad rows could be left out without skewing its figures."""

from dataclasses import dataclass

import numpy as np

from ingest.files.phrasing import printable
from monitor.reporting.phrases import count
from monitor.stats.arrays import Floats

# Fewer outcomes than this give no verdict, and are often all alike.
MIN_OUTCOMES = 5


@dataclass
class Balance:
    """Counts outcomes in the good rows and in the bad. A partial score counts as both held and failed."""

    file: str
    held: int = 0
    failed: int = 0
    held_in_bad: int = 0
    failed_in_bad: int = 0
    unreadable: int = 0

    def add(self, good: Floats, bad: Floats) -> None:
        self.held += int((good > 0).sum())
        self.failed += int((good < 1).sum())
        self.held_in_bad += int((bad > 0).sum())
        self.failed_in_bad += int((bad < 1).sum())
        self.unreadable += int(np.isnan(bad).sum())

    @property
    def is_one_sided(self) -> bool:
        """Whether the bad rows may hold every failure, or every success."""
        others = self.unreadable + (self.failed_in_bad if self.held else self.held_in_bad)
        return self.held + self.failed >= MIN_OUTCOMES and not (self.held and self.failed) and others > 0

    def warning(self) -> str:
        """Return why the bad rows should be fixed and not skipped, or nothing."""
        rarer, name = min((self.failed, "failed"), (self.held, "held"))
        if self.is_one_sided:
            return printable(
                f"No other claim in {self.file} {name}, so the figures would be wrong without these rows. "
                "They cannot be skipped: fix them."
            )
        if self.unreadable > max(rarer, MIN_OUTCOMES):
            return printable(
                f"{self.file} has {count(self.unreadable, 'outcome')} that cannot be read, and only "
                f"{rarer:,} that {name}. Fix them: without them, the figures may be far off."
            )
        return ""
