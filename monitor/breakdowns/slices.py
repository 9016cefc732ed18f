"""Curves by class, tag or check. They are summed in SQL, over every scored claim."""

from collections.abc import Iterator, Mapping, Sequence
from heapq import nlargest
from itertools import groupby
from math import inf
from operator import itemgetter
from typing import Any

import numpy as np
from django.db.models import Avg, Count, F, QuerySet, Sum

from monitor.breakdowns.rates import group
from monitor.breakdowns.sample import most_common, read_sample
from monitor.breakdowns.selection import STANDARD_BIN, Selection
from monitor.breakdowns.shape import Breakdown, BreakdownGroup
from monitor.claims.query import CHECK_RESULTS
from monitor.claims.tags import TagValue
from monitor.core import limits
from monitor.db import storage
from monitor.models.ledger import Claim
from monitor.reporting.curve import describe_bins
from monitor.reporting.figures import figure
from monitor.stats.bins import STANDARD
from monitor.stats.difference import Totals, excess_gap
from monitor.stats.intervals import lower_bound
from monitor.stats.ordering import Ordering
from monitor.stats.table import ValueTable, billionths, sum_by

# The accepted chance of blaming a slice when all are alike.
FALSE_BLAME = 0.025
# A slice's name, and the totals of each bin that it occupies, in rising order.
Slice = tuple[Any, list[Totals]]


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


def ways_to_slice(selection: Selection) -> dict[str | None, float]:
    """Return the most common tag keys, after None for class, each with how far its worst slice stands out.

    It reads the latest claims. A key with one value, or too many to list, scores lowest.
    """
    sample = read_sample(selection, "tags")
    keys = most_common((key for tags in sample.fields["tags"] for key in tags or ()), limits.MAP_ENTRIES)
    ways = [*([None] if len(selection.classes) > 1 else []), *sorted(keys)]
    everything = len(sample), float(sample.confidence.sum()), float(sample.outcome.sum())

    def score(key: str | None) -> float:
        codes: dict[str | None, int] = {}
        code = np.array(
            [codes.setdefault(name, len(codes)) for name in sample.slice_names(key)], dtype=np.int64
        )
        if not 1 < len(codes) <= limits.BREAKDOWN_GROUPS:
            return -inf
        totals = zip(
            np.bincount(code), sum_by(code, sample.confidence), sum_by(code, sample.outcome), strict=True
        )
        named = [one for name, one in zip(codes, totals, strict=True) if name is not None]
        return max(excess_gap(one, everything, FALSE_BLAME / len(named)) for one in named)

    return {key: score(key) for key in ways}


def overall(selection: Selection) -> BreakdownGroup:
    """Return all the scored claims as one group."""
    sums = selection.scored.aggregate(
        n=Count("*"), stated=Avg("confidence", default=0.0), held=Sum("outcome", default=0.0)
    )
    found = group("all", sums["held"], sums["n"])
    found["mean_confidence"] = figure(sums["stated"])
    return found


def overconfident_slices(
    groups: Sequence[BreakdownGroup], everything: BreakdownGroup, ways: int
) -> list[BreakdownGroup]:
    """Return the slices that clearly fall short of what they state, and more than the rest. Worst first."""
    # Bonferroni's correction, for every slice and for every way of slicing that the page chose among.
    alpha = FALSE_BLAME / max(len(groups) * ways, 1)

    def totals(one: BreakdownGroup) -> Totals:
        return one["n"], one["n"] * (one["mean_confidence"] or 0), one["held"]

    def evidence(one: BreakdownGroup) -> float:
        n, stated, held = totals(one)
        falls_short = stated / n > 1 - lower_bound(n - held, n, alpha)
        return excess_gap(totals(one), totals(everything), alpha) if falls_short else 0

    return sorted((one for one in groups if evidence(one) > 0), key=evidence, reverse=True)


def curve_group(name: str, cells: Sequence[Totals], words: Mapping[float, str]) -> BreakdownGroup:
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
