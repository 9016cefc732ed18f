"""The one query over claims. The API, the pages and downloads all parse their filters into it.

The fields are named as the query parameters are, and their descriptions go into the OpenAPI document.
"""

import re
from collections.abc import Iterable
from datetime import datetime
from typing import Annotated, Any, Literal, Self, TypeVar

from django.db.models import Q, QuerySet, TextField
from django.db.models.functions import Cast
from django.db.models.lookups import In
from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    StringConstraints,
    ValidationError,
    ValidationInfo,
    field_validator,
)

from monitor.claims.segments import all_claims
from monitor.claims.tags import TagLines, TagValue, exact_value, format_tag, matching_texts, parse_tag
from monitor.core import limits
from monitor.core.errors import Rejected
from monitor.core.values import DECIMALS, NO_NUL, Line, Name, Timestamp, problems_in
from monitor.models.ledger import Claim, Segment, Status

ClaimStatus = Literal["resolved", "pending", "unchecked", "abstained", "excluded", "volunteered", "repeat"]
ActionName = Literal["answer", "escalate", "abstain"]
ConfidenceBound = Annotated[float, Field(ge=0, le=1), AfterValidator(lambda value: round(value, DECIMALS))]
# Room for the longest key, fully escaped, and the longest value in quotes.
Tag = Annotated[
    str, StringConstraints(max_length=2 * limits.NAME_CHARS + limits.VALUE_CHARS + 3, pattern=NO_NUL)
]

_resolved = Q(status=Status.RESOLVED)
OUTCOMES = {
    **{status: Q(status=status) for status in Status.values},
    **dict.fromkeys(["held", "true"], _resolved & Q(outcome=1)),
    **dict.fromkeys(["failed", "false"], _resolved & Q(outcome=0)),
    "partial": _resolved & Q(outcome__gt=0, outcome__lt=1),
}
CHECK_RESULTS = {"true": True, "false": False, "null": None}
SEARCHED_FIELDS = ("external_id", "text", "url", "truth")
MAX_SEARCH_WORDS = 20
ZONE_AFTER_SPACE = re.compile(r"(:\d\d(?:\.\d{1,9})?) (\d\d:?\d\d)$")


class Query(BaseModel):
    """Base for a query string's schema. An unknown parameter is refused, so a typo cannot widen a query."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, frozen=True)


class ClaimFilter(Query):
    """Selects claims by time and tag: the filters that also make sense for a report."""

    since: Timestamp | None = Field(None, description="Claims made at or after this time.")
    until: Timestamp | None = Field(None, description="Claims made before this time.")
    tag: list[Tag] = Field([], max_length=limits.MAP_ENTRIES, description="KEY:VALUE. Repeat for several.")

    @field_validator("since", "until", mode="before")
    @classmethod
    def _restore_plus(cls, value: Any) -> Any:
        """Restore the plus in a zone such as +02:00, which arrives as a space if it was not escaped."""
        return ZONE_AFTER_SPACE.sub(r"\1+\2", value) if isinstance(value, str) else value

    @field_validator("until")
    @classmethod
    def _check_order_of_times(cls, until: datetime | None, info: ValidationInfo) -> datetime | None:
        if until and until < (info.data.get("since") or until):
            raise ValueError("must not be earlier than the start of the period.")
        return until

    @field_validator("tag")
    @classmethod
    def _check_tags(cls, tags: list[str]) -> list[str]:
        return [format_tag(*parse_tag(tag)) for tag in tags]

    def during(self, column: str) -> Q:
        """Match the rows whose time in `column` is within the period."""
        bounds = {f"{column}__gte": self.since, f"{column}__lt": self.until}
        return Q(*((lookup, time) for lookup, time in bounds.items() if time is not None))

    def apply(self, claims: QuerySet[Claim]) -> QuerySet[Claim]:
        """Narrow `claims` to those that match. A claim must have every tag."""
        return claims.filter(self.during("claimed_at")).filter(
            *(In(TagValue(key), matching_texts(value)) for key, value in map(parse_tag, self.tag))
        )

    @property
    def parameters(self) -> dict[str, Any]:
        """The query parameters that select the same claims. Empty if it selects them all."""
        given = {name: getattr(self, name, None) for name in ClaimQuery.model_fields}
        return {
            name: value.isoformat().removesuffix("T00:00:00+00:00") if isinstance(value, datetime) else value
            for name, value in given.items()
            if value not in (None, [])
        }


class ClaimQuery(ClaimFilter):
    """Selects claims to list or download: also by id, confidence, outcome, check, action, case and words."""

    id: Name | None = None
    min_confidence: ConfidenceBound | None = Field(None, description="Stated at this or more.")
    max_confidence: ConfidenceBound | None = Field(None, description="Stated at this or less.")
    below_confidence: ConfidenceBound | None = Field(None, description="Stated at less than this.")
    outcome: Literal["held", "true", "failed", "false", "partial", ClaimStatus] | None = None
    verified: Literal["true", "false", "null"] | None = Field(None, description="The check before release.")
    action: ActionName | None = Field(None, description="What was done with it.")
    case_id: Name | None = None
    q: Line | None = Field(
        None, description="Words, each found in the id, text, link, truth or tags, or `version:NAME`."
    )

    @field_validator("max_confidence", "below_confidence")
    @classmethod
    def _check_order_of_bounds(cls, upper: float | None, info: ValidationInfo) -> float | None:
        if upper is not None and upper < (info.data.get("min_confidence") or 0):
            raise ValueError("must not be lower than min_confidence.")
        return upper

    @field_validator("q")
    @classmethod
    def _check_word_count(cls, words: str | None) -> str | None:
        if words and len(words.split()) > MAX_SEARCH_WORDS:
            raise ValueError(f"has more than the limit of {MAX_SEARCH_WORDS} words.")
        return words

    def apply(self, claims: QuerySet[Claim]) -> QuerySet[Claim]:
        claims = _filter_given(
            super().apply(claims),
            external_id=self.id,
            action=self.action,
            case_id=self.case_id,
            confidence__gte=self.min_confidence,
            confidence__lte=self.max_confidence,
            confidence__lt=self.below_confidence,
        )
        if self.outcome:
            claims = claims.filter(OUTCOMES[self.outcome])
        if self.verified:
            claims = claims.filter(verified=CHECK_RESULTS[self.verified])
        for word in (self.q or "").split():
            claims = claims.alias(tag_json=Cast("tags", TextField()), tag_lines=TagLines()).filter(
                _search(word)
            )
        return claims

    def in_range(self, low: float, high: float) -> Self:
        """Narrow it to a run of standard bins, which leaves out `high` unless that is 1."""
        return self.model_copy(update={"min_confidence": low, "below_confidence": high if high < 1 else None})

    def with_tag(self, key: str, text: str) -> Self:
        """Narrow it to the claims whose tag is exactly `text`, the name of a slice."""
        return self.model_copy(update={"tag": [*self.tag, format_tag(key, exact_value(text))]})


EVERYTHING = ClaimQuery()
Schema = TypeVar("Schema", bound=Query)


def parse_query(schema: type[Schema], parameters: Iterable[tuple[str, list[str]]]) -> Schema:
    """Validate a query string, given as names with their values. A blank value counts as left out."""
    given: dict[str, Any] = {}
    for name, values in parameters:
        if filled := [value for value in values if value]:
            given[name] = filled if name == "tag" or len(filled) > 1 else filled[0]
    try:
        return schema.model_validate(given)
    except ValidationError as error:
        raise Rejected(problems_in(error, schema, None)) from None


def claims_of(segment: Segment, only: ClaimFilter = EVERYTHING) -> QuerySet[Claim]:
    # The statuses are listed so that a range of dates can use the index too.
    return only.apply(all_claims(segment).filter(status__in=Status.values))


def _search(word: str) -> Q:
    """Match claims that have the word in any searched field, or a tag whose number it spells another way."""
    key, _, value = word.rpartition(":")
    numbers = [f"{key}:{text}\n" for text in matching_texts(value) if text != value]
    found = [_contains(field, word) for field in SEARCHED_FIELDS]
    if word.lower().startswith("version:"):
        found.append(Q(version__iexact=word.partition(":")[2]))
    return Q(*found, *map(_in_tags, [word, *numbers]), _connector=Q.OR)


def _in_tags(text: str) -> Q:
    # Unpacking tags is slow, so scan their JSON first. It has these pieces as they are, but for exponents.
    pieces = Q(*(_contains("tag_json", piece) for piece in re.findall(r"[\w.-]+", text, re.ASCII)[:3]))
    likely = pieces and pieces | _contains("tag_json", "e-") | _contains("tag_json", "e+")
    return likely & _contains("tag_lines", text)


def _contains(field: str, text: str) -> Q:
    """Match in any case. Beyond ASCII, databases fold case by locale or not at all, so list each case."""
    if text.isascii():
        return Q((f"{field}__icontains", text))
    cases = (sorted({char, char.lower(), char.upper(), char.casefold()}) for char in text)
    return Q((f"{field}__regex", "".join(f"(?:{'|'.join(map(re.escape, each))})" for each in cases)))


def _filter_given(claims: QuerySet[Claim], **lookups: object) -> QuerySet[Claim]:
    return claims.filter(**{name: value for name, value in lookups.items() if value is not None})
