from typing import Any

from django.db import migrations, models


class AlterFieldOnPostgresql(migrations.AlterField):
    """SQLite would copy the whole table to drop a constraint that costs it almost nothing."""

    def database_forwards(self, app_label: str, schema_editor: Any, from_state: Any, to_state: Any) -> None:
        if schema_editor.connection.vendor == "postgresql":
            super().database_forwards(app_label, schema_editor, from_state, to_state)


class Migration(migrations.Migration):
    dependencies = [
        ("monitor", "0012_recent_evidence"),
    ]

    operations = [
        AlterFieldOnPostgresql(
            model_name="claim",
            name="agent",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                on_delete=models.CASCADE,
                related_name="claims",
                to="monitor.agent",
            ),
        ),
    ]
