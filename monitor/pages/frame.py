"""What surrounds a page: the navigation, the site-wide banners, and an agent's heading and tabs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from django.contrib.humanize.templatetags.humanize import naturaltime
from django.db.models import Exists
from django.http import Http404, HttpRequest, HttpResponse, QueryDict
from django.shortcuts import redirect
from django.urls import reverse

from monitor.alerts.queries import open_alert_count
from monitor.claims import freshness
from monitor.claims.policy_history import Hold, read_holds
from monitor.claims.segments import all_claims, find_segment, segments_of
from monitor.core.current_project import current_project
from monitor.core.errors import NotFound
from monitor.core.links import segment_url
from monitor.db import heartbeats
from monitor.decisions.troubles import Trouble, troubles_under
from monitor.models.access import Role, User
from monitor.models.ledger import Segment
from monitor.models.snapshots import Snapshot
from monitor.models.visibility import visible, visible_segments
from monitor.notifications.channels import broken_channels, reaches_some_addresses
from monitor.reporting import phrases


@dataclass(frozen=True)
class Link:
    label: str
    url: str
    current: bool
    count: int = 0


@dataclass(frozen=True)
class Section:
    """An entry in the navigation, shown to people who have at least `role`."""

    label: str
    route: str
    route_prefixes: tuple[str, ...]
    role: Role = Role.VIEWER


SETTINGS = (
    Section("Channels", "channels", ("channel", "deliver")),
    Section("Policies", "policies", ("polic",)),
    Section("OpenTelemetry", "opentelemetry", ("opentelemetry",)),
    Section("Keys", "keys", ("key",), Role.ADMIN),
    Section("People", "people", ("people", "person", "invit"), Role.ADMIN),
    Section("Housekeeping", "housekeeping", ("housekeeping",), Role.ADMIN),
    Section("Audit log", "audit-log", ("audit-log",), Role.ADMIN),
    Section("Account", "account", ("account",)),
)
SECTIONS = (
    Section("Overview", "overview", ("overview", "agent", "why", "decision", "claim", "call", "version")),
    Section("Alerts", "alerts", ("alert",)),
    Section("Compare", "compare", ("compare",)),
    Section("Queue", "queue", ("queue",), Role.MEMBER),
    Section("Upload", "upload", ("upload",), Role.MEMBER),
    Section(
        "Settings", "channels", tuple(prefix for section in SETTINGS for prefix in section.route_prefixes)
    ),
)
TABS = {
    "agent": "Calibration",
    "why": "Why",
    "decisions": "Decisions",
    "claims": "Claims",
    "versions": "Versions",
    "calls": "Calls",
}
# The version picker lists this many, those in use first. The Versions tab finds the rest.
PICKED_VERSIONS = 30
PERIOD_FILTERS = ("last", "since", "until")
# Every link from one of an agent's pages to another keeps these.
SHARED_FILTERS = (*PERIOD_FILTERS, "tag")
FILTERED_ROUTES = (*TABS, "call-review", "download", "agent-tags", "policy-budget")
# These parameters are kept when the reader picks another class or version.
KEPT_PARAMETERS = (
    *SHARED_FILTERS,
    "bins",
    "show",
    "by",
    "order",
    "outcome",
    "verified",
    "action",
    "case_id",
    "q",
    "min_confidence",
    "max_confidence",
    "below_confidence",
    "max_error",
)


def section_links(request: HttpRequest, sections: Sequence[Section]) -> list[Link]:
    user, route = request.user, _route_name(request)
    return [
        Link(
            section.label,
            reverse(section.route),
            current=route.startswith(section.route_prefixes),
            count=open_alert_count() if section.route == "alerts" else 0,
        )
        for section in sections
        if isinstance(user, User) and user.has_role(section.role)
    ]


def project_links(person: User) -> list[Link]:
    """Return the projects that a person can switch between. Someone with only one never sees the idea."""
    links = [
        Link(each.name, each.get_absolute_url(), each.pk == current_project()) for each in person.projects
    ]
    return links if len(links) > 1 else []


@dataclass(frozen=True)
class Banner:
    title: str
    text: str
    url: str = ""
    link_text: str = ""


def banners(now: datetime) -> list[Banner]:
    """Return site-wide warnings: stopped or late workers, and broken channels."""
    found = []
    if not (workers := heartbeats.workers(now)).alive:
        seen = (
            f"Last seen {naturaltime(workers.last_seen)}." if workers.last_seen else "None has started yet."
        )
        consequence = "Claims are still stored, but figures are not updated and no alert is sent."
        found.append(Banner("The background workers are not running.", f"{seen} {consequence}"))
    elif (lag := freshness.lag(now)) > freshness.TOLERATED_LAG:
        wait = phrases.count(int(lag.total_seconds() // 60), "minute")
        found.append(Banner(f"The background workers are {wait} behind.", "Figures and alerts may be late."))
    if broken := broken_channels():
        one = len(broken) == 1
        title = f"{broken[0].label} is broken." if one else f"{len(broken)} channels are broken."
        text = f"Alerts are not reaching {'it' if one else 'all of their recipients'}."
        if one and reaches_some_addresses(broken[0]):
            title, text = (
                f"{broken[0].label} has an address that refuses mail.",
                "The others get every alert.",
            )
        found.append(Banner(title, text, reverse("channels"), "See why"))
    return found


@dataclass(frozen=True)
class Holding:
    """What a page shows about holds. `target` is what its Hold button holds; None is every agent."""

    target: Segment | None
    inherited: list[Hold]
    # Those on the target and on its classes, which can be lifted from this page.
    own: list[Hold]

    @property
    def holds(self) -> list[Hold]:
        return [*self.inherited, *self.own]

    @property
    def is_held(self) -> bool:
        return any(hold.segment == self.target for hold in self.own)


def holding_for(target: Segment | None) -> Holding:
    if target is None:
        return Holding(None, [], [hold for hold in read_holds() if hold.segment is None])
    holds = read_holds(target.agent.name)
    own = [hold for hold in holds if hold.segment and (target.is_whole or hold.segment == target)]
    inherited = [
        each for each in holds if each not in own and each.covers(target.agent.name, target.class_name)
    ]
    return Holding(target, inherited, own)


@dataclass(frozen=True)
class AgentFrame:
    """An agent's heading and tabs. `segment` and `classes` are one version's, if the page is."""

    segment: Segment
    classes: list[Segment]
    tabs: list[Link]
    kept_query: list[tuple[str, str]]
    filters: dict[str, list[str]]

    def link_parameters(self, route: str, own: Mapping[str, object]) -> dict[str, object]:
        """Add the reader's filters to a link's `own` parameters. A period of its own replaces theirs."""
        if route not in FILTERED_ROUTES:
            return dict(own)
        replaced = () if own.keys().isdisjoint(PERIOD_FILTERS) else PERIOD_FILTERS
        return {**own, **{name: self.filters[name] for name in self.filters if name not in (*replaced, *own)}}

    @property
    def class_names(self) -> list[str]:
        return [str(one.class_name) for one in self.classes]

    @property
    def has_claims(self) -> bool:
        return all_claims(self.segment).exists()

    @property
    def pooled(self) -> Segment:
        """The same class or aggregate over all versions, which is what has a policy."""
        return self.segment.pooled or self.segment

    @cached_property
    def version_count(self) -> int:
        return self.pooled.versions.count() if self.pooled.has_versions else 0

    @cached_property
    def versions(self) -> list[Segment]:
        """The versions that the picker offers, which include the page's own."""
        listed = list(self.pooled.versions.order_by("retired", "-pk")[:PICKED_VERSIONS])
        return [*listed, self.segment] if self.segment.pooled_id and self.segment not in listed else listed

    @property
    def version_names(self) -> dict[str, list[str]]:
        """Their names, under the picker's headings."""
        groups: dict[str, list[str]] = {}
        for one in self.versions:
            groups.setdefault("Retired" if one.retired else "In use", []).append(str(one.agent_version))
        return groups

    @property
    def pools_unversioned(self) -> bool:
        """Whether it pools its only version with claims that have none. It goes by the stored counts."""
        counts = (
            visible(Snapshot.objects).filter(segment__in=[self.pooled, *self.versions]).order_by("segment")
        )
        return len(claims := list(counts.values_list("claims", flat=True))) == 2 and claims[0] > claims[1]

    @cached_property
    def version_troubles(self) -> list[Trouble]:
        return troubles_under(self.segment) if self.segment.has_versions else []

    @cached_property
    def holding(self) -> Holding:
        """An only class's page stands for its agent, so its Hold button holds the agent, in every version."""
        name = self.segment.agent.name
        classes = list(segments_of(name).classes()[:2]) if self.segment.pooled_id else self.classes
        return holding_for(find_segment(name) if classes == [self.pooled] else self.pooled)


def requested_segment(request: HttpRequest, *, versioned: bool = False) -> Segment | None:
    """Return the segment that `?agent=&class=` names, or None with no agent. Raises `Http404`.

    It is the pooled one unless `versioned`, so that a policy or a hold never lands on one version.
    """
    version = request.GET.get("version") if versioned else None
    if not (agent := request.GET.get("agent")):
        return None
    try:
        return find_segment(agent, request.GET.get("class") or None, version or None)
    except NotFound as error:
        raise Http404(str(error)) from None


def in_all_versions(segment: Segment | None) -> str:
    """Return the words that end a sentence about a policy, for an agent that has versions."""
    return ", in all its versions" if segment and segment.has_versions else ""


def redirect_unless_removed(segment: Segment | None, page: str) -> HttpResponse:
    """Redirect to a page about a segment, or to the policies if it was removed with its policy."""
    return redirect(
        page if segment is None or visible_segments().filter(pk=segment.pk).exists() else "policies"
    )


def agent_frame(request: HttpRequest) -> AgentFrame:
    """Return the frame for the segment that the address names."""
    if not (segment := requested_segment(request, versioned=True)):
        raise Http404("This address names no agent.")
    return frame_for(segment, _route_name(request), request.GET)


def frame_for(segment: Segment, tab: str, query: QueryDict) -> AgentFrame:
    """Return the frame around one of a segment's tabs. Its links carry the filters in `query`."""
    kept = [(key, value) for key in KEPT_PARAMETERS for value in query.getlist(key) if value]
    counts = (
        visible_segments(with_versions=True)
        .filter(pk=segment.pk)
        .values_list("snapshot__claims", "snapshot__resolved", Exists(segment.agent.calls.all()))
    )
    claims, resolved, has_calls = counts.first() or (0, 0, False)
    has_data = {
        "agent": True,
        "why": resolved,
        "decisions": claims,
        "claims": claims or segment.stale_since or segment.report_stale_since,
        "versions": segment.has_versions or segment.pooled_id is not None,
        "calls": has_calls,
    }
    tab = tab if tab in TABS else "agent"
    filters = {name: [value for key, value in kept if key == name] for name in SHARED_FILTERS}
    tabs = [
        Link(label, segment_url(route, segment, **filters), route == tab)
        for route, label in TABS.items()
        if has_data[route] or route == tab
    ]
    classes = sorted(
        segments_of(segment.agent.name, segment.agent_version).exclude(class_name=None),
        key=lambda one: str(one).casefold(),
    )
    return AgentFrame(segment, classes, tabs, [("agent", segment.agent.name), *kept], filters)


def _route_name(request: HttpRequest) -> str:
    return (request.resolver_match.url_name if request.resolver_match else None) or ""
