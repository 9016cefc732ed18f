"""Alerts, and what happened to each."""

import uuid
from datetime import datetime

from django.db import models
from django.urls import reverse

from monitor.models.ledger import Agent, Segment


class Kind(models.TextChoices):
    INVERSION = "inversion", "Inverted confidence"
    DRIFT = "drift", "Calibration drift"
    NO_DATA = "no_data", "No data"
    BUDGET = "budget", "Over the error budget"


class Severity(models.TextChoices):
    NOTICE = "notice"
    WARNING = "warning"
    CRITICAL = "critical"


def rank(severity: str) -> int:
    """Return 1 for a notice, up to 3 for critical."""
    return Severity.values.index(severity) + 1


class State(models.TextChoices):
    OPEN = "open"
    RESOLVED = "resolved"


class Resolution(models.TextChoices):
    RECOVERED = "recovered"
    FIXED = "fixed", "Marked fixed"
    ACCEPTED = "accepted", "New level accepted"
    RETRACTED = "retracted"
    NO_RECENT_DATA = "no_recent_data", "No recent data"
    UNVERIFIED = "unverified", "Closed unverified"
    ARCHIVED = "archived", "Agent archived"


class Alert(models.Model):
    """An alert on one segment. See `monitor.alerts.evidence` for `evidence`. `onset_at` is a claim time."""

    # Names the alert to other systems, where two installations' ids would collide.
    uid = models.UUIDField(default=uuid.uuid4, editable=False)
    segment = models.ForeignKey(Segment, models.CASCADE, related_name="alerts")
    kind = models.CharField(max_length=16, choices=Kind)
    severity = models.CharField(max_length=16, choices=Severity)
    state = models.CharField(max_length=16, choices=State, default=State.OPEN)
    resolution = models.CharField(max_length=16, choices=Resolution, blank=True)
    summary = models.TextField()
    # Missing outcomes could explain it: see `monitor.alerts.selective`.
    selective = models.BooleanField(default=False, db_default=False)
    evidence = models.JSONField(default=dict)
    onset_at = models.DateTimeField(null=True)
    opened_at = models.DateTimeField()
    resolved_at = models.DateTimeField(null=True)
    acknowledged_at = models.DateTimeField(null=True)
    silenced_until = models.DateTimeField(null=True)
    # When channels were last notified; the daily reminder counts from here.
    announced_at = models.DateTimeField(null=True)
    # The restart that its end made, while that stands, and the last correction that it was checked against.
    restart_at = models.DateTimeField(null=True)
    restart_revised_at = models.DateTimeField(null=True)
    # Set when some of its claims are deleted. The next refresh confirms it, or retracts it with these words.
    recheck_reason = models.TextField(default="")

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["segment", "kind"], condition=models.Q(state="open"), name="one_open_alert_of_a_kind"
            )
        ]
        indexes = [models.Index(fields=["state", "id"], name="alert_by_state")]

    def __str__(self) -> str:
        return f"{self.get_severity_display()}: {self.title}"

    def get_absolute_url(self) -> str:
        return reverse("alert", args=[self.pk])

    @property
    def title(self) -> str:
        unconfirmed = self.kind == Kind.INVERSION and self.severity == Severity.NOTICE
        finding = "Possibly inverted confidence" if unconfirmed else self.get_kind_display()
        return f"{finding}, or selective checking" if self.selective else finding

    @property
    def version(self) -> str | None:
        return self.segment.agent_version

    @property
    def rank(self) -> int:
        return rank(self.severity)

    @property
    def is_open(self) -> bool:
        return self.state == State.OPEN

    def is_silenced(self, now: datetime) -> bool:
        return self.silenced_until is not None and now < self.silenced_until


class Action(models.TextChoices):
    OPENED = "opened"
    RAISED = "raised", "Severity rose"
    CONFIRMED = "confirmed", "Checked again"
    REMINDED = "reminded", "Reminder"
    ACKNOWLEDGED = "acknowledged"
    COMMENTED = "commented", "Comment"
    SILENCED = "silenced"
    UNSILENCED = "unsilenced", "Silence ended"
    RESOLVED = "resolved"


class AlertEvent(models.Model):
    """One line of an alert's timeline. `actor` is empty for what the monitor did by itself."""

    alert = models.ForeignKey(Alert, models.CASCADE, related_name="events")
    action = models.CharField(max_length=16, choices=Action)
    actor = models.TextField(blank=True)
    text = models.TextField(blank=True)
    at = models.DateTimeField()

    def __str__(self) -> str:
        return f"{self.get_action_display()} at {self.at}"


class SilenceCheck(models.Model):
    """When an agent is next checked for missing data, so that it is not checked every minute."""

    agent = models.OneToOneField(Agent, models.CASCADE, primary_key=True, related_name="silence_check")
    due_at = models.DateTimeField()

    def __str__(self) -> str:
        return f"Agent {self.pk} at {self.due_at}"
