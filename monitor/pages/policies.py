"""The page that edits the site's default policy, or the override for an agent or a class."""

import json
from collections.abc import Container
from typing import Any

from django import forms
from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render
from django.utils import timezone
from django.views.decorators.http import require_http_methods, require_POST

from monitor.claims.policies import MAX_BUDGET, MIN_BUDGET, inherited_by, levels_of
from monitor.claims.policy_settings import SETTINGS, find_cautions, format_setting
from monitor.core.errors import BadInput
from monitor.core.links import segment_url
from monitor.decisions.overrides import StaleOverride, override_of, set_budget, update_override
from monitor.models.access import Role
from monitor.models.ledger import Segment
from monitor.models.policies import PolicyOverride
from monitor.models.visibility import visible
from monitor.pages.frame import (
    SHARED_FILTERS,
    holding_for,
    in_all_versions,
    redirect_unless_removed,
    requested_segment,
)
from monitor.pages.permissions import referring_page, requires
from monitor.pages.policy_form import NAMES, PolicyForm
from monitor.pages.submissions import parse_seen, submit_once
from monitor.reporting.phrases import exact_percent

OVERRIDES_PER_PAGE = 25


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
    form, seen = PolicyForm(request.POST, {}, inherited_by(segment)), parse_seen(request)
    is_clearing = "clear" in request.POST
    if is_clearing or form.is_valid():
        values = dict.fromkeys(NAMES) if is_clearing else form.cleaned_data
        try:
            update_override(segment, values, request.user, timezone.now(), seen=seen)
        except StaleOverride as error:
            assert seen is not None
            return _show_conflict(request, segment, error, seen, seen if is_clearing else values)
        except BadInput as error:
            form.add_error(None, str(error))
        else:
            done = "Every value is inherited again." if is_clearing else "The policy is saved."
            messages.success(request, done)
            return redirect_unless_removed(segment, request.get_full_path())
    return _show(request, segment, form, override_of(segment) if seen is None else seen)


@require_POST
@requires(Role.ADMIN)
@submit_once
def save_budget(request: HttpRequest) -> HttpResponse:
    """Save the budget that was tried on the Decisions tab, where it is typed as a percent."""
    segment, percent = requested_segment(request), request.POST.get("percent", "").strip().removesuffix("%")
    try:
        budget = SETTINGS["max_error"].clean(f"{percent}%")
        set_budget(segment, budget, request.user, timezone.now(), seen=parse_seen(request))
    except forms.ValidationError:
        bounds = f"{exact_percent(MIN_BUDGET)} to {exact_percent(MAX_BUDGET)}"
        messages.error(request, f"Nothing was saved. Enter a percent from {bounds}.")
    except BadInput as error:
        messages.error(request, f"Nothing was saved. {error}")
    else:
        saved = f"{exact_percent(budget)}{in_all_versions(segment)}"
        messages.success(request, f"The budget of {segment or 'the site'} is now {saved}.")
        kept = {name: request.GET.getlist(name) for name in ("version", *SHARED_FILTERS)}
        return redirect(segment_url("decisions", segment, **kept) if segment else "policies")
    return redirect(referring_page(request))


def _show_conflict(
    request: HttpRequest,
    segment: Segment | None,
    error: StaleOverride,
    seen: dict[str, Any],
    typed: dict[str, Any],
) -> HttpResponse:
    """Show the newer policy with the person's own edits on top, so that saving again loses neither."""
    current = error.current
    edits = {name: typed.get(name) for name in NAMES if typed.get(name) != seen.get(name)}
    merged = {name: value for name, value in (current | edits).items() if value is not None}
    form = PolicyForm(None, merged, inherited_by(segment))
    changes = _format_settings(current, [name for name in NAMES if current.get(name) != seen.get(name)])
    return _show(request, segment, form, current, conflict=f"{error} It now has {'; '.join(changes)}.")


def _show(
    request: HttpRequest, segment: Segment | None, form: PolicyForm, seen: dict[str, Any], conflict: str = ""
) -> HttpResponse:
    overrides = visible(PolicyOverride.objects).exclude(segment=None).select_related("segment__agent")
    if segment:
        overrides = overrides.filter(segment__agent=segment.agent).exclude(segment=segment)
    overrides = overrides.order_by("segment__agent__name", "segment_id")
    page = Paginator(overrides, OVERRIDES_PER_PAGE).get_page(request.GET.get("page"))
    context = {
        "segment": segment,
        "form": form,
        "seen": json.dumps(seen),
        "conflict": conflict,
        "own": visible(PolicyOverride.objects).filter(segment=segment).first(),
        "overrides": page,
        "rows": [(override, _format_settings(override.values, override.values)) for override in page],
        "cautions": find_cautions(levels_of(segment).values()),
        "holding": holding_for(segment),
    }
    status = 409 if conflict else 400 if form.errors else 200
    return render(request, "policies/policies.html", context, status=status)


def _format_settings(values: dict[str, Any], names: Container[str]) -> list[str]:
    return [
        f"{setting.label}: {format_setting(name, values.get(name))}"
        for name, setting in SETTINGS.items()
        if name in names
    ]
