"""Corrects the stored replies that release 0.1.0 misread. Finished traces keep the votes that they had."""

import re

from django.apps.registry import Apps
from django.db import migrations
from django.db.backends.base.schema import BaseDatabaseSchemaEditor
from django.db.models import Q, Value
from django.db.models.functions import Concat, Substr

REPEATING = re.compile(r"(.{1,20}?)\1{29,}\s*\Z", re.DOTALL)
ENDS_WITH_AN_ANSWER = re.compile(r"\\boxed\{.*\}[\s$.*\\\])]*\Z")


def heal(apps: Apps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    replies, attempts = apps.get_model("solver", "Reply").objects, apps.get_model("solver", "Attempt").objects
    # Ollama broke these off, and a reply that ended with a reason such as eos_token was not refused.
    for found, pattern, finish in (
        (replies.filter(finish="stop", output_tokens=0), REPEATING, "length"),
        (replies.filter(finish="refused"), ENDS_WITH_AN_ANSWER, "stop"),
    ):
        keys = [
            key for key, text in found.values_list("key", "text").iterator() if pattern.search(text[-700:])
        ]
        for start in range(0, len(keys), 900):
            replies.filter(key__in=keys[start : start + 900]).update(finish=finish)
    # An outage's empty reply gets a key that no call has, so that it is drawn again.
    empty = replies.filter(Q(output_tokens=0) | Q(output_tokens=None), finish="stop", text="", thinking="")
    if empty.exists():
        attempts.filter(reply__in=empty).update(reply_id=Concat(Value("x"), Substr("reply_id", 2)))
        empty.update(key=Concat(Value("x"), Substr("key", 2)))


def forget_unknown_costs(apps: Apps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    apps.get_model("solver", "Run").objects.update(new_replies_cost=None)


class Migration(migrations.Migration):
    dependencies = [("solver", "0006_providers_and_spend")]

    operations = [
        migrations.RunPython(heal, migrations.RunPython.noop),
        migrations.RunPython(forget_unknown_costs, migrations.RunPython.noop),
    ]
