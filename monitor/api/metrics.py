"""A project's Prometheus metrics. They are read from the database, so every process reports the same."""

from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import datetime

from django.http import HttpResponse
from django.utils import timezone
from prometheus_client import generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector
from rest_framework.exceptions import PermissionDenied
from rest_framework.request import Request

from monitor.alerts import queries
from monitor.api.auth import bound_agent
from monitor.api.base import Endpoint
from monitor.claims import freshness
from monitor.db import heartbeats
from monitor.decisions import gauges
from monitor.models.alerts import Kind, Severity
from monitor.models.ledger import Outcome
from monitor.models.visibility import visible, visible_segments
from monitor.notifications import delivery
from monitor.notifications.channels import broken_channels


class Gauges(Collector):
    def collect(self) -> Iterator[GaugeMetricFamily]:
        now, segments = timezone.now(), visible_segments(with_versions=True)
        for name, description, value in [
            ("workers_up", "1 while the background work is running", heartbeats.workers(now).alive),
            (
                "refresh_lag_seconds",
                "Age of the oldest write that alerts and decisions have yet to see",
                freshness.lag(now).total_seconds(),
            ),
            ("report_lag_seconds", "Longest wait of a report", freshness.report_lag(now).total_seconds()),
            ("segments", "Agent and class pairs", visible_segments().classes().count()),
            ("segments_stale", "Segments awaiting a check", segments.exclude(stale_since=None).count()),
            (
                "reports_stale",
                "Segments awaiting a report",
                segments.exclude(report_stale_since=None).count(),
            ),
            (
                "segments_failing",
                "Segments whose last refresh failed",
                segments.filter(freshness.FAILING).count(),
            ),
            (
                "outcomes_waiting",
                "Outcomes with no claim yet",
                visible(Outcome.objects).filter(waiting=True).count(),
            ),
            ("deliveries_pending", "Messages not yet delivered", delivery.backlog()),
            ("channels_broken", "Channels with a permanent error", len(broken_channels())),
        ]:
            yield GaugeMetricFamily(f"calibsite_{name}", description, value=float(value))
        yield _count_open_alerts()
        yield from _agents_gauges(now)


def _agents_gauges(now: datetime) -> Iterable[GaugeMetricFamily]:
    families = {name: GaugeMetricFamily(f"calibsite_{name}", text) for name, text in gauges.HELP.items()}
    for name, labels, value in gauges.read_gauges(now):
        families[name].add_sample(f"calibsite_{name}", labels, float(value))
    return families.values()


def _count_open_alerts() -> GaugeMetricFamily:
    real = queries.find_alerts(state="open").filter(segment__agent__synthetic=False)
    counts = Counter(
        real.filter(segment__agent__archived_at=None, segment__retired=False).values_list("kind", "severity")
    )
    gauge = GaugeMetricFamily("calibsite_alerts_open", "Open alerts", labels=["kind", "severity"])
    for kind in Kind.values:
        for severity in Severity.values:
            gauge.add_metric([kind, severity], counts[kind, severity])
    return gauge


class MetricsEndpoint(Endpoint):
    schema = None

    def get(self, request: Request) -> HttpResponse:
        if bound_agent(request):
            raise PermissionDenied("Metrics cover every agent, so they need a key that is bound to none.")
        return HttpResponse(generate_latest(Gauges()), "text/plain; version=0.0.4; charset=utf-8")
