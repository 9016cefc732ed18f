"""The set of claims that a breakdown or comparison reads."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from django.db.models import QuerySet
from numpy.typing import NDArray

from monitor.claims.query import EVERYTHING, ClaimFilter, ClaimQuery, claims_of
from monitor.claims.reports import stated_words
from monitor.claims.segments import classes_of
from monitor.claims.series import SAMPLED, SCORED, Scales, read_rows, read_scales, weigh
from monitor.core.errors import BadInput
from monitor.core.links import segment_url
from monitor.models.ledger import Claim, Segment, Status
from monitor.stats.arrays import Floats


@dataclass(frozen=True)
class Selection:
    """A segment and a query over its claims."""

    segment: Segment
    query: ClaimQuery = EVERYTHING

    @classmethod
    def of(cls, segment: Segment, only: ClaimFilter) -> Self:
        return cls(segment, ClaimQuery(**only.parameters))

    @property
    def claims(self) -> QuerySet[Claim]:
        # Limited to `classes`, so that a class created during the request is left out of every figure.
        return claims_of(self.segment, self.query).filter(segment_id__in=list(self.classes))

    @property
    def scored(self) -> QuerySet[Claim]:
        return self.claims.filter(status=Status.RESOLVED)

    @cached_property
    def classes(self) -> dict[int, Segment]:
        """Its classes, at its own version, by the `segment_id` that their claims have."""
        return {each.pooled_pk: each for each in classes_of(self.segment).select_related("agent")}

    @cached_property
    def words(self) -> dict[float, str]:
        return stated_words(self.classes)

    @cached_property
    def scales(self) -> Scales:
        """What weights need. It is empty if no class has a sample, and then every claim weighs 1."""
        return read_scales(list(self.classes), self.query, self.segment.agent_version)

    def read_scored(self, *extra: tuple[str, str]) -> tuple[NDArray[np.void], Floats]:
        """Read the scored claims, with `extra` columns and their types, and each one's weight."""
        rows = read_rows(self.scored, np.dtype([*(SAMPLED if self.scales else SCORED).descr, *extra]))
        return rows, weigh(rows, self.scales)

    def class_name(self, segment_id: int) -> str:
        return self.classes[segment_id].class_name or ""

    def between(self, low: float, high: float) -> "Selection":
        """Narrow it to a run of standard bins."""
        return replace(self, query=self.query.in_range(low, high))

    def narrowed(self, key: str | None, value: str) -> "Selection":
        """Narrow it to one value of a tag or, with no key, to one class."""
        if key is None:
            return replace(self, segment=next(s for s in self.classes.values() if s.class_name == value))
        return replace(self, query=self.query.with_tag(key, value))

    def url(self, route: str, **extra: object) -> str:
        """Return the address of a page about these claims."""
        return segment_url(route, self.segment, **self.query.parameters | extra)

    def scored_url(self, **extra: object) -> str:
        """Return the address that lists the scored claims, which are the ones that a rate counts."""
        return self.url("claims", outcome="resolved", **extra)


def tag_key(by: str) -> str | None:
    """Parse `tag:KEY` into its key, and `class` into None. Raises `BadInput`."""
    kind, _, key = by.partition(":")
    if by != "class" and not (kind == "tag" and key and "\0" not in key):
        raise BadInput(f"Cannot slice by {by[:40]!r}. Use class, or tag:KEY like tag:model.")
    return key or None
