"""Counts the claims that never got an outcome. A curve describes only those that did."""

from dataclasses import dataclass

import numpy as np
from django.db.models import Count, Q, QuerySet, Sum

from monitor.breakdowns.rates import share
from monitor.breakdowns.selection import Selection
from monitor.breakdowns.shape import Share
from monitor.breakdowns.slices import curve_group
from monitor.claims.series import STANDARD_BIN, has_sample
from monitor.models.ledger import DRAWN, REVIEWABLE, Claim, Outcome
from monitor.stats.difference import uneven_shares

MAX_WAITING_OUTCOMES = 10


@dataclass(frozen=True)
class BinCoverage:
    label: str
    low: float
    high: float
    scored: Share
    pending: int
    unchecked: int
    volunteered: int


@dataclass(frozen=True)
class Coverage:
    """The share of claims with an outcome. `bias` is the least and the most checked bin, if they differ.

    The claims that a sample did not draw expect no outcome, and are counted only in `not_drawn`.
    """

    overall: Share
    bins: list[BinCoverage]
    bias: tuple[BinCoverage, BinCoverage] | None
    not_drawn: int
    is_sampled: bool


@dataclass(frozen=True)
class Waiting:
    count: int
    latest: list[Outcome]


def coverage(selection: Selection) -> Coverage:
    """Return the share with an outcome, by bin. Abstained, excluded and repeated claims expect none."""
    reviewable = selection.claims.filter(status__in=REVIEWABLE)
    if not has_sample(list(selection.classes)):
        bins = _by_bin(reviewable, selection)
        return Coverage(_total(bins), bins, _least_and_most_checked(bins), not_drawn=0, is_sampled=False)
    bins = _by_bin(reviewable.filter(DRAWN | Q(sample_rank=None)), selection)
    # Weights make up for a sample's uneven shares, so only the other claims can bias the curve.
    bias = _least_and_most_checked(_by_bin(reviewable.filter(sample_rank=None), selection))
    return Coverage(_total(bins), bins, bias, reviewable.filter(sample_rank__gte=1).count(), is_sampled=True)


def self_reported(selection: Selection) -> Share:
    counts = selection.scored.aggregate(n=Count("*"), own=Count("pk", filter=Q(independent=False)))
    return share(counts["own"], counts["n"])


def waiting(selection: Selection) -> Waiting:
    """Return the agent's outcomes that have no claim yet. They have no class, so no filter applies."""
    outcomes = Outcome.objects.filter(agent_id=selection.segment.agent_id, waiting=True)
    return Waiting(outcomes.count(), list(outcomes.order_by("-pk")[:MAX_WAITING_OUTCOMES]))


def _by_bin(claims: QuerySet[Claim], selection: Selection) -> list[BinCoverage]:
    by_status = {status.value: Count("status", filter=Q(status=status)) for status in REVIEWABLE}
    by_bin = claims.annotate(bin=STANDARD_BIN).values("bin").order_by("bin")
    rows = list(by_bin.annotate(n=Count("*"), stated=Sum("confidence"), **by_status))
    cells = [(row["n"], row["stated"], 0, row["n"], row["n"]) for row in rows]
    named = curve_group("", cells, selection.words)["bins"]
    bins = []
    for row in rows:
        one, scored = named[row["bin"]], share(row["resolved"], row["n"])
        unscored = row["pending"], row["unchecked"], row["volunteered"]
        bins.append(BinCoverage(one["label"], one["low"], one["high"], scored, *unscored))
    return bins


def _total(bins: list[BinCoverage]) -> Share:
    return share(sum(one.scored["count"] for one in bins), sum(one.scored["n"] for one in bins))


def _least_and_most_checked(bins: list[BinCoverage]) -> tuple[BinCoverage, BinCoverage] | None:
    hits, n = np.array([one.scored["count"] for one in bins]), np.array([one.scored["n"] for one in bins])
    ends = uneven_shares(hits, n)
    return ends and (bins[ends[0]], bins[ends[1]])
