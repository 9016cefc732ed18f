"""The audit log page."""

import json
from typing import Any

from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from monitor.accounts import audit_log
from monitor.models.access import AuditEntry, Role
from monitor.pages.permissions import requires

ENTRIES_PER_PAGE = 50


@requires(Role.ADMIN)
@require_safe
def audit_page(request: HttpRequest) -> HttpResponse:
    kind, words = (request.GET.get(name, "").replace("\0", "").strip() for name in ("kind", "q"))
    page = Paginator(audit_log.search(kind, words), ENTRIES_PER_PAGE).get_page(request.GET.get("page"))
    rows = [(entry, _format_action(entry), _format_details(entry)) for entry in page]
    context = {"page": page, "rows": rows, "kinds": audit_log.kinds(), "kind": kind, "words": words}
    return render(request, "team/audit_log.html", context)


def _format_action(entry: AuditEntry) -> str:
    return entry.action.replace(".", " ").replace("_", " ").capitalize()


def _format_details(entry: AuditEntry) -> list[tuple[str, str]]:
    details = sorted(entry.details.items())
    return [(name.replace("_", " "), _format_value(value)) for name, value in details if not _is_blank(value)]


def _is_blank(value: Any) -> bool:
    """Whether a detail is "", a count of 0 or False, and so not worth showing. An outcome of 0.0 is."""
    return isinstance(value, str | int) and not value


def _format_value(value: Any) -> str:
    if isinstance(value, dict) and value.keys() == {"from", "to"}:
        return f"{_format_value(value['from'])} → {_format_value(value['to'])}"
    if isinstance(value, list):
        return ", ".join(map(_format_value, value)) or "none"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if value is None or value == "":
        return "none"
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
