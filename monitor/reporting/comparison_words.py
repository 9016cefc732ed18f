"""Puts a comparison into sentences, and into the rows of a table."""

from collections.abc import Sequence
from typing import NamedTuple

from monitor.reporting import phrases
from monitor.reporting.comparison_shape import (
    ComparedCases,
    ComparedClaim,
    ComparedSide,
    ComparisonReport,
    MeasureChange,
)
from monitor.reporting.phrases import MINUS, count, listed
from monitor.stats.changes import MEASURES, Measure
from monitor.stats.comparison import DECIDING, MIN_CASES, Comparison

NAMES: dict[Measure, str] = {
    "hold_rate": "Hold rate",
    "brier": "Brier",
    "gap": "Gap",
    "auroc": "AUROC",
    "coverage": "Coverage",
}
SCORES = ("brier", "auroc")
NAMED_CLASSES = 3


class MeasureRow(NamedTuple):
    """A measure as text: each side's value and interval, the change and its interval, and the test."""

    name: str
    baseline: str
    baseline_detail: str
    candidate: str
    candidate_detail: str
    change: str
    interval: str
    test: str


class ClassRow(NamedTuple):
    """A class as text: how many cases, the two deciding changes with their intervals, and its verdict."""

    name: str
    size: str
    hold_rate: str
    hold_rate_interval: str
    brier: str
    brier_interval: str
    verdict: str


def summary(report: ComparisonReport) -> str:
    """Return the verdict and its reasons, in a few sentences."""
    old, new = report["baseline"], report["candidate"]
    if empty := [side["name"] for side in (old, new) if not side["scored"]]:
        has = "has" if len(empty) == 1 else "have"
        return f"Inconclusive: {listed(empty)} {has} no scored case, so there is nothing to compare."
    headline = {
        "better": f"{new['name']} is better than {old['name']}.",
        "worse": f"{new['name']} is worse than {old['name']}.",
        "mixed": f"{new['name']} is better than {old['name']} in one way, and worse in another.",
        "equivalent": f"{new['name']} is equivalent to {old['name']} overall, within "
        f"{phrases.points(report['margin'])} of hold rate and {report['margin']:g} of Brier.",
        "inconclusive": f"Inconclusive: {new['name']} is not shown to be better than {old['name']}, "
        "worse, or equivalent.",
    }[report["verdict"]]
    changes = f"Hold rate {_moved(report, 'hold_rate')}, and Brier {_moved(report, 'brier')}."
    return " ".join([headline, _basis(report), changes, *_changed_classes(report), *_what_next(report)])


def notes(report: ComparisonReport, found: Comparison) -> list[str]:
    """Return a sentence on each thing that was left out, or done in another way than usual."""
    sides = report["baseline"], report["candidate"]
    if not all(side["scored"] for side in sides):
        return _left_out(sides)
    lines = []
    if not report["paired"]:
        lines.append(
            "An unpaired test misses smaller changes, and takes harder cases for a worse candidate. "
            "To pair cases, give each the same case_id and class on both sides."
        )
        if report["classes"]:
            lines.append("Both sides are weighted to the same mix of the classes that they share.")
    elif any(side["unpaired"] for side in sides):
        each = [f"{side['unpaired']:,} of {side['name']}" for side in sides if side["unpaired"]]
        lines.append(f"Scored cases that did not pair, and are left out overall: {listed(each)}.")
    lines += _left_out(sides)
    for side, names in zip(sides, found.unshared_classes, strict=True):
        if names and (report["classes"] or report["paired"]):
            lines.append(f"Not compared, since only {side['name']} has scored cases there: {_some(names)}.")
    if report["paired"] and (names := [one["class"] for one in report["classes"] if not one["paired"]]):
        lines.append(f"Tested unpaired, since few cases pair there: {_some(names)}.")
    if found.is_weighted:
        lines.append("Reviews from a sample are weighted, so the test of the hold rate is approximate.")
    return lines


def measure_rows(report: ComparisonReport) -> list[MeasureRow]:
    """Return a row for each measure that could be computed."""
    rows = []
    for name in MEASURES:
        one = report[name]
        if one["baseline"] is None or one["candidate"] is None:
            continue
        budget = f" at {phrases.exact_percent(report['max_error'])} error" if name == "coverage" else ""
        rows.append(
            MeasureRow(
                NAMES[name] + budget,
                _value(name, one["baseline"]),
                _detail(name, one["baseline_ci"] or [], one["baseline_n"]),
                _value(name, one["candidate"]),
                _detail(name, one["candidate_ci"] or [], one["candidate_n"]),
                _change(name, one),
                _change_interval(name, one),
                _test(one),
            )
        )
    return rows


def class_rows(report: ComparisonReport) -> list[ClassRow]:
    return [
        ClassRow(
            one["class"],
            _size(one),
            _change("hold_rate", one["hold_rate"]),
            _change_interval("hold_rate", one["hold_rate"]),
            _change("brier", one["brier"]),
            _change_interval("brier", one["brier"]),
            one["verdict"] if one["alpha"] else "too few to test",
        )
        for one in report["classes"]
    ]


def claim(one: ComparedClaim) -> str:
    """Format one side of a case: 'failed at 0.95', 'scored 0.5 at 0.80'."""
    outcome = {0.0: "failed", 1.0: "held"}.get(one["outcome"], f"scored {one['outcome']:.3g}")
    return f"{outcome} at {phrases.confidence(one['confidence'])}"


def _change(name: Measure, one: MeasureChange) -> str:
    """Format a difference: '−1.6 points', '+0.0463'."""
    return _signed(name, one["difference"] or 0) + ("" if name in SCORES else " points")


def _change_interval(name: Measure, one: MeasureChange) -> str:
    return " to ".join(_signed(name, end) for end in one["ci"] or [])


def _test(one: MeasureChange) -> str:
    """Format a measure's test: 'p=0.0039, clearly worse'. Empty if it has none."""
    if one["p"] is None:
        return ""
    p = phrases.p_value(one["p"]) if one["p"] >= 0.0001 else "p<0.0001"
    return f"{p}, clearly {one['clearly']}" if one["clearly"] else p


def _size(cases: ComparedCases) -> str:
    """Format how many cases were compared: '300 pairs', '300 and 120, unpaired'."""
    held = cases["hold_rate"]
    if cases["paired"]:
        return count(cases["pairs"], "pair")
    return f"{held['baseline_n']:,} and {held['candidate_n']:,}, unpaired"


def _basis(report: ComparisonReport) -> str:
    if report["paired"]:
        return (
            f"Of {count(report['pairs'], 'pair')}, {report['broke']:,} broke and {report['fixed']:,} "
            f"{'was' if report['fixed'] == 1 else 'were'} fixed."
        )
    held, pairs = report["hold_rate"], report["pairs"]
    few = f"Only {count(pairs, 'case')} paired" if pairs else "No case paired"
    return f"{few}, so this is an unpaired test, of {held['baseline_n']:,} and {held['candidate_n']:,} cases."


def _moved(cases: ComparedCases, name: Measure) -> str:
    one = cases[name]
    difference = one["difference"] or 0
    amount = f"{abs(difference):.4f}" if name in SCORES else phrases.points(difference)
    moved = f"{'rose' if difference > 0 else 'fell'} {amount}" if difference else "did not move"
    return f"{moved} (95% interval {_change_interval(name, one)}; {_test(one)})"


def _changed_classes(report: ComparisonReport) -> list[str]:
    lines = []
    for direction in ("worse", "better"):
        names = [
            one["class"]
            for one in report["classes"]
            if any(one[name]["clearly"] == direction for name in DECIDING)
        ]
        if names:
            lines.append(f"It is clearly {direction} in {_some(names)}.")
    return lines


def _what_next(report: ComparisonReport) -> list[str]:
    if report["verdict"] != "inconclusive":
        return []
    if report["answers_fewer"]:
        return [
            f"{report['candidate']['name']} {_shortfall(report)}. "
            "Those could be its failures, so it cannot pass."
        ]
    held = report["hold_rate"]
    lines = []
    if min(held["baseline_n"], held["candidate_n"]) < MIN_CASES:
        lines.append(f"A pass takes at least {MIN_CASES} cases.")
    elif any(report[name]["clearly"] for name in DECIDING):
        lines.append("One measure is better, but the other could be worse by more than the margin.")
    if more := report["more_cases"]:
        cases = count(more, "more pair" if report["paired"] else "more case")
        each = "" if report["paired"] else " on the smaller side, and as many in proportion on the other,"
        return [*lines, f"About {cases} like these{each} would settle it."]
    return [*lines, "More cases like these would not settle it at this margin."]


def _shortfall(report: ComparisonReport) -> str:
    lacks = []
    if cases := report["missing_cases"]:
        lacks.append(f"{count(cases, 'case')} that {report['baseline']['name']} has")
    if names := report["missing_classes"]:
        lacks.append(f"a score for all or most cases of {_some(names)}")
    return f"lacks {', and '.join(lacks)}" if lacks else "abstained or has no outcome on clearly more cases"


def _left_out(sides: Sequence[ComparedSide]) -> list[str]:
    lines = []
    for side in sides:
        if side["abstained"]:
            cases = count(side["abstained"], "case")
            lines.append(f"{side['name']} abstained on {cases}, which only coverage counts.")
        if side["no_outcome"]:
            lines.append(
                f"{side['name']} has no outcome that counts for {count(side['no_outcome'], 'case')}."
            )
        if side["repeats"]:
            lines.append(f"Left out of {side['name']}: {count(side['repeats'], 'repeat')} of a case.")
    if any(side["repeats"] for side in sides):
        lines.append(
            "A case counts once, by its earliest claim in the latest week that it was run. Among claims with "
            "the same time, or none, a hash of the id chooses, whatever their order or outcome."
        )
    return lines


def _some(names: Sequence[str]) -> str:
    more = [f"{len(names) - NAMED_CLASSES:,} more"] if len(names) > NAMED_CLASSES else []
    return f"the {'class' if len(names) == 1 else 'classes'} {listed([*names[:NAMED_CLASSES], *more])}"


def _value(name: Measure, value: float) -> str:
    if name in SCORES:
        return f"{value:.4f}"
    if name == "gap":
        return phrases.signed_points(value)
    return f"{value:.1%}" if 0.1 <= value <= 0.9 else phrases.percent(value)


def _detail(name: Measure, ci: Sequence[float], n: int) -> str:
    return f"{' to '.join(_value(name, end) for end in ci)}, n={n:,}"


def _signed(name: Measure, value: float) -> str:
    if name not in SCORES:
        return phrases.signed_points(value)
    return f"{value:+.4f}".replace("-", MINUS) if round(value, 4) else "0"
