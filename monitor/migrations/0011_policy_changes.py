"""Adds the history of policy changes, and fills it from the audit log."""

from collections import defaultdict
from typing import Any

import django.db.models.deletion
from django.db import migrations, models


def copy_from_audit_log(apps: Any, schema_editor: Any) -> None:
    """The log names its subject as text, so skip an entry that fits several, or one since deleted."""
    alias = schema_editor.connection.alias
    entries, segments, changes = (
        apps.get_model("monitor", name).objects.using(alias)
        for name in ("AuditEntry", "Segment", "PolicyChange")
    )
    subjects: dict[str, list[Any]] = defaultdict(list, {"site defaults": [None]})
    for segment in segments.select_related("agent"):
        subjects[" / ".join(filter(None, [segment.agent.name, segment.class_name]))].append(segment)
    for entry in entries.filter(action="policy.changed").order_by("pk"):
        match subjects[entry.subject]:
            case [segment] if segment is None or segment.agent.created_at <= entry.at:
                changes.create(segment=segment, at=entry.at, actor=entry.actor, changes=entry.details)


class Migration(migrations.Migration):
    dependencies = [("monitor", "0010_handouts")]

    operations = [
        migrations.CreateModel(
            name="PolicyChange",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("at", models.DateTimeField()),
                ("actor", models.TextField()),
                ("changes", models.JSONField()),
                (
                    "segment",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="policy_changes",
                        to="monitor.segment",
                    ),
                ),
            ],
        ),
        migrations.RunPython(copy_from_audit_log, migrations.RunPython.noop),
    ]
