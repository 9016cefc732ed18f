"""The upload pages: choose a file, check how it will be read, and watch it load."""

from typing import TYPE_CHECKING

from django.http import FileResponse, Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils import timezone
from django.views.decorators.http import require_http_methods, require_POST, require_safe

from ingest.files.options import Options
from ingest.files.source import Source, megabytes
from ingest.loading import uploads
from ingest.pages.upload_form import FileForm, OptionsForm, in_page_terms
from monitor.core import limits
from monitor.core.errors import BadInput
from monitor.models.access import Role
from monitor.models.uploads import Upload
from monitor.models.visibility import visible
from monitor.pages.permissions import requires
from monitor.pages.submissions import submit_once

if TYPE_CHECKING:
    from ingest.loading.preview import Preview

LISTED_UPLOADS = 20


@requires(Role.MEMBER)
@require_http_methods(["GET", "HEAD", "POST"])
@submit_once
def start(request: HttpRequest) -> HttpResponse:
    form = FileForm(request.POST, request.FILES) if request.method == "POST" else FileForm()
    if form.is_valid():
        try:
            upload = uploads.save(form.cleaned_data["file"], request.user, timezone.now())
        except BadInput as error:
            form.add_error("file", str(error))
        else:
            return redirect("upload-file", upload.pk)
    context = {
        "form": form,
        "uploads": visible(Upload.objects).order_by("-pk")[:LISTED_UPLOADS],
        "limit": megabytes(limits.UPLOAD_BYTES),
    }
    return render(request, "upload/start.html", context, status=400 if form.errors else 200)


@requires(Role.MEMBER)
@require_http_methods(["GET", "HEAD", "POST"])
def columns(request: HttpRequest, pk: int) -> HttpResponse:
    upload = get_object_or_404(visible(Upload.objects), pk=pk)
    if not upload.is_editable:
        return redirect("upload-progress", pk)
    saved = Options.from_json(upload.options)
    # A server that is never sent a file does without Polars.
    from ingest.loading.choices import recall  # noqa: PLC0415
    from ingest.loading.preview import Preview, preview  # noqa: PLC0415

    recalled = None
    try:
        source = uploads.source_of(upload)
        if not upload.options and (recalled := recall(source)):
            saved = recalled.options
        found = preview(source, saved)
    except BadInput as error:
        found = Preview(problem=str(error))
    form = OptionsForm(request.POST if request.method == "POST" else None, saved, found)
    if form.is_valid():
        starts = "load" in request.POST
        uploads.set_options(upload, form.options, start=starts)
        return redirect("upload-progress" if starts else "upload-file", pk)
    _reword_preview(found)
    review = found.review
    context = {
        "upload": upload,
        "preview": found,
        "form": form,
        "recalled": recalled,
        "failure": in_page_terms(upload.failure),
        "warning": review and in_page_terms(review.warning),
        "id_offer": review and in_page_terms(review.id_offer),
    }
    return render(request, "upload/columns.html", context, status=400 if form.errors else 200)


def _reword_preview(found: "Preview") -> None:
    found.problem, found.notes = in_page_terms(found.problem), list(map(in_page_terms, found.notes))
    for reading in found.readings:
        reading.problem = in_page_terms(reading.problem)


@requires(Role.MEMBER)
@require_safe
def progress(request: HttpRequest, pk: int) -> HttpResponse:
    upload = get_object_or_404(visible(Upload.objects), pk=pk)
    remarks = list(map(in_page_terms, upload.result.get("remarks", [])))
    context = {"upload": upload, "failure": in_page_terms(upload.failure), "remarks": remarks}
    return render(request, "upload/progress.html", context)


@requires(Role.MEMBER)
@require_POST
def discard(request: HttpRequest, pk: int) -> HttpResponse:
    uploads.discard(get_object_or_404(visible(Upload.objects), pk=pk))
    return redirect("upload")


@requires(Role.MEMBER)
@require_safe
def rejects(request: HttpRequest, pk: int) -> FileResponse:
    upload = get_object_or_404(visible(Upload.objects), pk=pk)
    if not upload.rejects_path.is_file():
        raise Http404("This upload has no bad rows.")
    name = f"{Source(upload.name, upload.path).stem}.rejects.csv"
    return FileResponse(upload.rejects_path.open("rb"), as_attachment=True, filename=name)
