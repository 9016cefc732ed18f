"""Sums of claims, so that a report need not read them all. They are derived, and can always be rebuilt."""

from django.db import models

from monitor.core.limits import NAME_CHARS
from monitor.models.fields import InstantField
from monitor.models.ledger import Segment


class RollupMark(models.Model):
    """How far a class's roll-ups reach. A small class has none, and its claims are read instead."""

    segment = models.OneToOneField(Segment, models.CASCADE, related_name="rollup_mark")
    # The id of the last claim that they hold. A class's ids rise in order of commit, since a write locks its
    # agent.
    last_claim = models.BigIntegerField(default=0)
    # A fencing token: it goes up with each change to the roll-ups.
    turn = models.BigIntegerField(default=0)
    # False until they have first caught up with the claims.
    built = models.BooleanField(default=False)

    def __str__(self) -> str:
        return f"roll-ups of segment {self.segment_id}, to claim {self.last_claim}"


class Rollup(models.Model):
    """The sums of one class's claims, for one version or all, and for one day (UTC) or all time."""

    ALL_VERSIONS = ""
    ALL_TIME = -(2**31)

    segment = models.ForeignKey(Segment, models.CASCADE, related_name="rollups", db_index=False)
    version = models.CharField(max_length=NAME_CHARS)
    # Days since 1970.
    day = models.IntegerField()
    # Packed by `monitor.claims.cells`. If that layout changes, delete the roll-ups in a migration.
    by_time = models.BinaryField()
    by_confidence = models.BinaryField()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["segment", "version", "day"], name="one_rollup_per_day")
        ]

    def __str__(self) -> str:
        return f"roll-up of segment {self.segment_id} on day {self.day}"


class ClaimChange(models.Model):
    """A claim as it was before a change or its deletion, kept until the roll-ups have taken that in."""

    segment = models.ForeignKey(Segment, models.CASCADE, related_name="+", db_index=False)
    claim_id = models.BigIntegerField()

    # The claim's columns that the roll-ups read.
    version = models.CharField(max_length=NAME_CHARS, null=True)  # noqa: DJ001
    claimed_at = InstantField()
    confidence = models.FloatField(null=True)
    outcome = models.FloatField(null=True)
    status = models.CharField(max_length=12)
    independent = models.BooleanField()
    load_id = models.BigIntegerField(null=True)
    action = models.CharField(max_length=8)
    is_repeat = models.BooleanField()
    sample_probability = models.FloatField(null=True)
    sample_rank = models.FloatField(null=True)
    sample_regime = models.IntegerField(null=True)

    class Meta:
        indexes = [models.Index(fields=["segment", "claim_id"], name="claim_changes")]

    def __str__(self) -> str:
        return f"change to claim {self.claim_id}"
