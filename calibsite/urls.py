"""The root URL configuration: the API and page routes of `ingest` and `monitor`."""

from django.urls import include, path

urlpatterns = [
    path("", include("ingest.api.urls")),
    path("", include("monitor.api.urls")),
    path("", include("ingest.pages.urls")),
    path("", include("monitor.pages.urls")),
]

handler400 = "calibsite.error_handlers.bad_request"
handler404 = "calibsite.error_handlers.not_found"
handler500 = "calibsite.error_handlers.server_error"
