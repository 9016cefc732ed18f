"""The pages that archive an agent, delete an agent or an import, and remove the demo."""

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils import timezone
from django.views.decorators.http import require_http_methods, require_POST, require_safe

from ingest import demo
from ingest.housekeeping import agents, confirmations, imports
from monitor.core.errors import BadInput
from monitor.models.access import Role
from monitor.models.ledger import Agent, Load
from monitor.models.visibility import visible
from monitor.pages.permissions import requires

ROWS_PER_PAGE = 50


@requires(Role.ADMIN)
@require_safe
def agent_list(request: HttpRequest) -> HttpResponse:
    name = request.GET.get("agent", "").replace("\0", "")
    found = agents.with_claim_counts().filter(name__icontains=name)
    page = Paginator(found, ROWS_PER_PAGE).get_page(request.GET.get("page"))
    return render(request, "team/housekeeping_agents.html", {"page": page, "name": name})


@requires(Role.ADMIN)
@require_safe
def import_list(request: HttpRequest) -> HttpResponse:
    page = Paginator(visible(Load.objects).order_by("-pk"), ROWS_PER_PAGE).get_page(request.GET.get("page"))
    return render(request, "team/housekeeping_imports.html", {"page": page})


@requires(Role.ADMIN)
@require_POST
def archive(request: HttpRequest, pk: int) -> HttpResponse:
    agent, archived = get_object_or_404(visible(Agent.objects), pk=pk), "unarchive" not in request.POST
    agents.set_archived(agent, archived, request.user, timezone.now())
    messages.success(request, f"{agent} is archived." if archived else f"{agent} is watched again.")
    return redirect("housekeeping")


@requires(Role.ADMIN)
@require_http_methods(["GET", "HEAD", "POST"])
def delete_agent(request: HttpRequest, pk: int) -> HttpResponse:
    agent = get_object_or_404(visible(Agent.objects), pk=pk)
    if _is_confirmed(request):
        extent = agents.delete_agent(agent, request.user)
        messages.success(request, f"Deleted {agent}, with {confirmations.amounts(extent)}.")
        return redirect("housekeeping")
    return _confirmation_page(
        request, agent, confirmations.agent_deletion_warning(agent), back="housekeeping"
    )


@requires(Role.ADMIN)
@require_http_methods(["GET", "HEAD", "POST"])
def delete_import(request: HttpRequest, pk: int) -> HttpResponse:
    load = get_object_or_404(visible(Load.objects), pk=pk)
    if not _is_confirmed(request):
        return _confirmation_page(
            request, load, confirmations.import_deletion_warning(load), back="housekeeping-imports"
        )
    try:
        extent = imports.delete_import(load, request.user)
        messages.success(request, f"Deleted {load}, with {confirmations.amounts(extent)}.")
    except BadInput as error:
        messages.error(request, str(error))
    return redirect("housekeeping-imports")


def _is_confirmed(request: HttpRequest) -> bool:
    return request.POST.get("confirmed") == "yes"


def _confirmation_page(
    request: HttpRequest, subject: Agent | Load, lines: list[str], back: str
) -> HttpResponse:
    return render(request, "team/confirm_deletion.html", {"subject": subject, "lines": lines, "back": back})


@requires(Role.ADMIN)
@require_POST
def remove_demo(request: HttpRequest) -> HttpResponse:
    messages.success(request, f"Removed {demo.remove(request.user)} synthetic agents.")
    return redirect("overview")
