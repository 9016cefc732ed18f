"""The filter bar that every tab of an agent has: its periods, its chosen tags, and the tags on offer."""

from dataclasses import dataclass
from typing import Any

from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import render
from django.views.decorators.http import require_safe

from monitor.claims import tag_choices
from monitor.claims.query import ClaimFilter
from monitor.pages.filters import PERIODS, describe_span, filters_or_problem, format_time, period_start
from monitor.pages.frame import PERIOD_FILTERS, SHARED_FILTERS, Link, agent_frame

# A place in a list means nothing once the list has changed.
PAGE_NUMBERS = ("page", "changes", "certifications")


@dataclass(frozen=True)
class FilterBar:
    """The bar's controls. Each passes on the rest of the address as it was typed, so that none is lost.

    Attributes:
        span: The chosen dates in words, unless they are one of the `periods`.
        since, until: What the boxes for dates hold.
        tags: For each chosen tag, a link that removes it.
    """

    periods: list[Link]
    span: str
    since: str
    until: str
    tags: list[Link]
    clear_url: str


def without(query: QueryDict, *names: str) -> list[tuple[str, str]]:
    """Return what a control must pass on when it sets `names`."""
    kept = ((name, values) for name, values in query.lists() if name not in (*names, *PAGE_NUMBERS))
    return [(name, value) for name, values in kept for value in values if value]


def filter_bar(query: QueryDict) -> FilterBar:
    def url(*dropped: str, **added: Any) -> str:
        changed = QueryDict(mutable=True)
        for name, value in without(query, *dropped):
            changed.appendlist(name, value)
        for name, values in added.items():
            changed.setlist(name, values)
        return f"?{changed.urlencode()}"

    dates = QueryDict(mutable=True)
    dates.update({name: query.get(name, "") for name in PERIOD_FILTERS})
    period, problem = filters_or_problem(ClaimFilter, dates)
    since, until = (query.get(name) or format_time(getattr(period, name)) for name in ("since", "until"))
    # A link to some claims gives its period's start, where the bar gives `last`.
    current = next((one for one in PERIODS if not until and period.since == period_start(one)), None)
    is_all_time = not (problem or period.parameters)
    tags = list(dict.fromkeys(filter(None, query.getlist("tag"))))
    return FilterBar(
        periods=[
            Link("All time", url(*PERIOD_FILTERS), is_all_time),
            *(Link(PERIODS[one][0], url(*PERIOD_FILTERS, last=[one]), one == current) for one in PERIODS),
        ],
        span=""
        if current or is_all_time
        else describe_span(period.since, period.until) or "dates to correct",
        since=since,
        until=until,
        tags=[Link(tag, url(tag=[other for other in tags if other != tag]), True) for tag in tags],
        clear_url="" if is_all_time and not tags else url(*SHARED_FILTERS),
    )


@require_safe
def tags(request: HttpRequest) -> HttpResponse:
    """The inside of the tag menu. It reads claims, so it is fetched only when the menu is opened."""
    segment, (filters, _) = agent_frame(request).segment, filters_or_problem(ClaimFilter, request.GET)
    context = {"found": tag_choices.read(segment, filters), "limit": tag_choices.CLAIMS}
    return render(request, "parts/tag_choices.html", context)
