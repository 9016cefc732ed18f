"""The list of alerts."""

from datetime import datetime
from typing import Literal, cast

from pydantic import Field
from rest_framework.request import Request
from rest_framework.response import Response
from typing_extensions import TypedDict

from monitor.alerts.queries import find_alerts
from monitor.api.auth import resolve_agent
from monitor.api.base import Endpoint
from monitor.api.openapi import documented, list_of
from monitor.api.query import PageQuery, page_of, read_query
from monitor.core.links import absolute
from monitor.core.values import Name
from monitor.models.alerts import Alert

AlertKind = Literal["inversion", "drift", "no_data", "budget"]
AlertSeverity = Literal["notice", "warning", "critical"]
AlertState = Literal["open", "resolved"]
AlertResolution = Literal[
    "recovered", "fixed", "accepted", "retracted", "no_recent_data", "unverified", "archived"
]


class AlertsQuery(PageQuery):
    state: Literal[AlertState, "all"] | None = Field(None, description="Without it, all.")
    kind: AlertKind | None = None
    severity: AlertSeverity | None = None
    agent: Name | None = None
    class_name: Name | None = Field(None, alias="class")
    version: Name | None = None


_Subject = TypedDict("_Subject", {"agent": str, "class": str | None})


class AlertItem(_Subject):
    """`class` is null for an alert about the agent as a whole. `onset_at` is when a drift began.

    `selective` is true where missing outcomes could explain the finding. Such an alert is never critical.
    """

    id: int
    version: str | None
    kind: AlertKind
    severity: AlertSeverity
    selective: bool
    state: AlertState
    resolution: AlertResolution | None
    summary: str
    url: str
    onset_at: datetime | None
    opened_at: datetime
    acknowledged_at: datetime | None
    silenced_until: datetime | None
    resolved_at: datetime | None


class AlertsEndpoint(Endpoint):
    @documented("List alerts", query=AlertsQuery, answers={200: list_of(AlertItem)})
    def get(self, request: Request) -> Response:
        query = read_query(request, AlertsQuery)
        alerts = find_alerts(
            state=None if query.state == "all" else query.state,
            kind=query.kind,
            severity=query.severity,
            agent=resolve_agent(request, query.agent),
            class_name=query.class_name,
            version=query.version,
        )
        return page_of(request, query, alerts.defer("evidence"), _item)


def _item(alert: Alert) -> AlertItem:
    return {
        "id": alert.pk,
        "kind": cast(AlertKind, alert.kind),
        "agent": alert.segment.agent.name,
        "class": alert.segment.class_name,
        "version": alert.version,
        "severity": cast(AlertSeverity, alert.severity),
        "selective": alert.selective,
        "state": cast(AlertState, alert.state),
        "resolution": cast(AlertResolution, alert.resolution) or None,
        "summary": alert.summary,
        "url": absolute(alert.get_absolute_url()),
        "onset_at": alert.onset_at,
        "opened_at": alert.opened_at,
        "acknowledged_at": alert.acknowledged_at,
        "silenced_until": alert.silenced_until,
        "resolved_at": alert.resolved_at,
    }
