from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("solver", "0016_fill_fingerprints")]

    operations = [migrations.RemoveField(model_name="addition", name="fingerprints")]
