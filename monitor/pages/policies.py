"""The page that edits the site's default policy, or the override for an agent or a class."""

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render
from django.utils import timezone
from django.views.decorators.http import require_http_methods

from monitor.claims.policies import inherited_by
from monitor.decisions.overrides import override_of, set_override
from monitor.models.access import Role
from monitor.models.ledger import Segment
from monitor.models.policies import PolicyOverride
from monitor.pages.frame import requested_segment
from monitor.pages.permissions import requires
from monitor.pages.policy_form import PolicyForm, format_words

OVERRIDES_PER_PAGE = 25


@require_http_methods(["GET", "HEAD", "POST"])
def policies(request: HttpRequest) -> HttpResponseBase:
    """Show or save the override that `?agent=&class=` names, or the site's defaults without them."""
    segment = requested_segment(request)
    if request.method == "POST":
        return _save(request, segment)
    return _show(request, segment, PolicyForm(None, override_of(segment), inherited_by(segment)))


@requires(Role.ADMIN)
def _save(request: HttpRequest, segment: Segment | None) -> HttpResponse:
    form = PolicyForm(request.POST, {}, inherited_by(segment))
    is_clearing = "clear" in request.POST
    if not (is_clearing or form.is_valid()):
        return _show(request, segment, form)
    set_override(segment, {} if is_clearing else form.override(), request.user, timezone.now())
    messages.success(request, "Every value is inherited again." if is_clearing else "The policy is saved.")
    return redirect(request.get_full_path())


def _show(request: HttpRequest, segment: Segment | None, form: PolicyForm) -> HttpResponse:
    overrides = PolicyOverride.objects.exclude(segment=None).select_related("segment__agent")
    if segment:
        overrides = overrides.filter(segment__agent=segment.agent).exclude(segment=segment)
    overrides = overrides.order_by("segment__agent__name", "segment_id")
    page = Paginator(overrides, OVERRIDES_PER_PAGE).get_page(request.GET.get("page"))
    context = {
        "segment": segment,
        "form": form,
        "own": PolicyOverride.objects.filter(segment=segment).first(),
        "overrides": page,
        "rows": [(override, _format_settings(override, form)) for override in page],
    }
    return render(request, "policies/policies.html", context, status=400 if form.errors else 200)


def _format_settings(override: PolicyOverride, form: PolicyForm) -> list[str]:
    values = {**override.values}
    words = format_words(values.pop("words", {})).splitlines()
    return [f"{field.label}: {values[field.name]}" for field in form if field.name in values] + words
