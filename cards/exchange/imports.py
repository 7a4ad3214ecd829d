"""Imports an exported tree, or cards from a file as pending proposals."""

from collections import Counter
from dataclasses import asdict, dataclass, field, replace
from typing import Any, NamedTuple

from django.db.models import QuerySet
from django.template.defaultfilters import pluralize
from pydantic import ValidationError

from cards import domains, trees
from cards.actors import Actor
from cards.checks.flagging import checked_text, text_faults
from cards.checks.leaks import ProblemIndex
from cards.exchange import playbooks
from cards.exchange.playbooks import Entry, Unused, heading_parts
from cards.history import MAX_NOTE, locked, log
from cards.learned_on import Prepared, in_parts
from cards.models import AuthorKind, Batch, Proposal, Tree, Version
from cards.proposals import Draft, ProposalInput, propose_many
from cards.proposals.drafts import RowWriter
from cards.provenance import Provenance
from solver.datasets.store import checked_split
from solver.engine.domains import domain_named
from solver.engine.export import Export, read_export
from solver.engine.text import clean, digest, shorten
from solver.engine.tree import ANY_DOMAIN, CARD_TIERS, UNIVERSAL
from solver.errors import Conflict, InvalidInput
from solver.models import Dataset, Problem


class ImportedTree(NamedTuple):
    version: Version
    notice: str
    """Empty unless the file was edited by hand."""


class CardsOnly(InvalidInput):
    """The file given as a tree holds cards, without the rest of a tree."""


def import_tree(data: bytes, actor: Actor, *, name: str = "") -> ImportedTree:
    """Creates a tree whose version 1 is the exported file."""
    export = _read_tree(data)
    for card in export.cards:
        try:
            Draft.of(card).cleaned()
        except InvalidInput as error:
            raise InvalidInput(f"Card {card.number} cannot be imported. {error}") from None
    note, record = shorten(export.edit_notice or export.note, MAX_NOTE), _provenance(export)
    source = f"{'an edited copy of ' * export.edited}{export.name[:100]}@{export.version}"
    try:
        version = trees.create_from(
            name or export.name, export.tree, actor, note=note, provenance=record, file=source
        )
    except Conflict as error:
        raise Conflict(f"{error} Import it under another name.") from None
    return ImportedTree(version, export.edit_notice)


def _read_tree(data: bytes) -> Export:
    try:
        return read_export(data)
    except InvalidInput as error:
        try:
            playbook = playbooks.read(data, "")
        except InvalidInput:
            raise error from None
        # A damaged export also reads as JSON cards, and its own fault says more.
        if playbook.format == "JSON" or not playbook.entries:
            raise
    raise CardsOnly(
        f"The file reads as {playbook.format}, which carries cards only, "
        "without a tree's prompts and settings. "
        "Import cards from it into a tree, or import the tree's JSON export."
    )


def _provenance(export: Export) -> dict[str, Any]:
    """The file's provenance. A hand-edited card loses its approval, but keeps the sources it may leak."""
    record: dict[str, Any] = export.provenance
    try:
        Provenance.model_validate(record, strict=True)
    except ValidationError as error:
        fault = error.errors()[0]
        place = ".".join(map(str, fault["loc"]))
        raise InvalidInput(f"The file is damaged: provenance.{place}: {fault['msg']}.") from None
    if not export.edited:
        return record
    known = {each["number"]: each for each in record.get("cards", [])}
    unapproved = {
        "approved_by": "",
        "approved_by_person": False,
        "edited_by_person": True,
        "unknown_origin": True,
    }
    for card in export.edited_cards:
        known[card.number] = known.get(card.number, {"number": card.number}) | unapproved
    cards = [known[card.number] for card in export.tree.cards if card.number in known]
    return record | {"cards": cards, "edited_from": export.hash}


@dataclass(frozen=True)
class Place:
    """Where cards go if the file does not say. A flat playbook is read at every tier, in every domain."""

    tier: str = UNIVERSAL
    domain: str = ANY_DOMAIN
    type: str = ""  # the tree's first type


@dataclass
class ImportedCards:
    format: str
    batch: Batch | None = None
    drafts: list[Draft] = field(default_factory=list)
    already_there: int = 0
    rejected_before: int = 0
    warnings: list[str] = field(default_factory=list)
    unused: list[Unused] = field(default_factory=list)
    missing_domains: list[str] = field(default_factory=list)
    """The domains that the file names and the tree lacks, if they are not to be created."""
    new_domains: list[str] = field(default_factory=list)
    unfiled: dict[int, dict[str, str]] = field(default_factory=dict)
    """For each proposal, the defaults that it got because the file did not say."""

    @property
    def summary(self) -> str:
        count = len(self.drafts)
        summary = f"Read as {self.format}: {count:,} new card{pluralize(count)}."
        if self.already_there:
            summary += f" Skipped as duplicates or already imported: {self.already_there:,}."
        if self.rejected_before:
            summary += f" Rejected before, and proposed again: {self.rejected_before:,}."
        if self.new_domains:
            summary += f" New domains: {', '.join(self.new_domains)}."
        return summary


def import_cards(
    tree: Tree,
    data: bytes,
    filename: str,
    actor: Actor,
    *,
    default: Place | None = None,
    learned_on: QuerySet[Problem] | None = None,
    create_domains: bool = False,
    dry_run: bool = False,
) -> ImportedCards:
    """Proposes the file's cards, except those that an earlier import proposed and nobody rejected."""
    default, filename = default or Place(), clean(filename)[:200]
    default = replace(default, type=default.type or tree.card_types[0])
    playbook = playbooks.read(data, filename)
    RowWriter(tree).place(Proposal(), **asdict(default))
    if learned_on is not None and not learned_on.exists():
        raise InvalidInput(
            "The dataset that the cards were learned on has no problems in that split. Choose another."
        )
    result = ImportedCards(playbook.format, warnings=list(playbook.skipped))
    missing = _missing_domains(tree, playbook.entries)
    if create_domains:
        domains.clean_domains([*(domain.name for domain in domains.current(tree)), *missing])
        result.new_domains = missing
    else:
        result.missing_domains = missing
    resolver = _PlaceResolver(tree, default, result.new_domains)
    result.unused = [each for each in playbook.unused if not resolver.is_place(each)]
    wanted: dict[str, tuple[ProposalInput, dict[str, str]]] = {}
    for entry in playbook.entries:
        place, unfiled, remarks = resolver.place(entry)
        try:
            draft = Draft(entry.title, entry.use_when, entry.body, **place).cleaned()
        except InvalidInput as error:
            result.warnings.append(f"{entry.where} was left out. {error}")
            result.unused.append(Unused(clean(entry.where), clean(entry.text)))
            continue
        reason = " ".join([f"Imported from {filename}, {entry.where[0].lower()}{entry.where[1:]}.", *remarks])
        key = digest(["import", tree.pk, draft.text, entry.tier.casefold(), entry.domain.casefold()])
        if key in wanted:
            result.already_there += 1
        wanted.setdefault(key, (ProposalInput(draft=draft, reason=reason, origin_key=key), unfiled))
    if not wanted:
        raise InvalidInput(" ".join(["The file holds no cards.", *result.warnings[:3], playbooks.HINT]))
    result.warnings += resolver.warnings()
    result.unused += resolver.unused()
    sources = [] if dry_run or learned_on is None else list(learned_on.values_list("pk", flat=True))
    prepared = Prepared.of(sources)
    faults = {} if dry_run else _faults([item.draft for item, _ in wanted.values() if item.draft], sources)

    with locked(tree.pk) as tree:
        earlier = Proposal.objects.only("origin_key", "state").in_bulk(list(wanted), field_name="origin_key")
        rejected = [each.pk for each in earlier.values() if each.state == Proposal.State.REJECTED]
        known = {key for key, each in earlier.items() if each.state != Proposal.State.REJECTED}
        new = [each for key, each in wanted.items() if key not in known]
        result.drafts = [item.draft for item, _ in new if item.draft]
        result.already_there += len(known)
        result.rejected_before = len(rejected)
        if not dry_run:
            for name in result.new_domains:
                domains.add(tree, name, actor)
        if new and not dry_run:
            # A key is unique, and passes to the new proposal.
            Proposal.objects.filter(pk__in=rejected).update(origin_key=None)
            result.batch = tree.batches.create(kind=Batch.Kind.IMPORT, source=filename)
            prepared.save(result.batch)
            importer = Actor(actor.name, AuthorKind.IMPORT)
            checked = [replace(item, faults=faults[item.draft]) for item, _ in new if item.draft]
            made = propose_many(tree, checked, importer, batch=result.batch)
            log(tree, importer, "propose", f"proposed {len(made):,} new card{pluralize(len(made))}")
            result.unfiled = {each.pk: left for each, (_, left) in zip(made, new, strict=True) if left}
    return result


def _faults(drafts: list[Draft], learned_on: list[int]) -> dict[Draft, dict[str, str]]:
    """Checked before the tree is locked, since it reads every problem that the cards were learned on."""
    fields = ("dataset", "text", "answer", "source_id")
    problems = (problem for some in in_parts(learned_on, 500) for problem in some.only(*fields))
    sources, no_evidence = ProblemIndex(problems, map(checked_text, drafts)), ProblemIndex(())
    return {draft: text_faults(draft, no_evidence, sources) for draft in drafts}


def problems_of(dataset: Dataset | None, split: str) -> QuerySet[Problem] | None:
    """What `import_cards` takes as `learned_on`. An empty split means the whole dataset."""
    if dataset is None:
        if split:
            raise InvalidInput("Name the dataset that the split belongs to.")
        return None
    return dataset.problems.filter(split=checked_split(split)) if split else dataset.problems.all()


def place_choices(tree: Tree) -> dict[str, tuple[str, ...]]:
    names = (domain.name for domain in domains.current(tree))
    return {"tier": CARD_TIERS, "domain": (ANY_DOMAIN, *names), "type": tuple(tree.card_types)}


def _missing_domains(tree: Tree, entries: list[Entry]) -> list[str]:
    known = place_choices(tree)["domain"]
    missing: list[str] = []
    for name in dict.fromkeys(" ".join(clean(entry.domain).split()) for entry in entries):
        # One past the limit is enough to refuse them.
        if name and len(missing) <= domains.MAX_DOMAINS and not domain_named(name, [*known, *missing]):
            missing.append(name)
    return missing


class _PlaceResolver:
    """Takes each of tier, domain and type from the card, else from its headings, else from the default."""

    def __init__(self, tree: Tree, default: Place, new_domains: list[str]) -> None:
        self._choices, self._default = place_choices(tree), asdict(default)
        self._choices["domain"] += tuple(new_domains)
        self._unknown: Counter[tuple[str, str]] = Counter()

    def place(self, entry: Entry) -> tuple[dict[str, str], dict[str, str], list[str]]:
        """Returns the place, the parts of it that are defaults, and remarks for the reviewer."""
        found, remarks = {}, []
        for name, choices in self._choices.items():
            stated = getattr(entry, name)
            named = (domain_named(words, choices) for words in ([stated] if stated else entry.headings))
            if choice := next(filter(None, named), None):
                found[name] = choice
            elif stated:
                self._unknown[name, clean(stated)] += 1
                remarks.append(f"The file gives its {name} as “{stated}”.")
        unfiled = {name: value for name, value in self._default.items() if name not in found}
        return found | unfiled, unfiled, remarks

    def is_place(self, unused: Unused) -> bool:
        """Whether it is a heading that says nothing but where its cards go."""
        names = [name for choices in self._choices.values() for name in choices]
        parts = heading_parts(unused.text) if unused.is_heading else []
        return bool(parts) and all(domain_named(part, names) for part in parts)

    def unused(self) -> list[Unused]:
        return [Unused(f"An unknown {name}", value) for name, value in self._unknown]

    def warnings(self) -> list[str]:
        return [
            f"“{shorten(value, 80)}” is not a {name} here, "
            f"so {count:,} card{pluralize(count)} got “{self._default[name]}”."
            for (name, value), count in self._unknown.items()
        ]
