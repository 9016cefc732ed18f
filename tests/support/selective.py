"""Agents whose outcomes are partly missing."""

import numpy as np

from tests.support.records import refresh_all


def without_outcome(row):
    return {name: value for name, value in row.items() if name != "outcome"}


def complained_about(rows, rate=0.25):
    """Claims under 0.9 are all reviewed. Of the rest, only `rate` of the mistakes are ever heard of."""
    reported = np.random.default_rng(7).random(len(rows)) < rate
    return [
        row if row["confidence"] < 0.9 or (is_reported and not row["outcome"]) else without_outcome(row)
        for row, is_reported in zip(rows, reported, strict=True)
    ]


def live(time, rows, **options):
    """Post claims made a minute apart, refresh in full, and deliver the messages."""
    if rows:
        time.wait(minutes=len(rows)).post_history(rows, **options)
    refresh_all(time.wait(seconds=1).now)
    time.deliver()
