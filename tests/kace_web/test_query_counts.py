"""Reads every page and API route of two workspaces, so that a query for each row cannot creep in."""

from django.db import transaction

from benchmarks.workspace import commands, reads
from benchmarks.workspace.building import build
from benchmarks.workspace.sizes import Size
from benchmarks.workspace.timing import Queries, begin


def query_counts(size):
    counts = {}
    with transaction.atomic():
        build(size)
        client = reads.admin_client()
        for name, address in reads.addresses(reads.samples()):
            with Queries() as queries:
                response = client.get(address)
                assert response.status_code == 405 or not begin(response), address
            counts[name] = max(queries.repeats, 1)
        transaction.set_rollback(True)
    return counts


def test_no_read_repeats_a_query_more_often_in_a_larger_workspace(db):
    small = query_counts(Size(cards=12, versions=2, rounds=2, problems=200))
    large = query_counts(Size(cards=24, versions=4, rounds=4, problems=400))
    assert len(small) > 100
    assert {name: (small[name], large[name]) for name in small if large[name] > small[name]} == {}


def test_the_benchmark_times_every_command():
    assert commands.untimed() == []
