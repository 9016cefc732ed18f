"""Projects, which keep teams and environments apart."""

from django.db import models

from monitor.core.current_project import DEFAULT_PROJECT, current_project, home_of
from monitor.core.limits import PROJECT_NAME_CHARS


class Project(models.Model):
    name = models.CharField(max_length=PROJECT_NAME_CHARS, unique=True)
    # Which spans, attributes and evaluation count: see `ingest.otlp.settings`.
    otlp = models.JSONField(default=dict)

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return home_of(self.pk)

    @property
    def is_default(self) -> bool:
        return self.pk == DEFAULT_PROJECT


def project_flag() -> str:
    """Return the end of a suggested command, without which it would act in the default project."""
    project = current_project()
    return "" if project == DEFAULT_PROJECT else f" --project {Project.objects.get(pk=project)}"
