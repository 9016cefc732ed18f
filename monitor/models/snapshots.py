"""Stored reports, and the workers' heartbeats."""

from django.db import models

from monitor.models.ledger import Segment


class Snapshot(models.Model):
    """A segment's latest report."""

    # Raise this when a release changes what a refresh derives: the workers then recompute every segment.
    # Pages show the older report until then, so if they could not read it, delete it in a migration.
    FORMAT = 3

    segment = models.OneToOneField(Segment, models.CASCADE, primary_key=True, related_name="snapshot")
    format = models.IntegerField(default=1, db_index=True)
    # The segment's version when its claims were read.
    version = models.BigIntegerField()
    computed_at = models.DateTimeField(db_index=True)
    seconds = models.FloatField()

    # Copied out of the report, so that lists can sort and count without parsing it.
    claims = models.BigIntegerField()
    resolved = models.BigIntegerField()
    ordering_verdict = models.CharField(max_length=20)
    level_verdict = models.CharField(max_length=20)
    gap = models.FloatField(null=True)
    # See `monitor.decisions.gauges`.
    gauges = models.JSONField(null=True)
    # A `monitor.decisions.recent.Recent`.
    recent = models.JSONField(null=True)

    report = models.JSONField()

    def __str__(self) -> str:
        return f"snapshot of {self.segment}"


class Heartbeat(models.Model):
    """When a recurring job last ran."""

    job = models.CharField(max_length=40, primary_key=True)
    at = models.DateTimeField()

    def __str__(self) -> str:
        return self.job
