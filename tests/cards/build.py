"""Small trees, proposals and traces for the tests."""

from itertools import count

from django.utils import timezone

from cards import proposals
from cards.actors import Actor
from cards.models import AuthorKind
from cards.proposals import Draft
from solver.engine.answers import Verdict, grade
from solver.engine.text import digest
from solver.engine.tree import Tree
from solver.models import Dataset, Job, Problem, Reply, Run, Snapshot

ADA, BOB = Actor("ada"), Actor("bob")
TEACHER, CURATOR = Actor("big-model", AuthorKind.TEACHER), Actor("big-model", AuthorKind.CURATOR)
IMPORT = Actor("ada", AuthorKind.IMPORT)
_serial = count(1)


def draft(title="Vieta", *, size=None, **fields):
    """Its words differ from those of any other title's. `size` is its length in characters."""
    letters = digest(title).translate(str.maketrans("0123456789", "ghijklmnop"))
    body = " ".join(letters[start : start + 6] for start in range(0, 48, 6))
    if size:
        body = (body + "." * size)[: size - len(f"### {title}\n")]
    defaults = {"use_when": "", "body": body, "type": "lemma", "tier": "MS", "domain": "algebra"}
    return Draft(title=title, **defaults | fields)


def card(tree, title="Vieta", *, trace_ids=(), **fields):
    return proposals.apply(tree, "add", ADA, draft=draft(title, **fields), trace_ids=trace_ids).card


def taught_card(tree, title="Vieta", **fields):
    return proposals.accept(suggest(tree, title, **fields), ADA).card


def suggest(tree, title="Vieta", *, batch=None, trace_ids=(), **fields):
    wanted = draft(title, **fields)
    return proposals.propose(tree, "add", TEACHER, draft=wanted, batch=batch, trace_ids=trace_ids)


def batch(tree, kind="add", number=1):
    return tree.batches.create(kind=kind, round_number=number, source="big-model")


def problem(text="What is six times seven?", answer="42", **fields):
    dataset, _ = Dataset.objects.get_or_create(name="set")
    serial = next(_serial)
    fields = {"family": serial, "source_id": f"p{serial}"} | fields
    return Problem.objects.create(dataset=dataset, text=text, answer=answer, **fields)


def run():
    endpoints = {"solver": {"model": "small-model"}}
    job = Job.objects.create(kind="learning", arguments={}, endpoints=endpoints, state="done")
    return Run.objects.create(
        job=job, title="A pass", method="kace", snapshot_id=Snapshot.store(Tree()), total=1
    )


def trace(of=None, answers=("1", "2", "3", "3", "42"), texts=None, in_run=None):
    """A trace that exits at the tier that its number of attempts reaches, with the commonest answer."""
    of, answer = of or problem(), max(answers, key=answers.count)
    tiers = ["ES"] * 2 + ["MS"] * 3 + ["HS"] * 5
    made = (in_run or run()).traces.create(
        problem=of,
        state="solved",
        tier=tiers[len(answers) - 1],
        domain="algebra",
        answer=answer,
        correct=answer == of.answer,
    )
    for number, given in enumerate(answers):
        text = texts[number] if texts else rf"So it is $\boxed{{{given}}}$."
        reply = Reply.objects.create(key=str(next(_serial)), finish="stop", text=text, created=timezone.now())
        group = answers.index(given) if given else None
        correct = grade(given, of.answer) is Verdict.EQUAL if given else None
        made.attempts.create(
            number=number, tier=tiers[number], reply=reply, answer=given, group=group, correct=correct
        )
    return made
