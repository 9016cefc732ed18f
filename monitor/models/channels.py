"""Notification channels, and each message's delivery to one."""

from urllib.parse import urlsplit

from django.db import models
from django.urls import reverse

from monitor.core.current_project import current_project
from monitor.models.alerts import AlertEvent, Severity
from monitor.models.ledger import Segment
from monitor.models.projects import Project


class ChannelKind(models.TextChoices):
    SLACK = "slack"
    EMAIL = "email"
    WEBHOOK = "webhook"
    PAGERDUTY = "pagerduty", "PagerDuty"
    TEAMS = "teams", "Microsoft Teams"


class Topic(models.TextChoices):
    """The kinds of message that a channel can ask for: the kinds of alert, and three more."""

    INVERSION = "inversion", "Inverted confidence"
    DRIFT = "drift", "Calibration drift"
    NO_DATA = "no_data", "No data"
    AUTONOMY = "autonomy", "Autonomy granted or revoked"
    COVERAGE = "coverage", "Coverage below its floor"
    BUDGET = "budget", "Over the error budget, or threshold lost"
    WEEKLY = "weekly", "Weekly summary"


class ChannelManager(models.Manager["Channel"]):
    def get_queryset(self) -> models.QuerySet["Channel"]:
        return super().get_queryset().filter(removed_at=None)


class Channel(models.Model):
    """Where messages go. `target` is a URL or email addresses; `secret`, a signing secret or routing key."""

    project = models.ForeignKey(Project, models.CASCADE, default=current_project, related_name="channels")
    kind = models.CharField(max_length=16, choices=ChannelKind)
    name = models.TextField(blank=True)
    target = models.TextField()
    secret = models.TextField(blank=True)
    created_at = models.DateTimeField()

    # Names and patterns, one to a line. No foreign key: a channel may be set up before its agent reports.
    agent = models.TextField(blank=True)
    topics = models.JSONField(default=list)
    min_severity = models.CharField(max_length=16, choices=Severity)

    broken_at = models.DateTimeField(null=True)
    broken_reason = models.TextField(blank=True)
    # The other end said that it is gone for good. Only a test that passes lifts this.
    disabled = models.BooleanField(default=False)
    failures = models.PositiveIntegerField(default=0)
    paused_until = models.DateTimeField(null=True)
    lease = models.UUIDField(null=True)
    leased_until = models.DateTimeField(null=True)

    # The last weekly email, and the verdicts in it, to tell what has changed since.
    summarised_at = models.DateTimeField(null=True)
    summarised_verdicts = models.JSONField(default=dict)

    # A removed channel stays, without its secrets, so that alerts' timelines still say who was notified.
    removed_at = models.DateTimeField(null=True)

    objects = ChannelManager()

    def __str__(self) -> str:
        return self.label

    def get_absolute_url(self) -> str:
        return reverse("channel", args=[self.pk])

    @property
    def label(self) -> str:
        return f"{self.get_kind_display()} {self.name or self.redacted_target}"

    @property
    def redacted_target(self) -> str:
        if self.kind == ChannelKind.EMAIL:
            return self.target
        return f"{urlsplit(self.target).netloc}/…"

    @property
    def agent_patterns(self) -> list[str]:
        """Empty if it covers every agent."""
        return self.agent.split("\n") if self.agent else []

    @property
    def topic_labels(self) -> list[str]:
        return [Topic(topic).label for topic in self.topics]


class DeliveryState(models.TextChoices):
    WAITING = "waiting"
    SENT = "sent"
    FAILED = "failed"
    SKIPPED = "skipped"
    PARTIAL = "partial", "Partly sent"  # some of an email's addresses got it


# Someone has the message.
DELIVERED = (DeliveryState.SENT, DeliveryState.PARTIAL)


class Delivery(models.Model):
    """One message for one channel. `message` is a `monitor.notifications.messages.Message`."""

    channel = models.ForeignKey(Channel, models.CASCADE, related_name="deliveries")
    # Deleting an agent takes what was said about it too.
    segment = models.ForeignKey(Segment, models.CASCADE, null=True, related_name="deliveries")
    event = models.ForeignKey(AlertEvent, models.CASCADE, null=True, related_name="deliveries")
    type = models.CharField(max_length=32)
    message = models.JSONField()
    state = models.CharField(max_length=16, choices=DeliveryState, default=DeliveryState.WAITING)
    attempts = models.PositiveIntegerField(default=0)
    answer = models.TextField(blank=True)
    created_at = models.DateTimeField()
    attempted_at = models.DateTimeField(null=True)

    class Meta:
        verbose_name_plural = "deliveries"
        indexes = [models.Index(fields=["state", "channel"], name="delivery_by_state")]

    def __str__(self) -> str:
        return f"{self.type} ({self.state})"
