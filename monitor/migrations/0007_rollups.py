import django.db.models.deletion
import django.db.models.expressions
from django.db import migrations, models

import monitor.models.fields


class Migration(migrations.Migration):
    dependencies = [
        ("monitor", "0006_two_queues"),
    ]

    operations = [
        migrations.CreateModel(
            name="ClaimChange",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("claim_id", models.BigIntegerField()),
                ("version", models.CharField(max_length=255, null=True)),
                ("claimed_at", monitor.models.fields.InstantField()),
                ("confidence", models.FloatField(null=True)),
                ("outcome", models.FloatField(null=True)),
                ("status", models.CharField(max_length=12)),
                ("independent", models.BooleanField()),
                ("load_id", models.BigIntegerField(null=True)),
                ("action", models.CharField(max_length=8)),
                ("is_repeat", models.BooleanField()),
                ("sample_probability", models.FloatField(null=True)),
                ("sample_rank", models.FloatField(null=True)),
                ("sample_regime", models.IntegerField(null=True)),
            ],
        ),
        migrations.CreateModel(
            name="Rollup",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("version", models.CharField(max_length=255)),
                ("day", models.IntegerField()),
                ("by_time", models.BinaryField()),
                ("by_confidence", models.BinaryField()),
            ],
        ),
        migrations.CreateModel(
            name="RollupMark",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("last_claim", models.BigIntegerField(default=0)),
                ("turn", models.BigIntegerField(default=0)),
                ("built", models.BooleanField(default=False)),
            ],
        ),
        migrations.RemoveIndex(
            model_name="claim",
            name="claim_actions",
        ),
        migrations.AddIndex(
            model_name="claim",
            index=models.Index(
                condition=models.Q(("external_id", ""), _negated=True),
                fields=["segment", "id"],
                name="claim_arrival",
            ),
        ),
        migrations.AddIndex(
            model_name="claim",
            index=models.Index(
                models.F("segment"),
                django.db.models.expressions.CombinedExpression(
                    models.F("confidence"),
                    "-",
                    django.db.models.expressions.CombinedExpression(
                        models.F("confidence"), "*", models.F("outcome")
                    ),
                ),
                models.F("claimed_at"),
                models.F("id"),
                condition=models.Q(("outcome__lt", 1), ("status", "resolved")),
                name="claim_failures",
            ),
        ),
        migrations.AddField(
            model_name="claimchange",
            name="segment",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="+",
                to="monitor.segment",
            ),
        ),
        migrations.AddField(
            model_name="rollup",
            name="segment",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="rollups",
                to="monitor.segment",
            ),
        ),
        migrations.AddField(
            model_name="rollupmark",
            name="segment",
            field=models.OneToOneField(
                on_delete=django.db.models.deletion.CASCADE, related_name="rollup_mark", to="monitor.segment"
            ),
        ),
        migrations.AddIndex(
            model_name="claimchange",
            index=models.Index(fields=["segment", "claim_id"], name="claim_changes"),
        ),
        migrations.AddConstraint(
            model_name="rollup",
            constraint=models.UniqueConstraint(
                fields=("segment", "version", "day"), name="one_rollup_per_day"
            ),
        ),
    ]
