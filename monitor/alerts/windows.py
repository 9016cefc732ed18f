"""Reads what the alert rules judge: the latest mature outcomes, and the size of the fleet."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

import numpy as np
from django.db.models import Max, Min, OuterRef, Q, QuerySet, Subquery
from numpy.typing import NDArray

from monitor.alerts.rules.steps import EVER, Window
from monitor.claims.missing import usual_delay
from monitor.claims.query import ClaimFilter
from monitor.claims.segments import Reader, all_claims, own_claims
from monitor.claims.series import as_series, read_rows, row_type
from monitor.core.times import to_microseconds
from monitor.models.ledger import Claim, Load, Segment, Status
from monitor.stats import drift, inversion
from monitor.stats.level import FEWEST_OUTCOMES
from monitor.stats.series import Series

# Each revisit is a full refresh, so claims that mature one by one are judged in groups.
REVISITS_PER_WAIT = 20
MIN_REVISIT = timedelta(seconds=1)


@dataclass(frozen=True)
class Maturity:
    """Which claims are too young to judge.

    Failures are often reported sooner than successes, so young claims look worse than they are. Claims
    received after `cutoff` are held back. The earliest of them was made at `first_held`. Those dated
    after `now` cannot end an alert yet.
    """

    cutoff: datetime | None = None
    first_held: datetime | None = None
    revisit_at: datetime | None = None
    now: datetime | None = None


def read_maturity(segment: Segment, now: datetime) -> Maturity:
    """Work out which claims are too young or are dated ahead, and when to look at them again."""
    young = _hold_back_young(segment, now)
    revisits = [young.revisit_at, latest_date_ahead(segment, now)]
    return replace(young, revisit_at=min(filter(None, revisits), default=None), now=now)


def latest_date_ahead(segment: Segment, now: datetime) -> datetime | None:
    """Return the date of the last scored claim, if it is later than the server's clock."""
    ahead = all_claims(segment).filter(status=Status.RESOLVED, claimed_at__gt=now)
    latest: datetime | None = ahead.aggregate(at=Max("claimed_at"))["at"]
    return latest


def _hold_back_young(segment: Segment, now: datetime) -> Maturity:
    """Hold back claims younger than the usual delay of an outcome, while any claim is still pending."""
    claims = all_claims(segment)
    if not claims.filter(status=Status.PENDING).exists() or (wait := usual_delay(segment)) is None:
        return Maturity()
    young = claims.filter(status=Status.RESOLVED, outcome_delay__isnull=False, received_at__gt=now - wait)
    first = young.aggregate(made=Min("claimed_at"), received=Min("received_at"))
    if first["made"] is None:
        return Maturity(now - wait)
    soonest = now + max(wait / REVISITS_PER_WAIT, MIN_REVISIT)
    return Maturity(now - wait, first["made"], max(first["received"] + wait, soonest))


def read_window(
    segment: Segment, since: datetime | None, maturity: Maturity, read: Reader = own_claims
) -> Window:
    """Read a class's latest mature outcomes, of claims made from `since` on."""
    claims = _mature(read(segment), since, maturity)
    rows = _latest(claims, row_type([segment.pooled_pk]), drift.WINDOW)
    series = as_series(rows)
    skipped = 0
    if len(series) == drift.WINDOW:
        # Only as far as what was read, since claims may have arrived between the two queries.
        skipped = max(claims.filter(claimed_at__lte=int(series.time[-1])).count() - len(series), 0)
    return _window(series, skipped, [since], [maturity])


def read_drift_window(segment: Segment, since: datetime | None, maturity: Maturity) -> Window:
    """Read a version's outcomes after those of the versions before it, so that a worse release shows."""
    window, began = read_window(segment, since, maturity, drift_claims), _first_in_time(segment)
    return replace(window, own_from=to_microseconds(began)) if began else window


def drift_claims(segment: Segment) -> QuerySet[Claim]:
    """Return a version's claims, and all its class's claims from before it, which are its baseline.

    Other versions' later claims are left out, so that a fault in a canary is no drift in its baseline.
    """
    if (began := _first_in_time(segment)) is None:
        return Claim.objects.none()
    # A level that was accepted for an earlier version, or that it recovered to, is this one's baseline too.
    family = Segment.with_versions.filter(Q(pk=segment.pooled_pk) | Q(pooled=segment.pooled_pk))
    baseline = family.filter(drift_baseline_at__lte=began).aggregate(at=Max("drift_baseline_at"))["at"]
    own = Q(version=segment.agent_version) & ~_is_undated(segment)
    claims = Claim.objects.filter(Q(claimed_at__lt=began) | own, segment=segment.pooled_pk)
    return ClaimFilter(since=baseline).apply(claims)


def read_pooled(classes: Mapping[Segment, Maturity], since: datetime | None) -> Window:
    """Read the latest outcomes of all classes together, from `since` and each class's own restart."""
    starts = [max(filter(None, [since, each.restarted_at]), default=None) for each in classes]
    rows = np.empty(0, row_type([each.pooled_pk for each in classes]))
    skipped = 0
    for (segment, maturity), start in zip(classes.items(), starts, strict=True):
        rows = np.concatenate(
            [rows, _latest(_mature(own_claims(segment), start, maturity), rows.dtype, inversion.WINDOW + 1)]
        )
        skipped += max(len(rows) - inversion.WINDOW, 0)
        rows = rows[np.lexsort((rows["tiebreak"], rows["claimed_at"]))][-inversion.WINDOW :]
    codes = np.unique(rows["segment_id"], return_inverse=True)[1]
    series = as_series(rows, codes)
    return _window(series, skipped, starts, classes.values())


def fleet_size() -> int:
    """Count the classes with enough outcomes to judge. It reads claims, since snapshots lag an import."""
    enough = Claim.objects.filter(segment=OuterRef("pk"), status=Status.RESOLVED).values("segment")
    watched = Segment.objects.classes().filter(agent__synthetic=False, agent__archived_at=None)
    judged = watched.alias(enough=Subquery(enough[FEWEST_OUTCOMES - 1 : FEWEST_OUTCOMES]))
    return max(judged.filter(enough__isnull=False).count(), 1)


def _first_in_time(segment: Segment) -> datetime | None:
    scored = all_claims(segment).filter(~_is_undated(segment), status=Status.RESOLVED)
    return scored.order_by("claimed_at").values_list("claimed_at", flat=True).first()


def _is_undated(segment: Segment) -> Q:
    """Match a file's undated rows. An eval is no release: its cases differ, and it may never ship."""
    loads = Load.objects.filter(segments=segment.pooled_pk)
    return Q(claimed_at__in=list(loads.values_list("started_at", flat=True)))


def _mature(claims: QuerySet[Claim], since: datetime | None, maturity: Maturity) -> QuerySet[Claim]:
    claims = ClaimFilter(since=since).apply(claims.filter(status=Status.RESOLVED))
    return (
        claims.filter(Q(outcome_delay=None) | Q(received_at__lte=maturity.cutoff))
        if maturity.cutoff
        else claims
    )


def _latest(claims: QuerySet[Claim], dtype: np.dtype[np.void], size: int) -> NDArray[np.void]:
    return read_rows(claims.order_by("-claimed_at", "-tiebreak"), dtype, size)


def _window(
    series: Series, skipped: int, starts: Iterable[datetime | None], maturity: Collection[Maturity]
) -> Window:
    cuts = [to_microseconds(start) for start in starts if start] + series.time[: 1 if skipped else 0].tolist()
    held = [to_microseconds(each.first_held) for each in maturity if each.first_held]
    now = min((to_microseconds(each.now) for each in maturity if each.now), default=EVER)
    return Window(series, skipped, max(cuts, default=-EVER), min(held, default=EVER), now)
