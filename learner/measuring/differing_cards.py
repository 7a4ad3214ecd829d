"""The cards in which two runs differ. A number names the same card only within one tree."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Literal

from cards.models import TreeRun
from cards.proposals import Draft
from solver.engine.policy import method_named
from solver.engine.tree import Card
from solver.models import Run, Snapshot

Identity = Callable[[Card], Hashable]
_IN_ONE_TREE: Sequence[Identity] = (lambda card: card.number,)
# The last finds a card that a fork has edited.
_ACROSS_TREES: Sequence[Identity] = (Draft.of, lambda card: card.text, lambda card: (card.number, card.title))


@dataclass(frozen=True)
class DifferingCard:
    number: int  # in the base's tree if it was removed
    base_number: int | None
    title: str
    change: Literal["added", "removed", "changed"]
    read: bool


def differing_cards(base: Run, run: Run) -> list[DifferingCard]:
    before, after = (
        {card.number: card for card in Snapshot.load(each.snapshot_id).cards}
        if method_named(each.method).reading
        else {}
        for each in (base, run)
    )
    one_tree = TreeRun.objects.filter(run__in=[base, run]).values("tree").distinct().count() == 1
    pairs = []
    for identity in _IN_ONE_TREE if one_tree else _ACROSS_TREES:
        unmatched = defaultdict(list)
        for card in before.values():
            unmatched[identity(card)].append(card.number)
        for card in list(after.values()):
            if numbers := unmatched.get(identity(card)):
                pairs.append((before.pop(numbers.pop(0)), after.pop(card.number)))

    def read(by: Run, card: Card) -> bool:
        return bool(by.card_reads.get(f"c{card.number}"))

    return [
        *(DifferingCard(new.number, None, new.title, "added", read(run, new)) for new in after.values()),
        *(
            DifferingCard(old.number, old.number, old.title, "removed", read(base, old))
            for old in before.values()
        ),
        *(
            DifferingCard(new.number, old.number, new.title, "changed", read(base, old) or read(run, new))
            for old, new in pairs
            if Draft.of(old) != Draft.of(new)
        ),
    ]
