"""Freezing a tree, and naming, comparing, restoring and forking its versions."""

import re
from dataclasses import dataclass

from django.db.models import QuerySet
from django.template.defaultfilters import pluralize

from cards import deployments, domains, provenance, trees
from cards.actors import Actor
from cards.deployments import NO_CHOICE, Choice
from cards.domain_names import DomainNames
from cards.history import clean_note, locked, log
from cards.models import Domain, Label, Revision, Tree, Version
from cards.proposals.changesets import change_set
from cards.proposals.drafts import Draft
from solver.engine import tree as engine
from solver.engine.text import MAX_NAME, clean
from solver.errors import Conflict, InvalidInput, NotFound
from solver.models import Snapshot
from solver.prepared import prepared

LATEST = "latest"


@dataclass(frozen=True)
class Diff:
    added: list[engine.Card]
    removed: list[engine.Card]
    changed: list[tuple[engine.Card, engine.Card]]
    settings: list[tuple[str, str, str]]
    """Changed domains, policy and prompts, each as (name, old value, new value)."""

    def __bool__(self) -> bool:
        return bool(self.added or self.removed or self.changed or self.settings)


@dataclass(frozen=True)
class Restored:
    cards_changed: int = 0
    proposals_moved: int = 0
    """Pending proposals in domains that the version lacks. They are now in its last domain."""


def content_of(version: Version) -> engine.Tree:
    return Snapshot.load(version.snapshot_id)


def freeze(
    tree: Tree,
    actor: Actor,
    note: str = "",
    *,
    content: engine.Tree | None = None,
    previewed: str | None = None,
) -> Version:
    """Freezes the working tree, or `content`, an earlier snapshot of it.

    `previewed` is the hash that the user was shown. It detects later changes, and a double click.
    """
    note = clean_note(note, "note")
    imports = provenance.imports_of(tree)
    with locked(tree.pk) as tree:
        last = tree.versions.defer("provenance").order_by("number").last()
        if last and (last.snapshot_id, last.note, last.created_by) == (previewed, note, actor.name):
            return last
        if content is None:
            content, revision_ids = trees.working_tree(tree), active_revisions(tree)
            if previewed and previewed != content.hash:
                raise Conflict("The tree has changed since the preview. Look at the changes again.")
        else:
            revision_ids = matching_revisions(tree, content)
            if len(revision_ids) != len(content.cards):
                raise InvalidInput(f"That snapshot cannot be frozen: it has a card that {tree} never had.")
        record = provenance.record(tree, revision_ids, imports).model_dump(mode="json")
        return trees.add_version(tree, content, revision_ids, actor, note, record)


def active_revisions(tree: Tree) -> list[int]:
    return list(Revision.objects.filter(current_of__tree=tree, active=True).values_list("pk", flat=True))


def matching_revisions(tree: Tree, content: engine.Tree) -> list[int]:
    """The id of each card's newest revision with the text, type and tier that it has in `content`.

    A matching domain is preferred but not required, because the domain may have been renamed.
    """
    cards = {card.number: card for card in content.cards}
    history = Revision.objects.filter(card__tree=tree, active=True).values_list(
        "pk", "card__number", "domain__name", "title", "use_when", "body", "type", "tier"
    )
    best: dict[int, tuple[bool, int]] = {}
    for pk, number, domain, *text in history:
        if (card := cards.get(number)) and text == [
            card.title,
            card.use_when,
            card.body,
            card.type,
            card.tier,
        ]:
            match = ((domain or engine.ANY_DOMAIN) == card.domain, pk)
            best[number] = max(match, best.get(number, match))
    return [pk for _, pk in best.values()]


def resolve(reference: str) -> Version:
    """Finds "name@3", "name@prod" or "name@latest"."""
    name, _, selector = clean(reference).partition("@")
    tree, selector = trees.find(name), selector.strip()
    versions = tree.versions.defer("provenance").order_by("number")
    if re.fullmatch(r"[0-9]{1,9}", selector):
        version = versions.filter(number=int(selector)).first()
    else:
        version = versions.last() if selector == LATEST else versions.filter(labels__name=selector).first()
    if version:
        return version
    if not (last := versions.last()):
        raise NotFound(f'The tree "{tree}" has no version yet. Freeze it first.')
    if not selector:
        raise InvalidInput(f'Say which version of the tree you mean, as in "{last}".')
    labels = "".join(f", {label}" for label in tree.labels.order_by("name").values_list("name", flat=True))
    numbers = f"1 to {last.number}" if last.number > 1 else "1"
    raise NotFound(f'The tree "{tree}" has no version "{selector}". It has {numbers}{labels}.')


def label_in(reference: str) -> Label | None:
    """The label that "name@prod" names. None for anything else."""
    name, _, selector = clean(reference).partition("@")
    if not selector.strip()[:1].isalpha():
        return None
    names = " ".join(name.split()), selector.strip()
    return next(iter(_labels_named(*names, False) or _labels_named(*names, True)), None)


@prepared
def _labels_named(tree: str, name: str, formerly: bool) -> QuerySet[Label]:
    labels = deployments.with_deployments(Label.objects.filter(name=name))
    return labels.filter(tree__former_names__name=tree) if formerly else labels.filter(tree__name=tree)


def split_endpoint(name: str) -> tuple[str, str]:
    """Splits "tree@prod/endpoint". Tree names contain no "@", and labels no "/"."""
    tree, at, rest = name.partition("@")
    selector, _, endpoint = rest.partition("/")
    return tree + at + selector, endpoint


def set_label(
    version: Version, name: str, actor: Actor, choice: Choice = NO_CHOICE, *, seen: int | None = None
) -> Label:
    """Puts the label on this version, and fixes the solver, classifier and method that it is served with.

    `seen` is the deployment that the person saw. If the label has been moved since, it stays.
    """
    name = name.strip()
    if not re.fullmatch(rf"[A-Za-z][A-Za-z0-9._-]{{0,{MAX_NAME - 1}}}", name):
        raise InvalidInput("A label starts with a letter, and has only letters, digits and . _ -")
    if name.lower() == LATEST:
        raise InvalidInput(
            f'"{LATEST}" always means the newest version, so it cannot be set. Choose another label.'
        )
    with locked(version.tree_id) as tree:
        alike = set(tree.labels.filter(name__iexact=name).values_list("name", flat=True))
        if alike and name not in alike:
            raise InvalidInput(
                f'There is already a label "{min(alike)}". To move it here, spell it that way.'
            )
        return deployments.deploy(version, name, actor, choice, seen)


def remove_label(tree: Tree, name: str, actor: Actor, *, seen_on: Version | None = None) -> None:
    """`seen_on` is the version that the person saw it on. If it has moved since, it stays."""
    with locked(tree.pk) as tree:
        if not (label := tree.labels.filter(name=clean(name)).first()):
            return
        if seen_on and label.version_id != seen_on.pk:
            raise Conflict(
                f"The label “{name}” has moved to version {label.version.number}, and stays there."
            )
        label.delete()
        log(tree, actor, "label", f"removed the label “{name}”")


def diff(old: engine.Tree, new: engine.Tree) -> Diff:
    before, after = ({card.number: card for card in tree.cards} for tree in (old, new))
    was, now = _settings(old), _settings(new)
    return Diff(
        added=[card for number, card in after.items() if number not in before],
        removed=[card for number, card in before.items() if number not in after],
        changed=[
            (before[number], card)
            for number, card in after.items()
            if number in before and vars(before[number]) != vars(card)
        ],
        settings=[(name, was[name], now[name]) for name in was if was[name] != now[name]],
    )


def _settings(tree: engine.Tree) -> dict[str, str]:
    return {
        "domains": ", ".join(tree.domains),
        "task": tree.task,
        "kind of answer": str(tree.answer_kind),
        "labels": ", ".join(tree.answer_kind.labels),
        "card types": ", ".join(tree.card_types),
        **{name.replace("_", " "): str(value).lower() for name, value in tree.policy},
        **{f"{name} prompt": text for name, text in tree.prompts},
    }


def restore(version: Version, actor: Actor) -> Restored:
    """Resets the working tree to the version, with new revisions."""
    content = content_of(version)
    with locked(version.tree_id) as tree:
        if trees.working_tree(tree).hash == content.hash:
            return Restored()
        reason = f"Restored from version {version.number}."
        trees.restore_settings(tree, content, actor, reason)
        held = {each.card.number: each for each in version.revisions.select_related("card")}
        moved = _restore_domains(version, content, held)
        wanted = {card.number: card for card in content.cards}
        with change_set(tree.pk, actor) as changes:
            revisions = []
            for card in tree.cards.select_related("current__domain"):
                now, active = card.latest, card.number in wanted
                draft = Draft.of(wanted[card.number]) if active else Draft.today(now)
                in_retired_domain = now.domain is not None and now.domain.retired
                if active != now.active or (active and (in_retired_domain or draft != Draft.of(now))):
                    revisions.append(
                        changes.direct(card, draft, reason, active=active, like=held.get(card.number))
                    )
            # No budget check: the version's own budget was restored with its cards.
            changes.add(*revisions, within_budget=False)
            changes.log(
                "restore", f"restored the working tree from version {version.number}", version=version
            )
            if moved:
                text = f"moved {moved:,} proposal{pluralize(moved)} from dropped domains"
                changes.log("refile", f"{text} to {content.domains[-1]}")
        return Restored(len(revisions), moved)


def _restore_domains(version: Version, content: engine.Tree, held: dict[int, Revision]) -> int:
    """Matches each of the version's domains to a row: by the cards in it, or else by the name that it had.

    Returns the number of pending proposals that were in other domains.
    """
    tree, names = version.tree, DomainNames(version.tree)
    existing = {domain.pk: domain for domain in tree.domains.filter(renamed=False)}
    by_cards = {card.domain: held[card.number].domain_id for card in content.cards}
    rows = {name: existing.pop(by_cards.get(name) or 0, None) for name in content.domains}
    for name in content.domains:
        if not rows[name] and (named := names.find(name, version.created)):
            rows[name] = existing.pop(named.pk, None)
    tree.domains.update(retired=True)
    for position, name in enumerate(content.domains):
        domain = rows[name] or Domain(tree=tree, name=name)
        if domain.name != name:
            domains.keep_former_name(domain)
        domain.name, domain.position = name, position
        domain.retired, domain.retired_at, domain.successor = False, None, None
        domain.save()
    return sum(domains.retire(other, domain) for other in existing.values() if not other.retired)


def fork(version: Version, name: str, actor: Actor) -> Version:
    """Creates a tree whose version 1 is a copy of this version."""
    record = {**version.provenance, "forked_from": str(version)}
    note = f"Forked from {version}."
    return trees.create_from(name, content_of(version), actor, note=note, provenance=record, origin=version)
