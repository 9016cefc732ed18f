"""Reads the claims whose outcomes are missing, and how long an outcome usually takes."""

from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import Any

import numpy as np
from django.db.models import Q, QuerySet

from monitor.claims.policies import policies_for
from monitor.claims.query import EVERYTHING, ClaimFilter
from monitor.claims.segments import Reader, all_claims, classes_of
from monitor.claims.series import STATED, columns_of, read_rows
from monitor.db.compiled import compiled_array
from monitor.models.ledger import Claim, Segment, Status
from monitor.stats.selection import is_sampled, maturity_index
from monitor.stats.series import Series

UNSCORED = (Status.PENDING, Status.UNCHECKED, Status.VOLUNTEERED)
# The 95th percentile of so many lies between the 94th and the 96th of all, 19 times in 20.
DELAY_SAMPLE = 2_000
_DELAY = np.dtype([("outcome_delay", "f8")])


def read_missing(
    segment: Segment, series: Series, now: datetime, only: ClaimFilter = EVERYTHING, read: Reader = all_claims
) -> Series:
    """Read the claims that somebody could have checked and did not, from the time that `series` covers.

    Their outcomes are NaN. Left out are claims still within the usual delay, those that arrived under a
    sample, and classes whose policy is `outcomes_are_random`. Classes are numbered as in `series`.
    """
    parts, times = [np.empty(0, STATED)], series.time[~is_sampled(series)]
    codes = [-1]
    if len(times):
        span = (int(times[0]), int(times[-1]))
        unscored = Q(status__in=UNSCORED, claimed_at__range=span, sample_rank=None)
        for each in classes_that_choose(segment):
            if (claims := only.apply(read(each).filter(unscored))).exists():
                overdue = Q(load__isnull=False) | Q(received_at__lte=now - (usual_delay(each) or timedelta()))
                parts.append(read_rows(claims.filter(overdue), STATED))
                names = list(series.class_names)
                codes.append(names.index(each.class_name) if each.class_name in names else -1)
    rows, classes = np.concatenate(parts), np.repeat(codes, [len(part) for part in parts])
    return Series.ordered(
        rows["claimed_at"], rows["tiebreak"], rows["confidence"], np.full(len(rows), np.nan), classes
    )


def usual_delay(segment: Segment) -> timedelta | None:
    """Return the time within which most of a class's outcomes arrive, or None if none has come late."""
    delays = np.sort(_sample_of_delays(segment.pooled_pk, dtype=_DELAY)["outcome_delay"])
    return timedelta(seconds=delays[maturity_index(len(delays))]) if len(delays) else None


@compiled_array
def _sample_of_delays(class_id: int, *, dtype: np.dtype[np.void]) -> QuerySet[Claim, Any]:
    """Sample all of its history. Among the latest claims, only the quick outcomes have come."""
    delayed = Claim.objects.filter(segment=class_id, outcome_delay__isnull=False)
    return delayed.order_by("tiebreak").values_list(*columns_of(dtype))[:DELAY_SAMPLE]


def classes_that_choose(segment: Segment) -> Iterable[Segment]:
    classes = list(classes_of(segment)) if segment.is_whole else [segment]
    policies = policies_for(classes)
    return [each for each in classes if not policies[each.pk].outcomes_are_random]
