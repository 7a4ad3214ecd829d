"""A tree's list of domains. The last one takes the problems that the classifier cannot place."""

from collections.abc import Sequence
from dataclasses import replace

from django.db.models import Max, OuterRef, Subquery

from cards.actors import Actor
from cards.history import locked, log
from cards.models import Card, Domain, Proposal, Tree
from cards.proposals.changesets import change_set
from cards.proposals.drafts import Draft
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
    return list(tree.domains.filter(retired=False))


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
            # A round that read the tree before may still propose cards under the old name.
            tree.domains.create(name=domain.name, position=domain.position, retired=True, successor=domain)
            domain.name = name
            domain.save(update_fields=["name"])


def merge(domain: Domain, into: Domain, actor: Actor) -> int:
    """Moves its cards, if they fit the budget, and its pending proposals. Returns the number of cards."""
    if domain == into or domain.tree_id != into.tree_id:
        raise InvalidInput("Choose two different domains of one tree.")
    with locked(domain.tree_id) as tree:
        _require_current(domain)
        _require_current(into)
        moving = list(
            tree.cards.filter(current__domain=domain, current__active=True).values_list("pk", "current")
        )
        with change_set(tree.pk, actor, log_each_card=False) as changes:
            reason = f"The domain “{domain}” was merged into “{into}”."
            changes.add(
                *(
                    changes.direct(
                        card, replace(Draft.of(card.latest), domain=into.name), reason, like=card.latest
                    )
                    for card in changes.cards([pk for pk, _ in moving]).values()
                )
            )
            changes.decision["decision"] = None
            changes.log("domain", f"merged the domain “{domain}” into “{into}”")
        tree.proposals.filter(state=Proposal.State.PENDING, base__in=[old for _, old in moving]).update(
            base=Subquery(Card.objects.filter(pk=OuterRef("card")).values("current"))
        )
        retire(domain, into)
        return len(moving)


def retire(domain: Domain, successor: Domain) -> None:
    """Call this under the tree's lock, once the domain has no active card."""
    Proposal.objects.filter(domain=domain, state=Proposal.State.PENDING).update(domain=successor)
    domain.retired, domain.successor = True, successor
    domain.save(update_fields=["retired", "successor"])


def _require_current(domain: Domain) -> None:
    domain.refresh_from_db()
    if domain.retired:
        raise Conflict(f"The domain “{domain}” has already been merged into another. Use that one.")
