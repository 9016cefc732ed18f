"""Lists the tags that a segment's latest claims have, for a reader to filter by."""

from collections import Counter, defaultdict
from dataclasses import dataclass

from monitor.claims.listing import first_ids
from monitor.claims.query import ClaimFilter, claims_of
from monitor.claims.slow_reads import slow_read
from monitor.claims.tags import exact_value, format_tag, tag_text
from monitor.models.ledger import Claim, Segment

CLAIMS, KEYS, VALUES = 2_000, 20, 12


@dataclass(frozen=True)
class TagChoices:
    """One key's commonest values, each with the filter that selects it."""

    key: str
    values: list[tuple[str, str]]
    left_out: int


def read(segment: Segment, only: ClaimFilter) -> list[TagChoices]:
    """Return the tags that would narrow these claims further, by key."""
    if only.parameters:
        with slow_read(segment):
            latest = claims_of(segment, only).order_by("-claimed_at")
            ids = list(latest.values_list("pk", flat=True)[:CLAIMS])
    else:
        ids = first_ids(segment, True, CLAIMS)
    by_key: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for tags in Claim.objects.filter(pk__in=ids).values_list("tags", flat=True):
        for key, value in (tags or {}).items():
            by_key[key][tag_text(value)] += 1
    found = []
    for key in sorted(sorted(by_key, key=lambda key: -by_key[key].total())[:KEYS]):
        common = sorted(text for text, _ in by_key[key].most_common(VALUES))
        values = [(text, format_tag(key, exact_value(text))) for text in common]
        if values := [(text, tag) for text, tag in values if tag not in only.tag]:
            found.append(TagChoices(key, values, len(by_key[key]) - len(common)))
    return found
