"""Reads the streak: the recent outcomes that the autonomy gate judges."""

from dataclasses import dataclass, field, replace

from monitor.claims.policies import Policy
from monitor.core.times import to_microseconds
from monitor.core.versioned import VersionedJson
from monitor.decisions.counted import count_confident, counted_claims
from monitor.models.ledger import Segment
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
    scored = counted_claims(segment)
    counted = scored if policy.gate_trusts_self_reports else scored.filter(independent=True)
    confident = counted.filter(confidence__gte=policy.gate_confidence)
    # Claims that share a time, as a ledger's do, keep the order in which they arrived.
    newest_first = (counted if policy.gate_rule == "record" else confident).order_by("-claimed_at", "-pk")
    rows = list(newest_first.values_list("claimed_at", "confidence", "outcome")[: window_size(policy)])[::-1]
    high = [(confidence or 0) >= policy.gate_confidence for _, confidence, _ in rows]
    times = [to_microseconds(row[0]) for row, is_high in zip(rows, high, strict=True) if is_high]

    lifetime = None
    if segment.is_whole and policy.gate_rule == "record":
        lifetime = list(count_confident(segment, policy))
    is_thin = len(rows) < window_size(policy) and not policy.gate_trusts_self_reports
    return Streak(
        window=[(row[2] or 0.0) if is_high else None for row, is_high in zip(rows, high, strict=True)],
        lifetime=lifetime,
        latest=max(times, default=None),
        ignores_self_reports=is_thin and scored.filter(independent=False).exists(),
        cannot_tell=sum(is_high and row[2] is None for row, is_high in zip(rows, high, strict=True)),
    )
