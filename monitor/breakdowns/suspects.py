"""Ranks the tag values and classes that go with confident failures."""

from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np

from monitor.breakdowns.rates import group_of
from monitor.breakdowns.sample import oldest_time, read_sample
from monitor.breakdowns.selection import Selection
from monitor.breakdowns.shape import BreakdownGroup
from monitor.claims.tags import tag_text
from monitor.stats.suspects import confident_from, find_suspects

MAX_SUSPECTS = 10


@dataclass(frozen=True)
class RankedSuspect:
    """A tag's value or, with no key, a class. `group` is its confident claims, and `others` the rest."""

    key: str | None
    group: BreakdownGroup
    others: BreakdownGroup
    excess_failures: int
    p: float


@dataclass(frozen=True)
class SuspectRanking:
    """The suspects among the `confident` claims read. `claims` selects those, by confidence and time."""

    claims: Selection
    scored: int
    read: int
    confident_from: float
    confident: BreakdownGroup
    tried: int
    ranked: list[RankedSuspect]


def rank_suspects(selection: Selection) -> SuspectRanking:
    """Rank the suspects. Rates are weighted. The test is not: it compares within bins, as a sample draws."""
    sample = read_sample(selection, "tags")
    cut = confident_from(sample.confidence)
    confident = np.flatnonzero(sample.confidence >= cut)
    rows: dict[tuple[str | None, str], list[int]] = defaultdict(list)
    for place, row in enumerate(confident.tolist()):
        # Sort by key, since the databases keep keys in different orders and ties go to the first.
        for key, value in sorted((sample.fields["tags"][row] or {}).items()):
            rows[key, tag_text(value)].append(place)
        rows[None, sample.classes[row]].append(place)
    search = find_suspects(sample.confidence[confident], sample.outcome[confident], rows)
    outcome, weight = sample.outcome[confident], sample.weight[confident]
    total = group_of("confident", outcome, weight)
    ranked = [
        RankedSuspect(
            key=suspect.label[0],
            group=group_of(suspect.label[1], outcome[rows[suspect.label]], weight[rows[suspect.label]]),
            others=group_of("others", *(np.delete(each, rows[suspect.label]) for each in (outcome, weight))),
            excess_failures=round(suspect.excess),
            p=suspect.p,
        )
        for suspect in search.suspects[:MAX_SUSPECTS]
    ]
    since = oldest_time(selection, sample) or selection.query.since
    claims = replace(selection, query=selection.query.model_copy(update={"since": since})).between(cut, 1)
    return SuspectRanking(claims, sample.scored, len(sample), cut, total, search.tried, ranked)
