"""A report's findings in plain words."""

from monitor.reporting import phrases, shape
from monitor.reporting.contrasts import contrast_clause
from monitor.stats.bins import STANDARD, BinTotals
from monitor.stats.level import FEWEST_OUTCOMES, OffClass, furthest_off_bin

_ORDERING_HEADLINES = {"inverted": "Inverted", "suspected": "Possibly inverted", "flat": "Uninformative"}
_LEVEL_HEADLINES = {
    "overconfident": "Overconfident",
    "underconfident": "Underconfident",
    "uneven": "Unevenly calibrated",
    "calibrated": "Calibrated",
    "insufficient": "Too few outcomes",
}


def headline(ordering: shape.Ordering, level: shape.Level, outcomes: int) -> str:
    """Return the verdict in a word or two. An ordering fault comes first, since rescaling cannot fix it."""
    if not outcomes:
        return "No outcomes yet"
    return _ORDERING_HEADLINES.get(ordering["verdict"]) or _LEVEL_HEADLINES[level["verdict"]]


def summary(
    ordering: shape.Ordering,
    level: shape.Level,
    standard: BinTotals,
    counts: shape.Counts,
    off_class: OffClass | None = None,
) -> str:
    """Return the level and ordering verdicts as sentences, with the figures behind them."""
    if not standard.n.sum():
        return _no_outcomes_sentence(counts)
    level_sentence = _off_class_sentence(off_class) if off_class else _level_sentence(level, standard)
    sentences = [level_sentence, _ordering_sentence(ordering)]
    if ordering["verdict"] in _ORDERING_HEADLINES:
        sentences.reverse()
    return " ".join(filter(None, sentences))


def _no_outcomes_sentence(counts: shape.Counts) -> str:
    if not counts["claims"]:
        return "There are no claims to judge."
    states = {
        "pending": counts["pending"],
        "not checked": counts["unchecked"],
        "abstained": counts["abstained"],
        "excluded": counts["excluded"],
    }
    tallies = [f"{n:,} {state}" for state, n in states.items() if n]
    return f"No claim can be scored yet: {phrases.listed(tallies)}."


def _ordering_sentence(ordering: shape.Ordering) -> str:
    clause = contrast_clause(ordering["contrast"]) if ordering["contrast"] else ""
    doubt = "too few to confirm"
    if ordering["p_within_class"] is not None:
        doubt += ", allowing for the mix of classes"
    return {
        "inverted": f"Confidence is inverted: claims {clause}.",
        "suspected": f"Claims {clause}; {doubt}.",
        "class_mix": "The mix of classes explains where the pooled curve falls, so read each class alone.",
        "flat": "Confidence tells little or nothing: claims stated higher held about as often as the rest.",
        "rising": "Claims stated higher do hold more often.",
        "insufficient": "",
    }[ordering["verdict"]]


def _off_class_sentence(off: OffClass) -> str:
    name, held = "one class" if off.name is None else off.name, phrases.format_rate(off.held)
    facts = f"stated confidence averages {phrases.percent(off.stated)}, and claims held {held}"
    if off.bin is not None:
        facts = (
            f"claims stated at {phrases.confidence_range(*STANDARD.edges[off.bin : off.bin + 2])} held {held}"
        )
    return f"Unevenly calibrated across classes: in {name}, {facts}."


def _level_sentence(level: shape.Level, standard: BinTotals) -> str:
    n, verdict, gap = int(standard.n.sum()), level["verdict"], level["gap"] or 0.0
    stated = phrases.percent(standard.stated.sum() / n)
    held = phrases.format_rate(standard.overall_hold_rate)
    facts = f"stated confidence averages {stated}, and claims held {held}"
    if verdict in ("overconfident", "underconfident"):
        return f"{verdict.capitalize()} by {phrases.points(gap)}: {facts}."
    if verdict == "calibrated":
        return f"Right on average: {facts}."
    if verdict == "uneven" and (index := furthest_off_bin(standard)) is not None:
        where = phrases.confidence_range(*STANDARD.edges[index : index + 2])
        held = phrases.format_rate(standard.hold_rate(index))
        return f"Unevenly calibrated: claims stated at {where} held {held}."
    if n < FEWEST_OUTCOMES:
        return f"Too few outcomes for a verdict, which needs {FEWEST_OUTCOMES}: {facts}."
    return f"Too few outcomes to say whether it is calibrated: {facts}."
