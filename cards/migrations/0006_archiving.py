from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("cards", "0005_fill_decisions_and_settings_history"),
    ]

    operations = [
        migrations.AddField(
            model_name="tree",
            name="archived",
            field=models.DateTimeField(blank=True, null=True),
        ),
    ]
