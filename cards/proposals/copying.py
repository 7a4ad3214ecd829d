"""Copies a version's cards, with their provenance, into a new tree."""

from dataclasses import dataclass

from cards import learned_on
from cards.actors import Actor
from cards.models import AuthorKind, Batch, Card, Revision, Tree
from cards.proposals.changesets import change_set
from cards.proposals.drafts import Draft
from cards.provenance import CardRecord, ProblemReference, Provenance, local_problems
from solver.bulk import insert_rows
from solver.engine import tree as engine
from solver.engine.text import clean


@dataclass(frozen=True)
class LocalSources:
    """The source problems of a provenance that this workspace has. Find them before the transaction."""

    problems: dict[ProblemReference, int]
    imports: list[learned_on.Prepared]
    incomplete_imports: set[int]

    @classmethod
    def of(cls, provenance: Provenance, *, same_workspace: bool) -> "LocalSources":
        named = [source for each in provenance.cards for source in each.sources]
        named += [source for each in provenance.imports for source in each.learned_on]
        local = local_problems(named, same_workspace=same_workspace)
        imports, incomplete = [], set()
        for index, imported in enumerate(provenance.imports):
            listed = [local.get(each, 0) for each in imported.learned_on]
            parts = [learned_on.local_ids(part) for part in imported.learned_on_parts]
            imports.append(learned_on.Prepared.of(set(listed).union(*(ids for ids, _ in parts)) - {0}))
            if not (all(listed) and all(is_exact for _, is_exact in parts)):
                incomplete.add(index)
        return cls(local, imports, incomplete)


def copy_cards(
    tree: Tree, content: engine.Tree, provenance: Provenance, sources: LocalSources, actor: Actor
) -> list[Revision]:
    """A source problem that this workspace lacks stays on record, and marks the card's origin unknown."""
    records = {record.number: record for record in provenance.cards}
    local, incomplete, batches = sources.problems, sources.incomplete_imports, {}
    for index, imported in enumerate(provenance.imports):
        batches[index] = tree.batches.create(kind=Batch.Kind.IMPORT, source=imported.source)
        sources.imports[index].save(batches[index])

    merged: list[tuple[Card, int]] = []
    revisions, links = [], []
    reason = f"Copied from {tree.origin}." if tree.origin else "Imported with the tree."
    with change_set(tree.pk, Actor(actor.name, AuthorKind.IMPORT)) as changes:
        for copied in content.cards:
            record = records.get(copied.number, CardRecord(number=copied.number, unknown_origin=True))
            foreign = [source for source in record.sources if source not in local]
            unknown = record.unknown_origin or bool(foreign or incomplete.intersection(record.imports))
            kept = record.model_copy(update={"sources": foreign, "unknown_origin": unknown, "imports": []})
            inherited = kept.model_dump(mode="json", exclude_defaults=True)
            card = Card(tree=tree, number=copied.number, inherited=inherited)
            revision = changes.direct(card, Draft.of(copied), reason)
            revision.approved_by = clean(record.approved_by)[:200]
            revision.approved_by_person = record.approved_by_person
            revision.proposal.batch = batches.get(record.imports[0]) if record.imports else None
            revisions.append(revision)
            links += [(card, pk) for pk in {local[source] for source in record.sources if source in local}]
            merged += [(card, batches[index].pk) for index in batches.keys() & record.imports[1:]]
        changes.add(*revisions, within_budget=False)
    insert_rows(Card.sources.through, ("card_id", "problem_id"), [(card.pk, pk) for card, pk in links])
    insert_rows(Card.imports.through, ("card_id", "batch_id"), [(card.pk, pk) for card, pk in merged])
    return revisions
