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
    # Counts by hundredth of confidence: see `monitor.decisions.counted.Counted.caveats`.
    caveats = models.JSONField(default=dict)
    # The policy's budget at the time, and what it came to.
    max_error = models.FloatField()
    threshold = models.FloatField(null=True)

    def __str__(self) -> str:
        return f"certification at {self.certified_at}"


class ThresholdPeriod(models.Model):
    """The threshold at the policy's budget, from `started_at` on. Claims that arrive are judged by it."""

    segment = models.ForeignKey(Segment, models.CASCADE, related_name="threshold_periods")
    started_at = models.DateTimeField()
    threshold = models.FloatField(null=True)
    max_error = models.FloatField()
    # False with no threshold, and while it is on hold or has lapsed.
    answering = models.BooleanField()
    # For a new version on probation, whose threshold it borrows or has asked for.
    lender = models.ForeignKey(Segment, models.SET_NULL, null=True, related_name="+")

    def __str__(self) -> str:
        return f"threshold from {self.started_at}"


class ThresholdStatus(models.TextChoices):
    LAPSED = "lapsed", "Threshold lapsed"
    LOST = "lost", "Threshold lost"
    # It would have lapsed, but the policy turns that off.
    UNCHECKED = "unchecked", "Answers unchecked"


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
    # A `monitor.decisions.oversight.Oversight`.
    oversight = models.JSONField(default=dict)
    # Until then, so many more writes, or so many with outcomes, cannot change its threshold. See
    # `monitor.decisions.routine`.
    room = models.IntegerField(default=0, db_default=0)
    room_for_outcomes = models.IntegerField(default=0, db_default=0)
    room_until = models.DateTimeField(null=True)
    # Of the latest cases, those at or above the policy's threshold.
    recent_cases = models.IntegerField(default=0)
    recent_covered = models.IntegerField(default=0)
    # Whether its own record certifies a threshold at the policy's budget, and whether it ever has.
    is_certified = models.BooleanField(default=False)
    was_certified = models.BooleanField(default=False)
    # Earlier claims no longer count toward its threshold, because of an alert.
    counted_since = models.DateTimeField(null=True)
    threshold_status = models.CharField(max_length=16, choices=ThresholdStatus, default="")

    # As last acted on, so that each change is announced once.
    eligible = models.BooleanField(default=False)
    coverage_low = models.BooleanField(default=False)
    warned = models.BooleanField(default=False)
    # Why the threshold was last said to be lost or in doubt, and until when that was so.
    threshold_trouble = models.CharField(max_length=20, default="")
    threshold_troubled_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return f"decision state of segment {self.pk}"


class Change(models.TextChoices):
    GRANTED = "granted", "Autonomy granted"
    REVOKED = "revoked", "Autonomy revoked"
    COVERAGE_LOW = "coverage_low", "Coverage below its floor"
    COVERAGE_RESTORED = "coverage_restored", "Coverage restored"
    THRESHOLD_LOST = "threshold_lost", "Threshold lost"
    THRESHOLD_UNWATCHED = "threshold_unwatched", "Answers are going unchecked"
    THRESHOLD_RESTORED = "threshold_restored", "Threshold restored"


class DecisionEvent(models.Model):
    segment = models.ForeignKey(Segment, models.CASCADE, related_name="decision_events")
    change = models.CharField(max_length=20, choices=Change)
    summary = models.TextField()
    at = models.DateTimeField()

    def __str__(self) -> str:
        return f"{self.get_change_display()} at {self.at}"

    @property
    def is_setback(self) -> bool:
        return self.change in (
            Change.REVOKED,
            Change.COVERAGE_LOW,
            Change.THRESHOLD_LOST,
            Change.THRESHOLD_UNWATCHED,
        )
