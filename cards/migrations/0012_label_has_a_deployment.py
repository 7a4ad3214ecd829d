import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("cards", "0011_pin_labels")]

    operations = [
        migrations.AlterField(
            model_name="label",
            name="deployment",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="+", to="cards.deployment"
            ),
        ),
    ]
