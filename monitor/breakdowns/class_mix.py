"""Shows whether a pooled curve also falls inside each class, or only because of the mix of classes."""

from dataclasses import dataclass

import numpy as np

from monitor.breakdowns.comparisons import Comparison, compare_outcomes
from monitor.breakdowns.rates import group_of, share
from monitor.breakdowns.selection import Selection
from monitor.breakdowns.shape import BreakdownGroup, Share
from monitor.db import storage
from monitor.reporting.shape import Contrast
from monitor.stats.table import sum_by

MAX_CLASSES = 12
_ROWS = np.dtype([("segment_id", "i8"), ("outcome", "f8")])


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
    claims = [selection.between(side["low"], side["high"]).scored for side in sides]
    lower, higher = (storage.read_array(side.values_list("segment_id", "outcome"), _ROWS) for side in claims)
    both = np.concatenate([lower, higher])
    ids, code, n = np.unique(both["segment_id"], return_inverse=True, return_counts=True)
    if len(ids) < 2 or not len(lower) or not len(higher):
        return None

    def fall_in(index: int) -> ClassFall:
        low, high = (side["outcome"][side["segment_id"] == ids[index]] for side in (lower, higher))
        return ClassFall(
            group_of(selection.class_name(ids[index]), both["outcome"][code == index]),
            compare_outcomes(sides[1]["label"], high, sides[0]["label"], low),
            share(len(low), len(lower)),
            share(len(high), len(higher)),
        )

    n_lower = np.bincount(code[: len(lower)], minlength=len(ids))
    growth = (n - n_lower) / len(higher) - n_lower / len(lower)
    shortfall = both["outcome"].mean() - sum_by(code, both["outcome"]) / n
    driver = int(np.argmax(growth * shortfall))
    listed = {driver, *np.argsort(-n, kind="stable")[:MAX_CLASSES].tolist()}
    falls = {index: fall_in(index) for index in listed}
    return Mix(
        lower=group_of(sides[0]["label"], lower["outcome"]),
        higher=group_of(sides[1]["label"], higher["outcome"]),
        classes=sorted(falls.values(), key=lambda one: one.group["name"]),
        left_out=len(ids) - len(listed),
        driver=falls[driver],
        others=group_of("others", both["outcome"][code != driver]),
    )
