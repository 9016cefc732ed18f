"""The Claims tab: a searchable list of a segment's claims, confident failures first."""

from django.core.paginator import Page, Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from monitor.breakdowns.selection import Selection
from monitor.breakdowns.slices import overall
from monitor.claims import rollups
from monitor.claims.listing import excerpts, first_ids, ordered_ids
from monitor.claims.query import ClaimQuery, claims_of
from monitor.claims.sample import UNREVIEWED
from monitor.claims.segments import class_ids
from monitor.claims.series import has_sample
from monitor.claims.slow_reads import slow_read
from monitor.claims.totals import count_claims
from monitor.core.links import segment_url
from monitor.db.storage import consistent_read
from monitor.models.ledger import Segment, Status
from monitor.pages.filters import filters_or_problem
from monitor.pages.frame import SHARED_FILTERS, agent_frame
from monitor.reporting import phrases

CLAIMS_PER_PAGE = 50
# Later pages are found by sorting all the claims.
QUICK_PAGES = 20
OUTCOME_CHOICES = {
    "failed": "Failed",
    "partial": "Partly held",
    "held": "Held",
    "resolved": "Any score",
    "pending": "Pending",
    "unchecked": "Not checked",
    "abstained": "Abstained",
    "excluded": "Excluded",
    "volunteered": Status.VOLUNTEERED.label,
    "repeat": Status.REPEAT.label,
}
ACTIONS = {"answer": "Answered", "escalate": "Escalated", "abstain": "Abstained"}


@require_safe
@consistent_read()
def claims(request: HttpRequest) -> HttpResponse:
    frame = agent_frame(request)
    search, problem = filters_or_problem(ClaimQuery, request.GET)
    newest_first = request.GET.get("order") == "newest"
    page = _read_page(frame.segment, search, newest_first, request.GET.get("page"))
    listed = excerpts(page)
    context = {
        "frame": frame,
        "search": search,
        "stated": _confidence_range(search),
        "filter_problem": problem,
        # What the form shows, so that a mistake in one field empties no other.
        "typed": request.GET.dict() if problem else search.parameters,
        "is_searching": problem or search.parameters.keys() - SHARED_FILTERS,
        "outcomes": OUTCOME_CHOICES,
        "newest_first": newest_first,
        "scored": overall(Selection(frame.segment, search)),
        "has_pending": claims_of(frame.segment).filter(status__in=UNREVIEWED).exists(),
        "page": page,
        "claims": listed,
        # A team that records no action is not offered the filter.
        "actions": ACTIONS if search.action or any(claim.action for claim in listed) else {},
        "is_sampled": has_sample(class_ids(frame.segment)),
        "downloads": {
            form: segment_url("download", frame.segment, format=form, **search.parameters)
            for form in ("csv", "jsonl")
        },
    }
    return render(request, "claims/list.html", context, status=400 if problem else 200)


def _read_page(segment: Segment, search: ClaimQuery, newest_first: bool, number: str | None) -> Page[int]:
    """Return a page of ids. With no filter, the first pages cost the same however many claims there are."""
    paginator = Paginator(ordered_ids(claims_of(segment, search), newest_first), CLAIMS_PER_PAGE)
    if not search.parameters and not rollups.is_far_behind(class_ids(segment)):
        paginator.count = count_claims(segment)["claims"]
        page = paginator.get_page(number)
        if page.number <= QUICK_PAGES:
            ids = first_ids(segment, newest_first, page.number * CLAIMS_PER_PAGE)
            return Page(ids[(page.number - 1) * CLAIMS_PER_PAGE :], page.number, paginator)
    with slow_read(segment):
        return paginator.get_page(number)


def _confidence_range(search: ClaimQuery) -> str:
    low, high = search.min_confidence, search.below_confidence
    if low is None and high is None:
        return ""
    if high == 1:
        return f"{phrases.confidence(low)} to less than 1.00" if low else "less than 1.00"
    return "1.00" if low == 1 else phrases.confidence_range(low or 0, 1 if high is None else high)
