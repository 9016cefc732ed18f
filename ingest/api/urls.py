"""The API routes that write."""

from django.urls import re_path

from ingest.api import calls, claims, otlp, policy
from monitor.api.base import route

urlpatterns = [
    route("calls", calls.CallsEndpoint),
    route("claims", claims.ClaimsEndpoint),
    route("outcomes", claims.OutcomesEndpoint),
    route("policy", policy.PolicyEndpoint),
    # Langfuse's SDK adds the longer path to the address that it is given.
    re_path(r"^(?:api/public/otel/)?v1/traces/?$", otlp.TracesEndpoint.as_view(), name="otlp-traces"),
    re_path(r"^v1/logs/?$", otlp.LogsEndpoint.as_view(), name="otlp-logs"),
]
