import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models

import kace_web.models


class Migration(migrations.Migration):
    dependencies = [
        ("cards", "0010_deployments"),
        ("kace_web", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Inbox",
            fields=[
                (
                    "tree",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="inbox",
                        serialize=False,
                        to="cards.tree",
                    ),
                ),
                (
                    "dataset_name",
                    models.CharField(help_text="It is created with its first problem.", max_length=100),
                ),
                (
                    "held_out_share",
                    models.PositiveSmallIntegerField(default=20, help_text="Percent, for the test split."),
                ),
            ],
        ),
        migrations.CreateModel(
            name="ServedRequest",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("completion_id", models.CharField(max_length=64, unique=True)),
                ("created", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "user",
                    models.CharField(
                        blank=True, help_text="Whose token it came with, if no key.", max_length=150
                    ),
                ),
                ("label", models.CharField(blank=True, max_length=100)),
                ("solver", models.CharField(blank=True, max_length=100)),
                (
                    "model",
                    models.CharField(blank=True, help_text="The solver's, at that time.", max_length=200),
                ),
                ("classifier", models.CharField(blank=True, max_length=100)),
                ("method", models.CharField(blank=True, max_length=40)),
                (
                    "tier",
                    models.CharField(
                        blank=True, help_text="The exit. Empty for methods with no tiers.", max_length=10
                    ),
                ),
                ("domain", models.TextField(blank=True)),
                ("votes", models.PositiveIntegerField(default=0, help_text="Attempts that gave the answer.")),
                ("attempts", models.PositiveIntegerField(default=0)),
                ("cards", models.JSONField(default=list, help_text="The numbers of the cards read.")),
                ("calls", models.PositiveIntegerField(default=0)),
                ("input_tokens", models.BigIntegerField(default=0)),
                ("output_tokens", models.BigIntegerField(default=0)),
                (
                    "cost",
                    models.FloatField(help_text="Null where it is not known, for lack of prices.", null=True),
                ),
                ("seconds", models.FloatField(default=0)),
                (
                    "status",
                    models.PositiveSmallIntegerField(default=200, help_text="499: it was broken off."),
                ),
                ("error", models.TextField(blank=True)),
                ("correct", models.BooleanField(help_text="What the feedback said.", null=True)),
                (
                    "kept_until",
                    models.DateTimeField(
                        help_text="When its text is erased. Null if it has none.", null=True
                    ),
                ),
                (
                    "rank",
                    models.SmallIntegerField(
                        choices=[(0, "Reported Wrong"), (1, "Split Votes"), (2, "Other")],
                        help_text="Null unless it waits in the inbox.",
                        null=True,
                    ),
                ),
                (
                    "decision",
                    models.CharField(
                        blank=True,
                        choices=[("accepted", "Accepted"), ("dismissed", "Dismissed")],
                        max_length=10,
                    ),
                ),
                ("decided_by", models.CharField(blank=True, max_length=200)),
                ("problem", models.BigIntegerField(help_text="The problem that it became.", null=True)),
                (
                    "addition",
                    models.PositiveIntegerField(help_text="Null if the dataset had the problem.", null=True),
                ),
                (
                    "deployment",
                    models.ForeignKey(
                        db_index=False,
                        help_text="Null if it named a version's number, or another solver.",
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="cards.deployment",
                    ),
                ),
                (
                    "tree",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="requests",
                        to="cards.tree",
                    ),
                ),
                (
                    "version",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="cards.version",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Key",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=100)),
                ("hash", models.CharField(max_length=64, unique=True)),
                (
                    "ending",
                    models.CharField(help_text="Its last characters, to tell keys apart.", max_length=4),
                ),
                ("every_tree", models.BooleanField(help_text="Also those that are made later.")),
                (
                    "max_calls",
                    models.BigIntegerField(help_text="Model calls. A request makes several.", null=True),
                ),
                ("max_cost", models.FloatField(null=True)),
                (
                    "monthly",
                    models.BooleanField(
                        default=False, help_text="The caps are for each calendar month, in UTC."
                    ),
                ),
                ("total_calls", models.BigIntegerField(default=0)),
                ("total_cost", models.FloatField(default=0)),
                ("month", models.DateField(help_text="The month that the next two are of.", null=True)),
                ("month_calls", models.BigIntegerField(default=0)),
                ("month_cost", models.FloatField(default=0)),
                ("last_used", models.DateTimeField(null=True)),
                ("created_by", models.CharField(max_length=200)),
                ("created", models.DateTimeField(auto_now_add=True)),
                ("revoked", models.DateTimeField(null=True)),
                ("trees", models.ManyToManyField(related_name="keys", to="cards.tree")),
            ],
        ),
        migrations.CreateModel(
            name="KeptText",
            fields=[
                (
                    "request",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="kept",
                        serialize=False,
                        to="kace_web.servedrequest",
                    ),
                ),
                ("padding", models.BinaryField(default=kace_web.models._one_page)),
                ("problem", models.TextField()),
                (
                    "context",
                    models.TextField(blank=True, help_text="The system and earlier messages, if passed on."),
                ),
                ("reply", models.TextField(blank=True)),
                ("answer", models.TextField(blank=True)),
                (
                    "answers",
                    models.JSONField(
                        default=list, help_text="Each answer that an attempt gave, with its votes."
                    ),
                ),
                (
                    "error",
                    models.TextField(
                        blank=True, help_text="In full. An endpoint's message may quote the prompt."
                    ),
                ),
                (
                    "suggestion",
                    models.TextField(blank=True, help_text="The corrected answer that the feedback gave."),
                ),
                ("comment", models.TextField(blank=True)),
            ],
        ),
        migrations.AddField(
            model_name="servedrequest",
            name="key",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="requests",
                to="kace_web.key",
            ),
        ),
        migrations.CreateModel(
            name="TrafficSum",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("hours", models.PositiveSmallIntegerField()),
                ("start", models.DateTimeField()),
                ("tree_id", models.BigIntegerField()),
                ("label", models.CharField(max_length=100)),
                ("deployment_id", models.BigIntegerField()),
                ("key_id", models.BigIntegerField()),
                ("sums", models.JSONField(default=dict)),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(
                        fields=("hours", "start", "tree_id", "label", "deployment_id", "key_id"),
                        name="one_traffic_sum_each",
                    )
                ],
            },
        ),
        migrations.AddIndex(
            model_name="servedrequest",
            index=models.Index(
                condition=models.Q(("rank__isnull", False)),
                fields=["tree", "rank", "-id", "kept_until"],
                name="requests_in_the_inbox",
            ),
        ),
        migrations.AddIndex(
            model_name="servedrequest",
            index=models.Index(
                condition=models.Q(("kept_until__isnull", False)),
                fields=["kept_until"],
                name="requests_with_text",
            ),
        ),
        migrations.AddIndex(
            model_name="servedrequest",
            index=models.Index(
                condition=models.Q(("problem__isnull", False)), fields=["problem"], name="accepted_requests"
            ),
        ),
        migrations.AddIndex(
            model_name="servedrequest",
            index=models.Index(
                condition=models.Q(("status__gt", 200)), fields=["id"], name="failed_requests"
            ),
        ),
        migrations.AddConstraint(
            model_name="key",
            constraint=models.UniqueConstraint(
                condition=models.Q(("revoked", None)), fields=("name",), name="one_working_key_for_each_name"
            ),
        ),
    ]
