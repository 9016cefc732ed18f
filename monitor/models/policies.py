"""Overrides of the built-in policy, and their history."""

from django.db import models
from django.db.models.functions import Coalesce

from monitor.core.current_project import current_project
from monitor.models.ledger import Segment
from monitor.models.projects import Project


class PolicyOverride(models.Model):
    """The fields of `monitor.claims.policies.Policy` that are set on one segment.

    With no segment it is the project's default. An agent's aggregate passes its values on to its classes.
    """

    project = models.ForeignKey(Project, models.CASCADE, default=current_project, related_name="+")
    segment = models.OneToOneField(Segment, models.CASCADE, null=True, related_name="policy_override")
    values = models.JSONField()
    changed_at = models.DateTimeField()
    changed_by = models.TextField()

    class Meta:
        constraints = [models.UniqueConstraint("project", Coalesce("segment", 0), name="one_project_policy")]

    def __str__(self) -> str:
        return f"policy of {self.segment or 'the site'}"


class PolicyChange(models.Model):
    """One save of a policy override, for the timelines. With no segment it changed the project's."""

    project = models.ForeignKey(Project, models.CASCADE, default=current_project, related_name="+")
    segment = models.ForeignKey(Segment, models.CASCADE, null=True, related_name="policy_changes")
    at = models.DateTimeField()
    actor = models.TextField()
    # For each setting: "from" and "to", null where it inherits, and that "inherited" value if known.
    changes = models.JSONField()

    def __str__(self) -> str:
        return f"change to the policy of {self.segment or 'the site'}"
