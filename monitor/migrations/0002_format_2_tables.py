import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models

import monitor.models.fields


class Migration(migrations.Migration):
    dependencies = [
        ("monitor", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="ClaimNote",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("external_id", models.CharField(max_length=255)),
                ("received_at", monitor.models.fields.InstantField()),
                ("sent_by", models.TextField()),
                ("reason", models.TextField()),
            ],
        ),
        migrations.CreateModel(
            name="FormSubmission",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("digest", models.CharField(max_length=64, unique=True)),
                ("started_at", models.DateTimeField(db_index=True)),
                ("location", models.TextField(default="")),
                ("messages", models.JSONField(default=list)),
            ],
        ),
        migrations.CreateModel(
            name="Handout",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("handed_at", models.DateTimeField(db_index=True)),
                ("lease_until", models.DateTimeField(db_index=True, null=True)),
            ],
        ),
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
            ],
        ),
        migrations.CreateModel(
            name="SampleDay",
            fields=[
                (
                    "segment",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="sample_day",
                        serialize=False,
                        to="monitor.segment",
                    ),
                ),
                ("day", models.DateField()),
                ("usual_claims", models.FloatField(null=True)),
                ("claims", models.BigIntegerField(default=0)),
                ("drawn", models.BigIntegerField(default=0)),
            ],
        ),
        migrations.CreateModel(
            name="ThresholdPeriod",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("started_at", models.DateTimeField()),
                ("threshold", models.FloatField(null=True)),
                ("max_error", models.FloatField()),
                ("answering", models.BooleanField()),
            ],
        ),
        migrations.AddField(
            model_name="alert",
            name="recheck_reason",
            field=models.TextField(default=""),
        ),
        migrations.AddField(
            model_name="alert",
            name="restart_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="alert",
            name="restart_revised_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="alert",
            name="selective",
            field=models.BooleanField(db_default=False, default=False),
        ),
        migrations.AddField(
            model_name="certification",
            name="caveats",
            field=models.JSONField(default=dict),
        ),
        migrations.AddField(
            model_name="channel",
            name="removed_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="claim",
            name="action",
            field=models.CharField(
                choices=[("answer", "Answer"), ("escalate", "Escalate"), ("abstain", "Abstain")],
                default="",
                max_length=8,
            ),
        ),
        migrations.AddField(
            model_name="claim",
            name="case_id",
            field=models.CharField(max_length=255, null=True),
        ),
        migrations.AddField(
            model_name="claim",
            name="is_repeat",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="claim",
            name="sample_probability",
            field=models.FloatField(null=True),
        ),
        migrations.AddField(
            model_name="claim",
            name="sample_rank",
            field=models.FloatField(null=True),
        ),
        migrations.AddField(
            model_name="claim",
            name="sample_regime",
            field=models.IntegerField(null=True),
        ),
        migrations.AddField(
            model_name="decisionstate",
            name="oversight",
            field=models.JSONField(default=dict),
        ),
        migrations.AddField(
            model_name="decisionstate",
            name="threshold_status",
            field=models.CharField(
                choices=[
                    ("lapsed", "Threshold lapsed"),
                    ("lost", "Threshold lost"),
                    ("unchecked", "Answers unchecked"),
                ],
                default="",
                max_length=16,
            ),
        ),
        migrations.AddField(
            model_name="decisionstate",
            name="threshold_trouble",
            field=models.CharField(default="", max_length=20),
        ),
        migrations.AddField(
            model_name="decisionstate",
            name="threshold_troubled_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="outcome",
            name="volunteered",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="signinlink",
            name="self_service",
            field=models.BooleanField(db_default=False, default=False),
        ),
        migrations.AddField(
            model_name="snapshot",
            name="format",
            field=models.IntegerField(db_index=True, default=1),
        ),
        migrations.AlterField(
            model_name="alert",
            name="kind",
            field=models.CharField(
                choices=[
                    ("inversion", "Inverted confidence"),
                    ("drift", "Calibration drift"),
                    ("no_data", "No data"),
                    ("budget", "Over the error budget"),
                ],
                max_length=16,
            ),
        ),
        migrations.AlterField(
            model_name="alert",
            name="resolution",
            field=models.CharField(
                blank=True,
                choices=[
                    ("recovered", "Recovered"),
                    ("fixed", "Marked fixed"),
                    ("accepted", "New level accepted"),
                    ("retracted", "Retracted"),
                    ("no_recent_data", "No recent data"),
                    ("unverified", "Closed unverified"),
                    ("archived", "Agent archived"),
                ],
                max_length=16,
            ),
        ),
        migrations.AlterField(
            model_name="alertevent",
            name="action",
            field=models.CharField(
                choices=[
                    ("opened", "Opened"),
                    ("raised", "Severity rose"),
                    ("confirmed", "Checked again"),
                    ("reminded", "Reminder"),
                    ("acknowledged", "Acknowledged"),
                    ("commented", "Comment"),
                    ("silenced", "Silenced"),
                    ("unsilenced", "Silence ended"),
                    ("resolved", "Resolved"),
                ],
                max_length=16,
            ),
        ),
        migrations.AlterField(
            model_name="claim",
            name="status",
            field=models.CharField(
                choices=[
                    ("resolved", "Resolved"),
                    ("pending", "Pending"),
                    ("unchecked", "Not checked"),
                    ("abstained", "Abstained"),
                    ("excluded", "Excluded"),
                    ("volunteered", "Outside the sample"),
                    ("repeat", "Repeat of a case"),
                ],
                max_length=12,
            ),
        ),
        migrations.AlterField(
            model_name="decisionevent",
            name="change",
            field=models.CharField(
                choices=[
                    ("granted", "Autonomy granted"),
                    ("revoked", "Autonomy revoked"),
                    ("coverage_low", "Coverage below its floor"),
                    ("coverage_restored", "Coverage restored"),
                    ("threshold_lost", "Threshold lost"),
                    ("threshold_unwatched", "Answers are going unchecked"),
                    ("threshold_restored", "Threshold restored"),
                ],
                max_length=20,
            ),
        ),
        migrations.AlterField(
            model_name="delivery",
            name="state",
            field=models.CharField(
                choices=[
                    ("waiting", "Waiting"),
                    ("sent", "Sent"),
                    ("failed", "Failed"),
                    ("skipped", "Skipped"),
                    ("partial", "Partly sent"),
                ],
                default="waiting",
                max_length=16,
            ),
        ),
        migrations.AddIndex(
            model_name="claim",
            index=models.Index(
                condition=models.Q(("load", None)), fields=["segment", "received_at"], name="claim_live"
            ),
        ),
        migrations.AddIndex(
            model_name="claim",
            index=models.Index(
                condition=models.Q(("is_repeat", False), ("sample_rank__lt", 1)),
                fields=["segment", "received_at"],
                name="claim_sample",
            ),
        ),
        migrations.AddIndex(
            model_name="claim",
            index=models.Index(
                condition=models.Q(("action__gt", "")), fields=["segment", "action"], name="claim_actions"
            ),
        ),
        migrations.AddIndex(
            model_name="claim",
            index=models.Index(
                condition=models.Q(("case_id__isnull", False)),
                fields=["segment", "case_id", "is_repeat", "claimed_at"],
                name="claim_cases",
            ),
        ),
        migrations.AddField(
            model_name="claimnote",
            name="agent",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="claim_notes",
                to="monitor.agent",
            ),
        ),
        migrations.AddField(
            model_name="handout",
            name="claim",
            field=models.ForeignKey(
                db_constraint=False,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="+",
                to="monitor.claim",
            ),
        ),
        migrations.AddField(
            model_name="handout",
            name="person",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="+", to=settings.AUTH_USER_MODEL
            ),
        ),
        migrations.AddField(
            model_name="policychange",
            name="segment",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="policy_changes",
                to="monitor.segment",
            ),
        ),
        migrations.AddField(
            model_name="thresholdperiod",
            name="segment",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE,
                related_name="threshold_periods",
                to="monitor.segment",
            ),
        ),
        migrations.AddIndex(
            model_name="claimnote",
            index=models.Index(fields=["agent", "external_id"], name="claim_notes"),
        ),
        migrations.AddConstraint(
            model_name="handout",
            constraint=models.UniqueConstraint(
                condition=models.Q(("lease_until__isnull", False)),
                fields=("claim",),
                name="one_lease_per_claim",
            ),
        ),
    ]
