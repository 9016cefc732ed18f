"""Reads what the rules judge: the latest mature outcomes, and the size of the fleet."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from math import ceil

import numpy as np
from django.db.models import Min, OuterRef, Q, QuerySet, Subquery
from numpy.typing import NDArray

from monitor.alerts.rules.steps import EVER, Window
from monitor.claims.query import ClaimFilter
from monitor.claims.reports import SCORED
from monitor.core.times import to_microseconds
from monitor.db import storage
from monitor.models.ledger import Claim, Segment, Status
from monitor.stats import drift, inversion
from monitor.stats.level import FEWEST_OUTCOMES
from monitor.stats.series import Series

# Each look is a whole refresh, so claims that mature one by one are looked at in groups.
LOOKS_PER_WAIT = 20
SHORTEST_REVISIT = timedelta(seconds=1)
PERCENTILE = 0.95


@dataclass(frozen=True)
class Maturity:
    """Claims received after `cutoff` are held back, and the earliest of them was made at `first_held`."""

    cutoff: datetime | None = None
    first_held: datetime | None = None
    look_again_at: datetime | None = None


def maturity(segment: Segment, now: datetime) -> Maturity:
    claims = Claim.objects.filter(segment=segment)
    delays = claims.filter(outcome_delay__isnull=False).order_by("outcome_delay")
    if not claims.filter(status=Status.PENDING).exists() or not (known := delays.count()):
        return Maturity()
    place = waiting_place(known)
    wait = timedelta(
        seconds=sum(filter(None, delays.values_list("outcome_delay", flat=True)[place : place + 1]))
    )
    young = _scored(segment).filter(outcome_delay__isnull=False, received_at__gt=now - wait)
    first = young.aggregate(made=Min("claimed_at"), received=Min("received_at"))
    if first["made"] is None:
        return Maturity(now - wait)
    soonest = now + max(wait / LOOKS_PER_WAIT, SHORTEST_REVISIT)
    return Maturity(now - wait, first["made"], max(first["received"] + wait, soonest))


def read_window(segment: Segment, since: datetime | None, ripe: Maturity) -> Window:
    claims = _mature(segment, since, ripe)
    rows = _latest(claims, drift.WINDOW)
    series = Series.ordered(rows["claimed_at"], rows["tiebreak"], rows["confidence"], rows["outcome"])
    skipped = 0
    if len(series) == drift.WINDOW:
        # Only as far as what was read, since claims may have arrived between the two queries.
        skipped = max(claims.filter(claimed_at__lte=int(series.time[-1])).count() - len(series), 0)
    return _window(series, skipped, [since], [ripe])


def read_pooled(whole: Segment, classes: Mapping[Segment, Maturity]) -> Window:
    """Each class's outcomes since its own restart, and since that of the whole."""
    starts = [max(filter(None, [whole.restarted_at, each.restarted_at]), default=None) for each in classes]
    rows = np.empty(0, SCORED)
    skipped = 0
    for (segment, ripe), since in zip(classes.items(), starts, strict=True):
        rows = np.concatenate([rows, _latest(_mature(segment, since, ripe), inversion.WINDOW + 1)])
        skipped += max(len(rows) - inversion.WINDOW, 0)
        rows = rows[np.lexsort((rows["tiebreak"], rows["claimed_at"]))][-inversion.WINDOW :]
    codes = np.unique(rows["segment_id"], return_inverse=True)[1]
    series = Series.ordered(rows["claimed_at"], rows["tiebreak"], rows["confidence"], rows["outcome"], codes)
    return _window(series, skipped, starts, classes.values())


def fleet_size() -> int:
    """The classes with enough outcomes to be judged, from the ledger: snapshots lag behind a big import."""
    enough = Claim.objects.filter(segment=OuterRef("pk"), status=Status.RESOLVED).values("segment")
    watched = Segment.objects.classes().filter(agent__synthetic=False, agent__archived_at=None)
    judged = watched.alias(enough=Subquery(enough[FEWEST_OUTCOMES - 1 : FEWEST_OUTCOMES]))
    return max(judged.filter(enough__isnull=False).count(), 1)


def _scored(segment: Segment) -> QuerySet[Claim]:
    return Claim.objects.filter(segment=segment, status=Status.RESOLVED)


def _mature(segment: Segment, since: datetime | None, ripe: Maturity) -> QuerySet[Claim]:
    claims = ClaimFilter(since=since).apply(_scored(segment))
    return claims.filter(Q(outcome_delay=None) | Q(received_at__lte=ripe.cutoff)) if ripe.cutoff else claims


def _latest(claims: QuerySet[Claim], size: int) -> NDArray[np.void]:
    newest_first = claims.order_by("-claimed_at", "-tiebreak").values_list(*SCORED.names or ())
    return storage.read_array(newest_first[:size], SCORED)


def _window(
    series: Series, skipped: int, starts: Iterable[datetime | None], ripe: Iterable[Maturity]
) -> Window:
    cuts = [to_microseconds(start) for start in starts if start] + series.time[: 1 if skipped else 0].tolist()
    held = [to_microseconds(each.first_held) for each in ripe if each.first_held]
    return Window(series, skipped, max(cuts, default=-EVER), min(held, default=EVER))


def waiting_place(delays: int) -> int:
    """Which of so many outcome delays, sorted from the shortest, is the age at which a claim is mature."""
    return ceil(delays * PERCENTILE) - 1
