"""Downloads the claims behind a page as a file."""

from itertools import chain

from django.http import Http404, HttpRequest, HttpResponse, HttpResponseBase, StreamingHttpResponse
from django.utils.http import content_disposition_header
from django.utils.text import slugify
from django.views.decorators.http import require_safe

from ingest.export.selection import select
from ingest.export.writers import WRITERS
from ingest.files.spreadsheet import BYTE_ORDER_MARK
from monitor.claims.query import ClaimQuery
from monitor.claims.slow_reads import slow_read
from monitor.core.errors import BadInput, NotFound
from monitor.pages.filters import read_filters

MEDIA_TYPES = {"csv": "text/csv; charset=utf-8", "jsonl": "application/x-ndjson; charset=utf-8"}
NAME_CHARS = 80


@require_safe
def download(request: HttpRequest) -> HttpResponseBase:
    query = request.GET
    form = query.get("format") or "csv"
    try:
        if form not in WRITERS:
            raise BadInput(f"The format is {' or '.join(WRITERS)}.")
        agent, class_name = query.get("agent") or None, query.get("class") or None
        version = query.get("version") or None
        selection = select(agent, class_name, read_filters(ClaimQuery, query), version)
        with slow_read(selection.searched, selection.waiting):
            chunks = WRITERS[form](selection)
    except NotFound as error:
        raise Http404(str(error)) from error
    except BadInput as error:
        return HttpResponse(str(error), "text/plain; charset=utf-8", status=400)
    subject = slugify(
        f"{agent or ''} {class_name or ''} {(version or '').replace('.', ' ')} claims".replace("/", " ")
    )
    return StreamingHttpResponse(
        chain([BYTE_ORDER_MARK] if form == "csv" else [], chunks),
        MEDIA_TYPES[form],
        headers={"Content-Disposition": content_disposition_header(True, f"{subject[:NAME_CHARS]}.{form}")},
    )
