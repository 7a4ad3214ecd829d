"""Copies a version's cards, with their provenance, into a new tree."""

from cards.actors import Actor
from cards.models import AuthorKind, Batch, Card, Revision, Tree
from cards.proposals.changesets import change_set
from cards.proposals.drafts import Draft
from cards.provenance import CardRecord, Provenance, local_problems
from solver.bulk import insert_rows
from solver.engine import tree as engine
from solver.engine.text import clean


def copy_cards(tree: Tree, content: engine.Tree, provenance: Provenance, actor: Actor) -> list[Revision]:
    """A source problem that this workspace lacks stays on record, and marks the card's origin unknown."""
    records = {record.number: record for record in provenance.cards}
    named = [source for each in provenance.cards for source in each.sources]
    named += [source for each in provenance.imports for source in each.learned_on]
    local = local_problems(named, same_workspace=tree.origin is not None)
    batches, incomplete = {}, set()
    for index, imported in enumerate(provenance.imports):
        batches[index] = tree.batches.create(kind=Batch.Kind.IMPORT, source=imported.source)
        batches[index].learned_on.add(*(local[each] for each in imported.learned_on if each in local))
        if not all(each in local for each in imported.learned_on):
            incomplete.add(index)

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
        changes.add(*revisions, within_budget=False)
    insert_rows(Card.sources.through, ("card_id", "problem_id"), [(card.pk, pk) for card, pk in links])
    return revisions
