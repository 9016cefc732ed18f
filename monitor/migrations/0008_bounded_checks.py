"""Adds what keeps a check from reading all of a class's history."""

from datetime import UTC, datetime, timedelta
from typing import Any

import django.db.models.deletion
from django.db import migrations, models

import monitor.models.fields

HOUR = 3_600_000_000


def note_arrivals(apps: Any, editor: Any) -> None:
    """Fill in the hours from which cadences are learnt."""
    since = int((datetime.now(UTC) - timedelta(days=84)).timestamp() * 1e6)
    for stream, table in [("claims", "monitor_claim"), ("outcomes", "monitor_outcome")]:
        editor.execute(
            f"""INSERT INTO monitor_arrival (agent_id, stream, hour, is_live, first_at, last_at)
            SELECT agent_id, '{stream}', received_at / {HOUR}, load_id IS NULL, MIN(received_at), MAX(received_at)
            FROM {table} WHERE received_at >= {since} GROUP BY 1, 3, 4"""
        )


class Migration(migrations.Migration):
    dependencies = [
        ("monitor", "0007_rollups"),
    ]

    operations = [
        migrations.CreateModel(
            name="Arrival",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("stream", models.CharField(max_length=8)),
                ("hour", models.IntegerField()),
                ("is_live", models.BooleanField()),
                ("first_at", monitor.models.fields.InstantField()),
                ("last_at", monitor.models.fields.InstantField()),
            ],
        ),
        migrations.RemoveIndex(
            model_name="claim",
            name="claim_delays",
        ),
        migrations.AddField(
            model_name="decisionstate",
            name="room_for_outcomes",
            field=models.IntegerField(db_default=0, default=0),
        ),
        migrations.AddField(
            model_name="decisionstate",
            name="room_until",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="segment",
            name="window_marks",
            field=models.JSONField(null=True),
        ),
        migrations.AddIndex(
            model_name="claim",
            index=models.Index(
                condition=models.Q(("outcome_delay__isnull", False)),
                fields=["segment", "tiebreak", "outcome_delay"],
                name="claim_delay_sample",
            ),
        ),
        migrations.AddIndex(
            model_name="claim",
            index=models.Index(
                condition=models.Q(("load", None), ("status", "resolved")),
                fields=["segment", "status", "version", "received_at", "id"],
                name="claim_scored_live",
            ),
        ),
        migrations.AddIndex(
            model_name="claim",
            index=models.Index(
                condition=models.Q(("status", "resolved"), ("version", None)),
                fields=["segment", "status", "claimed_at", "tiebreak"],
                name="claim_scored_unversioned",
            ),
        ),
        migrations.AddIndex(
            model_name="claim",
            index=models.Index(
                condition=models.Q(("independent", True), ("status", "resolved")),
                fields=["segment", "status", "claimed_at", "id"],
                name="claim_scored_independent",
            ),
        ),
        migrations.AddIndex(
            model_name="claim",
            index=models.Index(
                condition=models.Q(("load__isnull", False)), fields=["load"], name="claim_loaded"
            ),
        ),
        migrations.AddIndex(
            model_name="outcome",
            index=models.Index(
                condition=models.Q(("load__isnull", False)), fields=["load"], name="outcome_loaded"
            ),
        ),
        migrations.AddField(
            model_name="arrival",
            name="agent",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="arrivals",
                to="monitor.agent",
            ),
        ),
        migrations.AddConstraint(
            model_name="arrival",
            constraint=models.UniqueConstraint(
                fields=("agent", "stream", "hour", "is_live"), name="one_arrival_per_hour"
            ),
        ),
        migrations.RunPython(note_arrivals, migrations.RunPython.noop),
    ]
