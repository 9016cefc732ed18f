"""The overview: every agent and class, worst first."""

from collections import Counter
from collections.abc import Sequence

from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils import timezone
from django.views.decorators.http import require_safe

from monitor.claims.policy_history import read_holds
from monitor.decisions import recent
from monitor.decisions.standing import AgentRows, Row, Trust, add_figures, read_agents
from monitor.models.ledger import Agent
from monitor.models.visibility import visible, visible_segments
from monitor.pages.examples import ways_in
from monitor.pages.frame import Holding
from monitor.reporting import phrases

AGENTS_PER_PAGE = 20
# The most class rows on a page, over all its agents. The rest are on each agent's own page.
CLASS_ROWS_PER_PAGE = 60
ARCHIVED = "archived"
VERSION = "version:"

TRUST_LABELS = {
    Trust.URGENT: "Needs you now",
    Trust.DOUBTFUL: "Use with care",
    Trust.UNKNOWN: "Not known",
    Trust.CALIBRATED: "Calibrated",
}


@require_safe
def overview(request: HttpRequest) -> HttpResponse:
    search, show = request.GET.get("q", "").strip(), request.GET.get("show", "")
    segments = visible_segments().filter(agent__archived_at__isnull=show != ARCHIVED)
    agents = read_agents(segments, timezone.now())
    tally = Counter(agent.worst.trust for agent in agents)
    page = Paginator(_filter_agents(agents, search, show), AGENTS_PER_PAGE).get_page(request.GET.get("page"))
    shown = _truncate_classes(list(page))
    add_figures([row for agent in shown for row in agent.rows])
    holds = read_holds()
    selective = next((row.id for agent in shown for row in agent.rows if row.is_selective), None)
    has_own = any(_has_own_data(row) for agent in agents for row in agent.rows)
    context = {
        "selective": selective and segments.filter(pk=selective).first(),
        "finding": "" if show == ARCHIVED else _summary_sentence(tally),
        "autonomy": "" if show == ARCHIVED else _autonomy_sentence(agents),
        "worst": agents[0].worst if tally[Trust.URGENT] and show != ARCHIVED else None,
        "all_time": request.GET.get("period") == "all",
        "recent_outcomes": recent.OUTCOMES,
        "too_old": recent.TOO_OLD.days,
        "choices": [(trust, label, tally[trust]) for trust, label in TRUST_LABELS.items() if tally[trust]],
        "agent_count": len(agents),
        "archived_count": visible(Agent.objects).exclude(archived_at=None).count(),
        "has_demo": any(agent.head.synthetic for agent in agents),
        "has_own": has_own,
        "holds": holds,
        "holding": Holding(None, [], [hold for hold in holds if hold.segment is None]),
        "ways_in": None if has_own else ways_in(request),
        "agents": shown,
        "page": page,
        "search": search,
        "show": show,
    }
    return render(request, "overview/overview.html", context)


def _has_own_data(row: Row) -> bool:
    """Whether it is not the demo's, and has sent something. An agent may exist for its policy alone."""
    return not row.synthetic and bool(row.claims or row.stale_since or row.has_calls)


def _filter_agents(agents: Sequence[AgentRows], search: str, show: str) -> list[AgentRows]:
    """Return the agents in the group shown, each with only the classes that match the search."""
    words = [word for word in search.casefold().split() if not word.startswith(VERSION)]
    versions = [word.partition(":")[2] for word in search.split() if word.casefold().startswith(VERSION)]
    having = [_places_with_version(start) for start in versions]

    def matches(row: Row) -> bool:
        return row.matches(words) and all((row.agent_name, row.class_name) in places for places in having)

    found = []
    for agent in agents:
        if show in TRUST_LABELS and agent.worst.trust != show:
            continue
        classes = [row for row in agent.classes if matches(row)]
        if classes or matches(agent.head):
            found.append(AgentRows(agent.head, classes, len(agent.classes) - len(classes)))
    return found


def _places_with_version(start: str) -> set[tuple[str, str | None]]:
    named = visible_segments(with_versions=True).filter(agent_version__istartswith=start.replace("\0", ""))
    return set(named.values_list("agent__name", "class_name").distinct())


def _truncate_classes(agents: Sequence[AgentRows]) -> list[AgentRows]:
    """Cut the longest lists of classes until all fit on the page."""
    max_classes = CLASS_ROWS_PER_PAGE
    while sum(min(len(agent.classes), max_classes) for agent in agents) > CLASS_ROWS_PER_PAGE:
        max_classes -= 1
    return [
        AgentRows(agent.head, agent.classes[:max_classes], agent.left_out + len(agent.classes[max_classes:]))
        for agent in agents
    ]


def _summary_sentence(tally: Counter[Trust]) -> str:
    if not (urgent := tally[Trust.URGENT]):
        return "Nothing needs you now."
    return (
        f"{urgent:,} of {phrases.count(tally.total(), 'agent')} {'needs' if urgent == 1 else 'need'} you now."
    )


def _autonomy_sentence(agents: Sequence[AgentRows]) -> str:
    each = [agent.head.autonomy for agent in agents if agent.head.autonomy]
    answer, merge = sum(bool(one.answering) for one in each), sum(bool(one.merging) for one in each)
    if not (answer or merge):
        return "No agent may answer or merge alone."
    first = phrases.count(answer, "agent") if answer else "No agent"
    return f"{first} may answer alone, and {f'{merge:,}' if merge else 'none'} may merge alone."
