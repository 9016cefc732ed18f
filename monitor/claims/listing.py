"""Orders claims for the claims page, and reads the start of each."""

from monitor.db.compiled import run_for_each
from monitor.claims.segments import class_ids, of_version
from typing import Any
from itertools import chain
from heapq import nlargest, nsmallest
from collections.abc import Iterable

from django.db.models import Case, Exists, OuterRef, Q, QuerySet, When
from django.db.models.functions import Substr

from monitor.models.ledger import FAILED, SHORTFALL, Claim, Outcome, Segment, Status

EXCERPT_CHARS = 200


def ordered_ids(claims: QuerySet[Claim], newest_first: bool) -> QuerySet[Claim, int]:
    """Return ids, newest first. Unless `newest_first`, failures go before the rest, most confident first."""
    worst = [] if newest_first else [Case(When(FAILED, then=SHORTFALL), default=-1.0).desc()]
    return claims.order_by(*worst, "-claimed_at", "-pk").values_list("pk", flat=True)


def first_ids(segment: Segment, newest_first: bool, count: int) -> list[int]:
    """Return the first of a segment's `ordered_ids` without sorting them all, by merging runs of an index."""

    def first(where: Q, *order: str) -> list[tuple[Any, ...]]:
        claims = Claim.objects.filter(where, of_version(segment)).annotate(shortfall=SHORTFALL)
        run = claims.order_by(*(f"-{name}" for name in order)).values_list(*order)
        return nlargest(count, run_for_each(lambda pk: run.filter(segment=pk)[:count], ids))

    ids = class_ids(segment)
    found = [] if newest_first else first(FAILED, "shortfall", "claimed_at", "pk")
    if len(found) < count:
        rest = Q() if newest_first else ~FAILED
        runs = (first(Q(rest, status=status), "claimed_at", "pk") for status in Status.values)
        found += nlargest(count - len(found), chain.from_iterable(runs))
    return [row[-1] for row in found]


def first_arrivals(classes: Iterable[int], after: int, count: int) -> list[int]:
    """Return the ids of the first claims of these classes to arrive after the one with the id `after`."""
    later = Claim.objects.filter(pk__gt=after).order_by("pk").values_list("pk")
    return [pk for (pk,) in nsmallest(count, run_for_each(lambda pk: later.filter(segment=pk)[:count], classes))]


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
