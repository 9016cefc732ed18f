"""Curves by class, tag or check. They are summed in SQL, over every scored claim."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from heapq import nlargest
from itertools import groupby
from math import inf
from operator import itemgetter
from typing import Any

import numpy as np
from django.db.models import Count, F, QuerySet, Sum, Value

from monitor.breakdowns.rates import group
from monitor.breakdowns.sample import most_common, read_sample
from monitor.breakdowns.selection import Selection
from monitor.breakdowns.shape import Breakdown, BreakdownGroup
from monitor.claims.query import CHECK_RESULTS
from monitor.claims.series import PROBABILITY, SELECTED, STANDARD_BIN, Scales
from monitor.claims.summed import scored_since
from monitor.claims.tags import TagValue
from monitor.core import limits
from monitor.db import storage
from monitor.models.ledger import Claim
from monitor.reporting.curve import describe_bins
from monitor.reporting.figures import figure, read_rate
from monitor.stats.bins import STANDARD
from monitor.stats.difference import Totals, excess_gap
from monitor.stats.intervals import lower_bound
from monitor.stats.ordering import Ordering
from monitor.stats.rates import effective_n
from monitor.stats.table import ValueTable, billionths, sum_by

# The accepted chance of blaming a slice when all are alike.
FALSE_BLAME = 0.025
# A bin's claims, their weighted sums of confidence and outcome, and their sums of weight and squared weight.
Cell = Sequence[float]
# A slice's name, and a cell for each bin that it occupies, in rising order.
Slice = tuple[Any, list[Cell]]


def by_slice(selection: Selection, key: str | None) -> Breakdown:
    """Return a curve for each value of the tag `key` or, with no key, for each class. Largest first."""
    claims = selection.scored.annotate(slice=F("segment_id") if key is None else TagValue(key))
    slices = untagged = 0

    def tagged() -> Iterator[Slice]:
        nonlocal slices, untagged
        for one in _slice_totals(claims, selection.scales):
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
    cells = dict(_slice_totals(selection.scored.annotate(slice=F("verified")), selection.scales))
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
    weight = sample.weight
    columns = np.ones(len(sample)), weight * sample.confidence, weight * sample.outcome, weight, weight**2

    def score(key: str | None) -> float:
        codes: dict[str | None, int] = {}
        code = np.array(
            [codes.setdefault(name, len(codes)) for name in sample.slice_names(key)], dtype=np.int64
        )
        if not 1 < len(codes) <= limits.BREAKDOWN_GROUPS:
            return -inf
        cells = np.array([sum_by(code, column) for column in columns]).T
        named = [one for name, one in zip(codes, cells, strict=True) if name is not None]
        return max(_excess_gap(one, cells.sum(axis=0), FALSE_BLAME / len(named)) for one in named)

    return {key: score(key) for key in ways}


def overall(selection: Selection) -> BreakdownGroup:
    """Return all the scored claims as one group."""
    if not selection.query.parameters:
        scored = scored_since(selection.segment, dict.fromkeys(selection.classes))
        totals = scored.total(scored.confidence), scored.total(scored.outcome)
        return _summed_group("all", [(scored.n, *totals, scored.total_weight, scored.total_squared_weight)])
    if selection.scales:
        cells = dict(_slice_totals(selection.scored.annotate(slice=Value(0)), selection.scales))
        return _summed_group("all", cells.get(0, []))
    # Equal weights need no sort into bins.
    n, stated, held = selection.scored.aggregate(
        n=Count("*"), stated=Sum("confidence", default=0.0), held=Sum("outcome", default=0.0)
    ).values()
    return _summed_group("all", [(n, stated, held, n, n)])


def overconfident_slices(
    groups: Sequence[BreakdownGroup], everything: BreakdownGroup, ways: int
) -> list[BreakdownGroup]:
    """Return the slices that clearly fall short of what they state, and more than the rest. Worst first."""
    # Bonferroni's correction, for every slice and for every way of slicing that the page chose among.
    alpha = FALSE_BLAME / max(len(groups) * ways, 1)

    def as_cell(one: BreakdownGroup) -> Cell:
        rate, weight = read_rate(one), one.get("stands_for", one["n"])
        stated, held = weight * (one["mean_confidence"] or 0), one["held"] * (weight / rate.n)
        return rate.n, stated, held, weight, weight * (weight / rate.n_effective)

    def evidence(one: BreakdownGroup) -> float:
        n, stated, held = _effective_totals(as_cell(one))
        falls_short = stated / n > 1 - lower_bound(n - held, n, alpha)
        return _excess_gap(as_cell(one), as_cell(everything), alpha) if falls_short else 0

    return sorted((one for one in groups if evidence(one) > 0), key=evidence, reverse=True)


def curve_group(name: str, cells: Sequence[Cell], words: Mapping[float, str]) -> BreakdownGroup:
    """Build a group and its bins from `cells`, which are in order of bin."""
    n, stated, held, weight, squared_weight = np.array(cells, dtype=np.float64).reshape(-1, 5).T
    table = ValueTable(billionths(stated / weight), n.astype(np.int64), held, held, weight, squared_weight)
    found = _summed_group(name, cells)
    found["bins"] = describe_bins(table, STANDARD, Ordering("insufficient"), words)
    # The table rounded each mean to a billionth.
    for one, mean in zip([one for one in found["bins"] if one["n"]], stated / weight, strict=True):
        one["mean_confidence"] = figure(mean)
    return found


def _summed_group(name: str, cells: Sequence[Cell]) -> BreakdownGroup:
    columns = np.array(cells, dtype=np.float64).reshape(-1, 5).T
    n, stated, held, weight, squared_weight = (float(column.sum()) for column in columns)
    found = group(name, held, int(n), weight, squared_weight)
    found["mean_confidence"] = figure(stated / weight) if n else None
    if weight != n:
        found["stands_for"] = round(weight, 6)
    return found


def _excess_gap(cell: Cell, everything: Cell, alpha: float) -> float:
    """Return the `excess_gap` of a cell's claims over the rest, with each side at its own effective n."""
    own, rest = _effective_totals(cell), _effective_totals(np.subtract(everything, cell).tolist())
    return excess_gap(own, (own[0] + rest[0], own[1] + rest[1], own[2] + rest[2]), alpha)


def _effective_totals(cell: Cell) -> Totals:
    claims, stated, held, weight, squared_weight = cell
    if not claims:
        return 0, 0, 0
    n = effective_n(weight, max(squared_weight, weight**2 / claims))
    return n, stated * (n / weight), held * (n / weight)


def _slice_totals(claims: QuerySet[Claim], scales: Scales) -> Iterator[Slice]:
    """Yield each slice's totals by bin. It streams them, since a tag may have a value for every claim."""
    binned = claims.annotate(bin=STANDARD_BIN)
    sums: QuerySet[Claim, Any]
    if scales:
        # The database sums each stratum at one over the probability, and the sums are scaled here.
        strata = binned.annotate(selected=SELECTED, weight=1.0 / PROBABILITY)
        sums = strata.values_list("slice", "bin", "segment_id", "selected").annotate(
            n=Count("*"),
            stated=Sum(F("confidence") * F("weight")),
            held=Sum(F("outcome") * F("weight")),
            mass=Sum("weight"),
            squares=Sum(F("weight") * F("weight")),
        )
    else:
        sums = binned.values_list("slice", "bin").annotate(
            n=Count("*"), stated=Sum("confidence"), held=Sum("outcome")
        )
    with storage.streaming():
        for name, rows in groupby(sums.order_by("slice", "bin").iterator(), key=itemgetter(0)):
            if scales:
                yield name, [_scaled_cell(strata, scales) for _, strata in groupby(rows, key=itemgetter(1))]
            else:
                yield name, [(n, stated, held, n, n) for _, _, n, stated, held in rows]


def _scaled_cell(strata: Iterable[Any], scales: Scales) -> Cell:
    cell = np.zeros(5)
    for _, index, segment_id, selected, *sums in strata:
        scale = scales[segment_id][selected, index] if segment_id in scales else 1.0
        cell += np.multiply(sums, [1, scale, scale, scale, scale**2])
    return tuple(cell.tolist())


def _size(one: Slice) -> int:
    return int(sum(cell[0] for cell in one[1]))
