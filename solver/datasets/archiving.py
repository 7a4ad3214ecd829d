"""An archived dataset leaves lists and menus. Its held-out problems still count in every leak check."""

from django.utils import timezone

from solver.models import Dataset


def set_archived(dataset: Dataset, archived: bool) -> None:
    changing = Dataset.objects.filter(pk=dataset.pk, archived__isnull=archived)
    changing.update(archived=timezone.now() if archived else None)
    dataset.refresh_from_db(fields=["archived"])
