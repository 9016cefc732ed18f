"""Numbers and times as the report's JSON holds them."""

from collections.abc import Sequence

from monitor.core.times import from_microseconds


def figure(value: float) -> float:
    """Drops the noise of summing floats, and the sign of a negative zero."""
    return round(float(value), 12) + 0.0


def figures(interval: Sequence[float]) -> list[float]:
    return [figure(end) for end in interval]


def timestamp(microseconds: int) -> str:
    return from_microseconds(microseconds).isoformat().replace("+00:00", "Z")
