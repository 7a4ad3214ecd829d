from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("solver", "0015_fill_fingerprints")]

    operations = [migrations.RemoveField(model_name="addition", name="fingerprints")]
