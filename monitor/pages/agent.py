"""An agent's calibration, as a whole or in one class: the finding, the charts, then the numbers."""

from typing import Any

from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils import timezone
from django.views.decorators.http import require_safe

from monitor.alerts.queries import Standing, open_alerts, standing
from monitor.charts.histogram import confidence_histogram
from monitor.charts.reliability import compared_curves, reliability_diagram
from monitor.charts.trend import clear_trend, gap_over_time
from monitor.claims.query import class_ids
from monitor.claims.reports import compute_report, large_read
from monitor.core.errors import BadInput
from monitor.core.links import bin_link
from monitor.decisions.earned import EarnedTable, earned_table
from monitor.decisions.evidence import evidence_for
from monitor.models.alerts import Kind
from monitor.models.ledger import Segment
from monitor.models.snapshots import Snapshot
from monitor.pages.examples import outcome_command
from monitor.pages.filters import Filters, read_filters
from monitor.pages.frame import agent_frame
from monitor.pages.standings import Row, add_figures, read_rows, tone_of
from monitor.reporting.shape import Report

CLASSES_PER_PAGE = 25
# More curves than this on one diagram cannot be told apart.
COMPARED_CLASSES = 6
LISTED_ALERTS = 4


@require_safe
def agent(request: HttpRequest) -> HttpResponse:
    frame = agent_frame(request)
    segment = frame.segment
    try:
        filters, problem = read_filters(request.GET), ""
    except BadInput as error:
        filters, problem = Filters(), str(error)
    snapshot = Snapshot.objects.filter(segment=segment).first()
    report = _filtered(segment, filters) if filters.active else snapshot and snapshot.report
    context = {
        "frame": frame,
        "filters": filters,
        "problem": problem,
        "snapshot": snapshot,
        "report": report,
        **_standing(request, segment, frame.classes),
        **(_findings(request, segment, report, filters) if report else {}),
    }
    return render(request, "agent/agent.html", context, status=400 if problem else 200)


def _filtered(segment: Segment, filters: Filters) -> Report:
    with large_read(segment):
        return compute_report(segment, filters.claims, filters.bins)


def _standing(request: HttpRequest, segment: Segment, classes: list[Segment]) -> dict[str, Any]:
    """The segment's own row and, for an agent as a whole, its classes side by side."""
    segments = Segment.objects.filter(agent=segment.agent)
    rows = read_rows(segments, open_alerts(list(segments.values_list("pk", flat=True))), timezone.now())
    own = next(row for row in rows if row.id == segment.pk)
    # A class is also touched by what is open on its agent as a whole, such as a silence.
    concerned = [row for row in rows if segment.is_whole or row is own or row.class_name is None]
    alerts = sorted(
        ((row, alert) for row in concerned for alert in row.alerts), key=lambda pair: -pair[1].rank
    )
    context = {
        "row": own,
        "failing": [row for row in rows if row.failure and (segment.is_whole or row is own)],
        "alerts": alerts[:LISTED_ALERTS],
        "more_alerts": len(alerts[LISTED_ALERTS:]),
    }
    if segment.is_whole and len(classes) > 1:
        return {**context, **_side_by_side(request, [row for row in rows if row is not own])}
    # An alert on the pooled classes says nothing about the verdict of this one.
    alerted = alerts[0][0] if alerts and (segment.is_whole or alerts[0][0] is own) else None
    return {**context, "verdict_agrees": alerted is not None and alerted.alert_repeats_verdict}


def _side_by_side(request: HttpRequest, rows: list[Row]) -> dict[str, Any]:
    page = Paginator(rows, CLASSES_PER_PAGE).get_page(request.GET.get("page"))
    add_figures(list(page))
    scored = [row for row in page if row.resolved and row.figures]
    # In the order of their names, so that a class keeps its colour when its rank changes.
    curves = sorted((row.class_name or "", row.figures["bins"]) for row in scored[:COMPARED_CLASSES])
    return {
        "classes": page,
        "class_curves": compared_curves(curves) if len(curves) > 1 else None,
        "curves_left_out": len(scored) > COMPARED_CLASSES,
    }


def _findings(request: HttpRequest, segment: Segment, report: Report, filters: Filters) -> dict[str, Any]:
    tone = tone_of(report["ordering"]["verdict"], report["level"]["verdict"])
    if not report["counts"]["resolved"]:
        return {"tone": tone, "outcome_command": outcome_command(request, segment)}
    alerted = None if filters.narrows_claims else _class_standing(segment)
    onset = alerted.drift_onset if alerted else None
    return {
        "tone": tone,
        "drifting": onset if alerted and alerted.warned(Kind.DRIFT) else None,
        "diagram": reliability_diagram(report, bin_link(segment, **filters.claim_query)),
        "trend": gap_over_time(report, onset) if len(report["trend"]["periods"]) > 1 else None,
        "trend_line": clear_trend(report),
        "histogram": confidence_histogram(report),
        "earned": None if filters.narrows_claims else _earned(segment),
    }


def _earned(segment: Segment) -> EarnedTable | None:
    return earned_table(evidence_for(segment.agent.name, segment.class_name, timezone.now()))


def _class_standing(segment: Segment) -> Standing | None:
    """An agent with one class has that class's drift."""
    classes = Segment.objects.filter(pk__in=class_ids(segment))[:2]
    return standing(classes[0]) if len(classes) == 1 else None
