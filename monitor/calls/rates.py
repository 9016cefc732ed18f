"""Computes how often an agent's calls have each fault.

Calls are counted, not values: one call's values go wrong together, so counting each would make the intervals
too narrow. A call that could not have had a fault is left out of that fault's rate.
"""

from dataclasses import dataclass
from datetime import datetime

import numpy as np
from django.db.models import Count
from numpy.typing import NDArray

from monitor.calls.review import reviewed_calls
from monitor.claims.query import EVERYTHING, ClaimFilter
from monitor.core.times import from_microseconds
from monitor.db import storage
from monitor.models.calls import Finding, Flag
from monitor.models.ledger import Agent
from monitor.stats.rates import Rate
from monitor.stats.series import Series
from monitor.stats.trend import split_into_periods

_COLUMNS = ("called_at", "values_stated", "facts_stated", "uncleared", "over_hedges")


@dataclass(frozen=True)
class Faults:
    """The fault rates of the calls in one period."""

    start: datetime
    calls: int
    over_asserting: Rate
    over_hedging: Rate


@dataclass(frozen=True)
class FaultRates:
    overall: Faults
    unit: str
    periods: list[Faults]


@dataclass(frozen=True)
class Reviews:
    """How many flags wait for review, and the share of the reviewed ones that were invented."""

    waiting: int
    invented: Rate


def fault_rates(agent: Agent, period: ClaimFilter = EVERYTHING) -> FaultRates | None:
    """Return an agent's fault rates after reviews, overall and by period. None if it has no calls."""
    rows = (
        reviewed_calls(agent).filter(period.during("called_at")).order_by("called_at").values_list(*_COLUMNS)
    )
    calls = storage.read_array(rows, np.dtype([(column, np.int64) for column in _COLUMNS]))
    if not len(calls):
        return None
    time = calls["called_at"]
    overall = _faults(int(time[0]), calls)
    # Only the times matter to the choice of periods.
    periods = split_into_periods(Series(time, np.zeros(len(time)), np.zeros(len(time))))
    if periods is None:
        return FaultRates(overall, "day", [overall])
    parts = np.split(calls, np.searchsorted(time, periods.starts[1:]))
    return FaultRates(overall, periods.unit, list(map(_faults, periods.starts.tolist(), parts)))


def reviews(agent: Agent) -> Reviews:
    flags = Flag.objects.filter(call__agent=agent).exclude(finding="", call__erased=True)
    counts = dict(flags.values_list("finding").annotate(Count("pk")))
    invented, true = counts.get(Finding.INVENTED, 0), counts.get(Finding.TRUE, 0)
    return Reviews(counts.get("", 0), Rate.of(invented, invented + true))


def _faults(start: int, calls: NDArray[np.void]) -> Faults:
    def having(column: str) -> int:
        return int(np.count_nonzero(calls[column]))

    return Faults(
        from_microseconds(start),
        len(calls),
        Rate.of(having("uncleared"), having("values_stated")),
        Rate.of(having("over_hedges"), having("facts_stated")),
    )
