import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("cards", "0003_tree_task"),
    ]

    operations = [
        migrations.CreateModel(
            name="Decision",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("accepted", "Accepted"),
                            ("rejected", "Rejected"),
                            ("moved", "Moved"),
                            ("direct", "Direct"),
                        ],
                        max_length=10,
                    ),
                ),
                ("actor", models.CharField(max_length=200)),
                (
                    "actor_kind",
                    models.CharField(
                        choices=[
                            ("person", "Person"),
                            ("teacher", "Teacher"),
                            ("curator", "Curator"),
                            ("import", "Import"),
                            ("autopilot", "Autopilot"),
                        ],
                        max_length=10,
                    ),
                ),
                (
                    "undone_by",
                    models.CharField(
                        blank=True, help_text="Set even if some parts had to stay.", max_length=200
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Move",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("old_tier", models.CharField(max_length=10)),
                ("new_tier", models.CharField(max_length=10)),
            ],
        ),
        migrations.CreateModel(
            name="Presence",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=200)),
                ("seen", models.DateTimeField()),
            ],
        ),
        migrations.CreateModel(
            name="SettingsRevision",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("number", models.PositiveIntegerField()),
                ("values", models.JSONField(help_text="The tree's fields, by name.")),
                ("author", models.CharField(blank=True, max_length=200)),
                ("reason", models.TextField(blank=True)),
                ("created", models.DateTimeField(auto_now_add=True)),
            ],
        ),
        migrations.RemoveIndex(
            model_name="proposal",
            name="cards_propo_tree_id_a6e0ed_idx",
        ),
        migrations.RemoveIndex(
            model_name="proposal",
            name="cards_propo_decisio_103a44_idx",
        ),
        migrations.AddField(
            model_name="batch",
            name="undone",
            field=models.DateTimeField(help_text="When its round was last undone.", null=True),
        ),
        migrations.AddField(
            model_name="batch",
            name="undone_by",
            field=models.CharField(blank=True, max_length=200),
        ),
        migrations.AddField(
            model_name="domain",
            name="renamed",
            field=models.BooleanField(
                default=False, help_text="The row is only a former name of its successor."
            ),
        ),
        migrations.AddField(
            model_name="domain",
            name="retired_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="proposal",
            name="result",
            field=models.ForeignKey(
                help_text="What was accepted, while it is.",
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="+",
                to="cards.revision",
            ),
        ),
        migrations.AddField(
            model_name="revision",
            name="withdrawn",
            field=models.BooleanField(
                default=False,
                help_text="Its card's acceptance was undone, so the card counts as never added.",
            ),
        ),
        migrations.AddField(
            model_name="version",
            name="tree_name",
            field=models.CharField(
                default="", help_text="As it was when frozen. Exports carry this name.", max_length=100
            ),
            preserve_default=False,
        ),
        migrations.AddField(
            model_name="decision",
            name="tree",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="decisions",
                to="cards.tree",
            ),
        ),
        migrations.RenameField(model_name="proposal", old_name="decision", new_name="step"),
        migrations.AddField(
            model_name="proposal",
            name="decision",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="proposals",
                to="cards.decision",
            ),
        ),
        migrations.AddField(
            model_name="move",
            name="decision",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="moves", to="cards.decision"
            ),
        ),
        migrations.AddField(
            model_name="move",
            name="new_domain",
            field=models.ForeignKey(
                null=True, on_delete=django.db.models.deletion.PROTECT, related_name="+", to="cards.domain"
            ),
        ),
        migrations.AddField(
            model_name="move",
            name="old_domain",
            field=models.ForeignKey(
                null=True, on_delete=django.db.models.deletion.PROTECT, related_name="+", to="cards.domain"
            ),
        ),
        migrations.AddField(
            model_name="move",
            name="proposal",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="moves", to="cards.proposal"
            ),
        ),
        migrations.AddField(
            model_name="presence",
            name="proposal",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="+", to="cards.proposal"
            ),
        ),
        migrations.AddField(
            model_name="presence",
            name="tree",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="presences",
                to="cards.tree",
            ),
        ),
        migrations.AddField(
            model_name="settingsrevision",
            name="tree",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="settings_revisions",
                to="cards.tree",
            ),
        ),
        migrations.AddIndex(
            model_name="decision",
            index=models.Index(fields=["tree", "actor", "id"], name="cards_decis_tree_id_d053e8_idx"),
        ),
        migrations.AddConstraint(
            model_name="presence",
            constraint=models.UniqueConstraint(fields=("tree", "name"), name="one_presence_each"),
        ),
        migrations.AddConstraint(
            model_name="settingsrevision",
            constraint=models.UniqueConstraint(fields=("tree", "number"), name="one_settings_revision_each"),
        ),
    ]
