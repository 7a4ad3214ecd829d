import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("solver", "0012_compress_replies"),
    ]

    operations = [
        migrations.AddField(
            model_name="dataset",
            name="archived",
            field=models.DateTimeField(blank=True, null=True),
        ),
        migrations.AddField(
            model_name="dataset",
            name="deleted_evaluations",
            field=models.JSONField(default=dict, help_text="How many there were, for each split."),
        ),
        migrations.AlterField(
            model_name="attempt",
            name="reply",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="+",
                to="solver.reply",
            ),
        ),
    ]
