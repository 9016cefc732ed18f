"""Breakdowns by the parts of an answer, and by where the truth ranked among the candidates."""

from collections import defaultdict

import numpy as np

from monitor.breakdowns.rates import group_of, share_true
from monitor.breakdowns.sample import most_common, read_sample
from monitor.breakdowns.selection import Selection
from monitor.breakdowns.shape import Breakdown
from monitor.core import limits
from monitor.stats.answers import ERASED, normalised
from monitor.stats.arrays import Floats

# For each group, the lowest rank among the candidates that the truth may have.
MAX_RANKS = {"listed": limits.CANDIDATES, "top_three": 3, "first": 1}
MAX_MISSING_ANSWERS = 10


def by_part(selection: Selection) -> Breakdown:
    """Return the accuracy of each part, weakest first."""
    sample = read_sample(selection, "parts")
    scores: dict[str, dict[int, float]] = defaultdict(dict)
    for row, parts in enumerate(sample.fields["parts"]):
        for name, score in (parts or {}).items():
            scores[name][row] = score
    names = most_common((name for name in scores for _ in scores[name]), limits.BREAKDOWN_GROUPS)
    groups = [
        group_of(name, list(scores[name].values()), sample.weight[list(scores[name])]) for name in names
    ]
    groups.sort(key=lambda one: (one["hold_rate"], one["name"]))
    return sample.breakdown(groups, len(scores) - len(groups))


def by_candidate_rank(selection: Selection) -> Breakdown:
    """Return how often the truth was among the candidates, on the claims that have both."""
    sample = read_sample(selection, "candidates", "truth")
    # For each right answer, its rank in each claim that it is the answer to. Infinite if it was not listed.
    ranks: dict[str, dict[int, float]] = defaultdict(dict)
    missing: list[str] = []
    spelling: dict[str, str] = {}
    for row, (candidates, truth) in enumerate(
        zip(sample.fields["candidates"], sample.fields["truth"], strict=True)
    ):
        if candidates and truth is not None:
            answer, considered = normalised(truth), [normalised(each) for each in candidates]
            ranks[answer][row] = considered.index(answer) + 1 if answer in considered else np.inf
            if answer not in considered and not answer.startswith(ERASED):
                missing.append(answer)
                spelling.setdefault(answer, truth.strip())

    def with_weights(by_row: dict[int, float]) -> tuple[Floats, Floats]:
        return np.array(list(by_row.values())), sample.weight[list(by_row)]

    rank, weight = with_weights({row: at for by_row in ranks.values() for row, at in by_row.items()})
    groups = [group_of(name, rank <= last, weight) for name, last in MAX_RANKS.items()]
    found = sample.breakdown(groups if ranks else [])
    found["most_missing"] = []
    for answer in most_common(missing, MAX_MISSING_ANSWERS):
        rank, weight = with_weights(ranks[answer])
        found["most_missing"].append(
            {"answer": spelling[answer], "missing": share_true(np.isinf(rank), weight)}
        )
    return found
