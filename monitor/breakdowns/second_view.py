"""Breakdowns by independent views: whether their agreement predicts outcomes, and each one's accuracy."""

from collections import defaultdict
from itertools import combinations

import numpy as np

from monitor.breakdowns.rates import auroc_gain, group_of, share_true
from monitor.breakdowns.sample import Sample, most_common, read_sample
from monitor.breakdowns.selection import Selection
from monitor.breakdowns.shape import Breakdown, Share, ViewAccuracy, ViewPair
from monitor.stats.answers import agree

# Agreement uses every view. The tables of pairs and of accuracy show the commonest views and slices.
MAX_VIEWS = 8
MAX_SLICES = 20
# A view is a rubber stamp if it clearly differs on less than this share of the failed claims.
MIN_DISAGREEMENT = 0.15


def by_agreement(selection: Selection, slice_key: str | None = None) -> Breakdown:
    """Return hold rates by agreement, and each view's accuracy by the tag `slice_key` or else by class."""
    sample = read_sample(selection, "views", "truth", *(["tags"] if slice_key else []))
    views = [each or {} for each in sample.fields["views"]]
    rows = [row for row, answers in enumerate(views) if len(answers) > 1]
    agreed = np.array([agree(views[row].values()) for row in rows], dtype=bool)
    outcome, weight = sample.outcome[rows], sample.weight[rows]
    groups = []
    for name, wanted in (("agree", agreed), ("disagree", ~agreed)):
        groups.append(group_of(name, outcome[wanted], weight[wanted]))
        groups[-1]["share"] = share_true(wanted, weight)
    sent = [name for answers in views for name in answers]
    names = sorted(most_common(sent, MAX_VIEWS), key=sent.index)
    found = sample.breakdown(groups if rows else [])
    found["agreement"] = auroc_gain(agreed.astype(np.float64), sample.confidence[rows], outcome, weight)
    pairs = [_compare_views(sample, views, *pair) for pair in combinations(names, 2)]
    found["pairs"] = [pair for pair in pairs if pair["differ"]["n"]]
    found["accuracy"] = _view_accuracy(sample, views, names, slice_key)
    return found


def _compare_views(sample: Sample, views: list[dict[str, str]], first: str, second: str) -> ViewPair:
    differ = {
        row: not agree([answers[first], answers[second]])
        for row, answers in enumerate(views)
        if first in answers and second in answers
    }
    on_failures = _share_of(
        sample, {row: differs for row, differs in differ.items() if sample.outcome[row] < 0.5}
    )
    return {
        "views": [first, second],
        "differ": _share_of(sample, differ),
        "differ_on_failures": on_failures,
        "rubber_stamps": on_failures["ci"] is not None and on_failures["ci"][1] < MIN_DISAGREEMENT,
    }


def _view_accuracy(
    sample: Sample, views: list[dict[str, str]], names: list[str], slice_key: str | None
) -> list[ViewAccuracy]:
    claims = zip(views, sample.fields["truth"], sample.slice_names(slice_key), strict=True)
    judged = {
        row: (answers, truth, label)
        for row, (answers, truth, label) in enumerate(claims)
        if answers and truth is not None
    }
    slices = most_common((label for _, _, label in judged.values() if label is not None), MAX_SLICES)
    found: list[ViewAccuracy] = []
    for name in names:
        right: dict[str | None, dict[int, bool]] = defaultdict(dict)
        for row, (answers, truth, label) in judged.items():
            if name in answers:
                right[label][row] = agree([answers[name], truth])
        if overall := {row: flag for flags in right.values() for row, flag in flags.items()}:
            by_slice = {label: _share_of(sample, right[label]) for label in slices}
            found.append({"name": name, "right": _share_of(sample, overall), "slices": by_slice})
    return found


def _share_of(sample: Sample, flags: dict[int, bool]) -> Share:
    """Return the weighted share of `flags`, keyed by row, that are true."""
    return share_true(list(flags.values()), sample.weight[list(flags)])
