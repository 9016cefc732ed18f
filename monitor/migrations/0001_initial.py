import datetime
import uuid

import django.contrib.auth.models
import django.contrib.auth.validators
import django.db.models.deletion
import django.db.models.functions.comparison
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models

import monitor.models.fields


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("auth", "0012_alter_user_first_name_max_length"),
    ]

    operations = [
        migrations.CreateModel(
            name="Agent",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=255, unique=True)),
                ("synthetic", models.BooleanField(default=False)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("archived_at", models.DateTimeField(null=True)),
            ],
        ),
        migrations.CreateModel(
            name="Alert",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("uid", models.UUIDField(default=uuid.uuid4, editable=False)),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("inversion", "Inverted confidence"),
                            ("drift", "Calibration drift"),
                            ("no_data", "No data"),
                        ],
                        max_length=16,
                    ),
                ),
                (
                    "severity",
                    models.CharField(
                        choices=[("notice", "Notice"), ("warning", "Warning"), ("critical", "Critical")],
                        max_length=16,
                    ),
                ),
                (
                    "state",
                    models.CharField(
                        choices=[("open", "Open"), ("resolved", "Resolved")], default="open", max_length=16
                    ),
                ),
                (
                    "resolution",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("recovered", "Recovered"),
                            ("fixed", "Marked fixed"),
                            ("accepted", "New level accepted"),
                            ("retracted", "Retracted"),
                            ("no_recent_data", "No recent data"),
                            ("archived", "Agent archived"),
                        ],
                        max_length=16,
                    ),
                ),
                ("summary", models.TextField()),
                ("evidence", models.JSONField(default=dict)),
                ("onset_at", models.DateTimeField(null=True)),
                ("opened_at", models.DateTimeField()),
                ("resolved_at", models.DateTimeField(null=True)),
                ("acknowledged_at", models.DateTimeField(null=True)),
                ("silenced_until", models.DateTimeField(null=True)),
                ("announced_at", models.DateTimeField(null=True)),
            ],
        ),
        migrations.CreateModel(
            name="AuditEntry",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("at", models.DateTimeField(db_index=True, default=django.utils.timezone.now)),
                ("actor", models.TextField()),
                ("action", models.CharField(max_length=40)),
                ("subject", models.TextField()),
                ("details", models.JSONField(default=dict)),
            ],
        ),
        migrations.CreateModel(
            name="Channel",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("slack", "Slack"),
                            ("email", "Email"),
                            ("webhook", "Webhook"),
                            ("pagerduty", "PagerDuty"),
                        ],
                        max_length=16,
                    ),
                ),
                ("name", models.TextField(blank=True)),
                ("target", models.TextField()),
                ("secret", models.TextField(blank=True)),
                ("created_at", models.DateTimeField()),
                ("agent", models.TextField(blank=True)),
                ("topics", models.JSONField(default=list)),
                (
                    "min_severity",
                    models.CharField(
                        choices=[("notice", "Notice"), ("warning", "Warning"), ("critical", "Critical")],
                        max_length=16,
                    ),
                ),
                ("broken_at", models.DateTimeField(null=True)),
                ("broken_reason", models.TextField(blank=True)),
                ("disabled", models.BooleanField(default=False)),
                ("failures", models.PositiveIntegerField(default=0)),
                ("paused_until", models.DateTimeField(null=True)),
                ("lease", models.UUIDField(null=True)),
                ("leased_until", models.DateTimeField(null=True)),
                ("summarised_at", models.DateTimeField(null=True)),
                ("summarised_verdicts", models.JSONField(default=dict)),
            ],
        ),
        migrations.CreateModel(
            name="Segment",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("class_name", models.CharField(max_length=255, null=True)),
                ("restarted_at", models.DateTimeField(null=True)),
                ("drift_baseline_at", models.DateTimeField(null=True)),
                ("revised_at", models.DateTimeField(null=True)),
                ("version", models.BigIntegerField(default=0)),
                ("stale_since", models.DateTimeField(db_index=True, null=True)),
                ("revisit_at", models.DateTimeField(db_index=True, null=True)),
                (
                    "not_before",
                    models.DateTimeField(default=datetime.datetime(1970, 1, 1, 0, 0, tzinfo=datetime.UTC)),
                ),
                ("turn", models.BigIntegerField(default=0)),
                ("attempts", models.IntegerField(default=0)),
                ("failure", models.TextField(default="")),
                (
                    "agent",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="segments",
                        to="monitor.agent",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Heartbeat",
            fields=[
                ("job", models.CharField(max_length=40, primary_key=True, serialize=False)),
                ("at", models.DateTimeField()),
            ],
        ),
        migrations.CreateModel(
            name="Upload",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.TextField()),
                ("actor", models.TextField()),
                ("token", models.UUIDField(default=uuid.uuid4, unique=True)),
                ("size", models.BigIntegerField(default=0)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("options", models.JSONField(default=dict)),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("choosing", "Not loaded yet"),
                            ("waiting", "Waiting"),
                            ("loading", "Loading"),
                            ("done", "Loaded"),
                            ("failed", "Failed"),
                        ],
                        db_index=True,
                        default="choosing",
                        max_length=8,
                    ),
                ),
                ("turn", models.IntegerField(default=0)),
                ("attempts", models.IntegerField(default=0)),
                ("lease_until", models.DateTimeField(default=django.utils.timezone.now)),
                ("step", models.TextField(default="")),
                ("done", models.BigIntegerField(default=0)),
                ("total", models.BigIntegerField(default=0)),
                ("failure", models.TextField(default="")),
                ("result", models.JSONField(default=dict)),
            ],
        ),
        migrations.CreateModel(
            name="User",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("password", models.CharField(max_length=128, verbose_name="password")),
                ("last_login", models.DateTimeField(blank=True, null=True, verbose_name="last login")),
                (
                    "is_superuser",
                    models.BooleanField(
                        default=False,
                        help_text="Designates that this user has all permissions without explicitly assigning them.",
                        verbose_name="superuser status",
                    ),
                ),
                (
                    "username",
                    models.CharField(
                        error_messages={"unique": "A user with that username already exists."},
                        help_text="Required. 150 characters or fewer. Letters, digits and @/./+/-/_ only.",
                        max_length=150,
                        unique=True,
                        validators=[django.contrib.auth.validators.UnicodeUsernameValidator()],
                        verbose_name="username",
                    ),
                ),
                ("first_name", models.CharField(blank=True, max_length=150, verbose_name="first name")),
                ("last_name", models.CharField(blank=True, max_length=150, verbose_name="last name")),
                ("email", models.EmailField(blank=True, max_length=254, verbose_name="email address")),
                (
                    "is_staff",
                    models.BooleanField(
                        default=False,
                        help_text="Designates whether the user can log into this admin site.",
                        verbose_name="staff status",
                    ),
                ),
                (
                    "is_active",
                    models.BooleanField(
                        default=True,
                        help_text="Designates whether this user should be treated as active. Unselect this instead of deleting accounts.",
                        verbose_name="active",
                    ),
                ),
                (
                    "date_joined",
                    models.DateTimeField(default=django.utils.timezone.now, verbose_name="date joined"),
                ),
                (
                    "role",
                    models.CharField(
                        choices=[("viewer", "Viewer"), ("member", "Member"), ("admin", "Admin")],
                        default="viewer",
                        max_length=10,
                    ),
                ),
                (
                    "groups",
                    models.ManyToManyField(
                        blank=True,
                        help_text="The groups this user belongs to. A user will get all permissions granted to each of their groups.",
                        related_name="user_set",
                        related_query_name="user",
                        to="auth.group",
                        verbose_name="groups",
                    ),
                ),
                (
                    "user_permissions",
                    models.ManyToManyField(
                        blank=True,
                        help_text="Specific permissions for this user.",
                        related_name="user_set",
                        related_query_name="user",
                        to="auth.permission",
                        verbose_name="user permissions",
                    ),
                ),
            ],
            options={
                "verbose_name": "user",
                "verbose_name_plural": "users",
                "abstract": False,
            },
            managers=[
                ("objects", django.contrib.auth.models.UserManager()),
            ],
        ),
        migrations.CreateModel(
            name="SilenceCheck",
            fields=[
                (
                    "agent",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="silence_check",
                        serialize=False,
                        to="monitor.agent",
                    ),
                ),
                ("due_at", models.DateTimeField()),
            ],
        ),
        migrations.CreateModel(
            name="AlertEvent",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "action",
                    models.CharField(
                        choices=[
                            ("opened", "Opened"),
                            ("raised", "Severity rose"),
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
                ("actor", models.TextField(blank=True)),
                ("text", models.TextField(blank=True)),
                ("at", models.DateTimeField()),
                (
                    "alert",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="events", to="monitor.alert"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="ApiKey",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=255)),
                ("prefix", models.CharField(max_length=16)),
                ("digest", models.CharField(max_length=64, unique=True)),
                ("scopes", models.JSONField()),
                ("agent_name", models.CharField(default="", max_length=255)),
                ("scorer", models.BooleanField(default=False)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("last_used_at", models.DateTimeField(null=True)),
                ("revoked_at", models.DateTimeField(null=True)),
            ],
            options={
                "constraints": [
                    models.CheckConstraint(
                        condition=models.Q(("scorer", False), ("agent_name", ""), _connector="OR"),
                        name="scorers_are_unbound",
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Call",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("external_id", models.CharField(max_length=255)),
                ("called_at", monitor.models.fields.InstantField()),
                ("digest", models.CharField(max_length=64)),
                ("verdict", models.CharField(max_length=20)),
                ("unclear_reason", models.CharField(default="", max_length=30)),
                ("values_stated", models.IntegerField()),
                ("facts_stated", models.IntegerField()),
                ("over_assertions", models.IntegerField()),
                ("over_hedges", models.IntegerField()),
                ("goal", models.TextField()),
                ("goal_facts", models.JSONField()),
                ("turns", models.JSONField()),
                (
                    "agent",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="calls",
                        to="monitor.agent",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="DecisionState",
            fields=[
                (
                    "segment",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="decision_state",
                        serialize=False,
                        to="monitor.segment",
                    ),
                ),
                ("version", models.BigIntegerField()),
                ("void", models.BooleanField(default=False)),
                ("track_record", models.JSONField()),
                ("streak", models.JSONField()),
                ("recent_cases", models.IntegerField(default=0)),
                ("recent_covered", models.IntegerField(default=0)),
                ("eligible", models.BooleanField(default=False)),
                ("coverage_low", models.BooleanField(default=False)),
                ("warned", models.BooleanField(default=False)),
            ],
        ),
        migrations.CreateModel(
            name="Snapshot",
            fields=[
                (
                    "segment",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="snapshot",
                        serialize=False,
                        to="monitor.segment",
                    ),
                ),
                ("version", models.BigIntegerField()),
                ("computed_at", models.DateTimeField(db_index=True)),
                ("seconds", models.FloatField()),
                ("claims", models.BigIntegerField()),
                ("resolved", models.BigIntegerField()),
                ("ordering_verdict", models.CharField(max_length=20)),
                ("level_verdict", models.CharField(max_length=20)),
                ("gap", models.FloatField(null=True)),
                ("report", models.JSONField()),
            ],
        ),
        migrations.CreateModel(
            name="DecisionEvent",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "change",
                    models.CharField(
                        choices=[
                            ("granted", "Autonomy granted"),
                            ("revoked", "Autonomy revoked"),
                            ("coverage_low", "Coverage below its floor"),
                            ("coverage_restored", "Coverage restored"),
                        ],
                        max_length=20,
                    ),
                ),
                ("summary", models.TextField()),
                ("at", models.DateTimeField()),
                (
                    "segment",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="decision_events",
                        to="monitor.segment",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Certification",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "cause",
                    models.CharField(
                        choices=[
                            ("first", "First outcomes"),
                            ("growth", "Outcomes grew by a quarter"),
                            ("weekly", "A week passed"),
                            ("revision", "A load or a correction"),
                            ("restart", "Evidence restarted"),
                            ("reinstated", "The inversion warning ended"),
                        ],
                        max_length=16,
                    ),
                ),
                ("certified_at", models.DateTimeField()),
                ("withdrawn_at", models.DateTimeField(null=True)),
                ("since", models.DateTimeField(null=True)),
                ("revised_at", models.DateTimeField(null=True)),
                ("curve", models.JSONField()),
                ("max_error", models.FloatField()),
                ("threshold", models.FloatField(null=True)),
                (
                    "segment",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="certifications",
                        to="monitor.segment",
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="alert",
            name="segment",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="alerts", to="monitor.segment"
            ),
        ),
        migrations.CreateModel(
            name="Delivery",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("type", models.CharField(max_length=32)),
                ("message", models.JSONField()),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("waiting", "Waiting"),
                            ("sent", "Sent"),
                            ("failed", "Failed"),
                            ("skipped", "Skipped"),
                        ],
                        default="waiting",
                        max_length=16,
                    ),
                ),
                ("attempts", models.PositiveIntegerField(default=0)),
                ("answer", models.TextField(blank=True)),
                ("created_at", models.DateTimeField()),
                ("attempted_at", models.DateTimeField(null=True)),
                (
                    "channel",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="deliveries",
                        to="monitor.channel",
                    ),
                ),
                (
                    "event",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="deliveries",
                        to="monitor.alertevent",
                    ),
                ),
                (
                    "segment",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="deliveries",
                        to="monitor.segment",
                    ),
                ),
            ],
            options={
                "verbose_name_plural": "deliveries",
            },
        ),
        migrations.CreateModel(
            name="Flag",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("turn_index", models.IntegerField()),
                ("start", models.IntegerField()),
                ("kind", models.CharField(max_length=20)),
                ("value", models.TextField()),
                ("meaning", models.TextField()),
                ("sentence", models.TextField()),
                (
                    "finding",
                    models.CharField(
                        choices=[("true", "True"), ("invented", "Invented")], default="", max_length=10
                    ),
                ),
                ("reviewed_by", models.TextField(default="")),
                ("reviewed_at", models.DateTimeField(null=True)),
                (
                    "call",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="flags", to="monitor.call"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Load",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("source", models.TextField()),
                ("digest", models.CharField(db_index=True, default="", max_length=64)),
                ("actor", models.TextField(default="")),
                ("started_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("lease_until", models.DateTimeField(default=django.utils.timezone.now)),
                ("finished_at", models.DateTimeField(null=True)),
                ("summary", models.JSONField(default=dict)),
                ("segments", models.ManyToManyField(related_name="loads", to="monitor.segment")),
            ],
        ),
        migrations.CreateModel(
            name="Claim",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("external_id", models.CharField(max_length=255)),
                ("claimed_at", monitor.models.fields.InstantField()),
                ("received_at", monitor.models.fields.InstantField()),
                ("tiebreak", models.IntegerField()),
                ("confidence", models.FloatField(null=True)),
                ("word", models.CharField(max_length=255, null=True)),
                ("abstained", models.BooleanField(default=False)),
                ("excluded", models.TextField(default="")),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("resolved", "Resolved"),
                            ("pending", "Pending"),
                            ("unchecked", "Not checked"),
                            ("abstained", "Abstained"),
                            ("excluded", "Excluded"),
                        ],
                        max_length=9,
                    ),
                ),
                ("outcome", models.FloatField(null=True)),
                ("independent", models.BooleanField(default=False)),
                ("outcome_delay", models.FloatField(null=True)),
                ("verified", models.BooleanField(null=True)),
                ("verification_reason", models.TextField(default="")),
                ("url", models.TextField(default="")),
                ("tags", models.JSONField(null=True)),
                ("candidates", models.JSONField(null=True)),
                ("views", monitor.models.fields.OrderedJSONField(null=True)),
                ("signals", models.JSONField(null=True)),
                ("parts", models.JSONField(null=True)),
                ("truth", models.TextField(null=True)),
                ("text", models.TextField(default="")),
                (
                    "agent",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="claims",
                        to="monitor.agent",
                    ),
                ),
                (
                    "segment",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="claims",
                        to="monitor.segment",
                    ),
                ),
                (
                    "load",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="claims",
                        to="monitor.load",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Outcome",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("external_id", models.CharField(max_length=255)),
                ("received_at", monitor.models.fields.InstantField()),
                ("waiting", models.BooleanField(default=False)),
                ("value", models.FloatField(null=True)),
                ("independent", models.BooleanField()),
                ("checked_at", monitor.models.fields.InstantField(null=True)),
                ("checked_by", models.TextField(default="")),
                ("sent_by", models.TextField(default="")),
                ("parts", models.JSONField(null=True)),
                ("truth", models.TextField(null=True)),
                ("reason", models.TextField(default="")),
                (
                    "agent",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="outcomes",
                        to="monitor.agent",
                    ),
                ),
                (
                    "load",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="outcomes",
                        to="monitor.load",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="PolicyOverride",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("values", models.JSONField()),
                ("changed_at", models.DateTimeField()),
                ("changed_by", models.TextField()),
                (
                    "segment",
                    models.OneToOneField(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="policy_override",
                        to="monitor.segment",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="SignInLink",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "purpose",
                    models.CharField(
                        choices=[("sign_in", "Sign In"), ("invitation", "Invitation"), ("reset", "Reset")],
                        max_length=10,
                    ),
                ),
                ("digest", models.CharField(max_length=64, unique=True)),
                ("expires_at", models.DateTimeField()),
                (
                    "user",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="sign_in_links",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
        ),
        migrations.AddIndex(
            model_name="call",
            index=models.Index(
                fields=[
                    "agent",
                    "called_at",
                    "values_stated",
                    "facts_stated",
                    "over_assertions",
                    "over_hedges",
                ],
                name="call_series",
            ),
        ),
        migrations.AddConstraint(
            model_name="call",
            constraint=models.UniqueConstraint(fields=("agent", "external_id"), name="one_call_per_id"),
        ),
        migrations.AddField(
            model_name="decisionstate",
            name="certification",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="+",
                to="monitor.certification",
            ),
        ),
        migrations.AddConstraint(
            model_name="segment",
            constraint=models.UniqueConstraint(fields=("agent", "class_name"), name="one_segment_per_class"),
        ),
        migrations.AddConstraint(
            model_name="segment",
            constraint=models.UniqueConstraint(
                condition=models.Q(("class_name__isnull", True)),
                fields=("agent",),
                name="one_whole_per_agent",
            ),
        ),
        migrations.AddIndex(
            model_name="alert",
            index=models.Index(fields=["state", "id"], name="alert_by_state"),
        ),
        migrations.AddConstraint(
            model_name="alert",
            constraint=models.UniqueConstraint(
                condition=models.Q(("state", "open")),
                fields=("segment", "kind"),
                name="one_open_alert_of_a_kind",
            ),
        ),
        migrations.AddIndex(
            model_name="delivery",
            index=models.Index(fields=["state", "channel"], name="delivery_by_state"),
        ),
        migrations.AddIndex(
            model_name="flag",
            index=models.Index(condition=models.Q(("finding", "")), fields=["call"], name="flag_waiting"),
        ),
        migrations.AddIndex(
            model_name="claim",
            index=models.Index(
                fields=[
                    "segment",
                    "status",
                    "claimed_at",
                    "tiebreak",
                    "confidence",
                    "outcome",
                    "independent",
                ],
                name="claim_series",
            ),
        ),
        migrations.AddIndex(
            model_name="claim",
            index=models.Index(
                condition=models.Q(("word__isnull", False)),
                fields=["segment", "word", "confidence"],
                name="claim_words",
            ),
        ),
        migrations.AddIndex(
            model_name="claim",
            index=models.Index(
                condition=models.Q(("outcome_delay__isnull", False)),
                fields=["segment", "outcome_delay"],
                name="claim_delays",
            ),
        ),
        migrations.AddConstraint(
            model_name="claim",
            constraint=models.UniqueConstraint(fields=("agent", "external_id"), name="one_claim_per_id"),
        ),
        migrations.AddConstraint(
            model_name="claim",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    models.Q(("status", "resolved"), _negated=True),
                    models.Q(("confidence__isnull", False), ("outcome__isnull", False)),
                    _connector="OR",
                ),
                name="resolved_claims_can_be_scored",
            ),
        ),
        migrations.AddIndex(
            model_name="outcome",
            index=models.Index(fields=["agent", "external_id"], name="outcome_history"),
        ),
        migrations.AddIndex(
            model_name="outcome",
            index=models.Index(
                condition=models.Q(("waiting", True)), fields=["agent"], name="outcome_waiting"
            ),
        ),
        migrations.AddConstraint(
            model_name="policyoverride",
            constraint=models.UniqueConstraint(
                django.db.models.functions.comparison.Coalesce("segment", 0), name="one_site_policy"
            ),
        ),
    ]
