"""Reads what the alert rules judge: the latest mature outcomes, and the size of the fleet."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Any

import numpy as np
from django.db.models import Max, Min, OuterRef, Q, QuerySet, Subquery
from numpy.typing import NDArray

from monitor.alerts.rules.steps import EVER, Window
from monitor.claims.missing import usual_delay
from monitor.claims.segments import all_claims, class_claims, live_claims, narrowed, of_version, own_claims
from monitor.claims.series import as_series, columns_of, row_type
from monitor.core.times import from_microseconds, to_microseconds
from monitor.db.compiled import compiled, compiled_array
from monitor.models.ledger import Claim, Segment, Status
from monitor.models.visibility import visible_segments
from monitor.stats import drift, inversion
from monitor.stats.level import FEWEST_OUTCOMES
from monitor.stats.series import Series

# Each revisit is a full check, so claims that mature one by one are judged in groups.
REVISITS_PER_WAIT = 20
MIN_REVISIT = timedelta(seconds=1)
NEWEST_FIRST = ("-claimed_at", "-tiebreak")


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
    return read_maturities([segment], now)[segment]


def read_maturities(classes: Sequence[Segment], now: datetime) -> dict[Segment, Maturity]:
    """As `read_maturity`, for classes of one version."""
    ids, version = [each.pooled_pk for each in classes], classes[0].agent_version if classes else None
    found = {pk: rest for pk, *rest in select_pending_and_ahead(ids, version, to_microseconds(now))}
    maturities = {}
    for each in classes:
        has_pending, ahead = found.get(each.pooled_pk, (False, None))
        young = _hold_back_young(each, now) if has_pending else Maturity()
        revisit_at = min(filter(None, [young.revisit_at, ahead]), default=None)
        maturities[each] = replace(young, revisit_at=revisit_at, now=now)
    return maturities


@compiled
def select_pending_and_ahead(class_ids: list[int], version: str | None, now: int) -> QuerySet[Segment, Any]:
    claims = Claim.objects.filter(of_version(Segment(agent_version=version)), segment=OuterRef("pk"))
    ahead = claims.filter(status=Status.RESOLVED, claimed_at__gt=now).order_by("-claimed_at")
    # In the order of the index, or PostgreSQL may hope to come across one sooner in the table.
    pending = claims.filter(status=Status.PENDING).order_by("-claimed_at")
    return Segment.objects.filter(pk__in=class_ids).values_list(
        "pk", Subquery(pending.values("pk")[:1]), Subquery(ahead.values("claimed_at")[:1])
    )


def latest_date_ahead(segment: Segment, now: datetime) -> datetime | None:
    """Return the date of the last scored claim, if it is later than the server's clock."""
    ahead = all_claims(segment).filter(status=Status.RESOLVED, claimed_at__gt=now)
    latest: datetime | None = ahead.aggregate(at=Max("claimed_at"))["at"]
    return latest


def _hold_back_young(segment: Segment, now: datetime) -> Maturity:
    """Hold back claims younger than the usual delay of an outcome, since some claim is still pending."""
    if (wait := usual_delay(segment)) is None:
        return Maturity()
    young = live_claims(segment, [Status.RESOLVED]).filter(
        outcome_delay__isnull=False, received_at__gt=now - wait
    )
    first = young.aggregate(made=Min("claimed_at"), received=Min("received_at"))
    if first["made"] is None:
        return Maturity(now - wait)
    soonest = now + max(wait / REVISITS_PER_WAIT, MIN_REVISIT)
    return Maturity(now - wait, first["made"], max(first["received"] + wait, soonest))


def read_window(
    segment: Segment, since: datetime | None, maturity: Maturity, weighed: bool = False
) -> Window:
    """Read a class's latest mature outcomes, of claims made from `since` on.

    Unless it is `weighed`, its weights ignore how many of a sample were reviewed. No rule goes by weights,
    and only the figures of a finding are worth that read.
    """
    rows = _latest_own(segment, since, maturity, row_type([segment.pooled_pk]), drift.WINDOW + 1)
    skipped = 0
    if len(rows) > drift.WINDOW:
        claims = only_mature(own_claims(segment), *limits_of(since, maturity))
        skipped = count_skipped(segment, "own", since, [claims], rows := rows[: drift.WINDOW])
    return as_window(as_series(rows, scales=None if weighed else {}), skipped, [since], [maturity])


def read_pooled(classes: Mapping[Segment, Maturity], since: datetime | None, weighed: bool = False) -> Window:
    """Read the latest outcomes of all classes together, from `since` and each class's own restart."""
    starts = [max(filter(None, [since, each.restarted_at]), default=None) for each in classes]
    rows = np.empty(0, row_type([each.pooled_pk for each in classes]))
    skipped = 0
    for (segment, maturity), start in zip(classes.items(), starts, strict=True):
        if skipped:  # the window is full, so nothing older than it can get in
            start = max(filter(None, [start, from_microseconds(int(rows["claimed_at"][0]))]))
        rows = np.concatenate([rows, _latest_own(segment, start, maturity, rows.dtype, inversion.WINDOW + 1)])
        if len(rows) > inversion.WINDOW:
            skipped += len(rows) - inversion.WINDOW
            rows = rows[np.lexsort((rows["tiebreak"], rows["claimed_at"]))][-inversion.WINDOW :]
    codes = np.unique(rows["segment_id"], return_inverse=True)[1]
    series = as_series(rows, codes, scales=None if weighed else {})
    return as_window(series, skipped, starts, classes.values())


def fleet_size() -> int:
    """Count the project's classes that have enough outcomes. A report lags a load, so it can only say yes."""
    # In the order of the index, or PostgreSQL may hope to come across them sooner in the table.
    scored = Claim.objects.filter(segment=OuterRef("pk"), status=Status.RESOLVED).order_by("claimed_at")
    enough = scored.values("segment")
    watched = visible_segments().classes().filter(agent__synthetic=False, agent__archived_at=None)
    judged = watched.alias(enough=Subquery(enough[FEWEST_OUTCOMES - 1 : FEWEST_OUTCOMES]))
    return max(judged.filter(Q(snapshot__resolved__gte=FEWEST_OUTCOMES) | Q(enough__isnull=False)).count(), 1)


def limits_of(since: datetime | None, maturity: Maturity) -> tuple[int | None, int | None]:
    cutoff = maturity.cutoff
    return to_microseconds(since) if since else None, to_microseconds(cutoff) if cutoff else None


def only_mature(claims: QuerySet[Claim], since: int | None, cutoff: int | None) -> QuerySet[Claim]:
    recent = Q() if since is None else Q(claimed_at__gte=since)
    mature = Q() if cutoff is None else Q(outcome_delay=None) | Q(received_at__lte=cutoff)
    return claims.filter(recent, mature, status=Status.RESOLVED)


def _latest_own(
    segment: Segment, since: datetime | None, maturity: Maturity, dtype: np.dtype[np.void], size: int
) -> NDArray[np.void]:
    record, limits = (segment.pooled_pk, segment.agent_version), limits_of(since, maturity)
    return _latest(*record, *limits, unversioned=segment.has_versions, dtype=dtype, size=size)


@compiled_array
def _latest(
    class_id: int,
    version: str | None,
    since: int | None,
    cutoff: int | None,
    *,
    unversioned: bool,
    dtype: np.dtype[np.void],
    size: int,
) -> QuerySet[Claim, Any]:
    claims = only_mature(class_claims(class_id, version, unversioned=unversioned), since, cutoff)
    return claims.order_by(*NEWEST_FIRST).values_list(*columns_of(dtype))[:size]


def count_skipped(
    segment: Segment, name: str, since: datetime | None, parts: Sequence[QuerySet[Claim]], window: Any
) -> int:
    """Count the claims before a full window, so that the detectors cut it at the same claims every time.

    The count goes on from the segment's last mark, and the check saves the new one. It misses what has
    changed before the mark, which only keeps the cuts where they are.
    """

    def count(**times: object) -> int:
        return sum(narrowed(claims, **times).count() for claims in parts)

    first, restart = int(window["claimed_at"][-1]), since and to_microseconds(since)
    marks = segment.window_marks = segment.window_marks or {}
    before = 0
    match marks.get(name):
        case [start, time, earlier] if start == restart:
            between = count(claimed_at__gte=min(time, first), claimed_at__lt=max(time, first))
            before = earlier + (between if time <= first else -between)
    if before <= 0:
        before = count(claimed_at__lt=first)
    marks[name] = [restart, first, before]
    tied = count(claimed_at__gte=first, claimed_at__lte=first, tiebreak__lt=int(window["tiebreak"][-1]))
    return max(before + tied, 1)


def as_window(
    series: Series, skipped: int, starts: Iterable[datetime | None], maturity: Collection[Maturity]
) -> Window:
    cuts = [to_microseconds(start) for start in starts if start] + series.time[: 1 if skipped else 0].tolist()
    held = [to_microseconds(each.first_held) for each in maturity if each.first_held]
    now = min((to_microseconds(each.now) for each in maturity if each.now), default=EVER)
    return Window(series, skipped, max(cuts, default=-EVER), min(held, default=EVER), now)
