import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("cards", "0006_archiving"),
        ("solver", "0017_remove_addition_fingerprints"),
    ]

    operations = [
        migrations.AddField(
            model_name="card",
            name="imports",
            field=models.ManyToManyField(
                help_text="The imports behind those cards, whose problems count too.",
                related_name="+",
                to="cards.batch",
            ),
        ),
        migrations.CreateModel(
            name="LearnedOn",
            fields=[
                (
                    "batch",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="learned",
                        serialize=False,
                        to="cards.batch",
                    ),
                ),
                ("packed_ids", models.BinaryField()),
                (
                    "additions",
                    models.ManyToManyField(
                        help_text="Those that hold them, which then cannot be undone.",
                        related_name="+",
                        to="solver.addition",
                    ),
                ),
            ],
        ),
    ]
