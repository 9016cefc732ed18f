"""Decides when to freeze a class's risk curve again.

It keeps to a schedule, because trying until a threshold passes would void the threshold's guarantee.
"""

from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import lru_cache
from math import ceil
from typing import Self

import numpy as np
from pydantic_core import from_json, to_json

from monitor.core.versioned import VersionedJson
from monitor.decisions.counted import Counted
from monitor.models.decisions import Cause, Certification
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
    return _parse_curve(to_json(certification.curve))


@lru_cache(maxsize=512)
def _parse_curve(stored: bytes) -> RiskCurve:
    """Keep a curve, with the bounds that it computes, by its content: so it is never out of date."""
    return StoredCurve.from_json(from_json(stored)).to_curve()


def renewal(
    latest: Certification | None, counted: Counted, *, inverted: bool, max_error: float, now: datetime
) -> Certification | None:
    """Return a new, unsaved certification if one is due."""
    cause = _renewal_cause(latest, counted, inverted, now)
    if cause is None:
        return None
    segment, curve = counted.segment, counted.risk_curve()
    cut = curve.certified(max_error)
    return Certification(
        segment=segment,
        cause=cause,
        certified_at=now,
        since=counted.since,
        revised_at=segment.revised_at,
        curve=StoredCurve.of(curve).to_json(),
        caveats=counted.caveats(),
        max_error=max_error,
        threshold=cut.threshold if cut else None,
    )


def expiry(certification: Certification, counted: Counted) -> datetime | None:
    """Return when the certification is a week old, or None while there is no new outcome to certify."""
    is_unchanged = curve_of(certification).outcomes == len(counted)
    return None if is_unchanged else certification.certified_at + LIFETIME


def room(certification: Certification | None, counted: Counted, now: datetime) -> int:
    """Return how many more outcomes cannot bring a new certification, before this one is a week old."""
    if certification is None or certification.certified_at + LIFETIME <= now:
        return 0
    return max(ceil(curve_of(certification).outcomes * GROWTH) - 1 - len(counted), 0)


def _renewal_cause(
    latest: Certification | None, counted: Counted, inverted: bool, now: datetime
) -> Cause | None:
    outcomes = len(counted)
    if latest is None:
        return Cause.FIRST if outcomes else None
    frozen, expires_at = curve_of(latest).outcomes, expiry(latest, counted)
    if counted.since != latest.since:
        return Cause.RESTART
    if latest.withdrawn_at and not inverted:
        return Cause.REINSTATED
    if counted.segment.revised_at != latest.revised_at or outcomes < frozen:
        return Cause.REVISION
    if outcomes >= max(frozen * GROWTH, 1):
        return Cause.GROWTH
    return Cause.WEEKLY if expires_at and now >= expires_at else None
