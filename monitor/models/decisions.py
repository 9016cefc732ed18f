"""The stored state that decisions read, and its history."""

from django.db import models

from monitor.models.ledger import Segment


class Cause(models.TextChoices):
    FIRST = "first", "First outcomes"
    GROWTH = "growth", "Outcomes grew by a quarter"
    WEEKLY = "weekly", "A week passed"
    REVISION = "revision", "A load or a correction"
    RESTART = "restart", "Evidence restarted"
    REINSTATED = "reinstated", "The inversion warning ended"


class Certification(models.Model):
    """A class's risk curve, frozen. Every budget's threshold is derived from it until the next."""

    segment = models.ForeignKey(Segment, models.CASCADE, related_name="certifications")
    cause = models.CharField(max_length=16, choices=Cause)
    certified_at = models.DateTimeField()
    withdrawn_at = models.DateTimeField(null=True)
    # The earliest claim time that counted, and the segment's `revised_at` when its claims were read.
    since = models.DateTimeField(null=True)
    revised_at = models.DateTimeField(null=True)
    # A `monitor.decisions.certifications.StoredCurve`.
    curve = models.JSONField()
    # The policy's budget at the time, and what it came to.
    max_error = models.FloatField()
    threshold = models.FloatField(null=True)

    def __str__(self) -> str:
        return f"certification at {self.certified_at}"


class DecisionState(models.Model):
    """All that a decision needs, at a size that does not grow with the claims."""

    segment = models.OneToOneField(Segment, models.CASCADE, primary_key=True, related_name="decision_state")
    # The segment's version when its claims were read.
    version = models.BigIntegerField()
    # Its claims were deleted or restated, so it is not used until the next refresh.
    void = models.BooleanField(default=False)
    certification = models.ForeignKey(Certification, models.SET_NULL, null=True, related_name="+")
    # A `monitor.stats.earned.TrackRecord` and a `monitor.decisions.streak.Streak`.
    track_record = models.JSONField()
    streak = models.JSONField()
    # Of the latest cases, those at or above the policy's threshold.
    recent_cases = models.IntegerField(default=0)
    recent_covered = models.IntegerField(default=0)

    # As last acted on, so that each change is announced once.
    eligible = models.BooleanField(default=False)
    coverage_low = models.BooleanField(default=False)
    warned = models.BooleanField(default=False)

    def __str__(self) -> str:
        return f"decision state of segment {self.pk}"


class Change(models.TextChoices):
    GRANTED = "granted", "Autonomy granted"
    REVOKED = "revoked", "Autonomy revoked"
    COVERAGE_LOW = "coverage_low", "Coverage below its floor"
    COVERAGE_RESTORED = "coverage_restored", "Coverage restored"


class DecisionEvent(models.Model):
    segment = models.ForeignKey(Segment, models.CASCADE, related_name="decision_events")
    change = models.CharField(max_length=20, choices=Change)
    summary = models.TextField()
    at = models.DateTimeField()

    def __str__(self) -> str:
        return f"{self.get_change_display()} at {self.at}"

    @property
    def is_setback(self) -> bool:
        return self.change in (Change.REVOKED, Change.COVERAGE_LOW)
