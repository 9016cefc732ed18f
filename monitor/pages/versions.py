"""The Versions tab: two versions compared, then each one's dates, volume, verdict and threshold."""

from dataclasses import dataclass
from typing import Any

from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import render
from django.utils import timezone
from django.views.decorators.http import require_safe

from monitor.charts.reliability import compared_curves
from monitor.claims.comparison import compare_segments, require_finished_imports
from monitor.claims.reports import ReportOptions, get_report
from monitor.claims.segments import find_segment
from monitor.claims.versions import earlier_versions
from monitor.core.errors import BadInput
from monitor.decisions.standing import Row, add_figures, read_rows
from monitor.decisions.version_list import VersionFacts, read_versions
from monitor.models.ledger import Segment
from monitor.models.visibility import visible_segments
from monitor.pages.filters import filters_or_problem
from monitor.pages.frame import AgentFrame, agent_frame

VERSIONS_PER_PAGE = 25


@dataclass(frozen=True)
class ListedVersion:
    facts: VersionFacts
    row: Row

    @property
    def tone(self) -> str:
        """The colour of its verdict, which is never blue beside an alert or a stopped threshold."""
        is_stopped = any(tone in ("bad", "caution") for _, tone, _ in self.facts.badges)
        return "muted" if self.row.tone == "info" and (self.facts.alerts or is_stopped) else self.row.tone


@require_safe
def versions(request: HttpRequest) -> HttpResponse:
    frame = agent_frame(request)
    filters, filter_problem = filters_or_problem(ReportOptions, request.GET)
    context = {"frame": frame, "filters": filters, "filter_problem": filter_problem}
    context |= _list_context(frame.pooled, request.GET)
    try:
        # The list polls. Comparing reads claims, so it is done only when the reader asks for the page.
        if "X-Live-Refresh" not in request.headers and (pair := _chosen_pair(frame, request.GET)):
            context |= _pair_context(frame, *pair, filters)
    except BadInput as error:
        context["problem"] = str(error)
    is_refused = filter_problem or "problem" in context
    return render(request, "versions/versions.html", context, status=400 if is_refused else 200)


def _list_context(pooled: Segment, query: QueryDict) -> dict[str, Any]:
    search = query.get("find", "").replace("\0", "").strip()
    found = pooled.versions.filter(agent_version__icontains=search).select_related("agent")
    page = Paginator(found.order_by("retired", "-pk"), VERSIONS_PER_PAGE).get_page(query.get("page"))
    shown = list(page)
    rows = read_rows(
        visible_segments(with_versions=True).filter(pk__in=[one.pk for one in shown]), timezone.now()
    )
    add_figures(rows)
    by_id = {row.id: row for row in rows}
    return {
        "search": search,
        "page": page,
        "listed": [
            ListedVersion(one, by_id[one.segment.pk])
            for one in read_versions(pooled, shown, timezone.now())
            if one.segment.pk in by_id
        ],
    }


def _chosen_pair(frame: AgentFrame, query: QueryDict) -> tuple[Segment, Segment] | None:
    """Return the baseline and the candidate: by default the page's version or the latest, and the one before.

    Raises `BadInput` for a name that is no version's.
    """
    pooled = frame.pooled

    def named(side: str) -> Segment | None:
        name = query.get(side)
        return find_segment(pooled.agent.name, pooled.class_name, name) if name else None

    baseline, candidate = named("baseline"), named("candidate")
    if baseline and baseline == candidate:
        raise BadInput("Choose two different versions.")
    others = pooled.versions.exclude(pk=baseline.pk if baseline else 0).order_by("pk")
    own = frame.segment if frame.segment.pooled_id and frame.segment != baseline else None
    if (candidate := candidate or own or others.last()) is None:
        return None
    if baseline := baseline or earlier_versions(candidate).order_by("pk").last():
        return baseline, candidate
    # The first version has none before it, so it is the baseline of the next.
    following = others.exclude(pk=candidate.pk).first()
    return (candidate, following) if following else None


def _pair_context(
    frame: AgentFrame, baseline: Segment, candidate: Segment, filters: ReportOptions
) -> dict[str, Any]:
    pair = baseline, candidate
    require_finished_imports(*pair)
    reports = {str(one.agent_version): get_report(one, filters).report for one in pair}
    curves = [(name, report["bins"]) for name, report in reports.items() if report["counts"]["resolved"]]
    return {
        "baseline": baseline,
        "candidate": candidate,
        "result": compare_segments(baseline, candidate, only=filters),
        "curves": compared_curves(curves) if curves else None,
        "names": list(frame.pooled.versions.order_by("-pk").values_list("agent_version", flat=True)),
    }
