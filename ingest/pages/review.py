"""The queue of a class that draws a sample: one drawn claim at a time, with nothing that could sway it."""

from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils import timezone

from ingest import manual_outcomes
from ingest.pages.outcome_form import form_context
from monitor.claims import handouts, sample
from monitor.core.links import agent_url
from monitor.models.access import User
from monitor.models.ledger import Claim, Segment
from monitor.models.visibility import visible
from monitor.pages.frame import requested_segment


def visible_claims() -> QuerySet[Claim]:
    return visible(Claim.objects).select_related("agent", "segment__agent")


def review_page(
    request: HttpRequest, classes: list[Segment], refused: Claim | None = None, problem: str = ""
) -> HttpResponse:
    """Show the person's next claim, or the one that they are changing. A `refused` one shows again."""
    assert isinstance(request.user, User)
    now, segment, ids = timezone.now(), requested_segment(request), [one.pk for one in classes]
    claim = refused or _own_claim(request, "change")
    claim = claim or visible_claims().filter(pk=handouts.take_next(ids, request.user, now) or 0).first()
    everywhere = sample.sampled_classes(None, now) if segment else classes
    last = _own_claim(request, "after")
    context: dict[str, object] = {
        "segment": segment,
        "agents": sorted({one.agent.name for one in everywhere}),
        "progress": sample.progress(ids, now),
        "backlog": sample.backlog(ids, now),
        "unsampled_url": queue_url(request, show="pending"),
        "lease_minutes": handouts.LEASE.seconds // 60,
        "last": last,
        "last_review": last and manual_outcomes.review_of(last),
        "change_url": last and queue_url(request, change=last.pk),
    }
    if claim:
        context |= form_context(claim, request.user, request.POST if refused else None) | {
            "claim": {"pk": claim.pk, "segment": claim.segment},
            "shown": sample.BlindClaim.of(claim),
            "has_link": is_web_link(claim.url),
            "problem": problem,
        }
    return render(request, "claims/review.html", context, status=400 if refused else 200)


def _own_claim(request: HttpRequest, parameter: str) -> Claim | None:
    """Return the claim that a parameter names if the queue gave it to this person, who may pick no other."""
    assert isinstance(request.user, User)
    claim = claim_named_by(request, parameter)
    return claim if claim and handouts.was_handed(claim, request.user) else None


def claim_named_by(request: HttpRequest, parameter: str) -> Claim | None:
    pk = request.GET.get(parameter, "")
    return visible_claims().filter(pk=int(pk)).first() if pk.isdecimal() and len(pk) < 19 else None


def queue_url(request: HttpRequest, **extra: object) -> str:
    """Return the queue's address, with the filters of this request."""
    kept = {"show": request.GET.get("show") or None, "version": request.GET.get("version")}
    return agent_url("queue", request.GET.get("agent"), request.GET.get("class"), **kept | extra)


def is_web_link(url: str) -> bool:
    return url.lower().startswith(("http://", "https://"))
