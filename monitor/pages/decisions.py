"""The Decisions tab: an agent's error budget, gate and earned confidence, and their history."""

import json
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from django import forms
from django.core.paginator import Paginator
from django.db.models import QuerySet, Value
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils import timezone
from django.views.decorators.http import require_safe

from monitor.charts.risk import risk_against_coverage
from monitor.claims.policies import MAX_BUDGET, MIN_BUDGET
from monitor.claims.policy_history import changes_affecting
from monitor.claims.query import ClaimFilter
from monitor.decisions.budget import Budget, evaluate_budget
from monitor.decisions.certifications import curve_of
from monitor.decisions.coverage import Coverage, coverage_sentence
from monitor.decisions.earned import earned_table
from monitor.decisions.evidence import Evidence, read_evidence
from monitor.decisions.gate import Gate, current_gate
from monitor.decisions.permits import autonomy_of, describe_permissions
from monitor.models.decisions import Certification, DecisionEvent
from monitor.models.ledger import Segment
from monitor.models.visibility import visible
from monitor.pages.examples import load_command
from monitor.pages.filters import filters_or_problem
from monitor.pages.frame import agent_frame
from monitor.reporting import phrases
from monitor.stats.threshold import Cut

CLASSES_PER_PAGE = 25
HISTORY_PER_PAGE = 10
# The slider's usual end; it reaches further for a looser budget.
SLIDER_MAX = 0.5


class BudgetForm(forms.Form):
    max_error = forms.FloatField(required=False, min_value=MIN_BUDGET, max_value=MAX_BUDGET)


@dataclass(frozen=True)
class ClassRow:
    segment: Segment
    budget: Budget
    gate: Gate
    coverage_low: bool


@dataclass(frozen=True)
class CertificationRow:
    certification: Certification
    outcomes: int
    cut: Cut | None


@require_safe
def decisions(request: HttpRequest) -> HttpResponse:
    frame, now = agent_frame(request), timezone.now()
    segment, form = frame.segment, BudgetForm(request.GET)
    filters, problem = filters_or_problem(ClaimFilter, request.GET)
    asked = form.cleaned_data["max_error"] if form.is_valid() else None
    classes = Paginator(frame.classes if segment.is_whole else [segment], CLASSES_PER_PAGE)
    shown = classes.get_page(request.GET.get("page"))
    names = [segment.class_name, *(one.class_name for one in shown)]
    found = read_evidence(segment.agent.name, names, now, segment.agent_version)
    own = found[segment.class_name]
    # An agent with one class is shown as that class, whose threshold, gate and policy are those that apply.
    only_class = found[shown[0].class_name] if classes.count == 1 else None
    policy = (only_class or own).policy
    max_error = policy.budget(asked)
    context = {
        "frame": frame,
        "filters": filters,
        "filter_problem": problem,
        "evidence": own,
        "bad_budget": bool(form.errors),
        "asked": asked,
        "max_error": max_error,
        "loosest": policy.max_error_ceiling or max(max_error, SLIDER_MAX),
        "policy": policy,
        "seen_budget": json.dumps({"max_error": policy.budget()}),
        "gate": current_gate(only_class or own, now, reread=False),
        # A request that names no class asks this gate, which may follow a looser policy than the class's.
        "agent_gate": current_gate(own, now, reread=False) if only_class and segment.is_whole else None,
        "policy_segment": (only_class or own).segment,
        "earned": earned_table(only_class or own),
        # Its versions answer by their own records, whatever the pool's allows.
        "in_versions": autonomy_of(segment, now) if segment.has_versions and not asked else None,
        "load_command": load_command(segment) if segment.pooled_id else "",
        **_history(request, segment, filters),
    }
    if only_class:
        context |= _one_class(request, only_class, asked, filters)
    else:
        rows = [_class_row(found[one.class_name], asked, now) for one in shown]
        context |= {"classes": shown, "rows": rows, "reasons": {row.budget.reason for row in rows}}
    budgets = [context["budget"]] if only_class else [row.budget for row in context["rows"]]
    cuts = [one.certified or one.inherited for one in budgets]
    context["answering"] = [] if own.archived or own.outage else list(filter(None, cuts))
    context["finding"] = _finding(context)
    return render(request, "decisions/decisions.html", context, status=400 if form.errors or problem else 200)


def _finding(context: dict[str, Any]) -> str:
    """Say what the agent may do alone, at the budget that is being tried if there is one."""
    if context["in_versions"]:
        return str(context["in_versions"].sentence)
    answering, budget = context["answering"], phrases.exact_percent(context["max_error"])
    if not answering:
        terms = None
    elif "budget" in context:
        terms = f"at {phrases.confidence(answering[0].threshold)} or more"
    else:
        these = "these " if context["classes"].has_other_pages() else ""
        terms = f"in {len(answering)} of {these}{len(context['rows'])} classes"
    subject = f"At a budget of {budget}, it" if context["asked"] else "It"
    return describe_permissions(terms, "" if context["gate"].eligible else None, subject)


def _one_class(
    request: HttpRequest, evidence: Evidence, asked: float | None, period: ClaimFilter
) -> dict[str, Any]:
    budget, state, floor = evaluate_budget(evidence, asked), evidence.state, evidence.policy.min_coverage
    made = evidence.segment.certifications.filter(period.during("certified_at"))
    history = Paginator(made.order_by("-pk"), HISTORY_PER_PAGE)
    certifications = history.get_page(request.GET.get("certifications"))
    recent = Coverage(state.recent_cases, state.recent_covered) if state else Coverage()
    is_low = bool(state and state.coverage_low)
    return {
        "class_evidence": evidence,
        "budget": budget,
        "reasons": {budget.reason},
        "risk": budget.curve.outcomes
        and risk_against_coverage(budget.curve, budget.max_error, budget.certified),
        "coverage": coverage_sentence(recent, floor) if recent.cases or is_low else "",
        "coverage_low": is_low,
        "certifications": certifications,
        "certification_rows": [_certification_row(each) for each in certifications],
    }


def _class_row(evidence: Evidence, asked: float | None, now: datetime) -> ClassRow:
    budget, gate = evaluate_budget(evidence, asked), current_gate(evidence, now, reread=False)
    return ClassRow(evidence.segment, budget, gate, bool(evidence.state and evidence.state.coverage_low))


def _certification_row(certification: Certification) -> CertificationRow:
    curve = curve_of(certification)
    cut = next((cut for cut in curve.cuts if cut.threshold == certification.threshold), None)
    return CertificationRow(certification, curve.outcomes, cut)


def _history(request: HttpRequest, segment: Segment, period: ClaimFilter) -> dict[str, Any]:
    """Return a page of the decision events and policy changes that concern a segment, newest first."""
    events = (
        visible(DecisionEvent.objects)
        .filter(segment__agent=segment.agent, segment__agent_version=segment.agent_version)
        .select_related("segment")
    )
    events = events if segment.is_whole else events.filter(segment=segment)
    sources: list[QuerySet[Any]] = [events, changes_affecting(segment)]
    first, second = (
        rows.filter(period.during("at")).annotate(source=Value(source)).values_list("at", "source", "id")
        for source, rows in enumerate(sources)
    )
    keys = first.union(second, all=True).order_by("-at", "source", "-id")
    page = Paginator(keys, HISTORY_PER_PAGE).get_page(request.GET.get("changes"))
    found = [rows.in_bulk([pk for _, source, pk in page if source == at]) for at, rows in enumerate(sources)]
    return {"history": page, "events": [found[source][pk] for _, source, pk in page if pk in found[source]]}
