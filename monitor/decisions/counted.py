"""Chooses and reads the claims that a threshold and a gate rest on."""

from datetime import datetime
from functools import cached_property
from itertools import chain

import numpy as np
from django.db.models import Q

from monitor.alerts.budget import Withdrawal, withdrawals
from monitor.claims import cells
from monitor.claims.cells import Cells
from monitor.claims.policies import Policy
from monitor.claims.query import EVERYTHING, ClaimFilter
from monitor.claims.segments import all_claims, class_ids
from monitor.claims.series import has_sample
from monitor.claims.totals import Detail, Totals, claims_in, totals_of
from monitor.core.values import CLOCK_SLACK
from monitor.db import storage
from monitor.decisions.coverage import attempted_share
from monitor.models.ledger import DRAWN, REVIEWABLE, Segment, Status
from monitor.stats.table import billionths
from monitor.stats.threshold import Population, RiskCurve

# A drawn claim whose reviewer could not tell. Decisions take it for an error: reviewers give up on wrong
# answers more often than on right ones, so leaving these out would flatter the agent.
CANNOT_TELL = DRAWN & Q(status=Status.UNCHECKED)


def is_history(withdrawal: Withdrawal) -> Q:
    """Match the claims that no longer count toward a gate, once a budget alert has withdrawn a threshold."""
    return Q(load__isnull=False) | _is_backfill(withdrawal)


class Counted:
    """A class's evidence for its threshold: the counted claims made since its last restart, as sums."""

    def __init__(self, segment: Segment, since: datetime | None, policy: Policy) -> None:
        self._withdrawal = withdrawals(segment).get(segment.pooled_pk)
        if self._withdrawal:
            since = max(self._withdrawal.made_from, since or self._withdrawal.made_from)
        self.segment, self.since, self._trusts_self_reports = (
            segment,
            since,
            policy.threshold_trusts_self_reports,
        )
        self._n = int(_counted(self._read("time"), self._trusts_self_reports)["n"].sum())

    def __len__(self) -> int:
        return self._n

    def risk_curve(self) -> RiskCurve:
        """Build the risk curve. Its coverage is a share of all claims, checked or not."""
        attempted, counted = attempted_share(self.segment, self.since), self._counted
        population = self._by_confidence[cells.has_status(self._by_confidence, *REVIEWABLE)]
        # "Cannot tell" has no outcome, and so sums to a failure.
        sums = cells.as_sums(counted)
        if not len(counted) or (not has_sample([self.segment.pooled_pk]) and population["n"].sum() == sums.n):
            return RiskCurve.of(sums, attempted)
        return RiskCurve.of_sample(
            sums.confidence, sums.outcome, _by_hundredth(population), attempted, sums.counts
        )

    def caveats(self) -> dict[str, list[int]]:
        """Count the self-reported and "cannot tell" outcomes, by hundredth of confidence."""
        counted = self._counted
        is_scored = cells.has_status(counted, Status.RESOLVED)
        kinds = {
            "self_reported": counted[is_scored & ~counted["independent"]],
            "cannot_tell": counted[~is_scored],
        }
        return {name: _by_hundredth(some).claims.tolist() for name, some in kinds.items() if len(some)}

    @property
    def _counted(self) -> Cells:
        return _counted(self._by_confidence, self._trusts_self_reports)

    @cached_property
    def _by_confidence(self) -> Cells:
        return self._read("confidence")

    def _read(self, detail: Detail) -> Cells:
        """Read the claims that are eligible. After a withdrawal, only live ones received later are."""
        totals, window, ids = Totals(detail), ClaimFilter(since=self.since), [self.segment.pooled_pk]
        with storage.consistent_read():
            totals.add_classes(ids, self.segment.agent_version, window)
            if withdrawal := self._withdrawal:
                # No claim is dated further ahead of its arrival.
                early = (withdrawal.made_from - CLOCK_SLACK, withdrawal.received_after)
                live = all_claims(self.segment).filter(load=None, received_at__range=early)
                totals.add_claims(window.apply(live), sign=-1)
        found = totals.by_time if detail == "time" else totals.by_confidence
        return found[~found["loaded"]] if self._withdrawal else found


def count_confident(segment: Segment, policy: Policy) -> tuple[int, float]:
    """Return how many of the claims that the gate counts reach its confidence, and how many of those held."""
    ids, withdrawn, n, held = class_ids(segment), withdrawals(segment), 0, 0.0
    with storage.consistent_read():
        backfills = Totals("confidence")
        for pk, withdrawal in withdrawn.items():
            claims = claims_in([pk], segment.agent_version)
            backfills.add_claims(claims.filter(_is_backfill(withdrawal), load=None), sign=-1)
        for totals in chain([backfills], totals_of(ids, segment.agent_version, EVERYTHING, "confidence")):
            found = _counted(totals.by_confidence, policy.gate_trusts_self_reports)
            is_history = found["loaded"] & np.isin(found["segment"], list(withdrawn))
            found = found[
                ~is_history & (billionths(cells.confidences(found)) >= billionths(policy.gate_confidence))
            ]
            n, held = (
                n + int(found["n"].sum()),
                held + float((found["n"] * found["held"] / found["weight"]).sum()),
            )
    return n, round(held, 6)


def _counted(found: Cells, trusts_self_reports: bool) -> Cells:
    """Keep the claims that count toward a decision: the scored, and those that are CANNOT_TELL."""
    cannot_tell = found["drawn"] & cells.has_status(found, Status.UNCHECKED)
    is_counted = cells.has_status(found, Status.RESOLVED) | cannot_tell
    return found[is_counted & (found["independent"] | trusts_self_reports)]


def _by_hundredth(found: Cells) -> Population:
    return Population.of(cells.confidences(found), found["probability"], found["n"].astype(np.int64))


def _is_backfill(withdrawal: Withdrawal) -> Q:
    """Match old claims sent after a withdrawal. Like a file, they could push its failures out of sight."""
    return Q(received_at__gt=withdrawal.received_after, claimed_at__lt=withdrawal.made_from)
