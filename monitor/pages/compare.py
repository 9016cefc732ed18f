"""Agents side by side, and the difference between any two groups of claims."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from django.core.paginator import Paginator
from django.db.models import Q
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import redirect, render
from django.utils import timezone
from django.views.decorators.http import require_safe

from monitor.alerts.queries import find_alerts
from monitor.breakdowns.comparisons import compare
from monitor.breakdowns.selection import Selection
from monitor.charts.reliability import MAX_CURVES_WITH_ERROR_BARS, compared_curves
from monitor.claims.comparison import compare_segments
from monitor.claims.query import ClaimQuery
from monitor.claims.segments import find_segment
from monitor.core.errors import BadInput
from monitor.core.links import agent_url
from monitor.decisions.standing import add_figures, read_rows
from monitor.models.alerts import Alert, State
from monitor.models.ledger import Agent, Segment
from monitor.models.snapshots import Snapshot
from monitor.models.visibility import visible, visible_segments
from monitor.pages.filters import PERIODS, describe_span, period_start, read_filters
from monitor.pages.picker import pick_two
from monitor.reporting import phrases
from monitor.stats.level import FEWEST_OUTCOMES

AGENTS_PER_PAGE = 200
# Each of two groups is described by these parameters, after "a_" or "b_".
SIDE_PARAMETERS = (
    "agent",
    "class",
    "version",
    "min_confidence",
    "max_confidence",
    "below_confidence",
    "since",
    "until",
    "tag",
)


@require_safe
def agents(request: HttpRequest) -> HttpResponse:
    """Rank agents from their snapshots. Claims are read only when two agents are chosen to compare."""
    scored = visible(Snapshot.objects).filter(
        resolved__gt=0, segment__agent__archived_at=None, segment__agent_version=None
    )
    classes = sorted(filter(None, scored.values_list("segment__class_name", flat=True).distinct()))
    class_name = request.GET.get("class") if request.GET.get("class") in classes else None
    listed = scored.filter(segment__class_name=class_name).order_by("-resolved", "segment__agent__name")
    figures = listed.values("segment", "resolved", "report__scores")
    page = Paginator(figures, AGENTS_PER_PAGE).get_page(request.GET.get("page"))
    rows = _rows(list(page))
    options = {name: Selection(rows[name]["segment"]) for name in sorted(rows)}
    ranked = sorted(rows.values(), key=_rank)
    best_first = [row["segment"].agent.name for row in ranked]
    picker = pick_two(request.GET, options, best_first[:2], wait=True)
    pair = [picker.first, picker.second] if picker and picker.comparison else []
    ticked = [name for name in request.GET.getlist("draw") if name in rows]
    usual = list(dict.fromkeys([*pair, *best_first]))[:MAX_CURVES_WITH_ERROR_BARS]
    drawn = {*pair, *(ticked or usual)}
    context: dict[str, Any] = {
        "classes": classes,
        "class_name": class_name,
        "page": page,
        "rows": ranked,
        "contenders": [row for row in ranked if _has_enough(row)],
        "fewest_outcomes": FEWEST_OUTCOMES,
        "drawn": drawn,
        "curves": compared_curves([(name, rows[name]["bins"]) for name in sorted(drawn)]) if rows else None,
        "picker": picker,
        "pair": pair,
        "names": list(options),
        "periods": {value: label for value, (label, _) in PERIODS.items()},
    }
    if picker and picker.comparison:
        baseline, candidate = rows[picker.first]["segment"], rows[picker.second]["segment"]
        result = compare_segments(baseline, candidate)
        context["paired"] = {"result": result, "baseline": baseline, "candidate": candidate}
    return render(request, "compare/agents.html", context)


def _has_enough(row: dict[str, Any]) -> bool:
    return bool((row["sample"]["n_effective"] if row["sample"] else row["resolved"]) >= FEWEST_OUTCOMES)


def _rank(row: dict[str, Any]) -> tuple[bool, float]:
    """Sort by Brier score. An agent with too few outcomes comes last, since luck could put it first."""
    return not _has_enough(row), row["scores"]["brier"]["value"]


def _rows(snapshots: Sequence[Mapping[str, Any]]) -> dict[str, dict[str, Any]]:
    listed = visible_segments().filter(pk__in=[row["segment"] for row in snapshots])
    segments, standings = listed.select_related("agent").in_bulk(), read_rows(listed, timezone.now())
    add_figures(standings)
    by_id = {row.id: row for row in standings}
    alerts = _worst_alerts(segments.values())
    return {
        segments[row["segment"]].agent.name: {
            "alert": alerts.get(segments[row["segment"]].agent_id),
            "segment": segments[row["segment"]],
            "resolved": row["resolved"],
            "standing": by_id[row["segment"]],
            "scores": row["report__scores"],
            **by_id[row["segment"]].figures,
        }
        for row in snapshots
        if row["segment"] in by_id  # unless it was deleted meanwhile
    }


def _worst_alerts(segments: Collection[Segment]) -> dict[int, Alert]:
    """Return the worst open alert by agent id. An agent's aggregate takes in its classes' alerts."""
    alerts = find_alerts(state=State.OPEN).filter(
        segment__agent__in=[one.agent_id for one in segments], segment__retired=False
    )
    if class_name := next((one.class_name for one in segments), None):
        alerts = alerts.filter(Q(segment__class_name=class_name) | Q(segment__class_name=None))
    mildest_first = sorted(alerts.defer("evidence"), key=lambda alert: alert.rank)
    return {alert.segment.agent_id: alert for alert in mildest_first}


@require_safe
def groups(request: HttpRequest) -> HttpResponse:
    """Compare the hold rates of any two groups of claims. `agent` and `last` stand for two periods."""
    if request.GET.get("agent") and request.GET.get("last") in PERIODS:
        return redirect(_two_periods_url(request.GET))
    sides = {letter: _side_query(request.GET, letter) for letter in "ab"}
    comparison, problem = None, ""
    if all(side.get("agent") for side in sides.values()):
        try:
            first, second = _read_group("Group A", sides["a"]), _read_group("Group B", sides["b"])
            comparison = compare((_name(first, second), first), (_name(second, first), second))
        except BadInput as error:
            problem = str(error)
    context = {
        "sides": [
            (letter, side, [tag for tag in side.getlist("tag") if tag] or [""])
            for letter, side in sides.items()
        ],
        "agents": visible(Agent.objects).order_by("name").values_list("name", flat=True),
        "has_versions": visible_segments().filter(has_versions=True).exists(),
        "comparison": comparison,
        "problem": problem,
    }
    return render(request, "compare/groups.html", context, status=400 if problem else 200)


def _side_query(query: QueryDict, letter: str) -> QueryDict:
    side = QueryDict(mutable=True)
    for name in SIDE_PARAMETERS:
        side.setlist(name, query.getlist(f"{letter}_{name}") or [""])
    return side


def _read_group(name: str, side: QueryDict) -> Selection:
    try:
        class_name, version = (side.get(key, "").strip() or None for key in ("class", "version"))
        segment = find_segment(side.get("agent", ""), class_name, version)
        return Selection(segment, read_filters(ClaimQuery, side))
    except BadInput as error:
        raise BadInput(f"{name}: {error}") from None


def _two_periods_url(query: QueryDict) -> str:
    """Return the address that sets an agent's latest period against the one before."""
    start = period_start(last := query.get("last", ""))
    earlier, later = (f"{time:%Y-%m-%d %H:%M}" for time in (start - PERIODS[last][1], start))
    shared = {f"{side}_{name}": query.get(name) for side in "ab" for name in ("agent", "class")}
    return agent_url("compare-groups", None, None, **shared, a_since=later, b_since=earlier, b_until=later)


def _name(group: Selection, other: Selection) -> str:
    """Name a group by what sets it apart from the other."""
    own, theirs = _traits(group), _traits(other)
    apart = [trait for trait in own if trait not in theirs]
    return ", ".join(apart or own[:1])


def _traits(group: Selection) -> list[str]:
    segment, query = group.segment, group.query
    high = query.below_confidence if query.max_confidence is None else query.max_confidence
    stated = phrases.confidence_range(query.min_confidence or 0, 1 if high is None else high)
    if query.below_confidence == 1:  # which a range would take to include 1
        stated = f"{phrases.confidence(query.min_confidence or 0)} to less than 1.00"
    traits = [
        segment.agent.name,
        segment.class_name and f"class {segment.class_name}",
        segment.agent_version and f"version {segment.agent_version}",
        describe_span(query.since, query.until),
        f"stated at {stated}",
        *query.tag,
    ]
    return list(filter(None, traits))
