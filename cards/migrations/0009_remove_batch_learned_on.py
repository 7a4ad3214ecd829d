from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("cards", "0008_pack_learned_on")]

    operations = [migrations.RemoveField(model_name="batch", name="learned_on")]
