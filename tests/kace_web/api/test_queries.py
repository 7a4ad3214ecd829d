"""A list takes as many queries for many rows as for few."""

from django.db import connection
from django.test.utils import CaptureQueriesContext

from cards import proposals, trees, versions
from cards.history import comment
from cards.models import Card, Tree
from kace_web.accounts import users
from learner.models import Round, Trial
from solver.models import Dataset, Endpoint, Job, Run
from tests.cards import build
from tests.kace_web.api.caller import operations


def grow(name):
    trees.create(name, build.ADA)
    tree, run = Tree.objects.earliest("pk"), build.run()
    trace = build.trace(in_run=Run.objects.earliest("pk"), answers=("3", "3"))
    build.problem(family=trace.problem.family)
    build.card(tree, name)
    card = Card.objects.earliest("pk")
    proposals.apply(tree, "edit", build.ADA, card=card, draft=build.draft(f"{name}!"), trace_ids=[trace.pk])
    build.suggest(tree, f"{name}!", trace_ids=[trace.pk])
    comment(card, build.ADA, name)
    versions.set_label(versions.freeze(tree, build.ADA), name, build.ADA)
    Round.objects.create(tree=tree, job=run.job, number=run.pk, index=0)
    Trial.objects.create(job=run.job, card=card, plan={})
    Dataset.objects.create(name=name)
    Endpoint.objects.create(name=name)
    users.create_user(name, "viewer")


def queries_of_lists(api):
    first = {"trees": Tree, "cards": Card, "datasets": Dataset, "runs": Run, "jobs": Job, "rounds": Round}
    counts = {}
    for method, path, operation in operations():
        owner = first.get(path.split("/")[2])
        if method == "get" and operation["operationId"].startswith("list_") and (owner or "{" not in path):
            address = path.replace("{id}", str(owner and owner.objects.earliest("pk").pk))
            with CaptureQueriesContext(connection) as queries:
                api.get(address.removeprefix("/api/"))
            counts[path] = len(queries)
    return counts


def test_queries_do_not_grow_with_rows(api):
    grow("a")
    few = queries_of_lists(api)
    for name in "bcd":
        grow(name)
    assert len(few) > 20 and queries_of_lists(api) == few
