import zlib
from array import array
from itertools import pairwise
from typing import Any

from django.db import migrations


def pack(apps: Any, schema_editor: Any) -> None:
    links = apps.get_model("cards", "Batch").learned_on.through.objects
    for batch in list(links.values_list("batch", flat=True).distinct()):
        own = links.filter(batch=batch)
        ids = sorted(own.values_list("problem", flat=True))
        steps = array("q", (after - before for before, after in pairwise([0, *ids])))
        stored = apps.get_model("cards", "LearnedOn").objects.create(
            batch_id=batch, packed_ids=zlib.compress(steps.tobytes())
        )
        stored.additions.add(*set(own.values_list("problem__addition", flat=True)) - {None})


class Migration(migrations.Migration):
    dependencies = [("cards", "0007_learned_on")]

    operations = [migrations.RunPython(pack)]
