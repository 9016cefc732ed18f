"""The filters of an agent's page. They have the names and meanings of the report API's parameters."""

from dataclasses import dataclass
from datetime import datetime

from django.http import QueryDict
from pydantic import TypeAdapter, ValidationError

from monitor.claims.query import EVERYTHING, ClaimFilter, read_tag, write_tag
from monitor.core import limits
from monitor.core.errors import BadInput
from monitor.core.values import Moment
from monitor.stats.bins import parse_bins

STANDARD = "standard"
BIN_CHOICES = {
    STANDARD: "Standard",
    "5": "5 of equal width",
    "10": "10 of equal width",
    "20": "20 of equal width",
    "q5": "5 of equal count",
    "q10": "10 of equal count",
}
_MOMENT: TypeAdapter[datetime] = TypeAdapter(Moment)


@dataclass(frozen=True)
class Filters:
    claims: ClaimFilter = EVERYTHING
    bins: str = STANDARD

    @property
    def narrows_claims(self) -> bool:
        return self.claims != EVERYTHING

    @property
    def active(self) -> bool:
        return self.narrows_claims or self.bins != STANDARD

    @property
    def bin_choices(self) -> list[tuple[str, str]]:
        """With the present one, which an address may have set to any list of edges."""
        return list({**BIN_CHOICES, self.bins: BIN_CHOICES.get(self.bins, self.bins)}.items())

    @property
    def claim_query(self) -> dict[str, object]:
        """The parameters that select the same claims on another page."""
        return {
            "since": _written(self.claims.since),
            "until": _written(self.claims.until),
            "tag": [write_tag(key, value) for key, value in self.claims.tags],
        }


def read_filters(query: QueryDict) -> Filters:
    bins = query.get("bins") or STANDARD
    parse_bins(bins)
    since, until = _moment(query.get("since")), _moment(query.get("until"))
    if since and until and since >= until:
        raise BadInput("“From” must be earlier than “Before”.")
    tags = tuple(_tag(text) for text in query.getlist("tag") if text)
    if len(tags) > limits.MAP_ENTRIES:
        raise BadInput(f"A claim has at most {limits.MAP_ENTRIES} tags, and this asks for {len(tags):,}.")
    return Filters(ClaimFilter(since, until, tags), bins)


def _moment(text: str | None) -> datetime | None:
    try:
        return _MOMENT.validate_python(text) if text else None
    except ValidationError:
        raise BadInput(f"Cannot read “{(text or '')[:40]}” as a date. Write it like 2026-03-04.") from None


def _tag(text: str) -> tuple[str, str]:
    tag = read_tag(text)
    if tag is None or "\0" in text:
        raise BadInput(f"Cannot read “{text[:40]}” as a tag. Write it like model:v2.")
    return tag


def _written(moment: datetime | None) -> str | None:
    return moment.isoformat().removesuffix("T00:00:00+00:00") if moment else None
