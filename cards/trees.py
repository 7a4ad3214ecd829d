"""Creating trees, changing their settings, and reading them as the solver does."""

from collections.abc import Sequence
from typing import Any

from django.db import IntegrityError, transaction
from django.db.models import Max
from django.utils import timezone
from pydantic import ValidationError

from cards import settings_history
from cards.actors import Actor
from cards.domains import clean_domains
from cards.history import clean_note, locked, log
from cards.models import Domain, FormerName, Revision, SettingsRevision, Tree, Version
from cards.proposals.copying import LocalSources, copy_cards
from cards.provenance import Provenance
from cards.settings import clean_budget, clean_card_types, clean_instructions, clean_task, suggested_for
from solver.bulk import insert_rows
from solver.engine import tree as engine
from solver.engine.answers.kinds import MATH, AnswerKind
from solver.engine.policy import AUTO, method_named
from solver.engine.text import clean, clean_name
from solver.errors import Conflict, InvalidInput, NotFound
from solver.models import Dataset, Snapshot


def create(
    name: str,
    actor: Actor,
    *,
    dataset: Dataset | None = None,
    domains: Sequence[str] | None = None,
    description: str = "",
    budget: int | None = engine.DEFAULT_BUDGET,
    method: str = AUTO,
    trust_labels: bool = False,
    instructions: str | None = None,
    reminder: str | None = None,
    task: str | None = None,
    answer_kind: AnswerKind | None = None,
    card_types: Sequence[str] | None = None,
) -> Tree:
    """Settings that are left out suit `dataset`, or else the kind of answer."""
    kind = answer_kind or (dataset.kind if dataset else MATH)
    defaults, task = engine.Tree.for_kind(kind), clean_task(task, kind)
    if domains is None:
        domains = suggested_for(dataset).content.domains if dataset else defaults.domains
    content = engine.Tree(
        domains=tuple(clean_domains(domains)),
        prompts=_with_instructions(engine.Prompts.default_for(kind, task), instructions, reminder),
        policy=engine.Policy(method=method or AUTO, budget=clean_budget(budget), trust_labels=trust_labels),
        task=task,
        answer_kind=kind,
        card_types=tuple(clean_card_types(card_types or defaults.card_types)),
    )
    with transaction.atomic():
        tree = _new_tree(name, content, actor, description=clean_note(description, "description"))
        log(tree, actor, "create", "created the tree")
        return tree


def create_from(
    name: str,
    content: engine.Tree,
    actor: Actor,
    *,
    note: str,
    provenance: dict[str, Any],
    origin: Version | None = None,
    file: str = "",
) -> Version:
    """Creates a tree whose version 1 is exactly `content`. `origin` is the version that a fork copies, and
    `file` says what an imported one was exported from."""
    try:
        record = Provenance.model_validate(provenance)
    except ValidationError as error:
        place = ".".join(map(str, error.errors()[0]["loc"]))
        raise InvalidInput(f"The provenance is damaged at {place}: {error.errors()[0]['msg']}.") from error
    if clean_domains(content.domains) != list(content.domains):
        raise InvalidInput("A domain's name has stray spaces. Remove them.")
    if any(
        clean(text) != text
        for text in (*(card.text for card in content.cards), *dict(content.prompts).values())
    ):
        raise InvalidInput(
            "A card or prompt holds a character that cannot be stored, such as NUL. Remove it."
        )
    sources = LocalSources.of(record, same_workspace=origin is not None)
    with transaction.atomic():
        tree = _new_tree(name, content, actor, origin=origin)
        revisions = copy_cards(tree, content, record, sources, actor)
        log(tree, actor, "create", f"forked the tree from {origin}" if origin else "imported the tree")
        version = add_version(tree, content, [revision.pk for revision in revisions], actor, note, provenance)
        if file:
            log(tree, actor, "create", f"took version 1 from {file}", version=version)
        return version


def add_version(
    tree: Tree,
    content: engine.Tree,
    revision_ids: Sequence[int],
    actor: Actor,
    note: str,
    provenance: dict[str, Any],
) -> Version:
    """Call this under the tree's lock. To freeze a tree, use `versions.freeze`."""
    version = tree.versions.create(
        number=(tree.versions.aggregate(last=Max("number"))["last"] or 0) + 1,
        tree_name=tree.name,
        snapshot_id=Snapshot.store(content),
        note=clean_note(note, "note"),
        card_count=len(content.cards),
        approved_count=sum(bool(card.get("approved_by_person")) for card in provenance.get("cards", [])),
        held_out=bool(provenance.get("held_out")),
        provenance=provenance,
        created_by=actor.name,
    )
    links = [(version.pk, pk) for pk in revision_ids]
    insert_rows(Version.revisions.through, ("version_id", "revision_id"), links)
    log(tree, actor, "freeze", f"froze version {version.number}", version=version)
    return version


def configure(
    tree: Tree,
    actor: Actor,
    *,
    name: str,
    description: str,
    budget: int | None,
    trust_labels: bool,
    instructions: str | None,
    reminder: str | None = None,
    task: str | None = None,
    answer_kind: AnswerKind | None = None,
    card_types: Sequence[str] | None = None,
    method: str | None = None,
    revision: int | None = None,
) -> Tree:
    """An optional setting stays as it is if None. `revision` is that of the settings that were read.

    A budget may be set below what a block shows. That block can then only shrink.
    """
    with locked(tree.pk) as tree:
        settings_history.require_unchanged(tree, revision)
        kind = answer_kind or tree.kind
        task = tree.task if task is None else " ".join(task.split())
        # A default task or prompt follows the kind of answer. One that a person wrote stays.
        task = clean_task("" if task == engine.DEFAULT_TASKS[tree.kind.name] else task, kind)
        old_defaults = engine.Prompts.default_for(tree.kind, tree.task).model_dump()
        typed = tree.prompts | {"instructions": clean_instructions(instructions)}
        if reminder is not None:
            typed["reminder"] = clean_instructions(reminder)
        written = {key: text for key, text in typed.items() if text and text != old_defaults.get(key)}
        wanted = {
            "name": _name(name),
            "description": clean_note(description, "description"),
            "budget": clean_budget(budget),
            "trust_labels": trust_labels,
            "method": method_named(method or tree.method).name,
            "prompts": engine.Prompts.default_for(kind, task).model_dump() | written,
            "task": task,
            "answer_kind": kind.as_json(),
            "card_types": _kept_card_types(tree, card_types),
        }
        _change_settings(tree, actor, wanted)
        return tree


def set_method(tree: Tree, method: str, actor: Actor, reason: str = "") -> None:
    with locked(tree.pk) as tree:
        _change_settings(tree, actor, {"method": method_named(method).name}, reason)


def revert_settings(to: SettingsRevision, actor: Actor, *, revision: int | None = None) -> Tree:
    """Goes back to earlier settings, as a new revision. The name stays, because programs ask for it."""
    with locked(to.tree_id) as tree:
        settings_history.require_unchanged(tree, revision)
        kept = {"name": tree.name, "card_types": _kept_card_types(tree, to.values["card_types"])}
        _change_settings(tree, actor, to.values | kept, f"Back to revision {to.number}.")
        return tree


def restore_settings(tree: Tree, content: engine.Tree, actor: Actor, reason: str) -> None:
    """Call this under the tree's lock."""
    _change_settings(tree, actor, _stored_settings(content), reason)


def _change_settings(tree: Tree, actor: Actor, wanted: dict[str, Any], reason: str = "") -> None:
    if not (changed := [field for field, value in wanted.items() if getattr(tree, field) != value]):
        return
    old_name = tree.name
    for field in changed:
        setattr(tree, field, wanted[field])
    _save(tree)
    if "name" in changed:
        FormerName.objects.create(tree=tree, name=old_name)
    settings_history.record(tree, actor, reason)
    words = {
        "trust_labels": "use of the datasets' labels",
        "prompts": "solver instructions",
        "answer_kind": "kind of answer",
        "card_types": "card types",
    }
    log(tree, actor, "settings", f"changed the {', '.join(words.get(each, each) for each in changed)}")


def set_archived(tree: Tree, archived: bool, actor: Actor) -> None:
    """An archived tree leaves lists and menus. Its labels are still served."""
    with locked(tree.pk) as current:
        if bool(current.archived) != archived:
            Tree.objects.filter(pk=tree.pk).update(archived=timezone.now() if archived else None)
            log(current, actor, "settings", "archived the tree" if archived else "brought the tree back")
    tree.refresh_from_db(fields=["archived"])


def find(name: str) -> Tree:
    """By its name, or by one that it had, so that renaming it breaks no program."""
    wanted = " ".join(clean(name).split())
    for field in ("name", "former_names__name"):
        if tree := Tree.objects.filter(**{field: wanted}).first():
            return tree
    known = ", ".join(Tree.objects.order_by("name").values_list("name", flat=True)[:20])
    raise NotFound(
        f'There is no tree called "{clean(name)}". ' + (f"Trees: {known}." if known else "Create one first.")
    )


def working_tree(tree: Tree) -> engine.Tree:
    """The tree's current content. Takes no lock, and retries if a write came between its queries."""
    fields = ("number", "title", "use_when", "body", "type", "tier", "domain")
    active = Revision.objects.filter(current_of__tree=tree, active=True).order_by("current_of__number")
    while True:
        tree = Tree.objects.get(pk=tree.pk)
        domains: dict[int | None, str] = dict(tree.domains.filter(retired=False).values_list("pk", "name"))
        rows = list(active.values_list("current_of__number", *fields[1:]))
        if Tree.objects.filter(pk=tree.pk, changes=tree.changes).exists():
            break
    places = domains | {None: engine.ANY_DOMAIN}
    return engine.Tree.model_validate(
        {
            "domains": list(domains.values()),
            "cards": [dict(zip(fields, (*row[:-1], places[row[-1]]), strict=True)) for row in rows],
            "prompts": tree.prompts,
            "task": tree.task,
            "answer_kind": tree.answer_kind,
            # An undo may bring back a card of a type that was removed since.
            "card_types": list(
                dict.fromkeys([*tree.card_types, *(row[fields.index("type")] for row in rows)])
            ),
            "policy": {"method": tree.method, "budget": tree.budget, "trust_labels": tree.trust_labels},
        }
    )


def _stored_settings(content: engine.Tree) -> dict[str, Any]:
    """The fields of a Tree row that hold `content`'s settings."""
    return {
        **dict(content.policy),
        "prompts": content.prompts.model_dump(),
        "task": content.task,
        "answer_kind": content.answer_kind.as_json(),
        "card_types": list(content.card_types),
    }


def _new_tree(name: str, content: engine.Tree, actor: Actor, **more: Any) -> Tree:
    tree = Tree(name=_name(name), **_stored_settings(content), **more)
    method_named(tree.method)
    _save(tree)
    settings_history.record(tree, actor)
    Domain.objects.bulk_create(
        Domain(tree=tree, name=domain, position=position) for position, domain in enumerate(content.domains)
    )
    return tree


def _save(tree: Tree) -> None:
    if former := FormerName.objects.filter(name=tree.name).select_related("tree").first():
        if former.tree_id != tree.pk and (label := former.tree.labels.first()):
            raise Conflict(
                f'"{tree.name}" is a former name of {former.tree}, and programs may still ask for '
                f"{tree.name}@{label.name}. Choose another name, or remove that tree's labels first."
            )
        former.delete()
    try:
        with transaction.atomic():
            tree.save()
    except IntegrityError as error:
        raise Conflict(f'There is already a tree called "{tree.name}".') from error


def _name(name: str) -> str:
    if "@" in name:
        raise InvalidInput('A tree\'s name cannot contain "@", which separates a name from a version.')
    return clean_name(name, "tree")


def _with_instructions(prompts: engine.Prompts, text: str | None, reminder: str | None) -> engine.Prompts:
    typed = {"instructions": clean_instructions(text) or prompts.instructions}
    return prompts.model_copy(update=typed | {"reminder": clean_instructions(reminder)})


def _kept_card_types(tree: Tree, names: Sequence[str] | None) -> list[str]:
    if names is None:
        return tree.card_types
    types = clean_card_types(names)
    dropped = tree.cards.filter(current__active=True).exclude(current__type__in=types)
    if card := dropped.select_related("current").order_by("number").first():
        raise InvalidInput(
            f'{card} has the type "{card.latest.type}". Give the cards of that type another, then remove it.'
        )
    return types
