"""What the rules read, and the steps that they return. Times are microseconds since 1970."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from monitor.core.versioned import VersionedJson
from monitor.reporting.history import CONVINCING
from monitor.stats.contrasts import Contrast
from monitor.stats.drift import Change
from monitor.stats.selection import Selection
from monitor.stats.series import Series

Level = Literal["notice", "warning", "critical"]
Ending = Literal["recovered", "retracted", "no_recent_data", "unverified"]
# The number of segments watched. Counted only when some evidence is strong enough for it to matter.
FleetSize = Callable[[], int]

LEVELS: tuple[Level, ...] = ("notice", "warning", "critical")
EVIDENCE_TO_WARN = CONVINCING
# Well under the warning level, so that evidence which hovers around it keeps one alert open.
EVIDENCE_TO_RETRACT = CONVINCING / 2
EVER = 2**62


@dataclass(frozen=True)
class Basis:
    """The claims that a finding rests on: their first and last times, and totals that show a correction."""

    first: int
    last: int
    n: int
    held: float


@dataclass(frozen=True)
class Finding(VersionedJson):
    """What a rule found, as an alert stores it. An inversion has a `contrast` and a drift has a `change`."""

    severity: Level
    basis: Basis
    evidence: float | None
    p: float | None = None
    contrast: Contrast | None = None
    change: Change | None = None
    selective: bool = False

    def outranks(self, other: "Finding") -> bool:
        return LEVELS.index(self.severity) > LEVELS.index(other.severity)


@dataclass(frozen=True)
class Raise:
    """Open an alert on `series`, or bring the open one up to date with it. `selection` casts doubt."""

    finding: Finding
    series: Series
    selection: Selection | None = None


@dataclass(frozen=True)
class End:
    """Close the open alert. With `restart_at`, earlier claims no longer count."""

    ending: Ending
    restart_at: int | None = None


@dataclass(frozen=True)
class Past:
    """An alert that began and ended inside loaded history. It is recorded, and nobody is notified."""

    start: Raise
    end: End


Step = Raise | End | Past


@dataclass(frozen=True)
class Window:
    """A segment's latest mature outcomes since its restart, after `skipped` older ones that were not read.

    From `complete_from` until `complete_until` it holds every outcome. Outside that range some were left out,
    and their absence must not be taken for a correction.

    Claims dated after `now` can raise an alert, but cannot end one yet: the restart would lie in the future,
    and hide every correctly dated claim until then.

    In a version's window for drift, the claims before `own_from` are those of the versions before it.
    """

    series: Series
    skipped: int = 0
    complete_from: int = -EVER
    complete_until: int = EVER
    now: int = EVER
    own_from: int = -EVER

    def restart_after(self, time: int) -> int | None:
        """Return the restart that follows a claim made at `time`, or None if that time has not come."""
        return int(time) + 1 if time <= self.now else None

    def after(self, time: int) -> Series:
        return self.series[int(np.searchsorted(self.series.time, time, side="right")) :]

    def before(self, time: int) -> "Window":
        return replace(self, series=self.series[self.series.time < time])

    def restarted(self, end: End) -> "Window":
        """Return the part of the window that still counts after `end`."""
        if end.restart_at is None:
            return self
        return replace(self, series=self.after(end.restart_at - 1), skipped=0)

    def basis_of(self, series: Series) -> Basis:
        return self._basis(int(series.time[0]), int(series.time[-1]))

    def revised(self, basis: Basis) -> Series | None:
        """Return the claims of a basis as they now stand, or None if they have not changed."""
        claims = self.claims_of(basis)
        return None if claims is None or self._basis(basis.first, basis.last) == basis else claims

    def claims_of(self, basis: Basis) -> Series | None:
        """Return the claims of a basis as they now stand, or None if the window lacks some of them."""
        is_complete = self.complete_from <= basis.first <= basis.last < self.complete_until
        return self._between(basis.first, basis.last) if is_complete else None

    def _between(self, first: int, last: int) -> Series:
        return self.series[(first <= self.series.time) & (self.series.time <= last)]

    def _basis(self, first: int, last: int) -> Basis:
        claims = self._between(first, last)
        return Basis(first, last, len(claims), round(float(claims.outcome.sum()), 6))


def severity_of(evidence: float, fleet_size: FleetSize) -> Level:
    """Grade evidence that warns. Critical takes more in a larger fleet, so that false pages stay rare."""
    return "critical" if evidence >= EVIDENCE_TO_WARN * fleet_size() else "warning"
