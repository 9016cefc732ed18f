"""The page that edits the site's default policy, or the override for an agent or a class."""

import json
from typing import Any

from django.contrib import messages
from django.core.exceptions import BadRequest
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render
from django.utils import timezone
from django.views.decorators.http import require_http_methods
from pydantic import TypeAdapter, ValidationError

from monitor.claims.policies import inherited_by
from monitor.decisions.overrides import StaleOverride, override_of, set_override
from monitor.models.access import Role
from monitor.models.ledger import Segment
from monitor.models.policies import PolicyOverride
from monitor.pages.frame import requested_segment
from monitor.pages.permissions import requires
from monitor.pages.policy_form import PolicyForm, format_words

OVERRIDES_PER_PAGE = 25
SEEN = TypeAdapter[dict[str, Any] | None](dict[str, Any] | None)


@require_http_methods(["GET", "HEAD", "POST"])
def policies(request: HttpRequest) -> HttpResponseBase:
    """Show or save the override that `?agent=&class=` names, or the site's defaults without them."""
    segment = requested_segment(request)
    if request.method == "POST":
        return _save(request, segment)
    own = override_of(segment)
    return _show(request, segment, PolicyForm(None, own, inherited_by(segment)), own)


@requires(Role.ADMIN)
def _save(request: HttpRequest, segment: Segment | None) -> HttpResponse:
    form, seen = PolicyForm(request.POST, {}, inherited_by(segment)), _parse_seen(request)
    is_clearing = "clear" in request.POST
    if not (is_clearing or form.is_valid()):
        return _show(request, segment, form, override_of(segment) if seen is None else seen)
    values = {} if is_clearing else form.override()
    try:
        set_override(segment, values, request.user, timezone.now(), seen=seen)
    except StaleOverride as error:
        assert seen is not None
        return _show_conflict(request, segment, error, seen, seen if is_clearing else values)
    messages.success(request, "Every value is inherited again." if is_clearing else "The policy is saved.")
    return redirect(request.get_full_path())


def _parse_seen(request: HttpRequest) -> dict[str, Any] | None:
    """Return the values that the submitted form was opened with. A script may send none."""
    try:
        return SEEN.validate_json(request.POST.get("seen", "null"))
    except ValidationError as error:
        raise BadRequest("`seen` must be a JSON object.") from error


def _show_conflict(
    request: HttpRequest,
    segment: Segment | None,
    error: StaleOverride,
    seen: dict[str, Any],
    typed: dict[str, Any],
) -> HttpResponse:
    """Show the newer policy with the person's own edits on top, so that saving again loses neither."""
    current, names = error.current, PolicyForm.base_fields
    edits = {name: typed.get(name) for name in names if typed.get(name) != seen.get(name)}
    merged = {name: value for name, value in (current | edits).items() if value is not None}
    form = PolicyForm(None, merged, inherited_by(segment))
    changes = [
        f"{field.label}: {_format_value(current.get(field.name))}"
        for field in form
        if current.get(field.name) != seen.get(field.name)
    ]
    return _show(request, segment, form, current, conflict=f"{error} It now has {'; '.join(changes)}.")


def _format_value(value: object) -> str:
    if isinstance(value, dict):
        return ", ".join(format_words(value).splitlines())
    return "inherited" if value is None else str(value)


def _show(
    request: HttpRequest, segment: Segment | None, form: PolicyForm, seen: dict[str, Any], conflict: str = ""
) -> HttpResponse:
    overrides = PolicyOverride.objects.exclude(segment=None).select_related("segment__agent")
    if segment:
        overrides = overrides.filter(segment__agent=segment.agent).exclude(segment=segment)
    overrides = overrides.order_by("segment__agent__name", "segment_id")
    page = Paginator(overrides, OVERRIDES_PER_PAGE).get_page(request.GET.get("page"))
    context = {
        "segment": segment,
        "form": form,
        "seen": json.dumps(seen),
        "conflict": conflict,
        "own": PolicyOverride.objects.filter(segment=segment).first(),
        "overrides": page,
        "rows": [(override, _format_settings(override, form)) for override in page],
    }
    status = 409 if conflict else 400 if form.errors else 200
    return render(request, "policies/policies.html", context, status=status)


def _format_settings(override: PolicyOverride, form: PolicyForm) -> list[str]:
    values = {**override.values}
    words = format_words(values.pop("words", {})).splitlines()
    return [f"{field.label}: {values[field.name]}" for field in form if field.name in values] + words
