"""Converts numbers, times and rates to and from a report's JSON."""

from collections.abc import Mapping, Sequence
from typing import Any, NotRequired, TypedDict

from monitor.core.times import from_microseconds
from monitor.stats.rates import Rate


def figure(value: float) -> float:
    """Round away floating-point noise, and turn a negative zero into zero."""
    return round(float(value), 12) + 0.0


def figures(interval: Sequence[float]) -> list[float]:
    return [figure(end) for end in interval]


def timestamp(microseconds: int) -> str:
    return from_microseconds(microseconds).isoformat().replace("+00:00", "Z")


class RateFields(TypedDict):
    hold_rate: float | None
    ci: list[float] | None


class SizeFields(TypedDict):
    n: int
    n_effective: NotRequired[float]


def rate_fields(rate: Rate) -> RateFields:
    """Return a rate as the JSON fields of a bin or group. With no outcomes, both are null."""
    if rate.value is None:
        return {"hold_rate": None, "ci": None}
    return {"hold_rate": figure(rate.value), "ci": figures(rate.ci)}


def size_fields(rate: Rate) -> SizeFields:
    """Return a rate's n and, if unequal weights make it less, its effective n."""
    return {"n": rate.n} if rate.n_effective == rate.n else {"n": rate.n, "n_effective": rate.n_effective}


def held_figure(held: float, n: int, weight: float) -> float:
    """Return a weighted sum of outcomes as so many of `n`, so that `held` / `n` is always the hold rate."""
    return figure(held * (n / weight)) if n else 0.0


def read_rate(fields: Mapping[str, Any]) -> Rate:
    """Read back the rate in a bin, group, share or risk point, with the interval that it was given."""
    value = next(fields[name] for name in ("hold_rate", "value", "error") if name in fields)
    low, high = fields["ci"] or (0.0, 1.0)
    return Rate(value, (low, high), fields["n"], fields.get("n_effective", fields["n"]))
