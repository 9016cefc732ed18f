"""Each feature keeps its own routes; this only gathers them."""

from django.urls import include, path

MODULES = [
    "ingest.api.calls",
    "ingest.api.claims",
    "ingest.pages.housekeeping",
    "ingest.pages.download",
    "ingest.pages.housekeeping",
    "ingest.pages.outcomes",
    "ingest.pages.upload",
    "monitor.api.alerts",
    "monitor.api.breakdown",
    "monitor.api.decisions",
    "monitor.api.docs",
    "monitor.api.metrics",
    "monitor.api.probes",
    "monitor.api.report",
    "monitor.api.segments",
    "monitor.pages.agent",
    "monitor.pages.alerts",
    "monitor.pages.assets",
    "monitor.pages.why",
    "monitor.pages.calls",
    "monitor.pages.channels",
    "monitor.pages.claims",
    "monitor.pages.decisions",
    "monitor.pages.overview",
    "monitor.pages.policies",
    "monitor.pages.team.account",
    "monitor.pages.team.audit",
    "monitor.pages.team.keys",
    "monitor.pages.team.people",
    "monitor.pages.team.signin",
]

urlpatterns = [path("", include(module)) for module in MODULES]

handler400 = "calibsite.error_handlers.bad_request"
handler404 = "calibsite.error_handlers.not_found"
handler500 = "calibsite.error_handlers.server_error"
