import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("solver", "0014_run_recounts"),
    ]

    operations = [
        migrations.CreateModel(
            name="Fingerprint",
            fields=[
                (
                    "problem",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="fingerprint",
                        serialize=False,
                        to="solver.problem",
                    ),
                ),
                ("whole", models.BigIntegerField(db_index=True)),
                ("answer", models.BigIntegerField()),
                ("numbers", models.BigIntegerField()),
                ("opening", models.BigIntegerField()),
                ("number_bits", models.BigIntegerField()),
                ("band_0", models.BigIntegerField()),
                ("band_1", models.BigIntegerField()),
                ("band_2", models.BigIntegerField()),
                ("band_3", models.BigIntegerField()),
                ("band_4", models.BigIntegerField()),
                ("band_5", models.BigIntegerField()),
                ("band_6", models.BigIntegerField()),
                ("band_7", models.BigIntegerField()),
            ],
        ),
        migrations.CreateModel(
            name="Upload",
            fields=[
                ("token", models.CharField(max_length=32, primary_key=True, serialize=False)),
                (
                    "files",
                    models.JSONField(
                        default=list, help_text="The size, name, split and split in the name of each."
                    ),
                ),
                ("created", models.DateTimeField(auto_now_add=True)),
            ],
        ),
        migrations.CreateModel(
            name="UploadPart",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("file", models.PositiveIntegerField()),
                ("number", models.PositiveIntegerField()),
                ("data", models.BinaryField()),
            ],
        ),
        migrations.AddField(
            model_name="addition",
            name="has_boilerplate",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="addition",
            name="hidden",
            field=models.DateTimeField(
                help_text="While its problems are being written or removed: when that last went on.",
                null=True,
            ),
        ),
        migrations.AddField(
            model_name="addition",
            name="job",
            field=models.PositiveBigIntegerField(help_text="The id of the job that imported it.", null=True),
        ),
        migrations.AddField(
            model_name="addition",
            name="merged",
            field=models.JSONField(
                default=list, help_text="The old and new id of each family that it merged."
            ),
        ),
        migrations.AddField(
            model_name="addition",
            name="unusable",
            field=models.PositiveIntegerField(
                default=0, help_text="Rows left out. `skipped` lists the first."
            ),
        ),
        migrations.AddField(
            model_name="dataset",
            name="hidden",
            field=models.BooleanField(
                default=False, help_text="While its first import or its deletion runs."
            ),
        ),
        migrations.AddField(
            model_name="problem",
            name="addition",
            field=models.PositiveIntegerField(
                help_text="The number of the addition that brought it.", null=True
            ),
        ),
        migrations.AlterField(
            model_name="addition",
            name="problem_ids",
            field=models.BinaryField(help_text="What this write showed or corrected, for imports under way."),
        ),
        migrations.AddIndex(
            model_name="addition",
            index=models.Index(
                condition=models.Q(("hidden__isnull", False)), fields=["number"], name="hidden_additions"
            ),
        ),
        migrations.AddIndex(
            model_name="addition",
            index=models.Index(
                condition=models.Q(("has_boilerplate", True)),
                fields=["number"],
                name="additions_with_boilerplate",
            ),
        ),
        migrations.AddIndex(
            model_name="problem",
            index=models.Index(fields=["addition", "id"], name="problems_by_addition"),
        ),
        migrations.AddIndex(
            model_name="fingerprint",
            index=models.Index(
                fields=[
                    "answer",
                    "numbers",
                    "band_1",
                    "band_0",
                    "band_2",
                    "band_3",
                    "band_4",
                    "band_5",
                    "band_6",
                    "band_7",
                    "opening",
                    "problem",
                ],
                name="fingerprints_by_answer",
            ),
        ),
        migrations.AddIndex(
            model_name="fingerprint",
            index=models.Index(
                fields=["numbers", "band_0", "band_1", "band_2", "band_3", "problem"],
                name="fingerprints_by_numbers",
            ),
        ),
        migrations.AddField(
            model_name="uploadpart",
            name="upload",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="parts",
                to="solver.upload",
            ),
        ),
        migrations.AddConstraint(
            model_name="uploadpart",
            constraint=models.UniqueConstraint(fields=("upload", "file", "number"), name="one_part_each"),
        ),
    ]
