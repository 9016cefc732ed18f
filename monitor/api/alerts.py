"""The list of alerts, and the actions on one."""

from datetime import datetime
from typing import Literal, cast

from django.utils import timezone
from pydantic import Field
from rest_framework.request import Request
from rest_framework.response import Response
from typing_extensions import TypedDict

from monitor.alerts import actions
from monitor.alerts.queries import find_alerts
from monitor.api.auth import actor_of, resolve_agent
from monitor.api.base import Endpoint
from monitor.api.body import read_one
from monitor.api.openapi import documented, list_of
from monitor.api.query import PageQuery, page_of, read_query
from monitor.core.errors import NotFound
from monitor.core.links import absolute
from monitor.core.values import Name, Schema
from monitor.models.access import Scope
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


class AlertActionIn(Schema):
    text: str = Field("", description="For comment.")
    until: str = Field("", description="For silence: a time, or a duration such as 4h.")
    as_of: str = Field("", description="For fixed: when the fix took effect. Now by default.")


class AlertActionEndpoint(Endpoint):
    scopes = {"POST": [Scope.MANAGE]}

    @documented("Act on an alert", body=AlertActionIn, answers={200: AlertItem}, errors=[404])
    def post(self, request: Request, pk: str, action: str) -> Response:
        """The action is acknowledge, comment, silence, unsilence, accept or fixed. The body may be empty."""
        given = read_one(request, AlertActionIn, may_be_empty=True).model_dump()
        alerts = find_alerts(agent=resolve_agent(request, None)).filter(pk=int(pk))
        if not (alert := alerts.first()):
            raise NotFound(f"There is no alert {pk}.")
        actions.perform(alert, action, actor_of(request), timezone.now(), **given)
        return Response(_item(alerts.get()))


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
