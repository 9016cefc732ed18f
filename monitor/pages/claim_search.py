"""The filters of a list of claims: those of an agent's page, and a few that only a list has."""

from dataclasses import dataclass, field

from django.db.models import Q, QuerySet
from django.http import QueryDict

from monitor.breakdowns.listing import OUTCOMES, searched
from monitor.breakdowns.selection import Selection, stated_within
from monitor.breakdowns.slices import CHECK_RESULTS
from monitor.core.errors import BadInput
from monitor.core.links import segment_url
from monitor.core.values import DECIMALS
from monitor.models.ledger import Claim
from monitor.pages.filters import Filters, read_filters
from monitor.reporting import phrases

OUTCOME_CHOICES = {
    "failed": "Failed",
    "partial": "Partly held",
    "held": "Held",
    "resolved": "Any score",
    "pending": "Pending",
    "unchecked": "Not checked",
    "abstained": "Abstained",
    "excluded": "Excluded",
}
CHECKS = {name: Q(verified=result) for result, name in CHECK_RESULTS.items()}
SEARCH_WORDS = 20


@dataclass(frozen=True)
class ClaimSearch:
    filters: Filters = field(default_factory=Filters)
    low: float | None = None
    high: float | None = None
    outcome: str = ""
    verified: str = ""
    text: str = ""

    @property
    def active(self) -> bool:
        return self != ClaimSearch()

    @property
    def stated(self) -> str:
        """The range of confidence in words, if there is one."""
        if self.low is None and self.high is None:
            return ""
        return phrases.confidence_range(self.low or 0, 1 if self.high is None else self.high)

    @property
    def query(self) -> dict[str, object]:
        """The parameters that select the same claims on another page."""
        own = {"min_confidence": self.low, "max_confidence": self.high, "q": self.text}
        return {**self.filters.claim_query, **own, "outcome": self.outcome, "verified": self.verified}

    def apply(self, claims: QuerySet[Claim]) -> QuerySet[Claim]:
        wanted = OUTCOMES.get(self.outcome, Q()) & CHECKS.get(self.verified, Q())
        found = self.filters.claims.apply(claims).filter(stated_within(self.low, self.high), wanted)
        return searched(found, self.text.split())


def read_search(query: QueryDict) -> ClaimSearch:
    low, high = _confidence(query.get("min_confidence")), _confidence(query.get("max_confidence"))
    if high is not None and high < 1 and (low or 0) >= high:
        raise BadInput("The lower confidence must be below the upper one, which is itself left out.")
    outcome, verified, text = (query.get(name, "") for name in ("outcome", "verified", "q"))
    if outcome and outcome not in OUTCOMES:
        raise BadInput(
            f"“{outcome[:40]}” is not an outcome. Use {phrases.listed(list(OUTCOME_CHOICES), 'or')}."
        )
    if verified and verified not in CHECKS:
        raise BadInput(
            f"“{verified[:40]}” is not a check’s result. Use {phrases.listed(list(CHECKS), 'or')}."
        )
    if "\0" in text or len(text.split()) > SEARCH_WORDS or len(text) > 1_000:
        raise BadInput(f"Search for up to {SEARCH_WORDS} words of plain text.")
    return ClaimSearch(read_filters(query), low, high, outcome, verified, text)


def link_to(route: str, selection: Selection, **extra: object) -> str:
    stated = {"min_confidence": selection.low, "max_confidence": selection.high}
    return segment_url(route, selection.segment, **Filters(selection.only).claim_query, **stated, **extra)


def _confidence(text: str | None) -> float | None:
    if not text:
        return None
    try:
        if 0 <= (value := float(text)) <= 1:
            return round(value, DECIMALS)
    except ValueError:
        pass
    raise BadInput(f"Cannot read “{text[:40]}” as a confidence. Write a number from 0 to 1.")
