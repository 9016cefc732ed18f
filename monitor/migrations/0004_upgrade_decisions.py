"""Carries format 1's policies and channels over to sampling, lapses and budget alerts."""

from collections import defaultdict
from datetime import UTC, datetime
from typing import Any

from django.db import migrations

NO_LAPSES = {"max_unchecked": 0, "threshold_max_age_days": 0}


def _rows(apps: Any, editor: Any, model: str) -> Any:
    return apps.get_model("monitor", model).objects.using(editor.connection.alias)


def turn_lapses_off(apps: Any, editor: Any) -> None:
    """An upgrade must not stop an agent by itself, so its thresholds only warn until an admin says more."""
    if not _rows(apps, editor, "Agent").exists():
        return
    unset = {"values": {}, "changed_at": datetime.now(UTC), "changed_by": "the upgrade"}
    site, _ = _rows(apps, editor, "PolicyOverride").get_or_create(segment=None, defaults=unset)
    site.values = NO_LAPSES | site.values
    site.save()


def subscribe_channels(apps: Any, editor: Any) -> None:
    """Add the new kind of message to each channel that takes those about decisions, as the defaults do."""
    for channel in _rows(apps, editor, "Channel"):
        if {"autonomy", "coverage"} & set(channel.topics):
            channel.topics = [*channel.topics, "budget"]
            channel.save(update_fields=["topics"])


def copy_policy_changes(apps: Any, editor: Any) -> None:
    """Fill the history from the audit log. Skip an entry whose subject fits several segments, or none."""
    entries, segments, changes = (
        _rows(apps, editor, name) for name in ("AuditEntry", "Segment", "PolicyChange")
    )
    subjects: dict[str, list[Any]] = defaultdict(list, {"site defaults": [None]})
    for segment in segments.select_related("agent"):
        subjects[" / ".join(filter(None, [segment.agent.name, segment.class_name]))].append(segment)
    for entry in entries.filter(action="policy.changed").order_by("pk"):
        match subjects[entry.subject]:
            case [segment] if segment is None or segment.agent.created_at <= entry.at:
                changes.create(segment=segment, at=entry.at, actor=entry.actor, changes=entry.details)


class Migration(migrations.Migration):
    dependencies = [("monitor", "0003_correct_stored_results")]

    operations = [
        migrations.RunPython(turn_lapses_off, migrations.RunPython.noop),
        migrations.RunPython(subscribe_channels, migrations.RunPython.noop),
        migrations.RunPython(copy_policy_changes, migrations.RunPython.noop),
    ]
