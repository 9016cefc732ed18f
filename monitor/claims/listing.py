"""Orders claims for the claims page, and reads the start of each."""

from collections.abc import Iterable

from django.db.models import Case, Exists, F, OuterRef, QuerySet, When
from django.db.models.functions import Substr

from monitor.models.ledger import Claim, Outcome, Status

EXCERPT_CHARS = 200


def ordered_ids(claims: QuerySet[Claim], newest_first: bool) -> QuerySet[Claim, int]:
    """Return ids, confident failures first unless `newest_first`. Sorting only ids needs only the index."""
    shortfall = Case(When(status=Status.RESOLVED, then=F("confidence") * (1 - F("outcome"))), default=-1.0)
    worst = [] if newest_first else [shortfall.desc(), F("confidence").desc(nulls_last=True)]
    return claims.order_by(*worst, "-claimed_at", "-pk").values_list("pk", flat=True)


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
