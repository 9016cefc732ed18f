from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("monitor", "0011_opentelemetry"),
    ]

    operations = [
        migrations.AddField(model_name="snapshot", name="recent", field=models.JSONField(null=True)),
    ]
