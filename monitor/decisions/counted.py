"""Chooses and reads the claims that a threshold and a gate rest on."""

from datetime import datetime

import numpy as np
from django.db.models import Count, F, Q, QuerySet, Sum
from django.db.models.functions import Coalesce, Floor

from monitor.alerts.budget import Withdrawal, withdrawals
from monitor.claims.policies import Policy
from monitor.claims.query import ClaimFilter, claims_of
from monitor.claims.reports import scored_series
from monitor.claims.segments import all_claims
from monitor.claims.series import STATED, as_series, has_sample, read_rows, row_type
from monitor.decisions.coverage import attempted_share
from monitor.models.ledger import DRAWN, REVIEWABLE, Claim, Segment, Status
from monitor.stats.arrays import Floats
from monitor.stats.threshold import HUNDREDTHS, Population, RiskCurve

# A drawn claim whose reviewer could not tell. Decisions take it for an error: reviewers give up on wrong
# answers more often than on right ones, so leaving these out would flatter the agent.
CANNOT_TELL = DRAWN & Q(status=Status.UNCHECKED)


def counted_claims(segment: Segment) -> QuerySet[Claim]:
    """Return the claims that count toward a decision. A null outcome is one of CANNOT_TELL."""
    claims = claims_of(segment)
    # An OR would stop the database from reading the index in order, so it is left out where it can be.
    any_cannot_tell = claims.filter(CANNOT_TELL).exists()
    claims = claims.filter(Q(status=Status.RESOLVED) | (CANNOT_TELL if any_cannot_tell else Q()))
    for segment_id, withdrawal in withdrawals(segment).items():
        claims = claims.exclude(Q(segment=segment_id) & _is_history(withdrawal))
    return claims


class Counted:
    """A class's evidence for its threshold: the counted claims made since its last restart.

    `scored` has those with an outcome. The risk curve adds those that are CANNOT_TELL.
    """

    def __init__(self, segment: Segment, since: datetime | None, policy: Policy) -> None:
        eligible = Q()
        if withdrawal := withdrawals(segment).get(segment.pooled_pk):
            since = max(withdrawal.made_from, since or withdrawal.made_from)
            eligible = Q(load=None, received_at__gt=withdrawal.received_after)
        self.segment, self.since, window = segment, since, ClaimFilter(since=since)
        self._population = window.apply(all_claims(segment).filter(eligible, status__in=REVIEWABLE))
        self._claims = window.apply(counted_claims(segment).filter(eligible))
        if not policy.threshold_trusts_self_reports:
            self._claims = self._claims.filter(independent=True)

        if withdrawal or not policy.threshold_trusts_self_reports:
            series = as_series(
                read_rows(self._claims.filter(status=Status.RESOLVED), row_type([segment.pooled_pk]))
            )
        else:
            series = scored_series(segment)
        self.scored = series.since(since)
        self._cannot_tell = read_rows(self._claims.filter(CANNOT_TELL), STATED)["confidence"]

    def __len__(self) -> int:
        return len(self.scored) + len(self._cannot_tell)

    def risk_curve(self) -> RiskCurve:
        """Build the risk curve. Its coverage is a share of all claims, checked or not."""
        attempted = attempted_share(self.segment, self.since)
        if not len(self) or (
            not has_sample([self.segment.pooled_pk]) and self._population.count() == len(self)
        ):
            return RiskCurve.of(self.scored, attempted)
        confidence = np.concatenate([self.scored.confidence, self._cannot_tell])
        outcome = np.concatenate([self.scored.outcome, np.zeros(len(self._cannot_tell))])
        claims, expected = _by_hundredth(
            self._population, Count("*"), Sum(Coalesce("sample_probability", 1.0))
        )
        # A counted claim may have been deleted since it was read. Another refresh then follows.
        counted = Population.of(confidence, np.ones(len(self)))
        population = Population(
            np.maximum(claims.astype(np.int64), counted.claims),
            np.where(expected, expected, counted.expected),
        )
        return RiskCurve.of_sample(confidence, outcome, population, attempted)

    def caveats(self) -> dict[str, list[int]]:
        """Count the self-reported and "cannot tell" outcomes, by hundredth of confidence."""
        kinds = {
            "self_reported": self._claims.filter(status=Status.RESOLVED, independent=False),
            "cannot_tell": self._claims.filter(CANNOT_TELL),
        }
        counts = {name: _by_hundredth(claims, Count("*"))[0] for name, claims in kinds.items()}
        return {name: each.astype(int).tolist() for name, each in counts.items() if each.any()}


def _is_history(withdrawal: Withdrawal) -> Q:
    """Match files, and old claims sent after a withdrawal. Either could push its failures out of sight."""
    is_backfill = Q(received_at__gt=withdrawal.received_after, claimed_at__lt=withdrawal.made_from)
    return Q(load__isnull=False) | is_backfill


def _by_hundredth(claims: QuerySet[Claim], *totals: Count | Sum) -> Floats:
    """Return a row of 101 for each total. The small addend keeps 0.29 from being floored to 0.28."""
    groups = claims.values_list(Floor(F("confidence") * 100 + 1e-8)).annotate(
        **{f"total_{place}": total for place, total in enumerate(totals)}
    )
    table = np.zeros((len(totals), HUNDREDTHS))
    for hundredth, *values in groups:
        table[:, int(hundredth)] = values
    return table
