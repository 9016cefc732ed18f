"""Judges a candidate against a baseline, overall and in each class."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from math import ceil, floor, log10
from typing import Literal

import numpy as np

from monitor.stats.arrays import Ints
from monitor.stats.changes import TOLERANCE, Change, Measure, Sample, Samples, paired_test, unpaired_test
from monitor.stats.missing_cases import Expected
from monitor.stats.pairing import PairedOn, Side, match, paired_on

Verdict = Literal["better", "worse", "mixed", "equivalent", "inconclusive"]
Direction = Literal["better", "worse"]

PASSING = ("better", "equivalent")
# The verdicts that fail each kind of release gate.
FAILING = {"worse": ("worse", "mixed"), "unproven": ("worse", "mixed", "inconclusive")}

MARGIN = 0.02
MAX_MARGIN = 0.5
# The chance that either of two equal sides is called worse. With classes, they share half of it.
ALPHA = 0.05
# The measures that decide, each with the sign of an improvement.
DECIDING: dict[Measure, int] = {"hold_rate": 1, "brier": -1}
# A change in Brier under this share of the margin is ignored. Rounding confidences can make a certain one.
NEGLIGIBLE = 0.1
# Fewer cases never pass, however they fell.
MIN_CASES = 30
# A smaller class could hardly show a change, and testing it would weaken the tests of the others.
MIN_CLASS_CASES = 8
# Fewer missing cases never stop a pass. It takes as many unscored ones to be clear at ALPHA.
MIN_MISSING = 6
# Pairs are used if they are half of the smaller side, or a tenth of it kept within these bounds.
ENOUGH_PAIRS = (100, 1_000)
LISTED_CLASSES = 100
LISTED_CASES = 100
SEARCH_STEP = 1.05
SEARCH_LIMIT = 10_000_000


@dataclass(frozen=True)
class Finding:
    """The result for all cases, or for one class.

    Attributes:
        pairs: The cases that are scored on both sides. Of those, the outcome fell in `broke` and rose in
            `fixed`.
        alpha: The two-sided p at or under which a change is clear.
        clear: The direction of each deciding measure that clearly changed.
        answers_fewer: Whether the candidate leaves clearly more cases unscored, by more than the margin,
            or lacks cases or classes. They could be its failures, so it cannot pass.
        missing_cases: How many of the baseline's cases it lacks, if that stops a pass. Otherwise 0.
    """

    verdict: Verdict
    paired: bool
    pairs: int
    broke: int
    fixed: int
    changes: Mapping[Measure, Change]
    alpha: float
    clear: Mapping[Measure, Direction]
    answers_fewer: bool
    missing_cases: int = 0


@dataclass(frozen=True)
class CaseCounts:
    """One side's distinct cases. `unpaired` counts the scored ones that are in no pair."""

    scored: int
    abstained: int
    no_outcome: int
    unpaired: int
    repeats: int = 0


@dataclass(frozen=True, eq=False)
class Comparison:
    """A candidate against a baseline.

    Attributes:
        overall: Its verdict takes in the classes.
        classes: Those that changed, and then the largest, up to LISTED_CLASSES. Empty for a single class.
        unshared_classes: Those with scored cases on the baseline's side only, and on the candidate's only.
        broken, fixed: The first pairs of each kind, the most confident failure first.
        more_cases: About how many more would settle an inconclusive verdict. None if no number would.
        missing_classes: The baseline's classes that the candidate lacks all or most of. They stop a pass.
    """

    overall: Finding
    classes: Mapping[str, Finding]
    classes_tested: int
    unshared_classes: tuple[list[str], list[str]]
    paired_on: PairedOn
    counts: tuple[CaseCounts, CaseCounts]
    broken: tuple[Side, Side]
    fixed: tuple[Side, Side]
    more_cases: int | None
    is_weighted: bool
    missing_classes: list[str] = field(default_factory=list)


def compare(baseline: Side, candidate: Side, budget: float | None, margin: float = MARGIN) -> Comparison:
    """Compare two sides, with coverage at the error `budget`, and equivalence within `margin`.

    Hold rate and Brier are each tested overall and in every class, with a Bonferroni correction. They
    alone decide the verdict, and with no `budget` they alone are measured, which is far quicker.
    """
    baseline, candidate = baseline.one_per_case(), candidate.one_per_case()
    on = paired_on(baseline, candidate)
    old_rows, new_rows = baseline.by_class(), candidate.by_class()
    old_names, new_names = (set(side[side.scored].by_class()) for side in (baseline, candidate))
    shared = {name: (old_rows[name], new_rows[name]) for name in sorted(old_names & new_names)}
    has_classes = len(old_names | new_names) > 1
    expected = Expected.of(baseline, candidate, on)

    by_class = {
        name: _Matched.of(baseline[old], candidate[new], on, margin, expected.missing(old))
        for name, (old, new) in shared.items()
        if has_classes
    }
    tested = {name for name, one in by_class.items() if one.samples.n_effective >= MIN_CLASS_CASES}
    alpha = ALPHA / 2 if tested else ALPHA
    alphas = {name: alpha / len(tested) if name in tested else 0.0 for name in by_class}
    listed = sorted(by_class, key=lambda name: by_class[name].rank(alphas[name]))[:LISTED_CLASSES]
    classes = {name: by_class[name].finding(budget, margin, alphas[name]) for name in listed}
    by_class.clear()  # to free their arrays

    whole = _Matched.of(baseline, candidate, on, margin, expected.missing(slice(None)))
    absent = {name: old_rows[name] for name in old_names - new_names if new_names}
    missing_classes = sorted(
        _missing_from_eval(expected, old_rows, absent)
        if whole.samples.paired
        else _missing_from_mix(baseline, absent, margin)
    )
    whole = replace(whole, answers_fewer=whole.answers_fewer or bool(missing_classes))
    if has_classes and shared and not whole.samples.paired:
        whole = replace(whole, samples=_unpaired(*_same_mix(baseline, candidate, shared.values())))
    overall = whole.finding(budget, margin, alpha)
    overall = replace(overall, verdict=_with_classes(overall, classes.values()))
    old, new = whole.pairs
    return Comparison(
        overall=overall,
        classes=classes,
        classes_tested=len(tested),
        unshared_classes=(sorted(old_names - new_names), sorted(new_names - old_names)),
        paired_on=on,
        counts=(_count(baseline, len(old)), _count(candidate, len(new))),
        broken=_failures_first(old, new),
        fixed=_failures_first(new, old)[::-1],
        more_cases=_more_cases(overall, whole.samples, margin),
        is_weighted=bool((baseline.weight != 1).any() or (candidate.weight != 1).any()),
        missing_classes=missing_classes,
    )


@dataclass(frozen=True, eq=False)
class _Matched:
    """Two sides, ready to be tested: as pairs if enough of their cases pair, and otherwise as they are."""

    samples: Samples
    pairs: tuple[Side, Side]
    answers_fewer: bool
    missing_cases: int

    @classmethod
    def of(
        cls, baseline: Side, candidate: Side, on: PairedOn, margin: float, missing: tuple[int, float]
    ) -> "_Matched":
        old, new = match(baseline, candidate, on)
        both = old.scored & new.scored
        smaller = min(baseline.scored.sum(), candidate.scored.sum())
        paired = both.sum() >= max(min(smaller / 2, np.clip(smaller / 10, *ENOUGH_PAIRS)), 1)
        samples = _paired(old, new) if paired else _unpaired(baseline, candidate)
        lost = []
        if len(old) >= max(smaller / 2, 1) or paired:
            lost.append(paired_test(old.scored.astype(float) - new.scored, old.weight * new.weight))
        if not paired and smaller:
            # Without pairs only abstentions can be compared: a newer version always has more pending.
            first, second = samples.baseline.cases, samples.candidate.cases
            lost.append(
                unpaired_test(
                    first.abstained.astype(float), first.weight, second.abstained.astype(float), second.weight
                )
            )
        answers_fewer = any(share > margin and p <= ALPHA for share, p in lost)
        # Missing cases and unscored ones share one margin.
        cases, share = missing
        lacks = bool(paired and cases >= MIN_MISSING and share + max(lost[0][0], 0) > margin)
        return cls(samples, (old[both], new[both]), answers_fewer or lacks, cases if lacks else 0)

    def rank(self, alpha: float) -> tuple[float, float]:
        """Sort the most clearly worse first, then the clearly better, and then the largest."""
        changed = [
            (p if difference * DECIDING[name] < 0 else 1)
            for name, (difference, p) in self.samples.tests.items()
            if p <= alpha
        ]
        return min(changed, default=2), -self.samples.n_effective

    def finding(self, budget: float | None, margin: float, alpha: float) -> Finding:
        changes, (old, new) = self.samples.changes(budget), self.pairs
        verdict = _judge(changes, self.samples.n_effective, margin, alpha)
        return Finding(
            verdict="inconclusive" if self.answers_fewer and verdict in PASSING else verdict,
            paired=self.samples.paired,
            pairs=len(old),
            broke=int((old.outcome - new.outcome > TOLERANCE).sum()),
            fixed=int((new.outcome - old.outcome > TOLERANCE).sum()),
            changes=changes,
            alpha=alpha,
            clear=_clear(changes, margin, alpha),
            answers_fewer=self.answers_fewer,
            missing_cases=self.missing_cases,
        )


def _missing_from_eval(
    expected: Expected, classes: Mapping[str, Ints], absent: Mapping[str, Ints]
) -> list[str]:
    """Return the classes, large enough to test, that a paired candidate lacks all or most of."""
    return [
        name
        for name, rows in classes.items()
        if expected.could_be_eval[rows].sum() >= MIN_CLASS_CASES
        and (name in absent or expected.missing(rows)[1] > 0.5)
    ]


def _missing_from_mix(baseline: Side, absent: Mapping[str, Ints], margin: float) -> list[str]:
    """Return the classes that an unpaired candidate lacks, unless they are too rare to matter together."""
    weight = baseline.weight * baseline.scored
    lacked = sum(weight[rows].sum() for rows in absent.values())
    return list(absent) if lacked >= MIN_CLASS_CASES and lacked > margin * weight.sum() else []


def _paired(old: Side, new: Side) -> Samples:
    settled = old.settled & new.settled
    old, new = old[settled], new[settled]
    # Each claim is drawn for review on its own, so a pair is seen with the product of their probabilities.
    weight, both = old.weight * new.weight, old.scored & new.scored
    return Samples(Sample(replace(old, weight=weight), both), Sample(replace(new, weight=weight), both), True)


def _unpaired(baseline: Side, candidate: Side) -> Samples:
    old, new = baseline[baseline.settled], candidate[candidate.settled]
    return Samples(Sample(old, old.scored), Sample(new, new.scored), False)


def _same_mix(baseline: Side, candidate: Side, classes: Iterable[tuple[Ints, Ints]]) -> tuple[Side, Side]:
    """Weigh both sides to one mix of the classes that they share (Cochran, 1954).

    Otherwise a candidate that got more of the hard work would look worse.
    """
    sides = baseline, candidate
    scored, weights = [side.scored for side in sides], [np.zeros(len(side)) for side in sides]
    for rows in classes:
        own = [side.weight[at] for side, at in zip(sides, rows, strict=True)]
        counted = [weight[flags[at]] for weight, flags, at in zip(own, scored, rows, strict=True)]
        share = 1 / sum(1 / len(each) for each in counted)
        for which in (0, 1):
            weights[which][rows[which]] = own[which] * share / counted[which].sum()
    old, new = (replace(side, weight=weight)[weight > 0] for side, weight in zip(sides, weights, strict=True))
    return old, new


def _clear(changes: Mapping[Measure, Change], margin: float, alpha: float) -> dict[Measure, Direction]:
    clear: dict[Measure, Direction] = {}
    for name, change in changes.items():
        if change.p is None or not alpha or change.p > alpha:
            continue
        # Brier's test is approximate, so its interval must agree.
        low, high = change.ci
        if name == "hold_rate" or (low * high > 0 and abs(change.difference) > NEGLIGIBLE * margin):
            clear[name] = "better" if change.difference * DECIDING[name] > 0 else "worse"
    return clear


def _judge(changes: Mapping[Measure, Change], n: float, margin: float, alpha: float) -> Verdict:
    """Return the verdict. To be better, a side must also be shown no worse on the other measure."""
    directions = set(_clear(changes, margin, alpha).values())
    if "worse" in directions:
        return "mixed" if "better" in directions else "worse"
    if n < MIN_CASES:
        return "inconclusive"
    gains = [end * sign for name, sign in DECIDING.items() for end in changes[name].ci]
    if min(gains) < -margin:
        return "inconclusive"
    return "better" if directions else "equivalent" if max(gains) <= margin else "inconclusive"


def _with_classes(overall: Finding, classes: Iterable[Finding]) -> Verdict:
    """Return the verdict on everything. A class can fail the candidate, but cannot pass it."""
    directions = {direction for one in (overall, *classes) for direction in one.clear.values()}
    if "worse" in directions:
        return "mixed" if "better" in directions else "worse"
    return overall.verdict


def _more_cases(overall: Finding, samples: Samples, margin: float) -> int | None:
    if overall.verdict != "inconclusive" or overall.answers_fewer or not overall.changes:
        return None
    n, factor = min(len(samples.baseline.outcome), len(samples.candidate.outcome)), 1.0
    while n * factor < SEARCH_LIMIT:
        factor *= SEARCH_STEP
        grown = {name: overall.changes[name].grown(factor) for name in DECIDING}
        if _judge(grown, samples.n_effective * factor, margin, overall.alpha) != "inconclusive":
            more = ceil(n * (factor - 1))
            step = int(10 ** max(floor(log10(more)) - 1, 0))
            return ceil(more / step) * step
    return None


def _count(side: Side, pairs: int) -> CaseCounts:
    scored = int(side.scored.sum())
    no_outcome = int((~side.settled).sum())
    return CaseCounts(scored, int(side.abstained.sum()), no_outcome, scored - pairs, side.repeats)


def _failures_first(held: Side, failed: Side) -> tuple[Side, Side]:
    """Return the pairs that did worse on the side `failed`, by its confidence and then the size of fall."""
    fall = held.outcome - failed.outcome
    rows = np.flatnonzero(fall > TOLERANCE)
    rows = rows[np.lexsort((-fall[rows], -failed.confidence[rows]))[:LISTED_CASES]]
    return held[rows], failed[rows]
