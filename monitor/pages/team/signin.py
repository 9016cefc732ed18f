"""The pages for signing in and out, accepting an invitation and resetting a password."""

import time
from typing import Any

from django.conf import settings
from django.contrib import auth, messages
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.forms import AuthenticationForm
from django.contrib.auth.middleware import LoginRequiredMiddleware
from django.contrib.auth.views import LoginView, redirect_to_login
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils import timezone
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET, require_http_methods, require_POST

from monitor.accounts import mail, one_time_links, people
from monitor.models.access import Purpose, User
from monitor.pages.permissions import View, referring_page
from monitor.pages.team.forms import ForgottenPasswordForm, NewPasswordForm, SignInForm
from monitor.pages.team.proxy import is_signed_in_by_proxy
from monitor.pages.team.throttle import remember_browser

LINK_FOLLOWED_AT = "link_followed_at"
# Someone who used a sign-in link may have lost their password, so for this long they are not asked for it.
LINK_GRACE_SECONDS = 3600


class RequireSignIn(LoginRequiredMiddleware):
    """Sends anyone who is signed out to the sign-in page, and from there back to where they were."""

    def handle_no_permission(self, request: HttpRequest, view_func: View) -> HttpResponseRedirect:
        if request.method in ("GET", "HEAD"):
            return super().handle_no_permission(request, view_func)
        # The way back is a GET, which a form's own address may refuse, so it leads to the form's page.
        messages.warning(request, "Your session had ended, so nothing was saved. Sign in, then try again.")
        return redirect_to_login(referring_page(request))


class SignIn(LoginView):
    template_name = "team/sign_in.html"
    form_class = SignInForm

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        ways = {"has_oidc": bool(settings.OIDC_ISSUER), "has_passwords": settings.PASSWORD_SIGN_IN}
        return super().get_context_data(**kwargs, **ways)

    def post(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        return (
            super().post(request, *args, **kwargs)
            if settings.PASSWORD_SIGN_IN
            else _passwords_are_off(request)
        )

    def form_valid(self, form: AuthenticationForm) -> HttpResponse:
        person = form.get_user()
        assert isinstance(person, User)
        return start_session(self.request, person, self.get_success_url())


def recently_used_link(request: HttpRequest) -> bool:
    return bool(time.time() - request.session.get(LINK_FOLLOWED_AT, 0) < LINK_GRACE_SECONDS)


@login_not_required
@never_cache
@require_GET
def follow_link(request: HttpRequest, token: str) -> HttpResponse:
    link = one_time_links.find(token, timezone.now(), Purpose.SIGN_IN)
    if link and one_time_links.consume(link):
        may_have_lost_it = settings.PASSWORD_SIGN_IN and link.user.has_usable_password()
        response = start_session(request, link.user, reverse("account" if may_have_lost_it else "overview"))
        request.session[LINK_FOLLOWED_AT] = time.time()
        return response
    if request.user.is_authenticated:
        return redirect("overview")
    messages.error(request, "That link has been used or has expired. Run `calibsite login-link` for another.")
    return redirect("sign-in")


@login_not_required
@never_cache
@require_http_methods(["GET", "HEAD", "POST"])
def choose_password(request: HttpRequest, token: str) -> HttpResponse:
    """Set a password from a link. Only a POST uses the link up, since chat and mail apps preview links."""
    if is_signed_in_by_proxy(request):
        return redirect("overview")
    if not settings.PASSWORD_SIGN_IN:
        return _passwords_are_off(request)
    link = one_time_links.find(token, timezone.now(), Purpose.INVITATION, Purpose.RESET)
    if link is None:
        return render(request, "team/link_gone.html", status=410)
    form = NewPasswordForm(link.user, None, request.POST or None)
    if form.is_valid() and one_time_links.consume(link):
        people.set_password(link.user, form.cleaned_data["new_password"])
        messages.success(request, f"Your password is set. From now on, sign in as {link.user}.")
        return start_session(request, link.user, reverse("overview"))
    context = {"form": form, "person": link.user, "invited": link.purpose == Purpose.INVITATION}
    return render(request, "team/choose_password.html", context)


@login_not_required
@require_http_methods(["GET", "HEAD", "POST"])
def forgotten_password(request: HttpRequest) -> HttpResponse:
    if not settings.PASSWORD_SIGN_IN:
        return _passwords_are_off(request)
    form = ForgottenPasswordForm(request.POST or None)
    if settings.EMAIL_CONFIGURED and form.is_valid():
        mail.send_resets(form.cleaned_data["email"], timezone.now())
        messages.success(request, "If an account has that address, a link to set its password is on its way.")
        return redirect("sign-in")
    return render(request, "team/forgotten.html", {"form": form, "can_email": settings.EMAIL_CONFIGURED})


@login_not_required
@require_POST
def sign_out(request: HttpRequest) -> HttpResponse:
    if is_signed_in_by_proxy(request):
        messages.info(request, "Your organisation's single sign-on keeps you signed in. Sign out there.")
        return redirect("overview")
    auth.logout(request)
    return redirect("sign-in")


def _passwords_are_off(request: HttpRequest) -> HttpResponse:
    messages.info(request, "Passwords are turned off here.")
    return redirect("sign-in")


def start_session(request: HttpRequest, person: User, destination: str) -> HttpResponse:
    # Nothing else deletes expired sessions.
    request.session.clear_expired()
    auth.login(request, person, backend="django.contrib.auth.backends.ModelBackend")
    response = HttpResponseRedirect(destination)
    remember_browser(response, person)
    return response
