"""The page that invites people, changes their roles and removes them."""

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
from monitor.core.errors import BadInput
from monitor.models.access import Purpose, Role, User
from monitor.pages.permissions import requires
from monitor.pages.submissions import explain_repeat, submit_once
from monitor.pages.team.forms import InvitationForm, RoleForm


@requires(Role.ADMIN)
@never_cache
@require_http_methods(["GET", "HEAD", "POST"])
@submit_once
def people_page(request: HttpRequest) -> HttpResponse:
    form = InvitationForm(request.POST or None)
    if form.is_valid():
        try:
            return _invite(request, **form.cleaned_data)
        except BadInput as error:
            form.add_error("name", str(error))
    return _render_page(request, form)


@requires(Role.ADMIN)
@never_cache
@require_http_methods(["GET", "HEAD", "POST"])
@submit_once
def new_link(request: HttpRequest, pk: int) -> HttpResponse:
    if request.method != "POST":
        # The link is shown at this address, so a browser may come back to it.
        return redirect("people")
    person = get_object_or_404(people.everyone(), pk=pk)
    if not person.has_joined:
        return _invite(request, person.username, person.role)
    token = people.issue_link(person, Purpose.RESET, request.user, timezone.now())
    return _show_link(request, person, Purpose.RESET, token)


@requires(Role.ADMIN)
@require_POST
def change_role(request: HttpRequest, pk: int) -> HttpResponse:
    person, form = get_object_or_404(people.everyone(), pk=pk), RoleForm(request.POST)
    try:
        if not form.is_valid():
            raise BadInput(f"A role is one of {', '.join(Role.values)}.")
        people.set_role(person, form.cleaned_data["role"], request.user, seen=request.POST.get("seen"))
    except BadInput as error:
        messages.error(request, str(error))
        return redirect("people")
    messages.success(request, f"The role of {person} is now {person.role}.")
    return redirect("overview" if person == request.user and not person.is_admin else "people")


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


def _invite(request: HttpRequest, name: str, role: str) -> HttpResponse:
    person, token = people.invite(name, role, request.user, timezone.now())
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
    team = people.everyone().annotate(invited_until=Max("sign_in_links__expires_at", filter=is_open))
    return render(request, "team/people.html", {"people": team, "roles": Role.choices, "form": form, **extra})
