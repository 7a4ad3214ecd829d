import json
from typing import Any

from django.db import migrations


def pin_labels(apps: Any, schema_editor: Any) -> None:
    """Each label keeps what it is served with now, and goes on dropping system and earlier messages."""
    Endpoint, Label = apps.get_model("solver", "Endpoint"), apps.get_model("cards", "Label")
    known = set(Endpoint.objects.values_list("pk", flat=True))
    only = min(known) if len(known) == 1 else None
    for label in Label.objects.all():
        passes = apps.get_model("cards", "TreeRun").objects.filter(tree=label.tree_id, training=True)
        launched = passes.order_by("-run").values_list("run__job__endpoints", flat=True).first() or {}
        learned_with = launched.get("solver", {}).get("id")
        label.deployment = apps.get_model("cards", "Deployment").objects.create(
            label_name=label.name,
            version_id=label.version_id,
            solver_id=learned_with if learned_with in known else only,
            method=json.loads(label.version.snapshot.content)["policy"]["method"],
            created_by="the upgrade",
        )
        label.pass_context = False
        label.save()


class Migration(migrations.Migration):
    dependencies = [("cards", "0010_deployments")]

    operations = [migrations.RunPython(pin_labels, migrations.RunPython.noop)]
