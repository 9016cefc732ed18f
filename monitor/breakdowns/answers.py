"""Breakdowns by the parts of an answer, and by where the truth ranked among the candidates."""

from collections import Counter, defaultdict

from monitor.breakdowns.rates import group, share
from monitor.breakdowns.sample import most_common, read_sample
from monitor.breakdowns.selection import Selection
from monitor.breakdowns.shape import Breakdown
from monitor.core import limits
from monitor.stats.answers import normalised

# For each group, the lowest rank among the candidates that the truth may have.
MAX_RANKS = {"listed": limits.CANDIDATES, "top_three": 3, "first": 1}
MAX_MISSING_ANSWERS = 10


def by_part(selection: Selection) -> Breakdown:
    """Return the accuracy of each part, weakest first."""
    sample = read_sample(selection, "parts")
    scores = defaultdict(list)
    for parts in filter(None, sample.fields["parts"]):
        for name, score in parts.items():
            scores[name].append(score)
    names = most_common((name for name in scores for _ in scores[name]), limits.BREAKDOWN_GROUPS)
    groups = [group(name, sum(scores[name]), len(scores[name])) for name in names]
    groups.sort(key=lambda one: (one["hold_rate"], one["name"]))
    return sample.breakdown(groups, len(scores) - len(groups))


def by_candidate_rank(selection: Selection) -> Breakdown:
    """Return how often the truth was among the candidates, on the claims that have both."""
    sample = read_sample(selection, "candidates", "truth")
    ranks: list[int] = []
    right, missing = Counter[str](), Counter[str]()
    spelling: dict[str, str] = {}
    for candidates, truth in zip(sample.fields["candidates"], sample.fields["truth"], strict=True):
        if candidates and truth is not None:
            answer, considered = normalised(truth), [normalised(each) for each in candidates]
            right[answer] += 1
            if answer in considered:
                ranks.append(considered.index(answer) + 1)
            else:
                missing[answer] += 1
                spelling.setdefault(answer, truth.strip())
    groups = [group(name, sum(at <= last for at in ranks), right.total()) for name, last in MAX_RANKS.items()]
    found = sample.breakdown(groups if right else [])
    found["most_missing"] = [
        {"answer": spelling[answer], "missing": share(missing[answer], right[answer])}
        for answer in most_common(missing.elements(), MAX_MISSING_ANSWERS)
    ]
    return found
