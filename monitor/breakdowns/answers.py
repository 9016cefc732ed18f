"""Which part of an answer goes wrong, and whether the right answer was considered at all."""

from collections import Counter, defaultdict

from monitor.breakdowns.rates import group, share
from monitor.breakdowns.sample import commonest, read_sample
from monitor.breakdowns.selection import Selection
from monitor.breakdowns.shape import Breakdown
from monitor.core import limits
from monitor.stats.answers import normalised

# How far down the candidates the truth may stand, for each group.
PLACES = {"listed": limits.CANDIDATES, "top_three": 3, "first": 1}
LISTED_MISSING = 10


def by_part(selection: Selection) -> Breakdown:
    """The weakest comes first."""
    sample = read_sample(selection, "parts")
    scores = defaultdict(list)
    for parts in filter(None, sample.fields["parts"]):
        for name, score in parts.items():
            scores[name].append(score)
    names = commonest((name for name in scores for _ in scores[name]), limits.BREAKDOWN_GROUPS)
    groups = [group(name, sum(scores[name]), len(scores[name])) for name in names]
    groups.sort(key=lambda one: (one["hold_rate"], one["name"]))
    return sample.breakdown(groups, len(scores) - len(groups))


def by_place(selection: Selection) -> Breakdown:
    """Where the truth stood among the candidates, on the claims that have both."""
    sample = read_sample(selection, "candidates", "truth")
    places: list[int] = []
    right, missing = Counter[str](), Counter[str]()
    spelling: dict[str, str] = {}
    for candidates, truth in zip(sample.fields["candidates"], sample.fields["truth"], strict=True):
        if candidates and truth is not None:
            answer, considered = normalised(truth), [normalised(each) for each in candidates]
            right[answer] += 1
            if answer in considered:
                places.append(considered.index(answer) + 1)
            else:
                missing[answer] += 1
                spelling.setdefault(answer, truth.strip())
    groups = [group(name, sum(at <= last for at in places), right.total()) for name, last in PLACES.items()]
    found = sample.breakdown(groups if right else [])
    found["most_missing"] = [
        {"answer": spelling[answer], "missing": share(missing[answer], right[answer])}
        for answer in commonest(missing.elements(), LISTED_MISSING)
    ]
    return found
