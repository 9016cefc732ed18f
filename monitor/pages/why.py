"""The Why tab: one panel at a time, and only those that the claims have data for."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import render
from django.views.decorators.http import require_safe

from monitor.alerts.queries import concerns
from monitor.breakdowns import coverage
from monitor.breakdowns.answers import by_candidate_rank, by_part
from monitor.breakdowns.class_mix import Mix, split_by_class
from monitor.breakdowns.sample import fields_in_use
from monitor.breakdowns.second_view import MAX_SLICES, MAX_VIEWS, by_agreement
from monitor.breakdowns.selection import Selection, tag_key
from monitor.breakdowns.shape import BreakdownGroup
from monitor.breakdowns.signals import by_signal
from monitor.breakdowns.slices import by_check, by_slice, overall, overconfident_slices, ways_to_slice
from monitor.breakdowns.suspects import rank_suspects
from monitor.charts.breakdowns import mix_slopes, signal_risks
from monitor.charts.figure import Figure
from monitor.charts.reliability import compared_curves
from monitor.claims.query import ClaimFilter
from monitor.claims.reports import ReportOptions, get_report
from monitor.claims.slow_reads import slow_read
from monitor.core import limits
from monitor.core.errors import BadInput
from monitor.core.links import segment_url
from monitor.db.storage import consistent_read
from monitor.decisions.troubles import agents_alerts
from monitor.models.ledger import Segment
from monitor.models.visibility import visible_segments
from monitor.pages.filters import read_filters
from monitor.pages.frame import Link, agent_frame
from monitor.pages.picker import Picker, pick_two
from monitor.reporting.shape import Report

Context = dict[str, Any]
# More curves than this on one diagram cannot be told apart.
MAX_CURVES = 6
LISTED_ALERTS = 4
CHECK_LABELS = {"true": "Passed its check", "false": "Failed its check", "null": "Not checked"}


@require_safe
def why(request: HttpRequest) -> HttpResponse:
    frame = agent_frame(request)
    try:
        context, problem = _panel_context(frame.segment, request.GET), ""
    except BadInput as error:
        context, problem = _panel_context(frame.segment, QueryDict()), str(error)
    context["panels"] = [
        Link(
            one.label, segment_url("why", frame.segment, **frame.filters, show=name), name == context["show"]
        )
        for name, one in context["panels"].items()
    ]
    context |= {"frame": frame, "filter_problem": problem}
    return render(request, f"why/{context['show']}.html", context, status=400 if problem else 200)


def _panel_context(segment: Segment, query: QueryDict) -> dict[str, Any]:
    filters = read_filters(ClaimFilter, query)
    selection = Selection.of(segment, filters)
    with slow_read(segment), consistent_read():
        panels = available_panels(selection)
        # Another class or period may lack the panel that the reader came from.
        show = query.get("show", "") if query.get("show") in panels else next(iter(panels))
        context = panels[show].context(selection, query)
        is_weighted = bool(selection.scales)
    return {"show": show, "panels": panels, "filters": filters, "is_weighted": is_weighted, **context}


@dataclass(frozen=True)
class Panel:
    """One panel of the tab. It is offered when the claims have everything in `needs`."""

    label: str
    needs: set[str]
    context: Callable[[Selection, QueryDict], Context]


def _findings(selection: Selection, query: QueryDict) -> Context:
    report = get_report(selection.segment, ReportOptions(**selection.query.parameters)).report
    leads = rank_suspects(selection)
    segment = selection.segment
    alerts = [
        alert
        for alert in agents_alerts(visible_segments().filter(pk=segment.pooled_pk))
        if concerns(alert, segment) and (segment.is_whole or not alert.segment.is_whole)
    ]
    contrast = report["ordering"]["contrast"]
    mix = split_by_class(selection, contrast) if contrast and len(selection.classes) > 1 else None
    return {
        "report": report,
        "alerts": alerts[:LISTED_ALERTS],
        "leads": leads,
        "ranked": [
            (one, leads.claims.narrowed(one.key, one.group["name"]).scored_url()) for one in leads.ranked
        ],
        "confident_url": leads.claims.scored_url(),
        # Where the limit falls among claims that share a time, no filter can select only those read.
        "links_list_more": leads.read < leads.scored and leads.claims.scored.count() > leads.confident["n"],
        "mix": mix,
        "mix_chart": mix and _mix_chart(mix),
        "bias": coverage.coverage(selection).bias,
        "picker": _bin_picker(selection, report, query),
    }


def _mix_chart(mix: Mix) -> Figure:
    sides = {one.group["name"]: (one.comparison.second, one.comparison.first) for one in mix.classes}
    return mix_slopes((mix.lower, mix.higher), sides)


def _bin_picker(selection: Selection, report: Report, query: QueryDict) -> Picker | None:
    """Compare two bins: by default the two ends of the fall, or else of the curve."""
    occupied = [one for one in report["bins"] if one["n"]]
    contrast = report["ordering"]["contrast"]
    low, high = (contrast["lower"]["low"], contrast["higher"]["high"]) if contrast else (0, 1)
    spanned = [one["label"] for one in occupied if low <= one["low"] < high]
    options = {one["label"]: selection.between(one["low"], one["high"]) for one in occupied}
    return pick_two(query, options, spanned[:1] + spanned[-1:])


def _slices(selection: Selection, query: QueryDict) -> Context:
    slicing = _slice_options(selection, query)
    key = tag_key(slicing["by"])
    found, everything = by_slice(selection, key), overall(selection)
    options = {one["name"]: selection.narrowed(key, one["name"]) for one in found["groups"]}
    return {
        **slicing,
        "found": found,
        "rows": [(one, one["name"], options[one["name"]].scored_url()) for one in found["groups"]],
        "curves": _curves({one["name"]: one for one in found["groups"][:MAX_CURVES]}),
        "everything": everything,
        "blamed": overconfident_slices(found["groups"], everything, len(slicing["ways"])),
        "curves_left_out": len(found["groups"]) > MAX_CURVES,
        # Comparing two slices reads the tags twice more, so for a large agent it waits to be asked.
        "picker": pick_two(query, options, wait=found["scored"] > limits.BREAKDOWN_CLAIMS),
    }


def _slice_options(selection: Selection, query: QueryDict) -> Context:
    """Return the ways to slice these claims, and the one chosen: by default, the one that matters most."""
    ways = {f"tag:{key}" if key else "class": score for key, score in ways_to_slice(selection).items()}
    by = query.get("by") or max(ways, key=ways.__getitem__, default="class")
    return {"by": by, "key": tag_key(by), "ways": {way: tag_key(way) or "class" for way in [*ways, by]}}


def _curves(groups: dict[str, BreakdownGroup]) -> Figure | None:
    curves = [(name, one["bins"]) for name, one in groups.items() if one["n"]]
    return compared_curves(curves) if curves else None


def _views(selection: Selection, query: QueryDict) -> Context:
    slicing = _slice_options(selection, query)
    found = by_agreement(selection, slicing["key"])
    accuracy = found["accuracy"]
    names = accuracy[0]["slices"] if accuracy else {}
    rows = [(name, [view["slices"][name] for view in accuracy]) for name in names]
    listed = {"views": MAX_VIEWS, "slices": MAX_SLICES}
    return {**slicing, "found": found, "listed": listed, "slice_rows": rows if len(rows) > 1 else []}


def _signals(selection: Selection, query: QueryDict) -> Context:
    found = by_signal(selection)
    groups, stated = found["groups"], found["stated"]
    better = (one for one in groups if (gain := one["against_stated"]) and gain["verdict"] == "better")
    return {
        "found": found,
        "better": next(better, None),
        "signal_rows": [*groups, stated],
        "risks": stated and signal_risks(groups[:MAX_CURVES], stated),
    }


def _checks(selection: Selection, query: QueryDict) -> Context:
    found = by_check(selection)
    groups = found["groups"]
    return {
        "found": found,
        "rows": [
            (one, CHECK_LABELS[one["name"]], selection.scored_url(verified=one["name"])) for one in groups
        ],
        "curves": _curves({CHECK_LABELS[one["name"]]: one for one in groups}),
    }


def _unchecked(selection: Selection, query: QueryDict) -> Context:
    found = coverage.coverage(selection)
    return {
        "coverage": found,
        "bias": found.bias,
        "has_volunteered": any(one.volunteered for one in found.bins),
        "rows": [(one, selection.between(one.low, one.high).url("claims")) for one in found.bins],
        "self_reported": coverage.self_reported(selection),
        "waiting": coverage.waiting(selection),
    }


PANELS = {
    "findings": Panel("Where it goes wrong", {"scored"}, _findings),
    "slices": Panel("Slices", {"scored", "slices"}, _slices),
    "views": Panel("Second view", {"views"}, _views),
    "signals": Panel("Signals", {"signals"}, _signals),
    "checks": Panel("Checks", {"verified"}, _checks),
    "parts": Panel("Parts", {"parts"}, lambda selection, _: {"found": by_part(selection)}),
    "candidates": Panel(
        "Candidates", {"candidates", "truth"}, lambda selection, _: {"found": by_candidate_rank(selection)}
    ),
    "unchecked": Panel("Never checked", set(), _unchecked),
}


def available_panels(selection: Selection) -> dict[str, Panel]:
    has = fields_in_use(selection)
    if selection.scored.exists():
        has.add("scored")
    if "tags" in has or len(selection.classes) > 1:
        has.add("slices")
    return {name: panel for name, panel in PANELS.items() if panel.needs <= has}
