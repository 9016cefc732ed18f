"""The addresses of the pages that write."""

from django.urls import path

from ingest.pages import download, housekeeping, otlp, outcomes, upload

urlpatterns = [
    path("download", download.download, name="download"),
    path("demo/remove", housekeeping.remove_demo, name="demo-remove"),
    path("housekeeping", housekeeping.agent_list, name="housekeeping"),
    path("housekeeping/agents/<int:pk>/archive", housekeeping.archive, name="housekeeping-archive"),
    path("housekeeping/agents/<int:pk>/delete", housekeeping.delete_agent, name="housekeeping-delete-agent"),
    path("housekeeping/imports", housekeeping.import_list, name="housekeeping-imports"),
    path(
        "housekeeping/imports/<int:pk>/delete", housekeeping.delete_import, name="housekeeping-delete-import"
    ),
    path("opentelemetry", otlp.opentelemetry, name="opentelemetry"),
    path("claims/<int:pk>", outcomes.claim_page, name="claim"),
    path("queue", outcomes.queue, name="queue"),
    path("upload", upload.start, name="upload"),
    path("upload/<int:pk>", upload.columns, name="upload-file"),
    path("upload/<int:pk>/progress", upload.progress, name="upload-progress"),
    path("upload/<int:pk>/discard", upload.discard, name="upload-discard"),
    path("upload/<int:pk>/rejects", upload.rejects, name="upload-rejects"),
]
