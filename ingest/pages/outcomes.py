"""The claim page and the queue of pending claims. A member can set or correct an outcome on both."""

from operator import attrgetter
from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render
from django.utils import timezone
from django.views.decorators.http import require_http_methods, require_safe

from ingest import manual_outcomes
from ingest.pages.outcome_form import OutcomeForm, form_context
from ingest.pages.review import claim_named_by, is_web_link, queue_url, review_page, visible_claims
from monitor.claims import sample
from monitor.claims.segments import version_or_pooled
from monitor.claims.slow_reads import slow_read
from monitor.claims.tags import format_tag
from monitor.core.errors import BadInput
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
    if not form.is_valid():
        return _show_again(request, claim)
    now, stays = timezone.now(), form.cleaned_data["result"] == "undo" or form.is_only_a_reason
    try:
        if form.cleaned_data["result"] == "undo":
            manual_outcomes.undo(claim, form.cleaned_data["seen"], request.user, now)
            said = "Your outcome was taken back."
        elif form.is_only_a_reason:
            manual_outcomes.save_reason(claim, form.cleaned_data["reason"], request.user, now)
            said = "No result was saved. Any reason is in its history."
        else:
            changed = manual_outcomes.record(claim, form.outcome(), request.user, now)
            said = _describe_saving(claim, form, changed)
            if changed and form.current and form.current.pk > form.cleaned_data["seen"]:
                messages.warning(
                    request, f"That replaced the result that you gave {claim.external_id} before."
                )
    except BadInput as error:
        return _show_again(request, visible_claims().get(pk=claim.pk), str(error))
    if _is_from_queue(request):
        return redirect(queue_url(request, **{"change" if stays else "after": claim.pk}))
    messages.success(request, said)
    return redirect(request.get_full_path())


def _is_from_queue(request: HttpRequest) -> bool:
    return request.GET.get("from") == "queue"


def _describe_saving(claim: Claim, form: OutcomeForm, changed: bool) -> str:
    if changed and visible_claims().get(pk=claim.pk).status in (Status.VOLUNTEERED, Status.REPEAT):
        return "Saved in its history. It changes no figure."
    if changed:
        return "Saved. The figures will update in a moment."
    if form.cleaned_data["reason"] not in ("", form.current and form.current.reason) and claim.erased is None:
        return "It already had that outcome. Your reason was added to its history."
    return "Nothing changed: it already had that outcome."


def _show_again(request: HttpRequest, claim: Claim, problem: str = "") -> HttpResponse:
    """Return to a form that was refused. The queue's stays in the queue, which hides the confidence."""
    if not _is_from_queue(request):
        return _show(request, claim, refused=True, problem=problem)
    segment = requested_segment(request, versioned=True)
    if claim.sample_rank is None:
        return _pending_page(request, segment, "", claim, problem)
    return review_page(request, sample.sampled_classes(segment, timezone.now()), claim, problem)


def _show(request: HttpRequest, claim: Claim, refused: bool = False, problem: str = "") -> HttpResponse:
    # The list that the reader came from may cover more than the claim's own class and version.
    came_from = (
        requested_segment(request, versioned=True) if request.GET.get("agent") == claim.agent.name else None
    )
    context = {
        "frame": frame_for(
            came_from or version_or_pooled(claim.segment, claim.version), "claims", request.GET
        ),
        "problem": problem,
    }
    context |= _claim_context(request, claim, refused)
    return render(request, "claims/claim.html", context, status=400 if refused else 200)


def _claim_context(request: HttpRequest, claim: Claim, refused: bool = False) -> dict[str, Any]:
    assert isinstance(request.user, User)
    form = form_context(claim, request.user, request.POST if refused else None)
    entries = list(manual_outcomes.history(claim))

    def is_truth(answer: str) -> bool:
        return claim.truth is not None and agree([answer, claim.truth])

    record = version_or_pooled(claim.segment, claim.version)
    return {
        "claim": claim,
        "record": record,
        "has_link": is_web_link(claim.url),
        "trace": claim.agent.trace_links.filter(external_id=claim.external_id).exclude(span="").first(),
        "tags": [
            (key, as_text(value), format_tag(key, as_text(value)))
            for key, value in sorted((claim.tags or {}).items())
        ],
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
        **form,
    }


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


def _pending_page(
    request: HttpRequest,
    segment: Segment | None,
    sample_url: str,
    refused: Claim | None = None,
    problem: str = "",
) -> HttpResponse:
    """Show the next pending claim, in order of arrival. Sorting by confidence would bias the curve."""
    pending, last = manual_outcomes.unsampled_pending(segment), claim_named_by(request, "after")
    remaining = pending.filter(pk__gt=last.pk) if last else pending
    claim = refused or claim_named_by(request, "change")
    if claim is None or claim.sample_rank is not None:
        following = remaining.order_by("pk").values_list("pk", flat=True).first()
        claim = visible_claims().filter(pk=following or 0).first()
    context = {
        "segment": segment,
        "agents": manual_outcomes.agents_with_unsampled_pending(),
        "pending": pending.count(),
        "last": last,
        "change_url": last and queue_url(request, change=last.pk),
        "problem": problem,
        "start_url": queue_url(request),
        "sample_url": sample_url,
    }
    if claim:
        claim.truth = claim.parts = None  # a complaint's, which would sway the check
        context |= _claim_context(request, claim, refused is not None)
        context["skip_url"] = queue_url(request, after=claim.pk)
    return render(request, "claims/queue.html", context, status=400 if refused else 200)
