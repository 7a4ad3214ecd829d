from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("solver", "0010_serving_leases"),
    ]

    operations = [
        migrations.AddField(
            model_name="worker",
            name="storage_fault",
            field=models.TextField(blank=True, default="", help_text="Why it cannot store its replies."),
        ),
    ]
