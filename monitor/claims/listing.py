"""Orders claims for the claims page, and reads the start of each."""

from collections.abc import Iterable
from heapq import nlargest, nsmallest
from itertools import chain
from typing import Any

from django.db.models import Case, Exists, OuterRef, Q, QuerySet, When
from django.db.models.functions import Substr

from monitor.claims.segments import class_ids, of_version
from monitor.db.compiled import run_for_each
from monitor.models.ledger import FAILED, IN_ARRIVAL_ORDER, SHORTFALL, Claim, Outcome, Segment, Status

EXCERPT_CHARS = 200


def ordered_ids(claims: QuerySet[Claim], newest_first: bool) -> QuerySet[Claim, int]:
    """Return ids, newest first. Otherwise confident failures come first, then each status in turn."""
    by_status = (When(status=status, then=-1.0 - place) for place, status in enumerate(Status.values))
    worst = [] if newest_first else [Case(When(FAILED, then=SHORTFALL), *by_status).desc()]
    return claims.order_by(*worst, "-claimed_at", "-pk").values_list("pk", flat=True)


def first_ids(segment: Segment, newest_first: bool, count: int) -> list[int]:
    """Return the first of a segment's `ordered_ids` without sorting them all, by merging runs of an index."""
    ids = class_ids(segment)

    def first(where: Q, *order: str) -> list[tuple[Any, ...]]:
        order = (*order, "claimed_at", "pk")
        claims = Claim.objects.filter(where, of_version(segment)).annotate(shortfall=SHORTFALL)
        run = claims.order_by(*(f"-{name}" for name in order)).values_list(*order)
        return nlargest(count, run_for_each(lambda pk: run.filter(segment=pk)[:count], ids))

    if newest_first:
        found = nlargest(count, chain.from_iterable(first(Q(status=status)) for status in Status.values))
    else:
        found = first(FAILED, "shortfall")
        for status in Status.values:
            found += first(Q(status=status) & ~FAILED) if len(found) < count else []
    return [row[-1] for row in found[:count]]


def first_arrivals(classes: Iterable[int], after: int, count: int) -> list[int]:
    """Return the ids of the first claims of these classes to arrive after the one with the id `after`."""
    later = Claim.objects.filter(IN_ARRIVAL_ORDER, pk__gt=after).order_by("pk").values_list("pk")
    return [
        pk for (pk,) in nsmallest(count, run_for_each(lambda pk: later.filter(segment=pk)[:count], classes))
    ]


def with_volunteered(claims: QuerySet[Claim]) -> QuerySet[Claim]:
    """Add `volunteered`: whether the claim's outcome is one, which it is only if it has no other result."""
    results = Outcome.objects.filter(
        agent=OuterRef("agent"), external_id=OuterRef("external_id"), value__isnull=False, volunteered=False
    )
    return claims.annotate(volunteered=Case(When(outcome__isnull=False, then=~Exists(results))))


def excerpts(ids: Iterable[int]) -> list[Claim]:
    """Return the claims in the order of `ids`, each with the start of its text as `excerpt`."""
    wanted = list(ids)
    claims = Claim.objects.select_related("segment").annotate(excerpt=Substr("text", 1, EXCERPT_CHARS))
    found = claims.defer("text", "candidates", "views", "signals", "parts").in_bulk(wanted)
    return [found[pk] for pk in wanted if pk in found]
