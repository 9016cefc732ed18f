"""Reads the claims whose outcomes are missing, and how long an outcome usually takes."""

from collections.abc import Iterable
from datetime import datetime, timedelta

import numpy as np
from django.db.models import Q

from monitor.claims.policies import policies_for
from monitor.claims.query import EVERYTHING, ClaimFilter
from monitor.claims.segments import Reader, all_claims, classes_of
from monitor.claims.series import STATED, read_rows
from monitor.models.ledger import Claim, Segment, Status
from monitor.stats.selection import is_sampled, maturity_index
from monitor.stats.series import Series

UNSCORED = (Status.PENDING, Status.UNCHECKED, Status.VOLUNTEERED)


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
    delays = Claim.objects.filter(segment=segment.pooled_pk, outcome_delay__isnull=False).order_by(
        "outcome_delay"
    )
    if not (known := delays.count()):
        return None
    place = maturity_index(known)
    return timedelta(
        seconds=sum(filter(None, delays.values_list("outcome_delay", flat=True)[place : place + 1]))
    )


def classes_that_choose(segment: Segment) -> Iterable[Segment]:
    classes = list(classes_of(segment)) if segment.is_whole else [segment]
    policies = policies_for(classes)
    return [each for each in classes if not policies[each.pk].outcomes_are_random]
