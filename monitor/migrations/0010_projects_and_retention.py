"""Adds projects, and moves all that is stored into the first. Adds what single sign-on and erasing keep."""

import django.db.models.deletion
import django.db.models.functions.comparison
from django.apps.registry import Apps
from django.conf import settings
from django.db import migrations, models
from django.db.backends.base.schema import BaseDatabaseSchemaEditor

import monitor.core.current_project
import monitor.models.fields


def add_default_project(apps: Apps, editor: BaseDatabaseSchemaEditor) -> None:
    """As the first row, it gets the id that the new columns default to."""
    apps.get_model("monitor", "Project").objects.using(editor.connection.alias).create(name="default")


class Migration(migrations.Migration):
    dependencies = [
        ("monitor", "0009_teams"),
    ]

    operations = [
        migrations.CreateModel(
            name="Erasure",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("external_id", models.CharField(max_length=255)),
            ],
        ),
        migrations.CreateModel(
            name="GroupRole",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("group", models.CharField(max_length=255)),
                (
                    "role",
                    models.CharField(
                        choices=[("viewer", "Viewer"), ("member", "Member"), ("admin", "Admin")],
                        max_length=10,
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Identity",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("issuer", models.TextField()),
                ("subject", models.TextField()),
                ("projects", models.JSONField(default=list)),
            ],
            options={
                "verbose_name_plural": "identities",
            },
        ),
        migrations.CreateModel(
            name="Membership",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "role",
                    models.CharField(
                        choices=[("viewer", "Viewer"), ("member", "Member"), ("admin", "Admin")],
                        max_length=10,
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Project",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=50, unique=True)),
            ],
        ),
        migrations.CreateModel(
            name="RetentionMark",
            fields=[
                (
                    "segment",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="retention_mark",
                        serialize=False,
                        to="monitor.segment",
                    ),
                ),
                ("cutoff", models.DateTimeField()),
                ("last_claim", models.BigIntegerField()),
            ],
        ),
        migrations.RunPython(add_default_project, migrations.RunPython.noop),
        migrations.RemoveConstraint(
            model_name="policyoverride",
            name="one_site_policy",
        ),
        migrations.AddField(
            model_name="call",
            name="erased",
            field=models.BooleanField(db_default=False, default=False),
        ),
        migrations.AddField(
            model_name="claim",
            name="erased",
            field=monitor.models.fields.OrderedJSONField(null=True),
        ),
        migrations.AddField(
            model_name="snapshot",
            name="gauges",
            field=models.JSONField(null=True),
        ),
        migrations.AlterField(
            model_name="agent",
            name="name",
            field=models.CharField(max_length=255),
        ),
        migrations.AlterField(
            model_name="user",
            name="role",
            field=models.CharField(
                blank=True,
                choices=[("viewer", "Viewer"), ("member", "Member"), ("admin", "Admin")],
                default="viewer",
                max_length=10,
            ),
        ),
        migrations.AddField(
            model_name="erasure",
            name="agent",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="erasures",
                to="monitor.agent",
            ),
        ),
        migrations.AddField(
            model_name="identity",
            name="person",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE,
                related_name="identities",
                to=settings.AUTH_USER_MODEL,
            ),
        ),
        migrations.AddField(
            model_name="membership",
            name="person",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE,
                related_name="memberships",
                to=settings.AUTH_USER_MODEL,
            ),
        ),
        migrations.AddField(
            model_name="membership",
            name="project",
            field=models.ForeignKey(
                default=monitor.core.current_project.current_project,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="+",
                to="monitor.project",
            ),
        ),
        migrations.AddField(
            model_name="grouprole",
            name="project",
            field=models.ForeignKey(
                default=monitor.core.current_project.current_project,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="+",
                to="monitor.project",
            ),
        ),
        migrations.AddField(
            model_name="agent",
            name="project",
            field=models.ForeignKey(
                default=monitor.core.current_project.current_project,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="agents",
                to="monitor.project",
            ),
        ),
        migrations.AddField(
            model_name="apikey",
            name="project",
            field=models.ForeignKey(
                default=monitor.core.current_project.current_project,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="keys",
                to="monitor.project",
            ),
        ),
        migrations.AddField(
            model_name="auditentry",
            name="project",
            field=models.ForeignKey(
                default=monitor.core.current_project.current_project,
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="+",
                to="monitor.project",
            ),
        ),
        migrations.AddField(
            model_name="channel",
            name="project",
            field=models.ForeignKey(
                default=monitor.core.current_project.current_project,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="channels",
                to="monitor.project",
            ),
        ),
        migrations.AddField(
            model_name="load",
            name="project",
            field=models.ForeignKey(
                default=monitor.core.current_project.current_project,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="loads",
                to="monitor.project",
            ),
        ),
        migrations.AddField(
            model_name="policychange",
            name="project",
            field=models.ForeignKey(
                default=monitor.core.current_project.current_project,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="+",
                to="monitor.project",
            ),
        ),
        migrations.AddField(
            model_name="policyoverride",
            name="project",
            field=models.ForeignKey(
                default=monitor.core.current_project.current_project,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="+",
                to="monitor.project",
            ),
        ),
        migrations.AddField(
            model_name="upload",
            name="project",
            field=models.ForeignKey(
                default=monitor.core.current_project.current_project,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="uploads",
                to="monitor.project",
            ),
        ),
        migrations.AddConstraint(
            model_name="agent",
            constraint=models.UniqueConstraint(fields=("name", "project"), name="one_agent_per_name"),
        ),
        migrations.AddConstraint(
            model_name="policyoverride",
            constraint=models.UniqueConstraint(
                models.F("project"),
                django.db.models.functions.comparison.Coalesce("segment", 0),
                name="one_project_policy",
            ),
        ),
        migrations.AddConstraint(
            model_name="erasure",
            constraint=models.UniqueConstraint(fields=("agent", "external_id"), name="one_erasure_per_id"),
        ),
        migrations.AddConstraint(
            model_name="identity",
            constraint=models.UniqueConstraint(fields=("issuer", "subject"), name="one_person_per_subject"),
        ),
        migrations.AddConstraint(
            model_name="membership",
            constraint=models.UniqueConstraint(fields=("person", "project"), name="one_role_per_project"),
        ),
        migrations.AddConstraint(
            model_name="grouprole",
            constraint=models.UniqueConstraint(fields=("project", "group"), name="one_role_per_group"),
        ),
    ]
