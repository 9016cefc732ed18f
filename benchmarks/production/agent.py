"""A synthetic agent with its reviewers and its complaining users, on a simulated clock."""

import heapq
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from random import Random
from typing import Any
from unittest.mock import patch

import numpy as np
from django.db import transaction

from benchmarks.alert_rules import CONFIDENCES, SHARES
from ingest.origin import Origin
from ingest.record import record_claims, record_outcomes
from ingest.schemas import ClaimIn, OutcomeIn
from ingest.write import draws
from monitor import recompute
from monitor.claims.segments import find_segment
from monitor.core.values import parse_rows
from monitor.db import heartbeats
from monitor.decisions.overrides import set_override
from monitor.models.ledger import DRAWN, Claim, Segment
from monitor.stats.arrays import Flags, Floats

NAME, CLASS = "bot", "default"
SCORER = Origin(sent_by="simulation", independent=True)
START = datetime(2026, 3, 2, tzinfo=UTC)
CLAIMS_A_DAY = 1_000
# Users complain about this share of the wrong answers stated at ANSWERS_FROM or more, and praise a few.
ANSWERS_FROM, COMPLAINTS, PRAISE = 0.9, 0.3, 0.02


@dataclass(frozen=True)
class World:
    """How reviews arrive. The delays are means, in hours. On `burst_day`, ten times as many claims come.

    People check every claim under `review_below`, as they do escalations, and the sample is of the rest.
    """

    name: str
    delay_if_held: float = 0
    delay_if_failed: float = 0
    burst_day: int | None = None
    review_below: float = ANSWERS_FROM


class Agent:
    def __init__(self, seed: int, world: World) -> None:
        self.rng, self.world, self.now = np.random.default_rng(seed), world, START
        self.confidence: Floats = np.empty(0)
        self.held: Flags = np.empty(0, bool)
        self._reviews: list[tuple[datetime, int]] = []

    @property
    def segment(self) -> Segment:
        return find_segment(NAME, CLASS)

    def set_policy(self, **values: Any) -> None:
        set_override(None, values, "simulation", self.now)

    def evaluate(self, confidence: Floats, held: Flags) -> None:
        """Send claims together with their outcomes."""
        self._send(confidence, held, with_outcomes=True)

    def work(self, hours: int, *, collapsed: bool = False) -> None:
        """Make some hours' claims, then send the complaints about them, and the reviews that are due."""
        volume = 10 if (self.now - START).days == self.world.burst_day else 1
        confidence = self.rng.choice(CONFIDENCES, CLAIMS_A_DAY * volume * hours // 24, p=SHARES)
        held = self.rng.random(len(confidence)) < np.where(collapsed & (confidence >= 0.95), 0.55, confidence)
        # They arrive in the middle of those hours.
        self.now += timedelta(hours=hours / 2)
        ids = self._send(confidence, held)
        drawn = Claim.objects.filter(DRAWN, received_at=self.now).values_list("external_id", flat=True)
        for number in sorted(map(int, drawn)):
            mean = self.world.delay_if_held if self.held[number] else self.world.delay_if_failed
            heapq.heappush(self._reviews, (self.now + timedelta(hours=self.rng.exponential(mean)), number))

        reports = (confidence >= ANSWERS_FROM) & (
            self.rng.random(len(ids)) < np.where(held, PRAISE, COMPLAINTS)
        )
        self._report(ids[reports].tolist(), volunteered=True)
        end = self.now + timedelta(hours=hours / 2)
        # In hourly rounds, so that the server sees how long each review took.
        while self.now < end:
            due = []
            while self._reviews and self._reviews[0][0] <= self.now:
                due.append(heapq.heappop(self._reviews)[1])
            self._report(due)
            self.now = min(self.now + timedelta(hours=1), end)

    def refresh(self) -> None:
        heartbeats.beat(heartbeats.SWEEP, self.now)
        recompute.refresh(self.segment, self.now)

    def _send(self, confidence: Floats, held: Flags, with_outcomes: bool = False) -> Any:
        ids = np.arange(len(confidence)) + len(self.held)
        self.confidence, self.held = np.append(self.confidence, confidence), np.append(self.held, held)
        rows = [
            {"agent": NAME, "id": number, "confidence": stated} | ({"outcome": y} if with_outcomes else {})
            for number, stated, y in zip(ids.tolist(), confidence.tolist(), held.tolist(), strict=True)
        ]
        record_claims(parse_rows(ClaimIn, rows), SCORER, self.now)
        return ids

    def _report(self, ids: list[int], volunteered: bool = False) -> None:
        rows = [
            {"agent": NAME, "id": one, "outcome": bool(self.held[one]), "volunteered": volunteered}
            for one in ids
        ]
        if rows:
            record_outcomes(parse_rows(OutcomeIn, rows), SCORER, self.now)


@contextmanager
def simulated(seed: int, world: World) -> Iterator[Agent]:
    """Yield an agent whose draws are seeded, and whose claims are rolled back afterwards."""
    with transaction.atomic(), patch.object(draws, "random", Random(seed)):
        yield Agent(seed, world)
        transaction.set_rollback(True)
