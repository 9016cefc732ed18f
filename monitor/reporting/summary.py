"""A report's findings in plain words."""

from monitor.reporting import phrases, shape
from monitor.reporting.contrasts import contrast_clause
from monitor.stats.bins import STANDARD, BinTotals
from monitor.stats.level import OffClass, furthest_off_bin

_ORDERING_HEADLINES = {"inverted": "Inverted", "suspected": "Possibly inverted", "flat": "Uninformative"}
_LEVEL_HEADLINES = {
    "overconfident": "Overconfident",
    "underconfident": "Underconfident",
    "uneven": "Unevenly calibrated",
    "calibrated": "Calibrated",
    "insufficient": "Too few outcomes",
}


def headline(
    ordering: shape.Ordering, level: shape.Level, outcomes: int, checking: shape.Checking | None = None
) -> str:
    """Return the verdict in a word or two. An ordering fault comes first, since rescaling cannot fix it."""
    if not outcomes:
        return "No outcomes yet"
    fault = _ORDERING_HEADLINES.get(ordering["verdict"])
    verdict = fault or _LEVEL_HEADLINES[level["verdict"]]
    is_selective = checking and (checking["ordering"] if fault else checking["level"])
    return f"{verdict}, or selectively checked" if is_selective else verdict


def summary(
    ordering: shape.Ordering,
    level: shape.Level,
    standard: BinTotals,
    counts: shape.Counts,
    off_class: OffClass | None = None,
    checking: shape.Checking | None = None,
) -> str:
    """Return the level and ordering verdicts as sentences, with the figures behind them."""
    if not standard.n.sum():
        return _no_outcomes_sentence(counts)
    level_sentence = _off_class_sentence(off_class) if off_class else _level_sentence(level, standard)
    sentences = [level_sentence, _ordering_sentence(ordering)]
    if ordering["verdict"] in _ORDERING_HEADLINES:
        sentences.reverse()
    if checking:
        # The first sentence in doubt: the level's comes second after a sound finding on the ordering.
        at = int(ordering["verdict"] in _ORDERING_HEADLINES and not checking["ordering"])
        sentences[at] = _among_the_checked(sentences[at])
    return " ".join(filter(None, [*sentences, _sample_sentence(standard)]))


def unscored_counts(counts: shape.Counts) -> list[str]:
    """Return how many claims have each status that is not scored: '3 pending', '1 excluded'."""
    states = {
        "pending": counts["pending"],
        "not checked": counts["unchecked"],
        "abstained": counts["abstained"],
        "excluded": counts["excluded"],
        "outside the sample": counts.get("volunteered", 0),
        "repeating a case": counts.get("repeats", 0),
    }
    return [f"{n:,} {state}" for state, n in states.items() if n]


def _among_the_checked(sentence: str) -> str:
    return f"Among the claims that were checked, {sentence[0].lower()}{sentence[1:]}"


def _sample_sentence(standard: BinTotals) -> str:
    n, claims = int(standard.n.sum()), round(float(standard.mass.sum()))
    if claims <= n:
        return ""
    outcomes = "1 outcome stands" if n == 1 else f"{n:,} outcomes stand"
    return f"From a weighted sample: {outcomes} for about {claims:,} claims."


def _no_outcomes_sentence(counts: shape.Counts) -> str:
    if not counts["claims"]:
        return "There are no claims to judge."
    return f"No claim can be scored yet: {phrases.listed(unscored_counts(counts))}."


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
    overall, verdict, gap = standard.overall_hold_rate, level["verdict"], level["gap"] or 0.0
    stated, held = phrases.percent(standard.overall_confidence), phrases.format_rate(overall)
    facts = f"stated confidence averages {stated}, and claims held {held}"
    if verdict in ("overconfident", "underconfident"):
        return f"{verdict.capitalize()} by {phrases.points(gap)}: {facts}."
    if verdict == "calibrated":
        return f"Right on average: {facts}."
    if verdict == "uneven" and (index := furthest_off_bin(standard)) is not None:
        where = phrases.confidence_range(*STANDARD.edges[index : index + 2])
        held = phrases.format_rate(standard.hold_rate(index))
        return f"Unevenly calibrated: claims stated at {where} held {held}."
    more = f", which takes about {level['more_outcomes']:,} more" if "more_outcomes" in level else ""
    return f"Too few outcomes to say whether it is calibrated{more}: {facts}."
