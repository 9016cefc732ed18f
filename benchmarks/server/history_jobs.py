"""The parts of `history` that run on an installation's database: filling it, and timing the workers' work."""

import os
import sys
from collections.abc import Sequence
from datetime import timedelta
from statistics import median
from typing import Any

import django
import numpy as np
from django.db import connection
from django.utils import timezone

os.environ["DJANGO_SETTINGS_MODULE"] = "calibsite.settings"
django.setup()

from benchmarks.server.workload import timed  # noqa: E402
from monitor.claims import freshness  # noqa: E402
from monitor.claims.segments import find_segment  # noqa: E402
from monitor.core.times import to_microseconds  # noqa: E402
from monitor.db import storage  # noqa: E402
from monitor.models.ledger import Claim  # noqa: E402
from tests.support.records import add_claims, refresh_all  # noqa: E402

YEAR = timedelta(days=365) // timedelta(microseconds=1)
PART = 50_000


def fill(size: int) -> None:
    """Store a year of a calibrated class's claims, with continuous confidences. A tenth have no outcome."""
    segment, rng = find_segment("old", "class-0"), np.random.default_rng(0)
    start = to_microseconds(timezone.now()) - YEAR
    same = dict.fromkeys(["excluded", "verification_reason", "url", "text", "action"], "")
    shared = same | {"agent_id": segment.agent_id, "segment_id": segment.pk, "abstained": False}

    def columns(numbers: Sequence[int]) -> dict[str, Sequence[Any]]:
        confidence, times = rng.beta(5, 2, len(numbers)).round(9), [start + YEAR // size * n for n in numbers]
        is_checked, held = rng.random(len(numbers)) < 0.9, rng.random(len(numbers)) < confidence
        return {
            "external_id": [f"{n:09}" for n in numbers],
            "claimed_at": times,
            "received_at": times,
            "tiebreak": numbers,
            "confidence": confidence.tolist(),
            "status": np.where(is_checked, "resolved", "pending").tolist(),
            "outcome": np.where(is_checked, (held * 1.0).astype(object), np.array(None)).tolist(),
            "independent": is_checked.tolist(),
            **{name: [value] * len(numbers) for name, value in (shared | {"is_repeat": False}).items()},
        }

    for first in range(0, size, PART):
        with storage.writing():
            storage.insert(Claim, list(range(first, first + PART)), columns)
    if connection.vendor == "postgresql":
        connection.cursor().execute("VACUUM ANALYZE monitor_claim")  # as autovacuum has, over a real year
    with storage.writing():
        freshness.mark_stale([segment.pk], timezone.now())


def work(times: int) -> None:
    """Print the seconds of all that follows a claim: the check and the report, of its class and its agent."""
    seconds = []
    for _ in range(times + 1):
        add_claims([{"confidence": 0.9, "outcome": False}], agent="old", class_="class-0")
        seconds.append(timed(refresh_all))
    print(median(seconds[1:]))


{"fill": fill, "work": work}[sys.argv[1]](int(sys.argv[2]))
