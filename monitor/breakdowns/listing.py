"""Lists of claims for people to read."""

from collections.abc import Iterable

from django.db.models import Case, F, Q, QuerySet, TextField, When
from django.db.models.functions import Cast, Substr

from monitor.models.ledger import Claim, Status

_resolved = Q(status=Status.RESOLVED)
OUTCOMES = {
    **{status: Q(status=status) for status in Status.values},
    **dict.fromkeys(["held", "true"], _resolved & Q(outcome=1)),
    **dict.fromkeys(["failed", "false"], _resolved & Q(outcome=0)),
    "partial": _resolved & Q(outcome__gt=0, outcome__lt=1),
}
SEARCHED = ("external_id", "text", "url", "truth", "tag_text")
EXCERPT_CHARS = 200


def searched(claims: QuerySet[Claim], words: Iterable[str]) -> QuerySet[Claim]:
    """Each word must be somewhere in the claim's id, text, link, truth or tags."""
    found = claims.alias(tag_text=Cast("tags", TextField()))
    for word in words:
        found = found.filter(Q(*((f"{field}__icontains", word) for field in SEARCHED), _connector=Q.OR))
    return found


def ordered_ids(claims: QuerySet[Claim], newest_first: bool) -> QuerySet[Claim, int]:
    """Confident failures first, unless `newest_first`. Only ids are sorted: the index holds all it takes."""
    lost = Case(When(_resolved, then=F("confidence") * (1 - F("outcome"))), default=-1.0)
    worst = [] if newest_first else [lost.desc(), F("confidence").desc(nulls_last=True)]
    return claims.order_by(*worst, "-claimed_at", "-pk").values_list("pk", flat=True)


def excerpts(ids: Iterable[int]) -> list[Claim]:
    """The claims in the order of `ids`, each with the start of its text as `excerpt`."""
    wanted = list(ids)
    claims = Claim.objects.select_related("segment").annotate(excerpt=Substr("text", 1, EXCERPT_CHARS))
    found = claims.defer("text", "candidates", "views", "signals", "parts").in_bulk(wanted)
    return [found[pk] for pk in wanted if pk in found]
