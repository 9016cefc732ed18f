"""What erasing text leaves behind."""

from django.db import models

from monitor.core.limits import NAME_CHARS
from monitor.models.ledger import Agent, Segment


class Erasure(models.Model):
    """An id that was erased by request, or with no claim to say so. If sent again, it keeps no text."""

    agent = models.ForeignKey(Agent, models.CASCADE, related_name="erasures", db_index=False)
    external_id = models.CharField(max_length=NAME_CHARS)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["agent", "external_id"], name="one_erasure_per_id")]

    def __str__(self) -> str:
        return f"erasure of {self.external_id}"


class RetentionMark(models.Model):
    """How far a segment's old text has been erased, so that the next sweep need not read it all again."""

    segment = models.OneToOneField(Segment, models.CASCADE, primary_key=True, related_name="retention_mark")
    cutoff = models.DateTimeField()
    # The last claim that had arrived by then.
    last_claim = models.BigIntegerField()

    def __str__(self) -> str:
        return f"segment {self.pk} to {self.cutoff}"
