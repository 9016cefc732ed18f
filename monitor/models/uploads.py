"""Files sent through the dashboard. The row is also the file's entry in the work queue."""

from pathlib import Path
from uuid import uuid4

from django.conf import settings
from django.db import models
from django.utils import timezone

from monitor.core.current_project import current_project
from monitor.models.projects import Project


class UploadState(models.TextChoices):
    CHOOSING = "choosing", "Not loaded yet"
    WAITING = "waiting"
    LOADING = "loading"
    DONE = "done", "Loaded"
    FAILED = "failed"


class Upload(models.Model):
    project = models.ForeignKey(Project, models.CASCADE, default=current_project, related_name="uploads")
    name = models.TextField()
    actor = models.TextField()
    # Names its files on disk, so that nothing a user typed is ever part of a path.
    token = models.UUIDField(default=uuid4, unique=True)
    size = models.BigIntegerField(default=0)
    created_at = models.DateTimeField(default=timezone.now)
    options = models.JSONField(default=dict)

    state = models.CharField(max_length=8, choices=UploadState, default=UploadState.CHOOSING, db_index=True)
    # A fencing token. It goes up each time a worker takes it, and only its latest holder may report.
    turn = models.IntegerField(default=0)
    attempts = models.IntegerField(default=0)
    lease_until = models.DateTimeField(default=timezone.now)
    step = models.TextField(default="")
    done = models.BigIntegerField(default=0)
    total = models.BigIntegerField(default=0)

    failure = models.TextField(default="")
    result = models.JSONField(default=dict)

    def __str__(self) -> str:
        return self.name

    @property
    def path(self) -> Path:
        """In the data folder, which the server and its workers share."""
        return Path(settings.DATA_DIR) / "uploads" / self.token.hex

    @property
    def rejects_path(self) -> Path:
        return self.path.with_suffix(".rejects")

    def delete_files(self) -> None:
        self.path.unlink(missing_ok=True)
        self.rejects_path.unlink(missing_ok=True)

    @property
    def is_editable(self) -> bool:
        return self.state in (UploadState.CHOOSING, UploadState.FAILED)

    @property
    def is_running(self) -> bool:
        return self.state in (UploadState.WAITING, UploadState.LOADING)
