"""Runs a scenario against an injected clock, through the real write path, rules and delivery."""

from collections import Counter
from datetime import UTC, datetime, timedelta

import numpy as np
from django.db import transaction

from monitor.alerts import detection, no_data, periodic
from monitor.db import heartbeats
from monitor.models.alerts import Alert
from monitor.notifications import channels, delivery
from monitor.work import weekly
from tests.support.records import add_claims, in_refresh_order
from tests.support.tallies import tallied

A_MONDAY = datetime(2026, 3, 2, 9, tzinfo=UTC)
# The verdict is `inverted`, with too few claims for the live detector: a warning, and no more.
MILD = tallied((0.6, 14, 15), (0.95, 5, 15))
SCORED = tallied((0.9, 1, 1))
SUSPICIOUS = tallied((0.6, 18, 20), (0.95, 1, 4))


def healthy(confidence):
    return confidence


def inverted(confidence):
    """With the same mean as `healthy`, so that the gap does not drift."""
    return 1.5 - confidence


def drawn(n, chance, seed=0, confidences=(0.55, 0.95)):
    rng = np.random.default_rng(seed)
    stated = rng.choice(confidences, n)
    held = rng.random(n) < chance(stated)
    return [{"confidence": c, "outcome": y} for c, y in zip(stated.tolist(), held.tolist(), strict=True)]


def steady(n, held_in_ten):
    """Stated at 0.9."""
    return [{"confidence": 0.9, "outcome": index % 10 < held_in_ten} for index in range(n)]


class Timeline:
    def __init__(self):
        self.now = A_MONDAY
        self.sent = Counter()

    def add_channel(self, kind, target, events_url="", **options):
        return channels.add_channel(
            kind, target, channels.Options(**options), "test", self.now, events_url=events_url
        )

    def wait(self, **length):
        self.now += timedelta(**length)
        return self

    def post(self, rows, agent="bot", **options):
        """One batch, made a millisecond after the last. Ids count up from 0 for each agent."""
        self.wait(milliseconds=1)
        numbered = [{"id": self.sent[agent] + index, **row} for index, row in enumerate(rows)]
        self.sent[agent] += len(rows)
        add_claims(numbered, now=self.now, agent=agent, **options)
        return self

    def post_history(self, rows, **options):
        """At once, though the claims were made a minute apart."""
        times = [self.now - timedelta(minutes=len(rows) - index) for index in range(len(rows))]
        return self.post([{**row, "claimed_at": at} for row, at in zip(rows, times, strict=True)], **options)

    def post_twice_a_day(self, rows, days):
        for _ in range(days * 2):
            self.tick(hours=12).post(rows)

    def look(self):
        """The alerts' part of a refresh. Returns when a segment asked to be looked at again."""
        revisits = []
        for segments in in_refresh_order():
            for segment in segments.select_related("agent").order_by("pk"):
                found = detection.assess(segment, self.now)
                with transaction.atomic():
                    revisits.append(detection.apply(segment, found, self.now))
        return min(filter(None, revisits), default=None)

    def tick(self, **length):
        """Time passes with the server up."""
        heartbeats.beat(no_data.LAST_ROUND, self.wait(**length).now)
        return self.stay_off()

    def stay_off(self, **length):
        """Time passes with the server off, and it starts again."""
        periodic.run(self.wait(**length).now)
        weekly.queue_due(self.now)
        return self.deliver()

    def deliver(self):
        """Sends what is due, letting pass the digest's wait and the pauses between messages."""
        while delivery.deliver_due(self.wait(seconds=4).now):
            pass
        return self

    def story(self, rows, **options):
        self.post(rows, **options).look()
        return self.deliver()


def alerts(**filters):
    """Each alert as (kind, severity, "open" or how it was resolved), oldest first."""
    found = Alert.objects.filter(**filters).order_by("pk")
    return [(alert.kind, alert.severity, alert.resolution or alert.state) for alert in found]


def types(webhook):
    return [message["type"].removeprefix("alert.") for message in webhook.messages]
