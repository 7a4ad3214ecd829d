"""The write requests to time: launch estimates, review decisions and bulk actions. Each is committed."""

import json
from collections.abc import Callable
from itertools import count
from typing import NamedTuple

from django.core.files.base import ContentFile

from benchmarks.workspace.building import ADA, NAME
from benchmarks.workspace.prose import Prose
from benchmarks.workspace.timing import BULK, PAGE, START
from cards import proposals, versions
from cards.exchange import exports
from cards.models import Tree, Version
from kace_web.pages.review.bulk import MAX_BULK_SIZE
from learner.teaching.prompting import PROMPT_LIMIT
from solver.models import Run

HTMX = {"HX-Request": "true"}


class Action(NamedTuple):
    name: str
    limit: int
    request: Callable
    before: Callable = lambda: None


def actions(client, known):
    for group in (_estimates, _decisions, _recomputed, _copies, _additions, _bulk_decisions, _storage):
        yield from group(client, known, Tree.objects.get(pk=known["trees"]))


def _estimates(client, known, tree):
    launch = {"dataset": known["datasets"], "solver": known["endpoints"]}
    measured, version = launch | {"repeats": 1}, known["versions"]
    learning = {"tree": tree.pk, "rounds": 2, "teaching": "distilled", "prompt_limit": PROMPT_LIMIT}
    forms = {
        "rounds/new/": launch | learning,
        "evaluations/new/": measured | {"version": version},
        "comparisons/new/": measured | {"method_0": "best-of-5", "version_1": version},
        f"trials/new/?card={known['cards']}": launch | {"calls": 200},
    }
    for address, form in forms.items():
        name = f"estimate: {address.partition('/')[0]}"
        yield Action(name, BULK, lambda a=address, form=form: client.post(f"/{a}", form, headers=HTMX))


def _decisions(client, known, tree):
    """Review decisions. Each response includes the next proposal."""
    prose = Prose(2)
    pending = iter(
        tree.proposals.filter(state="pending", action="add").order_by("pk").values_list("pk", flat=True)
    )

    def decide(decision, query="", **fields):
        address = f"/proposals/{next(pending)}/decide/{query}"
        return client.post(address, {"decision": decision, **fields}, headers=HTMX)

    yield Action("decide: accept", PAGE, lambda: decide("accept"))
    yield Action("decide: accept under ?flag=none", PAGE, lambda: decide("accept", "?flag=none"))
    yield Action("decide: reject", PAGE, lambda: decide("reject", reason="False"))
    yield Action("decide: skip", PAGE, lambda: decide("skip"))
    yield Action("decide: rewrite and accept", PAGE, lambda: decide("edit", **vars(prose.card())))


def _recomputed(client, known, tree):
    """Statistics are kept once computed, until an answer is corrected."""
    problem = Run.objects.get(pk=known["runs"]).traces.first().problem_id
    answers = map(str, count())

    def correct():
        return client.patch(f"/api/problems/{problem}/", {"answer": next(answers)}, "application/json")

    yield Action("correct an answer", BULK, correct)
    pages = {"run": f"/runs/{known['runs']}/", "comparison": f"/jobs/{known['comparison']}/"}
    for name, address in pages.items():
        outdate = Run.objects.filter(job__in=[known["evaluation"], known["comparison"]])
        yield Action(
            f"compute a {name}'s statistics anew",
            BULK,
            lambda address=address: client.get(address),
            lambda outdate=outdate: outdate.update(report=None),
        )


def _copies(client, known, tree):
    names, prose = (f"{NAME} copy {number}" for number in count()), Prose(3)
    exported = b"".join(exports.export_file(Version.objects.get(pk=known["versions"])).chunks)

    def import_tree():
        return client.post(
            "/trees/import/", {"file": ContentFile(exported, "tree.json"), "name": next(names)}
        )

    def import_cards():
        file = ContentFile(json.dumps([vars(prose.card()) for _ in range(500)]).encode(), "cards.json")
        place = {"tier": "MS", "domain": "any", "type": "lemma"}
        return client.post(f"/trees/{tree.pk}/import/", {"file": file, **place})

    yield Action("freeze", BULK, lambda: client.post(f"/trees/{tree.pk}/versions/new/"))
    yield Action(
        "fork", BULK, lambda: client.post(f"/versions/{known['versions']}/fork/", {"name": next(names)})
    )
    yield Action("import a tree", BULK, import_tree)
    yield Action("import 500 cards", BULK, import_cards)


def _storage(client, known, tree):
    form = {"days": 0, "replies": "on", "jobs": "on"}
    yield Action("preview pruning and deleting", START, lambda: client.post("/storage/", form))
    yield Action("archive a tree", PAGE, lambda: client.post(f"/trees/{tree.pk}/archive/"))


def _additions(client, known, tree):
    prose = Prose(4)

    def add_problem():
        problem = {"dataset": NAME, "text": f"{prose.words(25)} {prose.formula()}?", "answer": "7"}
        return client.post("/api/problems/", problem, "application/json")

    yield Action("add one problem", PAGE, add_problem)


def _bulk_decisions(client, known, tree):
    """Each takes a round's proposals, and starts from what the one before has left."""
    number = known["last_round"]
    own = tree.proposals.filter(batch__round_number=number).order_by("pk")
    listing, everything = f"/trees/{tree.pk}/proposals/?round={number}", {"up_to": own.last().pk}
    ids = list(own.values_list("pk", flat=True)[:MAX_BULK_SIZE])

    def decide(decision, **fields):
        return lambda: client.post(listing, {"decision": decision, **everything, **fields})

    def reopen():
        proposals.undo(own.first(), ADA)

    def accept():
        proposals.accept_many(tree, ids, ADA)

    def restore(version):
        return client.post(f"/versions/{version.pk}/restore/")

    yield Action("refile a round's proposals", BULK, decide("refile", place="MS|algebra"))
    yield Action("reject a round's proposals", BULK, decide("reject"), reopen)
    yield Action("accept a round's proposals", BULK, decide("accept"), reopen)
    yield Action(
        "undo accepting them",
        BULK,
        lambda: client.post(f"/decisions/{own.first().decision_id}/undo/"),
        accept,
    )
    accept()
    with_round = versions.freeze(tree, ADA)
    undo_round = f"/trees/{tree.pk}/undo-round/"
    yield Action(
        "undo the round",
        BULK,
        lambda: client.post(undo_round, {"round": number}),
        lambda: (restore(with_round), tree.batches.update(undone=None)),
    )
    earlier = tree.versions.get(pk=known["versions"])
    yield Action("restore the version before it", BULK, lambda: restore(earlier), lambda: restore(with_round))
