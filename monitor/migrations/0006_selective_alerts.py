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
    ]
