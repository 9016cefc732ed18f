"""The state of the review sample."""

from django.db import models

from monitor.models.ledger import Segment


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
