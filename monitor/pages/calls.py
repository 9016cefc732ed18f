"""An agent's calls, one call's transcript, and the queue of flagged values."""

from django.contrib import messages
from django.core.paginator import Paginator
from django.db.models import Q
from django.http import HttpRequest, HttpResponse, HttpResponseBadRequest
from django.shortcuts import get_object_or_404, redirect, render
from django.utils import timezone
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.http import require_POST, require_safe

from monitor.calls import marking
from monitor.calls.rates import FaultRates, fault_rates, reviews
from monitor.calls.review import AlreadyReviewed, flags_of, review, reviewed_calls
from monitor.charts.calls import faults_over_time
from monitor.charts.figure import Figure
from monitor.claims.query import ClaimFilter
from monitor.claims.slow_reads import slow_read
from monitor.core.links import agent_url
from monitor.models.access import Role
from monitor.models.calls import CALL_CLASS, Call, Finding, Flag
from monitor.models.ledger import Agent, Claim
from monitor.models.visibility import visible, visible_segments
from monitor.pages.examples import call_command
from monitor.pages.filters import filters_or_problem
from monitor.pages.frame import agent_frame, frame_for
from monitor.pages.permissions import requires
from monitor.wording import card
from monitor.wording.audit import Reason, Verdict

CALLS_PER_PAGE = 25
FLAGS_PER_PAGE = 20
LISTS = {
    "": ("All", Q()),
    "over-assertion": ("With an over-assertion", Q(uncleared__gt=0)),
    "over-hedge": ("With an over-hedge", Q(over_hedges__gt=0)),
    "unclear": ("Unclear", Q(verdict=Verdict.UNCLEAR)),
}


@require_safe
def calls(request: HttpRequest) -> HttpResponse:
    frame = agent_frame(request)
    agent = frame.segment.agent
    show = request.GET.get("show", "") if request.GET.get("show") in LISTS else ""
    filters, problem = filters_or_problem(ClaimFilter, request.GET)
    listed = (
        reviewed_calls(agent)
        .filter(LISTS[show][1], filters.during("called_at"))
        .defer("goal", "goal_facts", "turns")
        .order_by("-called_at", "-pk")
    )
    with slow_read(agent.calls.all()):
        rates = fault_rates(agent, filters)
    context = {
        "frame": frame,
        "filters": filters,
        "filter_problem": problem,
        "rates": rates,
        "figure": _figure(rates) if rates else None,
        "reviews": reviews(agent),
        "lists": [(name, label) for name, (label, _) in LISTS.items()],
        "show": show,
        "example": call_command(request, agent.name),
        "page": Paginator(listed, CALLS_PER_PAGE).get_page(request.GET.get("page")),
        "note": card.NOTE,
    }
    return render(request, "calls/calls.html", context, status=400 if problem else 200)


def _figure(rates: FaultRates) -> Figure:
    return faults_over_time(
        [period.start for period in rates.periods],
        rates.unit,
        [period.over_asserting for period in rates.periods],
        [period.over_hedging for period in rates.periods],
    )


@require_safe
def one_call(request: HttpRequest, pk: int) -> HttpResponse:
    call = get_object_or_404(reviewed_calls(get_object_or_404(visible(Agent.objects), calls=pk)), pk=pk)
    cleared = set(call.flags.filter(finding=Finding.TRUE).values_list("turn_index", "start"))
    reason = Reason(call.unclear_reason) if call.unclear_reason else None
    claims = visible(Claim.objects).filter(agent=call.agent, external_id=call.external_id)
    context = {
        "frame": frame_for(visible_segments().wholes().get(agent=call.agent), "calls", request.GET),
        "call": call,
        "summary": card.summary(Verdict(call.reviewed_verdict), reason),
        "turns": marking.marked_turns(call.turns, cleared),
        "page": Paginator(call.flags.order_by("pk"), FLAGS_PER_PAGE).get_page(request.GET.get("page")),
        "claim": claims.filter(segment__class_name=CALL_CLASS).select_related("segment").first(),
        "note": card.NOTE,
    }
    return render(request, "calls/call.html", context)


@require_safe
def review_queue(request: HttpRequest) -> HttpResponse:
    segment = agent_frame(request).segment
    flags, done = flags_of(segment.agent), request.GET.get("show") == "reviewed"
    flags = (
        flags.exclude(finding="").order_by("-reviewed_at", "pk")
        if done
        else flags.filter(finding="").order_by("pk")
    )
    page = Paginator(flags, FLAGS_PER_PAGE).get_page(request.GET.get("page"))
    turns = dict(
        visible(Call.objects).filter(pk__in={flag.call_id for flag in page}).values_list("pk", "turns")
    )
    context = {
        "frame": frame_for(segment, "calls", request.GET),
        "reviews": reviews(segment.agent),
        "done": done,
        "page": page,
        "cards": [
            (flag, marking.preceding_remark(turns.get(flag.call_id, []), flag.turn_index)) for flag in page
        ],
        "note": card.NOTE,
    }
    return render(request, "calls/review.html", context)


@require_POST
@requires(Role.MEMBER)
def review_flag(request: HttpRequest, pk: int) -> HttpResponse:
    flag = get_object_or_404(visible(Flag.objects).select_related("call__agent").defer("call__turns"), pk=pk)
    choice = request.POST.get("finding")
    if choice not in ("waiting", *Finding.values):
        return HttpResponseBadRequest("The finding must be true, invented or waiting.")
    finding = None if choice == "waiting" else Finding(choice)
    try:
        review(flag, finding, request.user, timezone.now(), request.POST.get("seen", ""))
    except AlreadyReviewed as error:
        messages.error(request, str(error))
        return redirect("call", flag.call_id)
    messages.success(request, f"“{flag.value}” is {f'marked {finding}' if finding else 'back in the queue'}.")
    back = request.POST.get("next", "")
    is_local = back.startswith("/") and url_has_allowed_host_and_scheme(back, allowed_hosts=None)
    return redirect(back if is_local else agent_url("call-review", flag.call.agent.name))
