"""Turns sampling on, with draws that a test can choose."""

from itertools import cycle
from random import Random
from types import SimpleNamespace
from unittest.mock import patch

from django.utils import timezone

from ingest.origin import Origin
from ingest.write import draws, registry
from monitor.db import storage
from monitor.decisions.overrides import set_override
from monitor.models.ledger import Claim, Segment
from tests.support.records import add_claims

AGENT = Origin("the agent's key", independent=False)


def start_sampling(agent="bot", **policy):
    with storage.writing():
        agent_id = registry.lock_agents({agent})[agent]
    aggregate = Segment.objects.wholes().get(agent=agent_id)
    set_override(aggregate, policy or {"sample_rate": 0.5}, "test", timezone.now())


def seeded_draws(seed=0):
    return patch.object(draws, "random", Random(seed))


def fixed_draws(*numbers):
    """Give the next claims these random numbers. A claim is drawn if its number is under the probability."""
    return patch.object(draws, "random", SimpleNamespace(random=cycle(numbers).__next__))


def add_with_draws(numbers, **shared):
    """Add a claim for each id, with its random number."""
    with fixed_draws(*numbers.values()):
        add_claims([{"id": name} for name in numbers], **{"confidence": 0.9} | shared)


def statuses():
    return dict(Claim.objects.values_list("external_id", "status"))
