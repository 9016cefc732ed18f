"""Saves an uploaded file, queues it, loads it in a worker, and removes it."""

import logging
import os
import time
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Any

from django.core.files.uploadedfile import UploadedFile
from django.db.models import F, Q, QuerySet
from django.utils import timezone

from ingest.files.options import Options
from ingest.files.phrasing import printable
from ingest.files.progress import Progress
from ingest.files.source import Source, megabytes
from monitor.claims import freshness
from monitor.core import limits
from monitor.core.current_project import in_project
from monitor.core.errors import BadInput, TooLarge
from monitor.db import storage
from monitor.models.ledger import Agent
from monitor.models.uploads import Upload, UploadState
from monitor.models.visibility import visible

if TYPE_CHECKING:
    from ingest.loading.load import Loaded

log = logging.getLogger(__name__)

# The first lease grows with the file, since opening it reports no progress.
LEASE = timedelta(seconds=30)
LEASE_PER_MEGABYTE = timedelta(seconds=5)
# A file that kills its worker this often will do so again.
MAX_ATTEMPTS = 3
PROGRESS_EVERY_SECONDS = 1.0
KEPT_FOR = timedelta(days=7)
LINKED_AGENTS = 20


class LeaseLost(Exception):
    """Another worker has taken over the upload."""


def save(file: UploadedFile, actor: object, now: datetime) -> Upload:
    """Save a new upload to the data folder, and clear out old ones."""
    if (file.size or 0) > limits.UPLOAD_BYTES:
        limit = megabytes(limits.UPLOAD_BYTES)
        raise TooLarge(
            f"The file is over the limit of {limit} for an upload. Gzip it, or use `calibsite load`."
        )
    discard_idle(now - KEPT_FOR)
    upload = Upload(
        name=printable(file.name or "upload"), actor=str(actor), size=file.size or 0, created_at=now
    )
    try:
        upload.path.parent.mkdir(exist_ok=True)
        with upload.path.open("wb") as copy:
            copy.writelines(file.chunks())
            copy.flush()
            os.fsync(copy.fileno())
    except OSError as error:
        upload.path.unlink(missing_ok=True)
        raise BadInput(f"The server could not save the file: {error.strerror}.") from error
    upload.save()
    return upload


def source_of(upload: Upload) -> Source:
    if not upload.path.is_file():
        raise BadInput(
            "The file is not in the data folder. Upload it again. If this repeats, give the server "
            "and its workers the same CALIBSITE_DATA_DIR, on a volume that they share."
        )
    if upload.path.stat().st_size != upload.size:
        raise BadInput("The copy in the data folder is incomplete. Upload it again.")
    return Source(upload.name, upload.path)


def set_options(upload: Upload, options: Options, *, start: bool) -> None:
    """Save the options, and queue the upload if `start`.

    Does nothing once it is queued, so a second click cannot change what is being loaded.
    """
    state = UploadState.WAITING if start else UploadState.CHOOSING
    with storage.writing():
        Upload.objects.filter(pk=upload.pk, state__in=[UploadState.CHOOSING, UploadState.FAILED]).update(
            options=options.to_json(), state=state, attempts=0, failure="", step="", done=0, total=0
        )
        if start:
            freshness.wake_job("upload")


def discard(upload: Upload) -> None:
    """Remove the upload and its files, unless it is loading. Claims loaded from it stay."""
    idle = Upload.objects.filter(pk=upload.pk).exclude(state=UploadState.LOADING)
    if idle.delete()[0]:
        upload.delete_files()


def discard_idle(made_before: datetime) -> None:
    """Remove the project's uploads from before then, unless they are queued or loading."""
    for upload in (
        visible(Upload.objects).filter(created_at__lt=made_before).exclude(state=UploadState.WAITING)
    ):
        discard(upload)


def run_waiting_upload() -> bool:
    """Load one queued upload, or resume one whose worker died. Return False if there is none."""
    upload = _lease_next(timezone.now())
    if upload is not None:
        with in_project(upload.project_id):
            _load(upload)
    return upload is not None


def _load(upload: Upload) -> None:
    # A server that is never sent a file does without Polars.
    from ingest.loading.load import plan_load, store  # noqa: PLC0415

    try:
        if upload.attempts > MAX_ATTEMPTS:
            raise BadInput(
                f"Loading was interrupted {MAX_ATTEMPTS} times. Try again, or use `calibsite load`."
            )
        progress = _progress_saver(upload)
        plan = plan_load([source_of(upload)], Options.from_json(upload.options), progress)
        if question := next((review.warning for review in plan.reviews), ""):
            _if_still_leased(upload).update(state=UploadState.CHOOSING, failure=question)
            return
        loaded = store(plan, upload.actor, progress, upload.rejects_path)
    except LeaseLost:
        log.info("Left upload %s to another worker", upload.pk)
    except BadInput as error:
        _if_still_leased(upload).update(state=UploadState.FAILED, failure=str(error))
    except Exception as error:
        if storage.is_outage(error):
            raise
        log.exception("Could not load upload %s", upload.pk)
        failure = f"Loading failed with {type(error).__name__}. The server's log has the details."
        _if_still_leased(upload).update(state=UploadState.FAILED, failure=failure)
    else:
        if _if_still_leased(upload).update(state=UploadState.DONE, result=_result(loaded)):
            upload.path.unlink(missing_ok=True)


def _lease_next(now: datetime) -> Upload | None:
    """Lease the oldest upload that is due, and raise its fencing token, `turn`."""
    due = Upload.objects.filter(
        Q(state=UploadState.WAITING) | Q(state=UploadState.LOADING, lease_until__lte=now)
    )
    for upload in due.order_by("pk"):
        with storage.writing():
            taken = due.filter(pk=upload.pk, turn=upload.turn).update(
                state=UploadState.LOADING,
                turn=F("turn") + 1,
                attempts=F("attempts") + 1,
                lease_until=now + LEASE + LEASE_PER_MEGABYTE * (upload.size / limits.MEGABYTE),
            )
        if taken:
            upload.turn += 1
            upload.attempts += 1
            return upload
    return None


def _if_still_leased(upload: Upload) -> QuerySet[Upload]:
    """Select the upload only while this worker holds its latest fencing token."""
    return Upload.objects.filter(pk=upload.pk, turn=upload.turn)


def _progress_saver(upload: Upload) -> Progress:
    """Return a callback that saves progress and renews the lease, at most once a second."""
    saved_at = 0.0

    def save_progress(step: str, done: int, total: int) -> None:
        nonlocal saved_at
        if done and time.monotonic() - saved_at < PROGRESS_EVERY_SECONDS:
            return
        saved_at = time.monotonic()
        with storage.writing():
            lease_until = timezone.now() + LEASE
            if not _if_still_leased(upload).update(
                step=step, done=done, total=total, lease_until=lease_until
            ):
                raise LeaseLost

    return save_progress


def _result(loaded: "Loaded") -> dict[str, Any]:
    if not loaded.summaries:
        return {"remarks": loaded.copies}
    summary = loaded.summaries[0]
    agents = Agent.objects.filter(segments__loads__in=loaded.loads).order_by("name")
    return {
        "counts": summary.counts,
        "remarks": [printable(remark) for remark in summary.remarks()],
        "agents": list(agents.values_list("name", flat=True).distinct()[:LINKED_AGENTS]),
    }
