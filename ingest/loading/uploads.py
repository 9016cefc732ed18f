"""The life of an uploaded file: kept, queued, loaded by a worker, and removed."""

import logging
import os
import time
from dataclasses import asdict
from datetime import datetime, timedelta
from typing import Any

from django.core.files.uploadedfile import UploadedFile
from django.db.models import F, Q, QuerySet
from django.utils import timezone

from ingest.files.intake import Progress
from ingest.files.options import Options
from ingest.files.phrasing import printable
from ingest.files.source import Source, megabytes
from ingest.loading.load import Loaded, load_files
from monitor.claims import freshness
from monitor.core import limits
from monitor.core.errors import BadInput, TooLarge
from monitor.db import storage
from monitor.models.ledger import Agent
from monitor.models.uploads import Upload, UploadState

log = logging.getLogger(__name__)

# Opening a file reports no progress, and takes longer the larger it is.
LEASE = timedelta(seconds=30)
LEASE_PER_MEGABYTE = timedelta(seconds=5)
# A file that kills its worker this often will do so again.
MOST_ATTEMPTS = 3
PROGRESS_EVERY_SECONDS = 1.0
KEPT_FOR = timedelta(days=7)
LINKED_AGENTS = 20


class LostTurn(Exception):
    """Another worker has taken the upload."""


def keep(file: UploadedFile, actor: object, now: datetime) -> Upload:
    if (file.size or 0) > limits.UPLOAD_BYTES:
        limit = megabytes(limits.UPLOAD_BYTES)
        raise TooLarge(
            f"The file is over the limit of {limit} for an upload. Gzip it, or use `calibsite load`."
        )
    for old in Upload.objects.filter(created_at__lt=now - KEPT_FOR).exclude(state=UploadState.WAITING):
        discard(old)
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
        raise BadInput(f"The server could not keep the file: {error.strerror}.") from error
    upload.save()
    return upload


def source_of(upload: Upload) -> Source:
    if not upload.path.is_file():
        raise BadInput(
            "The file is not in the data folder. Upload it again. If this repeats, give the server "
            "and its workers the same CALIBSITE_DATA_DIR, on a volume that they share."
        )
    if upload.path.stat().st_size != upload.size:
        raise BadInput("The copy in the data folder is not whole. Upload it again.")
    return Source(upload.name, upload.path)


def choose(upload: Upload, options: Options, *, start: bool) -> None:
    """Does nothing once loading has started, so a second click cannot change what is being loaded."""
    state = UploadState.WAITING if start else UploadState.CHOOSING
    with storage.writing():
        Upload.objects.filter(pk=upload.pk, state__in=[UploadState.CHOOSING, UploadState.FAILED]).update(
            options=asdict(options), state=state, attempts=0, failure="", step="", done=0, total=0
        )
        if start:
            freshness.announce_work("upload")


def discard(upload: Upload) -> None:
    """Removes the file, and leaves any claims that were loaded from it."""
    idle = Upload.objects.filter(pk=upload.pk).exclude(state=UploadState.LOADING)
    if idle.delete()[0]:
        upload.path.unlink(missing_ok=True)
        upload.rejects_path.unlink(missing_ok=True)


def run_waiting_upload() -> bool:
    """Loads one upload, or finishes one whose worker died. False if there is none."""
    upload = _take(timezone.now())
    if upload is None:
        return False
    try:
        if upload.attempts > MOST_ATTEMPTS:
            raise BadInput(f"Loading was cut off {MOST_ATTEMPTS} times. Try again, or use `calibsite load`.")
        sources, options = [source_of(upload)], Options(**upload.options)
        loaded = load_files(sources, options, upload.actor, _progress_of(upload), upload.rejects_path)
    except LostTurn:
        log.info("Left upload %s to another worker", upload.pk)
    except BadInput as error:
        _while_mine(upload).update(state=UploadState.FAILED, failure=str(error))
    except Exception as error:
        if storage.is_outage(error):
            raise
        log.exception("Could not load upload %s", upload.pk)
        failure = f"Loading failed with {type(error).__name__}. The server's log has the details."
        _while_mine(upload).update(state=UploadState.FAILED, failure=failure)
    else:
        if _while_mine(upload).update(state=UploadState.DONE, result=_result(loaded)):
            upload.path.unlink(missing_ok=True)
    return True


def _take(now: datetime) -> Upload | None:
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


def _while_mine(upload: Upload) -> QuerySet[Upload]:
    return Upload.objects.filter(pk=upload.pk, turn=upload.turn)


def _progress_of(upload: Upload) -> Progress:
    told_at = 0.0

    def tell(step: str, done: int, total: int) -> None:
        nonlocal told_at
        if done and time.monotonic() - told_at < PROGRESS_EVERY_SECONDS:
            return
        told_at = time.monotonic()
        with storage.writing():
            lease_until = timezone.now() + LEASE
            if not _while_mine(upload).update(step=step, done=done, total=total, lease_until=lease_until):
                raise LostTurn

    return tell


def _result(loaded: Loaded) -> dict[str, Any]:
    if not loaded.summaries:
        return {"remarks": loaded.copies}
    summary = loaded.summaries[0]
    agents = Agent.objects.filter(segments__loads__in=loaded.loads).order_by("name")
    return {
        "counts": summary.counts,
        "remarks": [printable(remark) for remark in summary.remarks()],
        "agents": list(agents.values_list("name", flat=True).distinct()[:LINKED_AGENTS]),
    }
