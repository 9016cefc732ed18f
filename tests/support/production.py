"""An agent in production, against an injected clock, through the real write path and rules."""

import random

import numpy as np
from django.test import TestCase

from ingest.origin import Origin
from ingest.write import draws
from monitor.claims.segments import find_segment
from monitor.db import heartbeats
from monitor.decisions.budget import evaluate_budget
from monitor.decisions.decide import Case, decide
from monitor.decisions.evidence import evidence_for
from monitor.decisions.gate import gate_for
from monitor.decisions.overrides import override_of, set_override
from monitor.models.decisions import DecisionEvent
from monitor.models.ledger import DRAWN, Claim, Load
from tests.support.records import add_outcomes, refresh_all
from tests.support.timeline import Timeline

SCORER = Origin(sent_by="scorer", independent=True)


def claims(n, wrong=0, confidence=0.95, **fields):
    """With outcomes, the wrong ones spread evenly."""
    return [
        {"confidence": confidence, "outcome": (index + 1) * wrong // n == index * wrong // n, **fields}
        for index in range(n)
    ]


def unchecked(n, confidence=0.95, **fields):
    return [{"confidence": confidence, **fields}] * n


class Production(Timeline):
    def __init__(self, monkeypatch, seed=0):
        super().__init__()
        self.rng = np.random.default_rng(seed)
        monkeypatch.setattr(draws, "random", random.Random(seed))

    def settle(self, **length):
        """Time passes, and living workers catch up."""
        heartbeats.beat(heartbeats.SWEEP, self.wait(seconds=1).wait(**length).now)
        for _ in range(2):
            with TestCase.captureOnCommitCallbacks(execute=True):
                refresh_all(self.now)
        return self

    def live(self, rows, **options):
        return self.post(rows, **{"origin": SCORER, **options}).settle()

    def load(self, rows, **options):
        load = Load.objects.create(source="eval.csv", started_at=self.now, lease_until=self.now)
        self.post(rows, origin=Origin(sent_by="eval.csv", independent=True, load=load), **options)
        Load.objects.filter(pk=load.pk).update(finished_at=self.now)
        return self.settle()

    def check(self, outcomes, **options):
        """Sends `{id: outcome}`."""
        rows = [{"id": claim_id, "outcome": outcome} for claim_id, outcome in outcomes.items()]
        add_outcomes(rows, now=self.wait(milliseconds=1).now, **{"origin": SCORER, **options})
        return self.settle()

    def drawn(self):
        return list(Claim.objects.filter(DRAWN, status="pending").values_list("external_id", flat=True))

    def policy(self, *names, **values):
        segment = find_segment(*names) if names else None
        set_override(segment, override_of(segment) | values, "test", self.now)
        return self

    def decide(self, confidence=0.95, **fields):
        return decide(Case("bot", "default", confidence, **fields), self.now)

    def reason(self, confidence=0.95, **fields):
        return self.decide(confidence, **fields).reason

    def gate(self, class_name="default", version=None):
        return gate_for("bot", class_name, self.now, version).reason

    def budget(self, max_error=None, version=None):
        return evaluate_budget(evidence_for("bot", "default", self.now, version), max_error)


def threshold_events():
    changes = DecisionEvent.objects.filter(change__startswith="threshold").order_by("pk")
    return [change.removeprefix("threshold_") for change in changes.values_list("change", flat=True)]
