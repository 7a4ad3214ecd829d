"""Gives each problem the number of its addition, and moves its fingerprint into a row of its own."""

from itertools import islice
from struct import iter_unpack
from typing import Any

from django.db import migrations

FIELDS = ("whole", "answer", "numbers", "opening", "number_bits", *(f"band_{n}" for n in range(8)))


def fill(apps: Any, schema_editor: Any) -> None:
    Addition, Fingerprint, Problem = (
        apps.get_model("solver", name) for name in ("Addition", "Fingerprint", "Problem")
    )
    for number in list(Addition.objects.exclude(dataset=None).values_list("number", flat=True)):
        addition = Addition.objects.get(number=number)
        ids = (pk for (pk,) in iter_unpack("<q", addition.problem_ids))
        rows = zip(ids, iter_unpack("<q3IQ8I", addition.fingerprints), strict=True)
        while some := dict(islice(rows, 900)):
            problems = Problem.objects.filter(pk__in=some)
            problems.update(addition=number)
            Fingerprint.objects.bulk_create(
                Fingerprint(problem_id=pk, **dict(zip(FIELDS, some[pk], strict=True)))
                for pk in problems.values_list("pk", flat=True)
            )
        Addition.objects.filter(number=number).update(
            unusable=len(addition.skipped),
            has_boilerplate=bool(addition.boilerplate),
            problem_ids=b"",
            fingerprints=b"",
        )


class Migration(migrations.Migration):
    dependencies = [("solver", "0015_streamed_imports")]

    operations = [migrations.RunPython(fill)]
