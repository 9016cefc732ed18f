"""Audited calls. All their text was masked before it came here."""

from django.db import models
from django.db.models import Q

from monitor.core.limits import NAME_CHARS
from monitor.models.fields import InstantField
from monitor.models.ledger import Agent

# The class of the claims that calls make.
CALL_CLASS = "call"


class Call(models.Model):
    """An audited call. Its audit is stored as made, so a later release never moves a reviewed mark."""

    agent = models.ForeignKey(Agent, models.CASCADE, related_name="calls", db_index=False)
    external_id = models.CharField(max_length=NAME_CHARS)
    called_at = InstantField()
    # Tells a retry from another call under the same id.
    digest = models.CharField(max_length=64)

    verdict = models.CharField(max_length=20)
    unclear_reason = models.CharField(max_length=30, default="")
    values_stated = models.IntegerField()
    facts_stated = models.IntegerField()
    over_assertions = models.IntegerField()
    over_hedges = models.IntegerField()

    goal = models.TextField()
    # As on the card.
    goal_facts = models.JSONField()
    # Each is {"speaker", "text", "marks": [{"start", "end", "grade", "meaning"}]}.
    turns = models.JSONField()
    erased = models.BooleanField(default=False, db_default=False)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["agent", "external_id"], name="one_call_per_id")]
        indexes = [
            # Covers the read that the rates make.
            models.Index(
                fields=[
                    "agent",
                    "called_at",
                    "values_stated",
                    "facts_stated",
                    "over_assertions",
                    "over_hedges",
                ],
                name="call_series",
            )
        ]

    def __str__(self) -> str:
        return self.external_id


class Finding(models.TextChoices):
    TRUE = "true"
    INVENTED = "invented"


class Flag(models.Model):
    """An over-assertion, for a person to verify. An over-hedge needs no review: its value is in the goal."""

    call = models.ForeignKey(Call, models.CASCADE, related_name="flags")
    turn_index = models.IntegerField()
    start = models.IntegerField()
    kind = models.CharField(max_length=20)
    value = models.TextField()
    meaning = models.TextField()
    sentence = models.TextField()

    finding = models.CharField(max_length=10, choices=Finding, default="")
    reviewed_by = models.TextField(default="")
    reviewed_at = models.DateTimeField(null=True)

    class Meta:
        indexes = [models.Index(fields=["call"], condition=Q(finding=""), name="flag_waiting")]

    def __str__(self) -> str:
        return self.value

    @property
    def review_token(self) -> str:
        """Identifies the current review, so that a form can say which one its page showed."""
        return self.reviewed_at.isoformat() if self.reviewed_at else ""
