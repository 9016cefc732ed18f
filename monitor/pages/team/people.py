"""The page that invites people, changes their roles and removes them."""

from typing import Any

from django.conf import settings
from django.contrib import messages
from django.db.models import Max, Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.utils import timezone
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods, require_POST

from monitor.accounts import mail, one_time_links, people
from monitor.core import links
from monitor.core.current_project import DEFAULT_PROJECT, current_project, in_project
from monitor.core.errors import BadInput
from monitor.models.access import GroupRole, Purpose, Role, User
from monitor.models.visibility import visible
from monitor.pages.permissions import current_person, requires
from monitor.pages.submissions import explain_repeat, submit_once
from monitor.pages.team.forms import InvitationForm


@requires(Role.ADMIN)
@never_cache
@require_http_methods(["GET", "HEAD", "POST"])
@submit_once
def people_page(request: HttpRequest) -> HttpResponse:
    form = InvitationForm(request.POST or None)
    if form.is_valid():
        try:
            return _add(request, **form.cleaned_data)
        except BadInput as error:
            form.add_error("name", str(error))
    return _render_page(request, form)


@in_project(DEFAULT_PROJECT)  # so that only a site admin may
@requires(Role.ADMIN)
@never_cache
@require_http_methods(["GET", "HEAD", "POST"])
@submit_once
def new_link(request: HttpRequest, pk: int) -> HttpResponse:
    if request.method != "POST":
        # The link is shown at this address, so a browser may come back to it.
        return redirect("people")
    person = get_object_or_404(people.everyone(), pk=pk)
    if not person.may_have_password:
        messages.error(request, f"{person} signs in by single sign-on, and so gets no link.")
        return redirect("people")
    if not person.has_joined:
        return _invite(request, person.username, person.role)
    token = people.issue_link(person, Purpose.RESET, request.user, timezone.now())
    return _show_link(request, person, Purpose.RESET, token)


@requires(Role.ADMIN)
@require_POST
def change_role(request: HttpRequest, pk: int) -> HttpResponse:
    person, role = get_object_or_404(people.team(), pk=pk), request.POST.get("role")
    try:
        if role not in dict(_role_choices(request)):
            raise BadInput(f"A role is one of {', '.join(Role.values)}.")
        people.set_role(person, str(role), request.user, seen=request.POST.get("seen"))
    except BadInput as error:
        messages.error(request, str(error))
        return redirect("people")
    messages.success(request, people.describe_role(person))
    if person != request.user or person.is_admin:
        return redirect("people")
    return redirect("overview" if person.has_role(Role.VIEWER) else "/")


@in_project(DEFAULT_PROJECT)  # so that only a site admin may
@requires(Role.ADMIN)
@require_POST
def remove(request: HttpRequest, pk: int) -> HttpResponse:
    person = get_object_or_404(people.everyone(), pk=pk)
    try:
        people.remove(person, request.user)
        messages.success(request, f"{person} was removed. Keys that they made work until they are revoked.")
    except BadInput as error:
        messages.error(request, str(error))
    return redirect("people")


def _add(request: HttpRequest, name: str, role: str) -> HttpResponse:
    """Give someone a role. Only a site admin may invite, since whoever holds the link holds the account."""
    if not (person := people.add_if_joined(name, role, request.user)):
        if current_person(request).is_site_admin:
            return _invite(request, name, role)
        raise BadInput(
            "Nobody of that name can be added: they are here already, or have never signed in. "
            "A site admin can invite them."
        )
    messages.success(request, people.describe_role(person))
    return redirect("people")


def _role_choices(request: HttpRequest) -> list[tuple[str, Any]]:
    if current_project() != DEFAULT_PROJECT:
        return [*Role.choices, ("", "No access")]
    if len(current_person(request).projects) == 1:
        return Role.choices
    return [*Role.choices[:-1], (Role.ADMIN, "Site admin"), ("", "No access")]


def _invite(request: HttpRequest, name: str, role: str) -> HttpResponse:
    person, token = people.invite(name, role, request.user, timezone.now())
    if not person.may_have_password:
        messages.success(request, f"{people.describe_role(person)} {people.NEEDS_NO_LINK}")
        return redirect("people")
    return _show_link(request, person, Purpose.INVITATION, token, mail.send_invitation(person, token))


def _show_link(
    request: HttpRequest, person: User, purpose: Purpose, token: str, mailed: str = ""
) -> HttpResponse:
    """Show a new link with no redirect, which would need the link stored."""
    button = "Invite again" if purpose == Purpose.INVITATION else "Reset password"
    warning = (
        f"The link for {person} was created, and is shown only once. "
        f"If you did not copy it, select {button} for a new one. {mailed}"
    )
    explain_repeat(request, reverse("people"), warning.strip())
    link_path = one_time_links.path(purpose, token)
    url = links.absolute(link_path) if settings.BASE_URL else request.build_absolute_uri(link_path)
    expires_at = timezone.now() + one_time_links.LIFETIMES[purpose]
    issued = {"person": person, "purpose": purpose, "url": url, "expires_at": expires_at, "mailed": mailed}
    return _render_page(request, InvitationForm(), issued=issued)


def _render_page(request: HttpRequest, form: InvitationForm, **extra: object) -> HttpResponse:
    is_open = Q(sign_in_links__purpose=Purpose.INVITATION, sign_in_links__expires_at__gt=timezone.now())
    team = people.team().annotate(invited_until=Max("sign_in_links__expires_at", filter=is_open))
    context = {
        "people": team.order_by("username").prefetch_related("memberships__project"),
        "roles": _role_choices(request),
        "is_default": current_project() == DEFAULT_PROJECT,
        "has_groups": visible(GroupRole.objects).exists(),
        "form": form,
    }
    return render(request, "team/people.html", context | extra)
