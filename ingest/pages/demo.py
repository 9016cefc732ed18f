from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import path
from django.views.decorators.http import require_POST

from ingest import demo
from monitor.models.access import Role
from monitor.pages.permissions import requires


@requires(Role.ADMIN)
@require_POST
def remove(request: HttpRequest) -> HttpResponse:
    messages.success(request, f"Removed {demo.remove(request.user)} synthetic agents.")
    return redirect("overview")


urlpatterns = [path("demo/remove", remove, name="demo-remove")]
