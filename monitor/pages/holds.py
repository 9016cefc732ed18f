"""Holds an agent, a class or the whole site, and lifts a hold. A member may hold; only an admin may lift."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from django.views.decorators.http import require_POST

from monitor.decisions.overrides import StaleOverride, lift_hold, update_override
from monitor.models.access import Role
from monitor.pages.frame import in_all_versions, redirect_unless_removed, requested_segment
from monitor.pages.permissions import referring_page, requires
from monitor.pages.submissions import submit_once


@require_POST
@requires(Role.MEMBER)
@submit_once
def hold(request: HttpRequest) -> HttpResponse:
    segment = requested_segment(request)
    update_override(segment, {"hold": True}, request.user, timezone.now())
    messages.success(request, f"{segment or 'Every agent'} is on hold{in_all_versions(segment)}.")
    return redirect_unless_removed(segment, referring_page(request))


@require_POST
@requires(Role.ADMIN)
@submit_once
def lift(request: HttpRequest) -> HttpResponse:
    segment = requested_segment(request)
    try:
        lift_hold(segment, request.user, timezone.now(), seen=request.POST.get("seen"))
    except StaleOverride:
        messages.error(request, "The hold was not lifted: it was placed again after you opened the page.")
    else:
        messages.success(request, f"The hold on {segment or 'every agent'} is lifted.")
    return redirect_unless_removed(segment, referring_page(request))
