"""The page where a person changes their own password and email address."""

from django.contrib import auth, messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_http_methods

from monitor.accounts import people
from monitor.core.current_project import current_project
from monitor.pages.permissions import current_person
from monitor.pages.team.forms import EmailForm, NewPasswordForm
from monitor.pages.team.proxy import is_signed_in_by_proxy
from monitor.pages.team.signin import LINK_FOLLOWED_AT, recently_used_link


@require_http_methods(["GET", "HEAD", "POST"])
def account(request: HttpRequest) -> HttpResponse:
    person = current_person(request)
    context: dict[str, object] = {"role": person.role_in(current_project())}
    if is_signed_in_by_proxy(request) or not person.may_have_password:
        # A password would be a way around single sign-on.
        return render(request, "team/account.html", context)
    needs_password = person.has_usable_password() and not recently_used_link(request)
    request_to_check = request if needs_password else None
    password = NewPasswordForm(
        person, request_to_check, request.POST if "new_password" in request.POST else None
    )
    email = EmailForm(
        person,
        request_to_check,
        request.POST if "email" in request.POST else None,
        initial={"email": person.email},
        auto_id="email_%s",
    )
    if password.is_valid():
        people.set_password(person, password.cleaned_data["new_password"])
        auth.update_session_auth_hash(request, person)
        request.session.pop(LINK_FOLLOWED_AT, None)
        messages.success(
            request, f"Your password is set, and your other sessions ended. Sign in as {person}."
        )
    elif email.is_valid():
        people.set_email(person, email.cleaned_data["email"])
        messages.success(request, "Your email address is saved.")
    else:
        return render(
            request, "team/account.html", context | {"password_form": password, "email_form": email}
        )
    return redirect("account")
