from django.apps.registry import Apps
from django.db import migrations, models
from django.db.backends.base.schema import BaseDatabaseSchemaEditor


def fill_search_text(apps: Apps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    # In Python, because SQLite's LOWER handles only ASCII letters.
    problems = apps.get_model("solver", "Problem").objects.order_by("pk")
    rows, last = problems.values_list("pk", "text", "source_id"), 0
    with schema_editor.connection.cursor() as cursor:
        while batch := list(rows.filter(pk__gt=last)[:2_000]):
            cursor.executemany(
                "UPDATE solver_problem SET search_text = %s WHERE id = %s",
                [(f"{text}\n{source_id}".casefold(), pk) for pk, text, source_id in batch],
            )
            last = batch[-1][0]


class Migration(migrations.Migration):
    dependencies = [("solver", "0001_initial")]

    operations = [
        migrations.DeleteModel(name="SearchSlot"),
        migrations.AddField(
            model_name="problem",
            name="search_text",
            field=models.TextField(default="", help_text="The text and source id, case-folded for search."),
        ),
        migrations.RunPython(fill_search_text, migrations.RunPython.noop),
    ]
