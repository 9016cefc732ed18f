"""The Why tab: one panel at a time, and only those that the claims have data for."""

from typing import Any

from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import render
from django.urls import path
from django.views.decorators.http import require_safe

from monitor.breakdowns.selection import Selection
from monitor.claims.reports import large_read
from monitor.core.errors import BadInput
from monitor.models.ledger import Segment
from monitor.pages import compare
from monitor.pages.claim_search import link_to
from monitor.pages.filters import read_filters
from monitor.pages.frame import Link, agent_frame
from monitor.pages.why_panels import offered


@require_safe
def why(request: HttpRequest) -> HttpResponse:
    frame = agent_frame(request)
    try:
        context, problem = _panel(frame.segment, request.GET), ""
    except BadInput as error:
        context, problem = _panel(frame.segment, QueryDict()), str(error)
    context |= {"frame": frame, "problem": problem}
    return render(request, f"why/{context['show']}.html", context, status=400 if problem else 200)


def _panel(segment: Segment, query: QueryDict) -> dict[str, Any]:
    filters = read_filters(query)
    selection = Selection(segment, filters.claims)
    with large_read(segment):
        panels = offered(selection)
        # Another class or period may lack the panel that the reader came from.
        show = query.get("show", "") if query.get("show") in panels else next(iter(panels))
        context = panels[show].context(selection, query)
    links = [
        Link(one.label, link_to("why", selection, show=name), name == show) for name, one in panels.items()
    ]
    return {"show": show, "panels": links, "filters": filters, **context}


urlpatterns = [
    path("why", why, name="why"),
    path("compare", compare.agents, name="compare"),
    path("compare/groups", compare.groups, name="compare-groups"),
]
