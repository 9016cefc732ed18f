from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("monitor", "0008_upgrade_decisions"),
    ]

    operations = [
        migrations.AddIndex(
            model_name="claim",
            index=models.Index(
                condition=models.Q(("action__gt", "")), fields=["segment", "action"], name="claim_actions"
            ),
        ),
    ]
