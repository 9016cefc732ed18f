from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("monitor", "0005_sampling"),
    ]

    operations = [
        migrations.AddField(
            model_name="alert",
            name="selective",
            field=models.BooleanField(db_default=False, default=False),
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
    ]
