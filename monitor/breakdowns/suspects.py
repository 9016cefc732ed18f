"""Where it goes wrong: the tag values and classes that go with confident failures."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from monitor.breakdowns.rates import group, group_of
from monitor.breakdowns.sample import read_sample
from monitor.breakdowns.selection import Selection
from monitor.breakdowns.shape import BreakdownGroup
from monitor.core.values import as_text
from monitor.stats.suspects import confident_from, find_suspects

LISTED = 10


@dataclass(frozen=True)
class Lead:
    """A tag's value or, with no key, a class. `group` is its confident claims, and `others` the rest."""

    key: str | None
    group: BreakdownGroup
    others: BreakdownGroup
    excess_failures: int
    p: float


@dataclass(frozen=True)
class Leads:
    scored: int
    read: int
    confident_from: float
    confident: BreakdownGroup
    tried: int
    ranked: list[Lead]


def where_it_goes_wrong(selection: Selection) -> Leads:
    sample = read_sample(selection, "tags")
    cut = confident_from(sample.confidence)
    confident = np.flatnonzero(sample.confidence >= cut)
    rows: dict[tuple[str | None, str], list[int]] = defaultdict(list)
    for place, row in enumerate(confident.tolist()):
        # In order of key, since the databases keep keys in different orders and ties go to the first.
        for key, value in sorted((sample.fields["tags"][row] or {}).items()):
            rows[key, as_text(value)].append(place)
        rows[None, sample.classes[row]].append(place)
    search = find_suspects(sample.confidence[confident], sample.outcome[confident], rows)
    whole = group_of("confident", sample.outcome[confident])
    ranked = [
        Lead(
            key=suspect.label[0],
            group=group(suspect.label[1], suspect.held, suspect.n),
            others=group("others", whole["held"] - suspect.held, whole["n"] - suspect.n),
            excess_failures=round(suspect.excess),
            p=suspect.p,
        )
        for suspect in search.suspects[:LISTED]
    ]
    return Leads(sample.scored, len(sample), cut, whole, search.tried, ranked)
