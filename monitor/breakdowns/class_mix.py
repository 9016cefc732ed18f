"""Shows whether a pooled curve also falls inside each class, or only because of the mix of classes."""

from dataclasses import dataclass

import numpy as np

from monitor.breakdowns.comparisons import Comparison, compare_outcomes
from monitor.breakdowns.rates import group_of, share_true
from monitor.breakdowns.selection import Selection
from monitor.breakdowns.shape import BreakdownGroup, Share
from monitor.reporting.shape import Contrast
from monitor.stats.arrays import Flags
from monitor.stats.table import sum_by

MAX_CLASSES = 12


@dataclass(frozen=True)
class ClassFall:
    """One class's higher side compared with its lower, and its share of the claims on each side."""

    group: BreakdownGroup
    comparison: Comparison
    of_lower: Share
    of_higher: Share


@dataclass(frozen=True)
class Mix:
    """A contrast split by class. `driver` is the class whose changing share adds most to the fall."""

    lower: BreakdownGroup
    higher: BreakdownGroup
    classes: list[ClassFall]
    left_out: int
    driver: ClassFall
    others: BreakdownGroup

    @property
    def falling(self) -> list[str]:
        return [
            one.group["name"]
            for one in self.classes
            if one.comparison.clear and one.comparison.difference and one.comparison.difference.value < 0
        ]


def split_by_class(selection: Selection, contrast: Contrast) -> Mix | None:
    """Split a contrast by class. None unless it has claims on both sides, and in several classes."""
    sides = contrast["lower"], contrast["higher"]
    read = [selection.between(side["low"], side["high"]).read_scored() for side in sides]
    rows, weight = (np.concatenate(parts) for parts in zip(*read, strict=True))
    outcome, higher = rows["outcome"], np.arange(len(rows)) >= len(read[0][0])
    lower = ~higher
    ids, code, n = np.unique(rows["segment_id"], return_inverse=True, return_counts=True)
    if len(ids) < 2 or not lower.any() or not higher.any():
        return None

    def group_where(name: str, wanted: Flags) -> BreakdownGroup:
        return group_of(name, outcome[wanted], weight[wanted])

    def fall_in(index: int) -> ClassFall:
        own = code == index
        low, high = own & lower, own & higher
        return ClassFall(
            group_where(selection.class_name(ids[index]), own),
            compare_outcomes(
                (sides[1]["label"], outcome[high], weight[high]),
                (sides[0]["label"], outcome[low], weight[low]),
            ),
            share_true(own[lower], weight[lower]),
            share_true(own[higher], weight[higher]),
        )

    of_lower, of_higher = (sum_by(code, weight * side) / weight[side].sum() for side in (lower, higher))
    shortfall = np.average(outcome, weights=weight) - sum_by(code, weight * outcome) / sum_by(code, weight)
    driver = int(np.argmax((of_higher - of_lower) * shortfall))
    listed = {driver, *np.argsort(-n, kind="stable")[:MAX_CLASSES].tolist()}
    falls = {index: fall_in(index) for index in listed}
    return Mix(
        lower=group_where(sides[0]["label"], lower),
        higher=group_where(sides[1]["label"], higher),
        classes=sorted(falls.values(), key=lambda one: one.group["name"]),
        left_out=len(ids) - len(listed),
        driver=falls[driver],
        others=group_where("others", code != driver),
    )
