from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection

from solver.models import Dataset
from solver.prepared import prepared


def named_or_numbered(newest_first, name, *ids):
    found = Dataset.objects.filter(name=name) | Dataset.objects.filter(pk__in=ids)
    return found.order_by("-pk" if newest_first else "pk")


@pytest.mark.django_db(transaction=True)
def test_a_prepared_query_gives_the_rows_of_a_plain_one_in_any_thread():
    a, b, _ = (Dataset.objects.create(name=name).pk for name in ("a", "100% 'b'", "marker 1"))
    fast = prepared(named_or_numbered)
    calls = [(False, "a"), (False, "100% 'b'"), (True, "a", b), (False, "a", b), (True, "marker 1", a, a)]
    calls += [(False, "none", a, b), (False, "none")]
    expected = [list(named_or_numbered(*call)) for call in calls]
    assert [len(rows) for rows in expected] == [1, 1, 2, 2, 2, 2, 0]

    def run():
        try:
            return [fast(*call) for call in calls]
        finally:
            connection.close()

    with ThreadPoolExecutor(1) as pool:
        assert run() == pool.submit(run).result() == expected
    assert prepared(lambda pk: Dataset.objects.filter(pk=pk))(10**30) == []
