"""Counts the claims that never got an outcome. A curve describes only those that did."""

from dataclasses import dataclass

import numpy as np
from django.db.models import Count, Q, Sum

from monitor.breakdowns.rates import share
from monitor.breakdowns.selection import STANDARD_BIN, Selection
from monitor.breakdowns.shape import Share
from monitor.breakdowns.slices import curve_group
from monitor.models.ledger import Outcome, Status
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


@dataclass(frozen=True)
class Coverage:
    """The share of claims with an outcome. `bias` is the least and the most checked bin, if they differ."""

    overall: Share
    bins: list[BinCoverage]
    bias: tuple[BinCoverage, BinCoverage] | None


@dataclass(frozen=True)
class Waiting:
    count: int
    latest: list[Outcome]


def coverage(selection: Selection) -> Coverage:
    """Return the share with an outcome, by bin. Abstained and excluded claims expect none."""
    expecting = selection.claims.filter(status__in=[Status.RESOLVED, Status.PENDING, Status.UNCHECKED])
    by_bin = expecting.annotate(bin=STANDARD_BIN).values("bin").order_by("bin")
    pending, unchecked = (Count("status", filter=Q(status=one)) for one in (Status.PENDING, Status.UNCHECKED))
    rows = list(by_bin.annotate(n=Count("*"), stated=Sum("confidence"), pending=pending, unchecked=unchecked))
    named = curve_group("", [(row["n"], row["stated"], 0) for row in rows], selection.words)["bins"]
    bins = []
    for row in rows:
        one, scored = named[row["bin"]], share(row["n"] - row["pending"] - row["unchecked"], row["n"])
        bins.append(
            BinCoverage(one["label"], one["low"], one["high"], scored, row["pending"], row["unchecked"])
        )
    hits, n = np.array([one.scored["count"] for one in bins]), np.array([one.scored["n"] for one in bins])
    ends = uneven_shares(hits, n)
    return Coverage(share(int(hits.sum()), int(n.sum())), bins, ends and (bins[ends[0]], bins[ends[1]]))


def self_reported(selection: Selection) -> Share:
    counts = selection.scored.aggregate(n=Count("*"), own=Count("pk", filter=Q(independent=False)))
    return share(counts["own"], counts["n"])


def waiting(selection: Selection) -> Waiting:
    """Return the agent's outcomes that have no claim yet. They have no class, so no filter applies."""
    outcomes = Outcome.objects.filter(agent_id=selection.segment.agent_id, waiting=True)
    return Waiting(outcomes.count(), list(outcomes.order_by("-pk")[:MAX_WAITING_OUTCOMES]))
