"""Decides when to freeze a class's risk curve again.

It keeps to a schedule, because trying until a threshold passes would void the threshold's guarantee.
"""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Self

import numpy as np

from monitor.core.versioned import VersionedJson
from monitor.models.decisions import Cause, Certification
from monitor.models.ledger import Segment
from monitor.stats.threshold import GROWTH, RiskCurve

LIFETIME = timedelta(days=7)


@dataclass(frozen=True)
class StoredCurve(VersionedJson):
    """A `RiskCurve` as a certification stores it."""

    hundredths: list[int]
    accepted: list[int]
    errors: list[float]
    attempted: float
    effective: list[float] | None = None
    reached: list[int] | None = None
    population: int | None = None

    @classmethod
    def of(cls, curve: RiskCurve) -> Self:
        return cls(
            curve.hundredths.tolist(),
            curve.accepted.tolist(),
            curve.errors.tolist(),
            curve.attempted,
            None if curve.effective is None else curve.effective.tolist(),
            None if curve.reached is None else curve.reached.tolist(),
            curve.population,
        )

    def to_curve(self) -> RiskCurve:
        return RiskCurve(
            np.array(self.hundredths, np.int64),
            np.array(self.accepted, np.int64),
            np.array(self.errors, np.float64),
            self.attempted,
            None if self.effective is None else np.array(self.effective, np.float64),
            None if self.reached is None else np.array(self.reached, np.int64),
            self.population,
        )


def curve_of(certification: Certification) -> RiskCurve:
    return StoredCurve.from_json(certification.curve).to_curve()


def renewal(
    segment: Segment,
    latest: Certification | None,
    curve: RiskCurve,
    *,
    since: datetime | None,
    inverted: bool,
    max_error: float,
    now: datetime,
) -> Certification | None:
    """Return a new, unsaved certification if one is due."""
    cause = _renewal_cause(segment, latest, curve, since, inverted, now)
    if cause is None:
        return None
    cut = curve.certified(max_error)
    return Certification(
        segment=segment,
        cause=cause,
        certified_at=now,
        since=since,
        revised_at=segment.revised_at,
        curve=StoredCurve.of(curve).to_json(),
        max_error=max_error,
        threshold=cut.threshold if cut else None,
    )


def expiry(certification: Certification, curve: RiskCurve) -> datetime | None:
    """Return when the certification is a week old, or None while a new one would say the same."""
    is_unchanged = StoredCurve.from_json(certification.curve) == StoredCurve.of(curve)
    return None if is_unchanged else certification.certified_at + LIFETIME


def _renewal_cause(
    segment: Segment,
    latest: Certification | None,
    curve: RiskCurve,
    since: datetime | None,
    inverted: bool,
    now: datetime,
) -> Cause | None:
    if latest is None:
        return Cause.FIRST if curve.outcomes else None
    frozen, expires_at = curve_of(latest).outcomes, expiry(latest, curve)
    if since != latest.since:
        return Cause.RESTART
    if latest.withdrawn_at and not inverted:
        return Cause.REINSTATED
    if segment.revised_at != latest.revised_at or curve.outcomes < frozen:
        return Cause.REVISION
    if curve.outcomes >= max(frozen * GROWTH, 1):
        return Cause.GROWTH
    return Cause.WEEKLY if expires_at and now >= expires_at else None
