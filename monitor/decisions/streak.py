"""Reads the streak: the recent outcomes that the autonomy gate judges."""

from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from itertools import compress, product
from typing import Any, NamedTuple

from django.db.models import Q, QuerySet

from monitor.alerts.budget import Withdrawal, withdrawals
from monitor.claims.policies import Policy
from monitor.claims.segments import class_claims, class_ids
from monitor.claims.series import has_sample
from monitor.core.times import from_microseconds, to_microseconds
from monitor.core.versioned import VersionedJson
from monitor.db.compiled import compiled
from monitor.decisions.counted import CANNOT_TELL, count_confident, is_history
from monitor.models.ledger import Claim, Segment, Status
from monitor.stats.intervals import lower_bound


@dataclass(frozen=True)
class Tally:
    n: int
    held: float

    @property
    def hit_rate(self) -> float | None:
        return self.held / self.n if self.n else None

    @property
    def lower_bound(self) -> float:
        return lower_bound(self.held, self.n)


@dataclass(frozen=True)
class Streak(VersionedJson):
    """The outcomes that a gate judges.

    Attributes:
        window: The latest outcomes, oldest first. None stands for a claim below the gate's confidence.
        lifetime: [n, held] over all high-confidence claims, where the rule asks for it.
        latest: The time of the window's newest high-confidence claim, in microseconds.
        ignores_self_reports: The window is short, and self-reported outcomes were left out of it.
        cannot_tell: How many of the window's failures are drawn claims whose reviewer could not tell.
    """

    window: list[float | None] = field(default_factory=list)
    lifetime: list[float] | None = None
    latest: int | None = None
    ignores_self_reports: bool = False
    cannot_tell: int = 0

    @property
    def recent(self) -> Tally:
        outcomes = [outcome for outcome in self.window if outcome is not None]
        return Tally(len(outcomes), round(sum(outcomes), 9))

    @property
    def overall(self) -> Tally:
        return Tally(int(self.lifetime[0]), self.lifetime[1]) if self.lifetime else self.recent

    def expiry(self, policy: Policy) -> datetime | None:
        """Return when it will be too old to open a gate."""
        if self.latest is None:
            return None
        return from_microseconds(self.latest) + timedelta(days=policy.gate_max_age_days)

    def extended(self, successes: int, size: int) -> "Streak":
        """Return the streak as it would be after so many more high-confidence claims, all held."""
        return replace(
            self,
            window=[*self.window, *[1.0] * min(successes, size)][-size:],
            lifetime=self.lifetime and [total + successes for total in self.lifetime],
        )


def window_size(policy: Policy) -> int:
    return policy.gate_record_window if policy.gate_rule == "record" else policy.gate_proven_window


def read_streak(segment: Segment, policy: Policy) -> Streak:
    """Read a segment's streak. Claims that do not count cannot push a failure out of the window."""
    size, trusting = window_size(policy), policy.gate_trusts_self_reports
    floor = None if policy.gate_rule == "record" else float(policy.gate_confidence)
    rows = _read_latest(segment, floor, size, independent=None if trusting else True)
    high = [(row.confidence or 0) >= policy.gate_confidence for row in rows]
    confident = list(compress(rows, high))
    is_thin = len(rows) < size and not trusting
    has_lifetime = segment.is_whole and policy.gate_rule == "record"
    return Streak(
        window=[(row.outcome or 0.0) if is_high else None for row, is_high in zip(rows, high, strict=True)],
        lifetime=list(count_confident(segment, policy)) if has_lifetime else None,
        latest=to_microseconds(confident[-1].claimed_at) if confident else None,
        ignores_self_reports=is_thin and bool(_read_latest(segment, None, 1, independent=False)),
        cannot_tell=sum(row.outcome is None for row in confident),
    )


class _Row(NamedTuple):
    """Claims that share a time, as a ledger's do, keep the order in which they arrived."""

    claimed_at: datetime
    pk: int
    confidence: float | None
    outcome: float | None


def _read_latest(segment: Segment, floor: float | None, size: int, independent: bool | None) -> list[_Row]:
    """Return the last of the claims that count, at or above `floor`, oldest first.

    One read for each class and status, since the index is in time order only within one.
    """
    classes, withdrawn = class_ids(segment), withdrawals(segment)
    rows: list[_Row] = []
    for class_id, cannot_tell in product(classes, [False, True] if has_sample(classes) else [False]):
        cut = withdrawn.get(class_id)
        # A young version's read must not go on through the claims of those before it.
        since = rows[0].claimed_at if len(rows) == size else segment.first_claim_at
        found = _latest(
            class_id,
            segment.agent_version,
            floor,
            to_microseconds(since) if since else None,
            [to_microseconds(cut.received_after), to_microseconds(cut.made_from)] if cut else [],
            cannot_tell=cannot_tell,
            independent=independent,
            size=size,
        )
        rows = sorted([*rows, *map(_Row._make, found)])[-size:]
    return rows


@compiled
def _latest(
    class_id: int,
    version: str | None,
    floor: float | None,
    since: int | None,
    withdrawal: list[Any],
    *,
    cannot_tell: bool,
    independent: bool | None,
    size: int,
) -> QuerySet[Claim, Any]:
    given = {"confidence__gte": floor, "claimed_at__gte": since, "independent": independent}
    claims = class_claims(class_id, version).filter(
        CANNOT_TELL if cannot_tell else Q(status=Status.RESOLVED),
        ~is_history(Withdrawal(*withdrawal)) if withdrawal else Q(),
        **{name: value for name, value in given.items() if value is not None},
    )
    return claims.order_by("-claimed_at", "-pk").values_list(*_Row._fields)[:size]
