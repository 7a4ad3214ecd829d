"""A tree's list of domains. The last one takes the problems that the classifier cannot place."""

from collections.abc import Sequence
from dataclasses import replace

from django.db.models import Max
from django.utils import timezone

from cards.actors import Actor
from cards.domain_names import all_domains
from cards.history import locked, log
from cards.models import Domain, Proposal, Tree
from cards.proposals.changesets import change_set
from cards.proposals.drafts import Draft
from solver.bulk import update_objects
from solver.engine.text import clean_name
from solver.engine.tree import ANY_DOMAIN
from solver.errors import Conflict, InvalidInput

MAX_DOMAINS = 50


def clean_domains(names: Sequence[str]) -> list[str]:
    if not 1 <= len(names) <= MAX_DOMAINS:
        raise InvalidInput(f"A tree needs between 1 and {MAX_DOMAINS} domains.")
    names = [clean_name(name, "domain") for name in names]
    folded = [name.casefold() for name in names]
    if ANY_DOMAIN in folded:
        raise InvalidInput(f'No domain can be called "{ANY_DOMAIN}": the name is reserved for shared cards.')
    for name in names:
        if folded.count(name.casefold()) > 1:
            raise InvalidInput(f'There is already a domain called "{name}".')
    return names


def current(tree: Tree) -> list[Domain]:
    return [domain for domain in all_domains(tree.pk) if not domain.retired]


def add(tree: Tree, name: str, actor: Actor) -> Domain:
    """Inserts the domain before the last one, which stays the catch-all."""
    with locked(tree.pk) as tree:
        domains = current(tree)
        name = clean_domains([*(domain.name for domain in domains), name])[-1]
        position = tree.domains.aggregate(last=Max("position"))["last"] + 1
        tree.domains.filter(pk=domains[-1].pk).update(position=position + 1)
        log(tree, actor, "domain", f"added the domain “{name}”")
        return tree.domains.create(name=name, position=position)


def rename(domain: Domain, name: str, actor: Actor) -> None:
    with locked(domain.tree_id) as tree:
        _require_current(domain)
        name = clean_domains([*(other.name for other in current(tree) if other != domain), name])[-1]
        if name != domain.name:
            log(tree, actor, "domain", f"renamed the domain “{domain.name}” to “{name}”")
            keep_former_name(domain)
            domain.name = name
            domain.save(update_fields=["name"])


def keep_former_name(domain: Domain) -> None:
    """Call this before a rename. Open pages, runs and a round in progress still use the old name."""
    former = {"retired": True, "retired_at": timezone.now(), "renamed": True, "successor": domain}
    Domain.objects.create(tree_id=domain.tree_id, name=domain.name, position=domain.position, **former)


def move(domain: Domain, position: int, actor: Actor) -> None:
    """Puts the domain at this place in the list, counted from 1."""
    with locked(domain.tree_id) as tree:
        _require_current(domain)
        before = current(tree)
        if not 1 <= position <= len(before):
            raise InvalidInput(f"A domain's position is between 1 and {len(before)}.")
        ordered = [other for other in before if other != domain]
        ordered.insert(position - 1, domain)
        if ordered != before:
            for place, each in enumerate(ordered):
                each.position = place
            update_objects(ordered, ["position"])
            log(tree, actor, "domain", f"moved the domain “{domain}” to position {position}")


def merge(domain: Domain, into: Domain, actor: Actor) -> int:
    """Moves its cards, if they fit the budget, and its proposals. Returns the number of cards.

    If it is the last domain, `into` becomes the last, so that the unclassified problems follow their cards.
    """
    if domain == into or domain.tree_id != into.tree_id:
        raise InvalidInput("Choose two different domains of one tree.")
    with change_set(domain.tree_id, actor) as changes:
        _require_current(domain)
        _require_current(into)
        cards = changes.tree.cards.filter(current__domain=domain, current__active=True)
        reason = f"The domain “{domain}” was merged into “{into}”."
        moved = [
            changes.direct(card, replace(Draft.of(card.latest), domain=into.name), reason, like=card.latest)
            for card in cards.select_related("current__domain")
        ]
        changes.add(*moved)
        changes.log("domain", f"merged the domain “{domain}” into “{into}”")
        if domain == current(changes.tree)[-1]:
            into.position = domain.position
            into.save(update_fields=["position"])
        retire(domain, into)
    return len(moved)


def retire(domain: Domain, successor: Domain) -> int:
    """Call this under the tree's lock, once the domain has no active card. Counts the pending proposals."""
    # Decided proposals move too: an undo may reopen them, and the teacher reads a block's rejections.
    queued = Proposal.objects.filter(domain=domain, direct=False)
    pending = queued.filter(state=Proposal.State.PENDING).count()
    queued.update(domain=successor)
    domain.retired, domain.retired_at, domain.successor = True, timezone.now(), successor
    domain.save(update_fields=["retired", "retired_at", "successor"])
    return pending


def _require_current(domain: Domain) -> None:
    domain.refresh_from_db()
    if domain.retired:
        raise Conflict(f"The domain “{domain}” has already been merged into another. Use that one.")
