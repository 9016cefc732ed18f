"""The parts of a report about claims that are not scored: what a sample stands for, and what lies outside."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from monitor.reporting import shape
from monitor.reporting.figures import figure, rate_fields, size_fields
from monitor.stats.arrays import Floats
from monitor.stats.rates import Rate
from monitor.stats.series import Series


@dataclass(frozen=True, eq=False)
class Unscored:
    """What a report says of claims beyond their scores.

    Attributes:
        cannot_tell: The weight of each drawn claim that a reviewer reached and could not judge.
        volunteered: The hold rate of the outcomes that do not count, if there are any.
        actions: How many claims carry each action.
    """

    cannot_tell: Floats = field(default_factory=lambda: np.empty(0))
    volunteered: Rate | None = None
    actions: Mapping[str, int] = field(default_factory=dict)


def describe_sample(series: Series, cannot_tell: Floats) -> shape.Sample | None:
    """Return what the reviews stand for. None until a reviewer has reached a drawn claim."""
    reviewed = len(cannot_tell) + (0 if series.regime is None else int(np.count_nonzero(series.regime)))
    if not reviewed:
        return None
    return {
        "reviewed": reviewed,
        "stands_for": round(series.total_weight),
        "n_effective": figure(series.n_effective),
        "cannot_tell": _describe_cannot_tell(series, cannot_tell) if len(cannot_tell) else None,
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


def _describe_cannot_tell(series: Series, cannot_tell: Floats) -> shape.CannotTell:
    weight = np.concatenate([series.weights, cannot_tell])

    def rate_if(outcome: float) -> shape.HoldRate:
        outcomes = np.concatenate([series.outcome, np.full(len(cannot_tell), outcome)])
        return describe_rate(Rate.of_values(outcomes, weight))

    return {"n": len(cannot_tell), "if_held": rate_if(1.0), "if_failed": rate_if(0.0)}
