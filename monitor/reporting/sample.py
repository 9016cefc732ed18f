"""The parts of a report about claims that are not scored: what a sample stands for, and what lies outside."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from monitor.reporting import shape
from monitor.reporting.figures import figure, rate_fields, size_fields
from monitor.stats.rates import Rate
from monitor.stats.series import Series


@dataclass(frozen=True, eq=False)
class Unscored:
    """What a report says of claims beyond their scores.

    Attributes:
        cannot_tell: The drawn claims that a reviewer reached and could not judge, if there are any.
        volunteered: The hold rate of the outcomes that do not count, if there are any.
        actions: How many claims carry each action.
    """

    cannot_tell: Series | None = None
    volunteered: Rate | None = None
    actions: Mapping[str, int] = field(default_factory=dict)


def describe_sample(series: Series, cannot_tell: Series | None) -> shape.Sample | None:
    """Return what the reviews stand for. None until a reviewer has reached a drawn claim."""
    reviewed = (cannot_tell.n if cannot_tell else 0) + (
        0 if series.regime is None else series[series.regime > 0].n
    )
    if not reviewed:
        return None
    return {
        "reviewed": reviewed,
        "stands_for": round(series.total_weight),
        "n_effective": figure(series.n_effective),
        "cannot_tell": _describe_cannot_tell(series, cannot_tell) if cannot_tell else None,
    }


def describe_actions(actions: Mapping[str, int], claims: int) -> shape.Actions | None:
    if not (recorded := sum(actions.values())):
        return None
    return {
        "answer": actions.get("answer", 0),
        "escalate": actions.get("escalate", 0),
        "abstain": actions.get("abstain", 0),
        "not_recorded": claims - recorded,
    }


def describe_rate(rate: Rate) -> shape.HoldRate:
    return {**size_fields(rate), **rate_fields(rate)}


def _describe_cannot_tell(series: Series, cannot_tell: Series) -> shape.CannotTell:
    n, held, untold = series.n + cannot_tell.n, series.total(series.outcome), cannot_tell.total_weight
    weight, squared_weight = (
        series.total_weight + untold,
        series.total_squared_weight + cannot_tell.total_squared_weight,
    )

    def rate_if(outcome: float) -> shape.HoldRate:
        return describe_rate(Rate.of_sums(held + outcome * untold, n, weight, squared_weight))

    return {"n": cannot_tell.n, "if_held": rate_if(1.0), "if_failed": rate_if(0.0)}
