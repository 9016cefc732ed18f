"""The API routes that read, the API's own documentation, and the health checks."""

from django.urls import re_path
from drf_spectacular.views import SpectacularAPIView, SpectacularSwaggerSplitView

from monitor.api import (
    alerts,
    breakdown,
    compare,
    decisions,
    earned,
    key,
    metrics,
    probes,
    report,
    sample,
    segments,
    versions,
)
from monitor.api.base import route

urlpatterns = [
    route("alerts", alerts.AlertsEndpoint),
    re_path(
        r"^api/v1/alerts/(?P<pk>[0-9]{1,18})/(?P<action>[a-z]+)/?$",
        alerts.AlertActionEndpoint.as_view(),
        name="api-alert-action",
    ),
    route("breakdown", breakdown.BreakdownEndpoint),
    route("compare", compare.CompareEndpoint),
    route("threshold", decisions.ThresholdEndpoint),
    route("decide", decisions.DecideEndpoint),
    route("earned", earned.EarnedEndpoint),
    route("gate", decisions.GateEndpoint),
    route("key", key.KeyEndpoint),
    re_path(r"^api/schema/?$", SpectacularAPIView.as_view(), name="api-schema"),
    re_path(
        r"^api/docs/?$",
        SpectacularSwaggerSplitView.as_view(url_name="api-schema", template_name="api_docs.html"),
        name="api-docs",
    ),
    re_path(r"^metrics/?$", metrics.MetricsEndpoint.as_view(), name="metrics"),
    re_path(r"^healthz/?$", probes.alive, name="healthz"),
    re_path(r"^readyz/?$", probes.ready, name="readyz"),
    route("report", report.ReportEndpoint),
    route("sample", sample.SampleEndpoint),
    route("agents", segments.AgentsEndpoint),
    route("segments", segments.SegmentsEndpoint),
    route("versions", versions.VersionsEndpoint),
]
