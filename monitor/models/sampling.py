"""The state of the review sample."""

from django.db import models

from monitor.models.access import User
from monitor.models.ledger import Claim, Segment


class SampleDay(models.Model):
    """A class's claims and draws on the latest day (UTC), which set the probability of the next draw."""

    segment = models.OneToOneField(Segment, models.CASCADE, primary_key=True, related_name="sample_day")
    day = models.DateField()
    # The daily mean over the week before. Null if the class made no live claim then.
    usual_claims = models.FloatField(null=True)
    claims = models.BigIntegerField(default=0)
    drawn = models.BigIntegerField(default=0)

    def __str__(self) -> str:
        return f"sample of segment {self.pk} on {self.day}"


class Handout(models.Model):
    """A drawn claim that the queue gave to a person. Only such a person's outcome is a review of it."""

    # Unconstrained, so that claims can be deleted in bulk. Ids are never reused, and old rows are cleared.
    claim = models.ForeignKey(Claim, models.DO_NOTHING, related_name="+", db_constraint=False)
    person = models.ForeignKey(User, models.CASCADE, related_name="+")
    handed_at = models.DateTimeField(db_index=True)
    # Null once the claim has gone to someone else.
    lease_until = models.DateTimeField(null=True, db_index=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["claim"], condition=models.Q(lease_until__isnull=False), name="one_lease_per_claim"
            )
        ]

    def __str__(self) -> str:
        return f"claim {self.claim_id} handed to {self.person}"
