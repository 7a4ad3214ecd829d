"""A tree's write lock, activity log and comments."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.db import transaction
from django.db.models import F, QuerySet

from cards.actors import Actor
from cards.models import Card, Event, Tree
from solver.engine.text import clean
from solver.errors import InvalidInput
from solver.prepared import prepared

MAX_NOTE = 10_000


@prepared
def _tree(pk: int) -> QuerySet[Tree]:
    return Tree.objects.filter(pk=pk)


@contextmanager
def locked(tree_id: int) -> Iterator[Tree]:
    """Opens a transaction that holds the tree's write lock, and yields the reloaded tree."""
    with transaction.atomic():
        Tree.objects.filter(pk=tree_id).update(changes=F("changes") + 1)
        yield _tree(tree_id)[0]


def clean_note(text: str, what: str) -> str:
    if len(text) > MAX_NOTE:
        raise InvalidInput(f"The {what} has {len(text):,} characters; the limit is {MAX_NOTE:,}. Shorten it.")
    return clean(text).replace("\r\n", "\n").strip()


def event(tree: Tree, actor: Actor, kind: str, text: str, **about: Any) -> Event:
    return Event(tree=tree, kind=kind, actor=actor.name, actor_kind=actor.kind, text=text, **about)


def log(tree: Tree, actor: Actor, kind: str, text: str, **about: Any) -> Event:
    entry = event(tree, actor, kind, text, **about)
    entry.save()
    return entry


def comment(card: Card, actor: Actor, text: str) -> Event:
    """Adds a comment. An immediate repeat, as from a double click, is stored once."""
    text = clean_note(text, "comment")
    if not text:
        raise InvalidInput("The comment is empty. Type some text first.")
    with locked(card.tree_id) as tree:
        last = card.events.order_by("pk").last()
        if last and (last.kind, last.actor, last.text) == ("comment", actor.name, text):
            return last
        return log(tree, actor, "comment", text, card=card)
