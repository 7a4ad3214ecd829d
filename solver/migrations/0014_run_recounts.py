from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("solver", "0013_archiving"),
    ]

    operations = [
        migrations.AddField(
            model_name="run",
            name="recounts",
            field=models.PositiveIntegerField(
                default=0, help_text="How often regrading has changed its sums."
            ),
        ),
    ]
