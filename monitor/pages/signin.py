"""Signing in and out."""

from django.contrib import auth, messages
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.views import LoginView, LogoutView
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import path
from django.utils import timezone
from django.views.decorators.http import require_GET

from monitor import access


@login_not_required
@require_GET
def follow_link(request: HttpRequest, token: str) -> HttpResponse:
    user = access.redeem_sign_in_token(token, timezone.now())
    if user:
        auth.login(request, user, backend="django.contrib.auth.backends.ModelBackend")
    elif not request.user.is_authenticated:
        messages.error(
            request, "That link has been used or has expired. Run `calibsite login-link` for another."
        )
        return redirect("sign-in")
    return redirect("overview")


urlpatterns = [
    path("sign-in", LoginView.as_view(template_name="team/sign_in.html"), name="sign-in"),
    path("sign-in/<str:token>", follow_link, name="sign-in-link"),
    path("sign-out", LogoutView.as_view(), name="sign-out"),
]
