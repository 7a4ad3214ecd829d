import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("cards", "0001_initial")]

    operations = [
        migrations.RemoveIndex("proposal", "cards_propo_family_160b82_idx"),
        migrations.RemoveIndex("revision", "cards_revis_family_b08576_idx"),
        migrations.RenameField("proposal", "family", "similarity_group"),
        migrations.RenameField("proposal", "fingerprint", "word_bits"),
        migrations.RenameField("revision", "family", "similarity_group"),
        migrations.RenameField("revision", "fingerprint", "word_bits"),
        migrations.AlterField(
            model_name="batch",
            name="learned_on",
            field=models.ManyToManyField(
                help_text="Problems that an import was learned on.", related_name="+", to="solver.problem"
            ),
        ),
        migrations.AlterField(
            model_name="domain",
            name="retired",
            field=models.BooleanField(default=False, help_text="Merged or renamed. Kept for old revisions."),
        ),
        migrations.AlterField(
            model_name="proposal",
            name="decision",
            field=models.UUIDField(help_text="Shared by proposals decided, and undone, together.", null=True),
        ),
        migrations.AlterField(
            model_name="proposal",
            name="faults",
            field=models.JSONField(
                default=dict, help_text="The message of each stored check that it failed, by check name."
            ),
        ),
        migrations.AlterField(
            model_name="proposal",
            name="group",
            field=models.BigIntegerField(
                help_text="The first proposal that a model says is the same.", null=True
            ),
        ),
        migrations.AlterField(
            model_name="proposal",
            name="opinion",
            field=models.JSONField(help_text="A model's second opinion. Null until one is asked.", null=True),
        ),
        migrations.AlterField(
            model_name="proposal",
            name="origin_key",
            field=models.CharField(
                help_text="Idempotency key: a retry creates no duplicate.",
                max_length=64,
                null=True,
                unique=True,
            ),
        ),
        migrations.AlterField(
            model_name="proposal",
            name="similarity_group",
            field=models.BigIntegerField(default=0, help_text="Shared by near-duplicate texts."),
        ),
        migrations.AlterField(
            model_name="proposal",
            name="size",
            field=models.PositiveIntegerField(default=0, help_text="Characters counted against the budget."),
        ),
        migrations.AlterField(
            model_name="proposal",
            name="word_bits",
            field=models.BinaryField(default=b"", help_text="Its words hashed to bits, to compare texts."),
        ),
        migrations.AlterField(
            model_name="revision",
            name="amended",
            field=models.BooleanField(default=False, help_text="The reviewer edited it before accepting."),
        ),
        migrations.AlterField(
            model_name="revision",
            name="approved_by",
            field=models.CharField(
                blank=True,
                help_text="Who accepted it, or approved the revision that it restores.",
                max_length=200,
            ),
        ),
        migrations.AlterField(
            model_name="revision",
            name="similarity_group",
            field=models.BigIntegerField(default=0, help_text="Shared by near-duplicate texts."),
        ),
        migrations.AlterField(
            model_name="revision",
            name="size",
            field=models.PositiveIntegerField(default=0, help_text="Characters counted against the budget."),
        ),
        migrations.AlterField(
            model_name="revision",
            name="word_bits",
            field=models.BinaryField(default=b"", help_text="Its words hashed to bits, to compare texts."),
        ),
        migrations.AlterField(
            model_name="tree",
            name="changes",
            field=models.BigIntegerField(default=0, help_text="Counts writes, so readers can detect one."),
        ),
        migrations.AlterField(
            model_name="tree",
            name="origin",
            field=models.ForeignKey(
                help_text="The version that it was forked from.",
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="forks",
                to="cards.version",
            ),
        ),
        migrations.AlterField(
            model_name="treerun",
            name="training",
            field=models.BooleanField(default=False, help_text="The run is a training pass of a round."),
        ),
        migrations.AddIndex(
            model_name="proposal",
            index=models.Index(fields=["similarity_group", "state"], name="cards_propo_similar_d86c3a_idx"),
        ),
        migrations.AddIndex(
            model_name="revision",
            index=models.Index(fields=["similarity_group"], name="cards_revis_similar_084159_idx"),
        ),
    ]
