"""The two addresses of signing in through an OpenID Connect provider."""

from datetime import timedelta
from importlib import import_module
from types import ModuleType

from django.conf import settings
from django.contrib import messages
from django.contrib.auth.decorators import login_not_required
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils import timezone
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET

from monitor.accounts import single_sign_on
from monitor.core.current_project import DEFAULT_PROJECT, in_project
from monitor.core.errors import BadInput
from monitor.pages.team.signin import start_session

DESTINATION = "oidc_destination"
# Roles follow groups only at sign-in, so this is how long someone keeps a role that the provider took away.
SESSION_LENGTH = timedelta(hours=12)


@login_not_required
@never_cache
@require_GET
def start(request: HttpRequest) -> HttpResponse:
    try:
        response: HttpResponse = _provider().redirect_to_provider(request, _callback_url(request))
    except BadInput as error:
        return _refuse(request, error)
    wanted = request.GET.get("next", "")
    is_local = wanted.startswith("/") and url_has_allowed_host_and_scheme(wanted, None)
    request.session[DESTINATION] = wanted if is_local else "/"
    return response


@login_not_required
@never_cache
@require_GET
def callback(request: HttpRequest) -> HttpResponse:
    try:
        person = single_sign_on.sign_in(_provider().read_profile(request))
    except BadInput as error:
        return _refuse(request, error)
    response = start_session(request, person, request.session.pop(DESTINATION, "/"))
    request.session.set_expiry(timezone.now() + SESSION_LENGTH)
    return response


def _provider() -> ModuleType:
    if not settings.OIDC_ISSUER:
        raise Http404("Single sign-on is not set up.")
    # An installation without it does not load Authlib.
    return import_module("monitor.accounts.oidc_provider")


@in_project(DEFAULT_PROJECT)  # the provider knows one address
def _callback_url(request: HttpRequest) -> str:
    path = reverse("oidc-callback")
    return f"{settings.BASE_URL}{path}" if settings.BASE_URL else request.build_absolute_uri(path)


def _refuse(request: HttpRequest, error: BadInput) -> HttpResponse:
    messages.error(request, f"You were not signed in. {error}")
    return redirect("sign-in")
