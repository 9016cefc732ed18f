"""Curves by class, tag or check. They are summed in SQL, over every scored claim."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from heapq import nlargest
from itertools import groupby
from operator import itemgetter
from typing import Any

import numpy as np
from django.db.models import Count, F, QuerySet, Sum
from scipy.special import ndtri

from monitor.breakdowns.rates import group
from monitor.breakdowns.sample import most_common, read_sample
from monitor.breakdowns.selection import STANDARD_BIN, Selection
from monitor.breakdowns.shape import Breakdown, BreakdownGroup
from monitor.claims.query import CHECK_RESULTS
from monitor.claims.tags import TagValue, tag_text
from monitor.core import limits
from monitor.db import storage
from monitor.models.ledger import Claim
from monitor.reporting.curve import describe_bins
from monitor.reporting.figures import figure
from monitor.stats.bins import STANDARD
from monitor.stats.ordering import Ordering
from monitor.stats.rates import Rate
from monitor.stats.table import ValueTable, billionths

# One bin of one slice: its claims, and their sums of confidence and of outcome.
Cell = tuple[int, float, float]
# A slice's name, and its cells in rising order.
Slice = tuple[Any, list[Cell]]


def by_slice(selection: Selection, key: str | None) -> Breakdown:
    """Return a curve for each value of the tag `key` or, with no key, for each class. Largest first."""
    claims = selection.scored.annotate(slice=F("segment_id") if key is None else TagValue(key))
    slices = untagged = 0

    def tagged() -> Iterator[Slice]:
        nonlocal slices, untagged
        for one in _slice_totals(claims):
            if one[0] is None:
                untagged = _size(one)
            else:
                slices += 1
                yield one

    groups = [
        curve_group(selection.class_name(name) if key is None else name, cells, selection.words)
        for name, cells in nlargest(limits.BREAKDOWN_GROUPS, tagged(), key=_size)
    ]
    groups.sort(key=lambda one: (-one["n"], one["name"]))
    scored, left_out = selection.scored.count(), slices - len(groups)
    found: Breakdown = {"scored": scored, "read": scored, "groups": groups, "groups_left_out": left_out}
    if key is not None:
        found["untagged"] = untagged
    return found


def by_check(selection: Selection) -> Breakdown:
    """Return a curve each for the claims that passed their check, failed it, and had none."""
    cells = dict(_slice_totals(selection.scored.annotate(slice=F("verified"))))
    groups = [
        curve_group(name, cells.get(result, []), selection.words) for name, result in CHECK_RESULTS.items()
    ]
    checks = selection.claims.values_list("segment_id").annotate(Count("verified"))
    scored = sum(one["n"] for one in groups)
    return {
        "scored": scored,
        "read": scored,
        "groups": groups,
        "groups_left_out": 0,
        "classes_without_checks": sorted(selection.class_name(pk) for pk, checked in checks if not checked),
    }


def tag_keys(selection: Selection) -> list[str]:
    """Return the most common tag keys, sorted. Those with one value, or too many to list, come last."""
    tags = [each for each in read_sample(selection, "tags").fields["tags"] if each]
    values = Counter(key for key, _ in {(key, tag_text(each[key])) for each in tags for key in each})
    keys = most_common((key for each in tags for key in each), limits.MAP_ENTRIES)
    return sorted(keys, key=lambda key: (not 1 < values[key] <= limits.BREAKDOWN_GROUPS, key))


def most_overconfident(groups: Sequence[BreakdownGroup]) -> BreakdownGroup | None:
    """Return the slice whose interval lies furthest below its mean confidence, if any lies below."""
    # Bonferroni's correction. Without it, one of many slices would always fall short by chance.
    z = -float(ndtri(0.025 / max(len(groups), 1)))

    def shortfall(one: BreakdownGroup) -> float:
        return (one["mean_confidence"] or 0) - Rate.of(one["held"], one["n"], z).ci[1]

    return max((one for one in groups if shortfall(one) > 0), key=shortfall, default=None)


def curve_group(name: str, cells: Sequence[Cell], words: Mapping[float, str]) -> BreakdownGroup:
    """Build a group and its bins from `cells`, which are in order of bin."""
    n, stated, held = np.array(cells, dtype=np.float64).reshape(-1, 3).T
    table = ValueTable(billionths(stated / n), n.astype(np.int64), held, squares=held)
    found = group(name, float(held.sum()), table.total)
    found["mean_confidence"] = figure(stated.sum() / table.total) if table.total else None
    found["bins"] = describe_bins(table, STANDARD, Ordering("insufficient"), words)
    # The table rounded each mean to a billionth.
    for one, mean in zip([one for one in found["bins"] if one["n"]], stated / n, strict=True):
        one["mean_confidence"] = figure(mean)
    return found


def _slice_totals(claims: QuerySet[Claim]) -> Iterator[Slice]:
    """Yield each slice's totals by bin. It streams them, since a tag may have a value for every claim."""
    bins = claims.annotate(bin=STANDARD_BIN).values_list("slice", "bin")
    sums = bins.annotate(n=Count("*"), stated=Sum("confidence"), held=Sum("outcome"))
    with storage.streaming():
        for name, rows in groupby(sums.order_by("slice", "bin").iterator(), key=itemgetter(0)):
            yield name, [row[2:] for row in rows]


def _size(one: Slice) -> int:
    return sum(n for n, _, _ in one[1])
