"""The claim page and the queue of pending claims. A member can set or correct an outcome on both."""

from operator import attrgetter
from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render
from django.utils import timezone
from django.views.decorators.http import require_http_methods, require_safe

from ingest import manual_outcomes
from ingest.pages.outcome_form import OutcomeForm
from ingest.pages.review import claim_named_by, is_web_link, queue_url, review_page, visible_claims
from monitor.claims import handouts, sample
from monitor.claims.segments import version_or_pooled
from monitor.claims.slow_reads import slow_read
from monitor.claims.tags import format_tag
from monitor.core.errors import BadInput
from monitor.core.links import segment_url
from monitor.core.values import as_text
from monitor.models.access import Role, User
from monitor.models.ledger import Claim, Segment, Status
from monitor.pages.frame import frame_for, requested_segment
from monitor.pages.permissions import requires
from monitor.stats.answers import agree


@require_http_methods(["GET", "HEAD", "POST"])
def claim_page(request: HttpRequest, pk: int) -> HttpResponseBase:
    claim = get_object_or_404(visible_claims(), pk=pk)
    return _save(request, claim) if request.method == "POST" else _show(request, claim)


@requires(Role.MEMBER)
def _save(request: HttpRequest, claim: Claim) -> HttpResponse:
    """Save an outcome. The queue posts here too, with `from=queue` and its agent and class in the URL."""
    assert isinstance(request.user, User)
    form = OutcomeForm(manual_outcomes.outcome_to_replace(claim, request.user), 0, request.POST)
    in_queue = request.GET.get("from") == "queue"
    if not form.is_valid():
        if in_queue and handouts.was_handed(claim, request.user):  # its own page shows the confidence
            classes = sample.sampled_classes(requested_segment(request), timezone.now())
            return review_page(request, classes, claim, request.POST)
        return _show(request, claim, refused=True)
    try:
        changed = manual_outcomes.record(claim, form.outcome(), request.user, timezone.now())
    except BadInput as error:
        return _show(request, visible_claims().get(pk=claim.pk), refused=True, problem=str(error))
    if in_queue:
        return redirect(queue_url(request, after=claim.pk))
    if changed and visible_claims().get(pk=claim.pk).status in (Status.VOLUNTEERED, Status.REPEAT):
        messages.success(request, "Saved in its history. It changes no figure.")
    elif changed:
        messages.success(request, "Saved. The figures will update in a moment.")
    elif form.cleaned_data["reason"] and claim.erased is None:
        messages.success(request, "It already had that outcome. Your reason was added to its history.")
    else:
        messages.success(request, "Nothing changed: it already had that outcome.")
    return redirect("claim", claim.pk)


def _show(request: HttpRequest, claim: Claim, refused: bool = False, problem: str = "") -> HttpResponse:
    context = {
        "frame": frame_for(version_or_pooled(claim.segment, claim.version), "claims"),
        "problem": problem,
    }
    context |= _claim_context(request, claim, refused)
    return render(request, "claims/claim.html", context, status=400 if refused else 200)


def _claim_context(request: HttpRequest, claim: Claim, refused: bool = False) -> dict[str, Any]:
    assert isinstance(request.user, User)
    # Counted first, so that it never includes an outcome that the page lacks.
    seen, entries = manual_outcomes.count_seen(claim), list(manual_outcomes.history(claim))
    # Keep what was typed. The page now shows the latest history, so saving again is allowed.
    typed = request.POST.copy()
    typed["seen"] = str(seen)
    current = manual_outcomes.outcome_to_replace(claim, request.user)

    def is_truth(answer: str) -> bool:
        return claim.truth is not None and agree([answer, claim.truth])

    record = version_or_pooled(claim.segment, claim.version)
    return {
        "claim": claim,
        "record": record,
        "has_link": is_web_link(claim.url),
        "trace": claim.agent.trace_links.filter(external_id=claim.external_id).exclude(span="").first(),
        "tags": [_tag_link(record, key, as_text(value)) for key, value in sorted((claim.tags or {}).items())],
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
        "losses": manual_outcomes.explain_losses(entries).items(),
        "is_hand_picked": manual_outcomes.is_hand_picked(claim, request.user),
        "form": OutcomeForm(current, seen, typed if refused else None),
    }


def _tag_link(segment: Segment, key: str, value: str) -> tuple[str, str]:
    return f"{key}: {value}", segment_url("claims", segment, tag=format_tag(key, value))


@requires(Role.MEMBER)
@require_safe
def queue(request: HttpRequest) -> HttpResponse:
    """Open on the review sample if there is one. `show=pending` gives the claims that had no draw."""
    segment = requested_segment(request, versioned=True)
    sampled = sample.sampled_classes(segment, timezone.now())
    if sampled and request.GET.get("show") != "pending":
        return review_page(request, sampled)
    with slow_read(manual_outcomes.unsampled_pending(segment)):
        return _pending_page(request, segment, queue_url(request, show=None) if sampled else "")


def _pending_page(request: HttpRequest, segment: Segment | None, sample_url: str) -> HttpResponse:
    """Show the next pending claim, in order of arrival. Sorting by confidence would bias the curve."""
    pending, last = manual_outcomes.unsampled_pending(segment), claim_named_by(request, "after")
    remaining = pending.filter(pk__gt=last.pk) if last else pending
    claim = (
        visible_claims().filter(pk=remaining.order_by("pk").values_list("pk", flat=True).first() or 0).first()
    )
    context = {
        "segment": segment,
        "agents": manual_outcomes.agents_with_unsampled_pending(),
        "pending": pending.count(),
        "last": last,
        "start_url": queue_url(request),
        "sample_url": sample_url,
    }
    if claim:
        claim.truth = claim.parts = None  # a complaint's, which would sway the check
        context |= _claim_context(request, claim) | {"skip_url": queue_url(request, after=claim.pk)}
    return render(request, "claims/queue.html", context)
