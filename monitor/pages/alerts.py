"""The list of alerts, each alert's evidence and timeline, and what members can do about it."""

import heapq
from operator import attrgetter
from typing import Any, cast

from django.contrib import messages
from django.core.paginator import Paginator
from django.db.models import Case, Count, F, Prefetch, When
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils import timezone
from django.views.decorators.http import require_POST, require_safe

from monitor.alerts import actions
from monitor.alerts.evidence import Span, finding_in, span_of
from monitor.alerts.queries import WORST_FIRST, concerns, find_alerts
from monitor.alerts.rules.drift import recovery_margin, recovery_outcomes
from monitor.alerts.rules.steps import EVIDENCE_TO_WARN
from monitor.alerts.windows import latest_date_ahead
from monitor.charts.evidence_bars import evidence_bars
from monitor.charts.reliability import reliability_diagram
from monitor.charts.trend import gap_over_time
from monitor.claims.policy_history import changes_during
from monitor.claims.query import ClaimQuery
from monitor.claims.versions import version_starts
from monitor.core.errors import BadInput
from monitor.core.links import agent_url, bin_link, segment_url
from monitor.decisions.evidence import open_warnings
from monitor.decisions.permits import autonomy_of
from monitor.models.access import AuditEntry, Role
from monitor.models.alerts import Alert, Kind, Severity, State
from monitor.models.channels import Channel, Delivery
from monitor.models.visibility import visible, visible_segments
from monitor.pages.frame import holding_for
from monitor.pages.permissions import requires
from monitor.pages.submissions import submit_once
from monitor.reporting.phrases import points
from monitor.reporting.shape import Report

PAGE_SIZE = 30
MAX_ODDS = 1_000_000
SILENCES = {"1h": "1 hour", "8h": "8 hours", "1d": "1 day", "1w": "1 week"}


@require_safe
def alert_list(request: HttpRequest) -> HttpResponse:
    asked = {
        name: request.GET.get(name, "").replace("\0", "")
        for name in ("state", "kind", "agent", "class", "version")
    }
    state = asked["state"] if asked["state"] in (*State.values, "all") else State.OPEN
    matching = find_alerts(
        kind=asked["kind"], agent=asked["agent"], class_name=asked["class"], version=asked["version"]
    )
    shown = matching if state == "all" else matching.filter(state=state)
    latest_first = Case(When(state=State.RESOLVED, then=F("resolved_at"))).desc(nulls_first=True)
    retired_last = Case(When(state=State.OPEN, segment__retired=True, then=1), default=0)
    still_open = matching.filter(state=State.OPEN)
    in_use = still_open.filter(segment__retired=False).values_list("severity").annotate(n=Count("*"))
    context = {
        "page": Paginator(shown.order_by(latest_first, retired_last, WORST_FIRST, "-pk"), PAGE_SIZE).get_page(
            request.GET.get("page")
        ),
        "asked": {**asked, "state": state},
        "states": [*State.choices, ("all", "All")],
        "kinds": Kind.choices,
        "open": dict(in_use),
        "open_on_retired": still_open.filter(segment__retired=True).count(),
        "has_versions": asked["version"] or visible_segments().filter(has_versions=True).exists(),
        "has_channels": visible(Channel.objects).exists(),
    }
    return render(request, "alerts/list.html", context)


@require_safe
def alert_page(request: HttpRequest, pk: int) -> HttpResponse:
    alert = visible(Alert.objects).select_related("segment__agent").filter(pk=pk).first()
    if alert is None:
        return _deleted_alert(request, pk)
    deliveries = Prefetch(
        "deliveries", visible(Delivery.objects).select_related("channel").defer("message").order_by("pk")
    )
    events = alert.events.prefetch_related(deliveries).order_by("-pk")
    context = {
        "alert": alert,
        "subject": alert.segment,
        "events": list(heapq.merge(events, changes_during(alert), key=attrgetter("at"), reverse=True)),
        "silenced": alert.is_silenced(timezone.now()),
        "silences": SILENCES,
        "dated_ahead": alert.is_open and latest_date_ahead(alert.segment, timezone.now()),
        "autonomy": autonomy_of(alert.segment, timezone.now()),
        "others": _other_warnings(alert),
        "holding": holding_for(alert.segment.pooled or alert.segment),
        "can_accept": actions.can_accept(alert),
        "can_mark_fixed": actions.can_mark_fixed(alert),
        **(_evidence(alert, span) if (span := span_of(alert)) else {}),
    }
    return render(request, "alerts/alert.html", context)


@require_POST
@requires(Role.MEMBER)
@submit_once
def act(request: HttpRequest, pk: int) -> HttpResponse:
    alert = get_object_or_404(visible(Alert.objects), pk=pk)
    given = {name: request.POST.get(name, "") for name in ("text", "until", "as_of")}
    given["until"] = given["until"] or request.POST.get("length", "")
    try:
        actions.perform(alert, request.POST.get("action", ""), request.user, timezone.now(), **given)
    except BadInput as error:
        messages.error(request, str(error))
    return redirect(alert)


def _other_warnings(alert: Alert) -> list[Alert]:
    """Return what else is open on its class. One fault can open several, and each may stop the agent."""
    warnings = open_warnings(alert.segment, None)
    return [one for one in warnings if one != alert and concerns(one, alert.segment)]


def _deleted_alert(request: HttpRequest, pk: int) -> HttpResponse:
    """Say what became of an alert that is gone, since messages still link to it."""
    entry = (
        visible(AuditEntry.objects)
        .filter(action="alert.deleted", subject=f"alert {pk}")
        .order_by("pk")
        .last()
    )
    if entry is None:
        raise Http404(f"There is no alert {pk}.")
    return render(request, "alerts/deleted.html", {"pk": pk, "entry": entry})


def _evidence(alert: Alert, span: Span) -> dict[str, Any]:
    finding = finding_in(alert.evidence)
    # The evidence holds the parts of a report that these charts read.
    verdict = "suspected" if alert.severity == Severity.NOTICE else "inverted"
    change = finding.change
    drift = {"onset": alert.onset_at, **({"kind": "trend"} if change and change.slide else {})}
    rest = {"corp": [], "ordering": {"verdict": verdict}, "drift": drift}
    report = cast(Report, alert.evidence | rest)
    is_live = (finding.evidence or 0) >= EVIDENCE_TO_WARN
    figure = None
    if change:
        figure = gap_over_time(report, alert.onset_at, version_starts(alert.segment.pooled or alert.segment))
    elif finding.contrast:
        figure = reliability_diagram(report, bin_link(alert.segment, **span.parameters))
    return {
        "finding": finding,
        # Evidence E, like a p of 1/E, arises by chance at most once in E times.
        "one_in": int(min(finding.evidence or 0, MAX_ODDS) if is_live else round(1 / (finding.p or 1), 6)),
        "is_live": is_live,
        "span": span,
        "verdict": verdict,
        "leads": _investigation_links(alert, span),
        "stretches": evidence_bars(alert.evidence) if finding.contrast is None else [],
        "figure": figure,
        "slide_z": abs(change.slide.z) if change and change.slide else None,
        "recovery": {"outcomes": recovery_outcomes(change), "margin": points(recovery_margin(change))}
        if change
        else None,
    }


def _investigation_links(alert: Alert, span: Span) -> dict[str, str]:
    """Return links for finding the cause, by their text. They leave out claims from before the alert's."""
    segment = alert.segment
    if alert.kind == Kind.BUDGET:
        answered = {**span.parameters, "min_confidence": alert.evidence["threshold"]}
        return {
            "See these claims": segment_url("claims", segment, **answered),
            "Find out why": segment_url("why", segment, **span.parameters),
            "See its threshold": segment_url("decisions", segment),
        }
    if alert.onset_at is None:
        higher = alert.evidence["contrast"]["higher"]
        quoted = ClaimQuery(outcome="resolved", **span.parameters).in_range(higher["low"], higher["high"])
        return {
            "See these claims": segment_url("claims", segment, **quoted.parameters),
            "Find out why": segment_url("why", segment, **span.parameters),
        }
    onset, sides = alert.onset_at.isoformat(), {"agent": segment.agent.name, "class": segment.class_name}
    groups = {f"{side}_{name}": value for side in "ab" for name, value in sides.items()}
    dropped = {"min_confidence": alert.evidence["dropped"]["low"]} if "dropped" in alert.evidence else {}
    return {
        "See these claims": segment_url("claims", segment, since=onset, **dropped),
        "Find out why": segment_url("why", segment, since=onset),
        "Compare before and since": agent_url(
            "compare-groups",
            None,
            None,
            **groups,
            a_until=onset,
            b_since=onset,
            b_version=segment.agent_version,
        ),
    }
