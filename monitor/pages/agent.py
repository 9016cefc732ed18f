"""The Calibration tab of an agent or one of its classes: the finding, the charts, then the numbers."""

from collections.abc import Mapping
from typing import Any

from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils import timezone
from django.views.decorators.http import require_safe

from monitor.charts.histogram import confidence_histogram
from monitor.charts.reliability import compared_curves, reliability_diagram
from monitor.charts.trend import clear_trend, gap_over_time
from monitor.claims import freshness
from monitor.claims.reports import ReportOptions, get_report
from monitor.claims.versions import version_starts
from monitor.core.links import bin_link
from monitor.decisions.advice import Standing, standing_of
from monitor.decisions.earned import earned_table
from monitor.decisions.evidence import evidence_for
from monitor.decisions.recent import tone_of
from monitor.decisions.standing import Row, add_figures
from monitor.models.ledger import Segment
from monitor.models.snapshots import Snapshot
from monitor.models.visibility import visible
from monitor.pages.examples import outcome_command
from monitor.pages.filters import filters_or_problem
from monitor.pages.frame import agent_frame
from monitor.reporting.shape import Report

CLASSES_PER_PAGE = 25
# More curves than this on one diagram cannot be told apart.
MAX_CLASS_CURVES = 6
MAX_ALERTS = 4
ACTION_LABELS = {
    "answer": "Answered",
    "escalate": "Escalated",
    "abstain": "Abstained",
    "not_recorded": "Not recorded",
}
BIN_CHOICES = {
    "standard": "Standard",
    "5": "5 of equal width",
    "10": "10 of equal width",
    "20": "20 of equal width",
    "q5": "5 of equal count",
    "q10": "10 of equal count",
}


@require_safe
def agent(request: HttpRequest) -> HttpResponse:
    frame = agent_frame(request)
    segment = frame.segment
    filters, problem = filters_or_problem(ReportOptions, request.GET)
    # The page polls, so it waits for the first snapshot and does not compute the same report beside it.
    is_waiting = filters.is_default and not visible(Snapshot.objects).filter(segment=segment).exists()
    if is_waiting:
        freshness.want_report(segment)
    found = None if is_waiting else get_report(segment, filters)
    report = found.report if found else None
    standing = standing_of(segment, report, timezone.now(), filtered=bool(filters.parameters))
    context = {
        "frame": frame,
        "filters": filters,
        # An address may ask for any list of edges.
        "bin_choices": {**BIN_CHOICES, filters.bins: BIN_CHOICES.get(filters.bins, filters.bins)}.items(),
        "filter_problem": problem,
        "computed_at": found and found.computed_at,
        "report": report,
        "standing": standing,
        "alerts": standing.alerts[:MAX_ALERTS],
        "more_alerts": len(standing.alerts[MAX_ALERTS:]),
        **(_classes_context(request, standing.classes) if standing.classes else {}),
        **(_report_context(request, segment, report, filters, standing) if report else {}),
    }
    return render(request, "agent/agent.html", context, status=400 if problem else 200)


def _classes_context(request: HttpRequest, rows: list[Row]) -> dict[str, Any]:
    page = Paginator(rows, CLASSES_PER_PAGE).get_page(request.GET.get("page"))
    add_figures(list(page))
    scored = [row for row in page if row.resolved and row.figures]
    # In the order of their names, so that a class keeps its colour when its rank changes.
    curves = sorted((row.class_name or "", row.figures["bins"]) for row in scored[:MAX_CLASS_CURVES])
    return {
        "classes": page,
        "class_curves": compared_curves(curves) if len(curves) > 1 else None,
        "curves_left_out": len(scored) > MAX_CLASS_CURVES,
    }


def _report_context(
    request: HttpRequest, segment: Segment, report: Report, filters: ReportOptions, standing: Standing
) -> dict[str, Any]:
    tone = tone_of(report["ordering"]["verdict"], report["level"]["verdict"], report.get("selective", False))
    counts: Mapping[str, Any] = report["counts"]
    taken: Mapping[str, Any] = report.get("actions", {})
    common = {
        "tone": tone,
        "actions": [
            (ACTION_LABELS[name], n, n / counts["claims"]) for name in ACTION_LABELS if (n := taken.get(name))
        ],
        "cases": counts["claims"] - counts.get("repeats", 0),
    }
    if not counts["resolved"]:
        return {**common, "outcome_command": outcome_command(request, segment)}
    evidence = (
        None
        if filters.parameters
        else evidence_for(segment.agent.name, segment.class_name, timezone.now(), segment.agent_version)
    )
    starts = version_starts(segment)
    return {
        **common,
        "diagram": reliability_diagram(report, bin_link(segment, report["bins"], **filters.parameters)),
        "trend": gap_over_time(report, standing.drift_onset, starts)
        if len(report["trend"]["periods"]) > 1
        else None,
        "trend_line": clear_trend(report),
        "histogram": confidence_histogram(report),
        "earned": earned_table(evidence),
    }
