"""Reads the latest scored claims with their JSON fields, which the two databases cannot sum alike."""

import json
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import numpy as np
from django.db.models import Count, Q, QuerySet, TextField
from django.db.models.functions import Cast

from monitor.breakdowns.selection import Selection
from monitor.breakdowns.shape import Breakdown, BreakdownGroup
from monitor.claims.series import STRATUM, columns_of, weigh
from monitor.claims.tags import tag_text
from monitor.core import limits
from monitor.db import storage
from monitor.models.ledger import Claim
from monitor.stats.arrays import Floats, Ints

OPTIONAL_FIELDS = ("tags", "views", "signals", "parts", "candidates", "truth", "verified")
# Erasing these keeps which answers were equal.
ERASED_FIELDS = ("views", "candidates", "truth")
NEWEST_FIRST = ("-claimed_at", "-tiebreak")
# One claim's fields can reach a few hundred kilobytes.
FETCH_ROWS = 200
_NUMBERS = np.dtype([*STRATUM.descr, ("outcome", "f8"), ("tiebreak", "i8")])


@dataclass(frozen=True, eq=False)
class Sample:
    """Scored claims, newest first. `fields` has a list for each field read, with None where it is absent."""

    scored: int
    confidence: Floats
    outcome: Floats
    weight: Floats
    tiebreak: Ints
    classes: list[str]
    fields: Mapping[str, list[Any]]

    def __len__(self) -> int:
        return len(self.outcome)

    def slice_names(self, key: str | None) -> Sequence[str | None]:
        """Return each claim's value of the tag `key` or, with no key, its class."""
        if key is None:
            return self.classes
        return [tag_text(tags[key]) if tags and key in tags else None for tags in self.fields["tags"]]

    def breakdown(self, groups: list[BreakdownGroup], left_out: int = 0) -> Breakdown:
        return {"scored": self.scored, "read": len(self), "groups": groups, "groups_left_out": left_out}


def fields_in_use(selection: Selection) -> set[str]:
    kept = {name: Q(pattern__contains=f'"{name}": ') for name in ERASED_FIELDS}
    counts = (
        _latest_claims(selection)
        .alias(pattern=Cast("erased", TextField()))
        .aggregate(
            **{
                f"with_{name}": Count("pk", filter=Q((f"{name}__isnull", False)) | kept.get(name, Q()))
                for name in OPTIONAL_FIELDS
            }
        )
    )
    return {name for name in OPTIONAL_FIELDS if counts[f"with_{name}"]}


def read_sample(selection: Selection, *names: str) -> Sample:
    """Read the fields in `names`, stopping at the limit on claims or on characters."""
    texts = [Cast(name, TextField()) for name in names]
    rows = _latest_claims(selection).order_by(*NEWEST_FIRST)
    rows_read = rows.values_list(*columns_of(_NUMBERS), *texts, "erased")
    numbers, width = [], len(columns_of(_NUMBERS))
    fields: dict[str, list[Any]] = {name: [] for name in names}
    # Claims often have identical fields, which then share one parsed copy.
    parsed: dict[str, dict[str | None, Any]] = {name: {None: None} for name in names}
    chars_left = limits.BREAKDOWN_CHARS
    with storage.streaming():
        for *row, erased in rows_read.iterator(FETCH_ROWS):
            numbers.append(tuple(row[:width]))
            for name, text in zip(names, row[width:], strict=True):
                if text not in parsed[name]:
                    parsed[name][text] = text if name == "truth" else json.loads(text)
                    chars_left -= len(text)
                fields[name].append(erased[name] if erased and name in erased else parsed[name][text])
            if chars_left < 0:
                break
    read = np.array(numbers, dtype=_NUMBERS)
    classes = [selection.class_name(pk) for pk in read["segment_id"].tolist()]
    read_all = chars_left >= 0 and len(numbers) < limits.BREAKDOWN_CLAIMS
    scored = len(numbers) if read_all else selection.scored.count()
    weight = weigh(read, selection.scales)
    return Sample(scored, read["confidence"], read["outcome"], weight, read["tiebreak"], classes, fields)


def oldest_time(selection: Selection, sample: Sample) -> datetime | None:
    """Return when the oldest claim in the sample was made, or None if the sample has every scored claim."""
    times = selection.scored.order_by(*NEWEST_FIRST).values_list("claimed_at", flat=True)
    return times[len(sample) - 1 :].first() if len(sample) < sample.scored else None


def most_common(names: Iterable[str], limit: int | None = None) -> list[str]:
    counts = Counter(names)
    return sorted(counts, key=lambda name: (-counts[name], name))[:limit]


def _latest_claims(selection: Selection) -> QuerySet[Claim]:
    """Return the latest scored claims. The cut-off comes from the index, so older rows are never read."""
    claims, limit = selection.scored, limits.BREAKDOWN_CLAIMS
    newest_first = claims.order_by(*NEWEST_FIRST).values_list("claimed_at", "tiebreak")
    for time, tiebreak in newest_first[limit - 1 : limit]:
        return claims.filter(Q(claimed_at__gt=time) | Q(tiebreak__gte=tiebreak), claimed_at__gte=time)
    return claims
