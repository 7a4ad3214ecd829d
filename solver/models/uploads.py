from django.db import models


class Upload(models.Model):
    """Files that wait for their import. They are in the database, since workers may be on other machines."""

    token = models.CharField(primary_key=True, max_length=32)
    files = models.JSONField(default=list, help_text="The size, name, split and split in the name of each.")
    created = models.DateTimeField(auto_now_add=True)


class UploadPart(models.Model):
    upload = models.ForeignKey(Upload, models.CASCADE, related_name="parts", db_index=False)
    file = models.PositiveIntegerField()
    number = models.PositiveIntegerField()
    data = models.BinaryField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["upload", "file", "number"], name="one_part_each")]
