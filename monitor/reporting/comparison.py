"""Builds the comparison that the API, the pages and the terminal share."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from monitor.reporting import comparison_words
from monitor.reporting.comparison_shape import (
    ChangedCase,
    ComparedCases,
    ComparedClaim,
    ComparedSide,
    ComparisonReport,
    MeasureChange,
)
from monitor.reporting.figures import figure, figures
from monitor.stats.changes import Measure
from monitor.stats.comparison import MARGIN, CaseCounts, Finding, compare
from monitor.stats.pairing import PairedOn, Side

TEXT_CHARS = 200


class Label(NamedTuple):
    """What a person knows a claim by."""

    id: str
    case_id: str | None
    text: str


@dataclass(frozen=True)
class NamedSide:
    """A side, and a function that returns the label of each of some of its `row` numbers."""

    name: str
    claims: Side
    labels: Callable[[list[int]], Mapping[int, Label]]


def build_comparison(
    baseline: NamedSide, candidate: NamedSide, max_error: float, margin: float = MARGIN
) -> ComparisonReport:
    found = compare(baseline.claims, candidate.claims, max_error, margin)
    sides = baseline, candidate
    report: ComparisonReport = {
        **_finding(found.overall),
        "summary": "",
        "notes": [],
        "baseline": _side(baseline.name, found.counts[0]),
        "candidate": _side(candidate.name, found.counts[1]),
        "paired_on": found.paired_on,
        "margin": margin,
        "max_error": max_error,
        "more_cases": found.more_cases,
        "missing_classes": found.missing_classes,
        "classes_tested": found.classes_tested,
        "classes": [{"class": name, **_finding(one)} for name, one in found.classes.items()],
        "broken_cases": _cases(sides, found.broken, found.paired_on),
        "fixed_cases": _cases(sides, found.fixed, found.paired_on),
    }
    report["summary"] = comparison_words.summary(report)
    report["notes"] = comparison_words.notes(report, found)
    return report


def _finding(found: Finding) -> ComparedCases:
    return {
        "verdict": found.verdict,
        "paired": found.paired,
        "pairs": found.pairs,
        "broke": found.broke,
        "fixed": found.fixed,
        "hold_rate": _measure(found, "hold_rate"),
        "brier": _measure(found, "brier"),
        "gap": _measure(found, "gap"),
        "auroc": _measure(found, "auroc"),
        "coverage": _measure(found, "coverage"),
        "alpha": found.alpha,
        "answers_fewer": found.answers_fewer,
        "missing_cases": found.missing_cases,
    }


def _measure(found: Finding, name: Measure) -> MeasureChange:
    change = found.changes.get(name)
    return {
        "baseline": figure(change.baseline.value) if change else None,
        "candidate": figure(change.candidate.value) if change else None,
        "difference": figure(change.difference) if change else None,
        "ci": figures(change.ci) if change else None,
        "p": float(f"{change.p:.6g}") if change and change.p is not None else None,
        "clearly": found.clear.get(name),
        "baseline_ci": figures(change.baseline.ci) if change else None,
        "candidate_ci": figures(change.candidate.ci) if change else None,
        "baseline_n": change.baseline.n if change else 0,
        "candidate_n": change.candidate.n if change else 0,
    }


def _side(name: str, counts: CaseCounts) -> ComparedSide:
    return {
        "name": name,
        "scored": counts.scored,
        "abstained": counts.abstained,
        "no_outcome": counts.no_outcome,
        "unpaired": counts.unpaired,
        "repeats": counts.repeats,
    }


def _cases(sides: tuple[NamedSide, NamedSide], pairs: tuple[Side, Side], on: PairedOn) -> list[ChangedCase]:
    old, new = pairs
    old_labels, new_labels = sides[0].labels(old.row.tolist()), sides[1].labels(new.row.tolist())
    cases: list[ChangedCase] = []
    for at in range(len(old)):
        before, after = old_labels.get(int(old.row[at])), new_labels.get(int(new.row[at]))
        # A stored claim may have been deleted meanwhile.
        if before and after:
            failure = after if new.outcome[at] < old.outcome[at] else before
            cases.append(
                {
                    "case": (on == "case_id" and after.case_id) or after.id,
                    "class": new.class_names[new.classes[at]],
                    "text": failure.text[:TEXT_CHARS],
                    "baseline": _claim(before, old, at),
                    "candidate": _claim(after, new, at),
                }
            )
    return cases


def _claim(label: Label, side: Side, at: int) -> ComparedClaim:
    return {"id": label.id, "confidence": figure(side.confidence[at]), "outcome": figure(side.outcome[at])}
