import django.db.models.deletion
from django.db import migrations, models

import cards.models


class Migration(migrations.Migration):
    dependencies = [
        ("cards", "0009_remove_batch_learned_on"),
        ("solver", "0011_worker_storage_fault"),
    ]

    operations = [
        migrations.AddField(
            model_name="label",
            name="candidate_share",
            field=models.PositiveSmallIntegerField(default=0, help_text="In percent of the requests."),
        ),
        migrations.AddField(
            model_name="label",
            name="keep_text_days",
            field=models.PositiveIntegerField(
                default=0, help_text="How long a request's text is kept. 0: it is never stored."
            ),
        ),
        migrations.AddField(
            model_name="label",
            name="pass_context",
            field=models.BooleanField(
                default=True, help_text="Whether system and earlier messages reach the model."
            ),
        ),
        migrations.CreateModel(
            name="Deployment",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("label_name", models.CharField(max_length=100)),
                ("method", models.CharField(max_length=40)),
                ("endpoint_deleted", models.BooleanField(default=False)),
                ("created_by", models.CharField(max_length=200)),
                ("created", models.DateTimeField(auto_now_add=True)),
                (
                    "classifier",
                    models.ForeignKey(
                        help_text="Null: the solver.",
                        null=True,
                        on_delete=cards.models.unless_served,
                        related_name="+",
                        to="solver.endpoint",
                    ),
                ),
                (
                    "replaced",
                    models.ForeignKey(
                        help_text="What a rollback goes to.",
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="cards.deployment",
                    ),
                ),
                (
                    "solver",
                    models.ForeignKey(
                        help_text="Null until there is one to take.",
                        null=True,
                        on_delete=cards.models.unless_served,
                        related_name="+",
                        to="solver.endpoint",
                    ),
                ),
                (
                    "version",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="deployments",
                        to="cards.version",
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="label",
            name="candidate",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="+",
                to="cards.deployment",
            ),
        ),
        migrations.AddField(
            model_name="label",
            name="deployment",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="+",
                to="cards.deployment",
            ),
        ),
        migrations.CreateModel(
            name="FormerName",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=100, unique=True)),
                (
                    "tree",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="former_names",
                        to="cards.tree",
                    ),
                ),
            ],
        ),
    ]
