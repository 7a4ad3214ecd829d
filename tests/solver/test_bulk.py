import pytest
from django.db import IntegrityError, transaction

from solver.bulk import insert_rows
from solver.models import Dataset, Problem


# On PostgreSQL the larger size uses COPY.
@pytest.mark.parametrize("size", [3, 1_200])
def test_rows_get_defaults_and_a_violation_raises_djangos_error(db, size):
    dataset, names = Dataset.objects.create(name="bulk"), ("dataset_id", "family", "text")
    rows = [(dataset.pk, number, f"\\frac\t{number}\n") for number in range(size)]
    assert insert_rows(Problem, names, rows) == size
    stored = Problem.objects.order_by("pk").values_list(*names, "split", "excluded", "columns")
    assert list(stored) == [(*row, "train", False, {}) for row in rows]
    with pytest.raises(IntegrityError), transaction.atomic():
        insert_rows(Problem, names, [*rows, (dataset.pk, None, "no family")])
