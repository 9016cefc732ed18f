"""What is kept of OpenTelemetry's spans and evaluations, beside the claims and outcomes that they become."""

from django.db import models

from monitor.core.current_project import current_project
from monitor.core.limits import NAME_CHARS
from monitor.models.ledger import Agent
from monitor.models.projects import Project

# A trace id and a span id in hex, with a hyphen between.
SPAN_CHARS = 49


class TraceLink(models.Model):
    """The span that made a claim, so that an evaluation of that span, or of its response, finds the claim."""

    agent = models.ForeignKey(Agent, models.CASCADE, related_name="trace_links", db_index=False)
    external_id = models.CharField(max_length=NAME_CHARS)
    span = models.CharField(max_length=SPAN_CHARS)
    response = models.CharField(max_length=NAME_CHARS)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["agent", "external_id", "span"], name="one_link_per_span")
        ]
        indexes = [
            models.Index(fields=["span"], name="trace_link_span"),
            models.Index(fields=["response"], name="trace_link_response"),
        ]

    def __str__(self) -> str:
        return f"span {self.span}"

    @property
    def trace_id(self) -> str:
        return self.span.partition("-")[0]

    @property
    def span_id(self) -> str:
        return self.span.partition("-")[2]


class WaitingEvaluation(models.Model):
    """An evaluation whose claim is not known yet. Until its span comes, it has no agent and no claim id."""

    project = models.ForeignKey(Project, models.CASCADE, default=current_project, related_name="+")
    span = models.CharField(max_length=SPAN_CHARS)
    response = models.CharField(max_length=NAME_CHARS)
    service = models.TextField()
    # The fields of an outcome, as the API takes them.
    outcome = models.JSONField()
    sent_by = models.TextField()
    independent = models.BooleanField()
    bound_agent = models.TextField()
    received_at = models.DateTimeField(db_index=True)

    class Meta:
        indexes = [
            models.Index(fields=["span"], name="evaluation_span"),
            models.Index(fields=["response"], name="evaluation_response"),
        ]

    def __str__(self) -> str:
        return f"evaluation of {self.span or self.response}"


class Handling(models.TextChoices):
    REFUSED = "refused"
    CLAIM = "claim"
    OUTCOME = "outcome"
    WAITING = "waiting"
    IGNORED = "ignored"


class TraceArrival(models.Model):
    """A kind of span, log record or evaluation that came lately, and what was done with it."""

    project = models.ForeignKey(Project, models.CASCADE, default=current_project, related_name="+")
    service = models.TextField()
    name = models.TextField()
    handling = models.CharField(max_length=10, choices=Handling)
    # These describe the last to come. `attributes` has only names, since values may be private.
    reason = models.TextField()
    attributes = models.JSONField()
    last_at = models.DateTimeField()
    # Not kept for those that were ignored, which would cost a write for each request.
    count = models.BigIntegerField(default=0)

    def __str__(self) -> str:
        return f"{self.name} from {self.service}"
