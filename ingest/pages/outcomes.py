"""The claim page and the queue of pending claims. A member can set or correct an outcome on both."""

from operator import attrgetter
from typing import Any

from django.contrib import messages
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render
from django.utils import timezone
from django.views.decorators.http import require_http_methods, require_safe

from ingest import manual_outcomes
from ingest.pages.outcome_form import OutcomeForm
from monitor.claims.query import claims_of
from monitor.claims.tags import format_tag
from monitor.core.errors import BadInput
from monitor.core.links import agent_url, segment_url
from monitor.core.values import as_text
from monitor.models.access import Role
from monitor.models.ledger import Claim, Segment, Status
from monitor.pages.frame import frame_for, requested_segment
from monitor.pages.permissions import requires
from monitor.stats.answers import agree

CLAIMS = Claim.objects.select_related("agent", "segment__agent")


@require_http_methods(["GET", "HEAD", "POST"])
def claim_page(request: HttpRequest, pk: int) -> HttpResponseBase:
    claim = get_object_or_404(CLAIMS, pk=pk)
    return _save(request, claim) if request.method == "POST" else _show(request, claim)


@requires(Role.MEMBER)
def _save(request: HttpRequest, claim: Claim) -> HttpResponse:
    """Save an outcome. The queue posts here too, with `from=queue` and its agent and class in the URL."""
    form = OutcomeForm(claim, 0, request.POST)
    if not form.is_valid():
        return _show(request, claim, refused=True)
    try:
        changed = manual_outcomes.record(claim, form.outcome(), request.user, timezone.now())
    except BadInput as error:
        return _show(request, CLAIMS.get(pk=claim.pk), refused=True, problem=str(error))
    if request.GET.get("from") == "queue":
        return redirect(_queue_url(request, after=claim.pk))
    if changed:
        messages.success(request, "Saved. The figures will update in a moment.")
    elif form.cleaned_data["reason"]:
        messages.success(request, "It already had that outcome. Your reason was added to its history.")
    else:
        messages.success(request, "Nothing changed: it already had that outcome.")
    return redirect("claim", claim.pk)


def _show(request: HttpRequest, claim: Claim, refused: bool = False, problem: str = "") -> HttpResponse:
    context = {"frame": frame_for(claim.segment, "claims"), "problem": problem, **_claim_context(claim)}
    if refused:
        # Keep what was typed. The page now shows the latest history, so saving again is allowed.
        typed = request.POST.copy()
        typed["seen"] = str(len(context["history"]))
        context["form"] = OutcomeForm(claim, 0, typed)
    return render(request, "claims/claim.html", context, status=400 if refused else 200)


def _claim_context(claim: Claim) -> dict[str, Any]:
    entries = list(manual_outcomes.history(claim))

    def is_truth(answer: str) -> bool:
        return claim.truth is not None and agree([answer, claim.truth])

    return {
        "claim": claim,
        "has_link": claim.url.lower().startswith(("http://", "https://")),
        "tags": [_tag_link(claim, key, as_text(value)) for key, value in sorted((claim.tags or {}).items())],
        "views": [(name, answer, is_truth(answer)) for name, answer in (claim.views or {}).items()],
        "views_agree": agree((claim.views or {}).values()),
        "candidates": [(answer, is_truth(answer)) for answer in claim.candidates or []],
        "signals": sorted((claim.signals or {}).items()),
        "parts": sorted((claim.parts or {}).items()),
        "history": entries,
        "timeline": sorted(
            [*manual_outcomes.notes(claim), *entries], key=attrgetter("received_at"), reverse=True
        ),
        "effective": manual_outcomes.effective_outcome(entries),
        "form": OutcomeForm(claim, len(entries)),
    }


def _tag_link(claim: Claim, key: str, value: str) -> tuple[str, str]:
    return f"{key}: {value}", segment_url("claims", claim.segment, tag=format_tag(key, value))


@requires(Role.MEMBER)
@require_safe
def queue(request: HttpRequest) -> HttpResponse:
    """Show the next pending claim, in order of arrival. Sorting by confidence would bias the curve."""
    segment = requested_segment(request)
    pending, after = _pending_claims(segment), request.GET.get("after", "")
    last = CLAIMS.filter(pk=int(after)).first() if after.isdecimal() and len(after) < 19 else None
    remaining = pending.filter(pk__gt=last.pk) if last else pending
    claim = CLAIMS.filter(pk=remaining.order_by("pk").values_list("pk", flat=True).first() or 0).first()
    context = {
        "segment": segment,
        "agents": _pending_claims(None)
        .order_by("segment__agent__name")
        .values_list("segment__agent__name", flat=True)
        .distinct(),
        "pending": pending.count(),
        "last": last,
        "start_url": _queue_url(request),
    }
    if claim:
        context |= _claim_context(claim) | {"skip_url": _queue_url(request, after=claim.pk)}
    return render(request, "claims/queue.html", context)


def _pending_claims(segment: Segment | None) -> QuerySet[Claim]:
    if segment:
        return claims_of(segment).filter(status=Status.PENDING)
    active = Segment.objects.classes().filter(agent__archived_at=None)
    return Claim.objects.filter(segment__in=active, status=Status.PENDING)


def _queue_url(request: HttpRequest, after: int | None = None) -> str:
    return agent_url("queue", request.GET.get("agent"), request.GET.get("class"), after=after)
