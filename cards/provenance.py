"""Where each card of a version came from. Recorded when it is frozen, and never changed."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

from pydantic import BaseModel, ConfigDict, Field

from cards import learned_on
from cards.learned_on import DatasetPart
from cards.models import AuthorKind, Batch, Card, LearnedOn, Proposal, Revision, Tree
from solver.engine.text import clean
from solver.models import Problem

# An import that was learned on more problems names them as parts of datasets.
MAX_LISTED = 1_000


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="ignore")


class ProblemReference(Record):
    dataset: str = ""
    source_id: str = ""
    pk: int | None = None


class RoundRecord(Record):
    number: int
    teacher: str = ""
    curator: str = ""
    tree: str = Field("", exclude_if=lambda name: not name)
    """The version that it came with, if it is not a round of this tree."""


class ImportRecord(Record):
    source: str = ""
    learned_on: list[ProblemReference] = []
    learned_on_parts: list[DatasetPart] = Field(default=[], exclude_if=lambda parts: not parts)


class CardRecord(Record):
    number: int
    author: str = ""
    author_kind: str = AuthorKind.IMPORT.value
    approved_by: str = ""
    approved_by_person: bool = False
    edited_by_person: bool = False
    sources: list[ProblemReference] = []
    imports: list[int] = []
    """Indexes into `Provenance.imports`, whose problems are sources of this card too."""
    unknown_origin: bool = False
    held_out: bool = False


class Provenance(Record):
    forked_from: str | None = None
    rounds: list[RoundRecord] = []
    solver_models: list[str] = []
    imports: list[ImportRecord] = []
    cards: list[CardRecord] = []
    held_out: bool = False


@dataclass
class Origin:
    """A card's author, approver and source problems, as of one revision."""

    author: str
    author_kind: str
    approved_by: str
    approved_by_person: bool
    inherited: dict
    edited_by_person: bool = False
    unknown: bool = False
    problems: set[int] = field(default_factory=set)
    imports: set[int] = field(default_factory=set)


@dataclass(frozen=True)
class Imported:
    record: ImportRecord
    held_out: bool


def imports_of(tree: Tree, known: dict[int, Imported] | None = None) -> dict[int, Imported]:
    """Each import of known origin, by batch id. It may be slow, so call it before the tree is locked."""
    found = dict(known or {})
    for stored in LearnedOn.objects.filter(batch__tree=tree).exclude(pk__in=found).select_related("batch"):
        ids, source = learned_on.ids_in(stored), stored.batch.source
        if len(ids) <= MAX_LISTED:
            listed = ImportRecord(source=source, learned_on=list(_references(ids).values()))
        else:
            listed = ImportRecord(source=source, learned_on_parts=learned_on.as_parts(stored, ids))
        found[stored.pk] = Imported(listed, bool(learned_on.held_out(ids)))
    return found


def _references(ids: Iterable[int]) -> dict[int, ProblemReference]:
    return {
        pk: ProblemReference(dataset=dataset, source_id=source_id, pk=pk)
        for pk, dataset, source_id in learned_on.values(ids, "pk", "dataset__name", "source_id")
    }


def origins(tree: Tree, revision_ids: Collection[int]) -> dict[int, Origin]:
    """The origin of each revision, by card number. A card's later revisions are ignored."""
    wanted = set(revision_ids)
    learned = set(LearnedOn.objects.filter(batch__tree=tree).values_list("pk", flat=True))
    inherited = dict(tree.cards.exclude(inherited={}).values_list("number", "inherited"))
    history = Revision.objects.filter(card__tree=tree).order_by("card_id", "-number")
    found: dict[int, Origin] = {}
    by_proposal: dict[int, Origin] = {}
    rows = history.values_list(
        "pk", "card__number", "number", "approved_by", "approved_by_person", "amended",
        "proposal_id", "proposal__author", "proposal__author_kind", "proposal__batch_id",
    )  # fmt: skip
    for pk, number, rank, approver, by_person, amended, proposal, author, kind, batch in rows:
        if pk in wanted:
            before = inherited.get(number, {})
            found[number] = Origin(author, kind, approver, by_person, before)
            found[number].unknown = before.get("unknown_origin", False)
            found[number].edited_by_person = before.get("edited_by_person", False)
        if origin := found.get(number):
            by_proposal[proposal] = origin
            origin.edited_by_person |= amended or kind == AuthorKind.PERSON
            if rank == 1 and "number" in origin.inherited:
                original = CardRecord.model_validate(origin.inherited)
                origin.author, origin.author_kind = original.author, original.author_kind
            elif rank == 1:
                origin.author, origin.author_kind = author, kind
            if batch in learned:
                origin.imports.add(batch)
            elif kind == AuthorKind.IMPORT and "number" not in origin.inherited:
                origin.unknown = True
    evidence = Proposal.traces.through.objects.filter(proposal__tree=tree, proposal__card__isnull=False)
    for proposal, problem in evidence.values_list("proposal_id", "trace__problem_id"):
        if proposal in by_proposal:
            by_proposal[proposal].problems.add(problem)
    copied = Card.sources.through.objects.filter(card__tree=tree)
    for number, problem in copied.values_list("card__number", "problem_id"):
        if number in found:
            found[number].problems.add(problem)
    merged = Card.imports.through.objects.filter(batch__in=learned)
    for number, batch in merged.values_list("card__number", "batch_id"):
        if number in found:
            found[number].imports.add(batch)
    return found


def inherit(card: Card, other: Card) -> None:
    """Adds the source problems of `other` to the card that it is merged into."""
    origin = origins(other.tree, [other.latest.pk])[other.number]
    card.sources.add(*origin.problems)
    card.imports.add(*origin.imports)
    if origin.unknown:
        card.inherited["unknown_origin"] = True
        card.save(update_fields=["inherited"])


@dataclass(frozen=True)
class Summary:
    approved: int
    unknown_origin: int
    held_out: bool


def summary(tree: Tree, revision_ids: Collection[int]) -> Summary:
    """The provenance totals that a version of these revisions would have."""
    found = origins(tree, revision_ids).values()
    held_out = bool(learned_on.held_out(problems_behind(found)))
    return Summary(
        approved=sum(origin.approved_by_person for origin in found),
        unknown_origin=sum(origin.unknown for origin in found),
        held_out=held_out or any(origin.inherited.get("held_out") for origin in found),
    )


def problems_behind(found: Collection[Origin]) -> set[int]:
    imports = LearnedOn.objects.filter(pk__in={batch for origin in found for batch in origin.imports})
    return set[int]().union(*(origin.problems for origin in found), *map(learned_on.ids_in, imports))


def record(tree: Tree, revision_ids: Collection[int], known: dict[int, Imported]) -> Provenance:
    """`known` is what `imports_of` gave a moment ago."""
    found, imports = origins(tree, revision_ids), imports_of(tree, known)
    batches = sorted({batch for origin in found.values() for batch in origin.imports})
    problems = set[int]().union(*(origin.problems for origin in found.values()))
    sources, held_out = _references(problems), learned_on.held_out(problems)
    marked_imports = {batch for batch in batches if imports[batch].held_out}
    cards = [
        CardRecord(
            number=number,
            author=origin.author,
            author_kind=origin.author_kind,
            approved_by=origin.approved_by,
            approved_by_person=origin.approved_by_person,
            edited_by_person=origin.edited_by_person,
            sources=[*origin.inherited.get("sources", []), *(sources[pk] for pk in sorted(origin.problems))],
            imports=[batches.index(batch) for batch in sorted(origin.imports)],
            unknown_origin=origin.unknown,
            held_out=bool(
                origin.problems & held_out
                or origin.imports & marked_imports
                or origin.inherited.get("held_out")
            ),
        )
        for number, origin in sorted(found.items())
    ]
    copied = _copied_provenance(tree)
    source = copied.forked_from if tree.origin else "imported"
    earlier = [each.model_copy(update={"tree": each.tree or source}) for each in copied.rounds]
    return Provenance(
        forked_from=copied.forked_from,
        rounds=[*earlier, *_rounds(tree)],
        solver_models=sorted({*copied.solver_models, *_solver_models(tree)}),
        imports=[imports[batch].record for batch in batches],
        cards=cards,
        held_out=any(card.held_out for card in cards),
    )


def _copied_provenance(tree: Tree) -> Provenance:
    """What a forked or imported tree came with: the record of its version 1, without the cards."""
    if not (tree.origin_id or tree.cards.filter(inherited__has_key="number").exists()):
        return Provenance()
    return Provenance.model_validate(tree.versions.get(number=1).provenance | {"cards": [], "imports": []})


def _rounds(tree: Tree) -> list[RoundRecord]:
    models: dict[int, dict[str, str]] = defaultdict(dict)
    for number, kind, source in tree.batches.values_list("round_number", "kind", "source"):
        if number is not None:
            models[number]["teacher" if kind == Batch.Kind.ADD else "curator"] = source
    return [RoundRecord(number=number, **roles) for number, roles in sorted(models.items())]


def _solver_models(tree: Tree) -> list[str]:
    launches = tree.runs.filter(training=True).values_list("run__job__endpoints", flat=True)
    return sorted({roles["solver"]["model"] for roles in launches if "solver" in roles})


def local_problems(
    sources: Iterable[ProblemReference], *, same_workspace: bool
) -> dict[ProblemReference, int]:
    """Finds the problems' ids here: by primary key in the same workspace, else by dataset and source id."""
    sources = set(sources)
    if same_workspace:
        known = {pk for (pk,) in learned_on.values({source.pk or 0 for source in sources}, "pk")}
        return {source: source.pk for source in sources if source.pk and source.pk in known}
    wanted = {(source.dataset, source.source_id) for source in sources if source.source_id}
    named = Problem.objects.filter(dataset__name__in={clean(name) for name, _ in wanted})
    if len(wanted) <= MAX_LISTED:
        named = named.filter(source_id__in={clean(key) for _, key in wanted})
    rows = named.values_list("dataset__name", "source_id", "pk").iterator()
    pks = {(name, key): pk for name, key, pk in rows if (name, key) in wanted}
    return {each: pks[key] for each in sources if (key := (each.dataset, each.source_id)) in pks}
