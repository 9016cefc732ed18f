"""The page that creates, lists and revokes API keys."""

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils import timezone
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods, require_POST

from monitor.accounts.keys import all_keys, create_key, find_key, revoke_key
from monitor.core.errors import BadInput
from monitor.models.access import ApiKey, Role
from monitor.models.visibility import visible
from monitor.pages.permissions import requires
from monitor.pages.submissions import explain_repeat, submit_once
from monitor.pages.team.forms import KeyForm

KEYS_PER_PAGE = 100


@requires(Role.ADMIN)
@never_cache
@require_http_methods(["GET", "HEAD", "POST"])
@submit_once
def keys(request: HttpRequest) -> HttpResponse:
    """List and create keys. A new one is shown with no redirect, which would need its secret stored."""
    form, secret = KeyForm(request.POST or None), None
    if form.is_valid():
        values = form.cleaned_data
        try:
            secret = create_key(
                values["name"],
                values["scopes"],
                actor=request.user,
                agent_name=values["agent"],
                scorer=values["scorer"],
            )
            warning = (
                f"The {find_key(secret)} was created, and its secret is shown only once. "
                "If you did not copy it, revoke that key and create another."
            )
            explain_repeat(request, request.path, warning)
            form = KeyForm()
        except BadInput as error:
            form.add_error(None, str(error))
    page = Paginator(all_keys(), KEYS_PER_PAGE).get_page(request.GET.get("page"))
    return render(request, "team/keys.html", {"page": page, "form": form, "secret": secret})


@requires(Role.ADMIN)
@require_POST
def revoke(request: HttpRequest, pk: int) -> HttpResponse:
    key = get_object_or_404(visible(ApiKey.objects), pk=pk)
    revoke_key(key, request.user, timezone.now())
    messages.success(request, f"The {key} no longer works.")
    return redirect("keys")
