"""What a measurement of effects varies in each block, and on which problems."""

import random
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from learner.measuring import subsets
from learner.measuring.changes import Change, numbered
from learner.measuring.reach import Reach, reading_of
from solver.engine import tree as engine
from solver.engine.reading import Block

# Twice as many prompts as this are sent for a block, which a provider's cache can still serve.
MOST_VARIED = 32


class Switch(NamedTuple):
    """The two things that a block may show under one number: a text, and another or nothing."""

    number: int
    off: engine.Card | None
    on: engine.Card


class Side(NamedTuple):
    """A change is made when its switch is on, or, if it takes a card out of the block, when it is off."""

    switch: Switch
    made_when_on: bool


@dataclass
class BlockChanges:
    """A block, or several that show the same, with the changes that alter it, by their index."""

    cards: tuple[engine.Card, ...]
    sides: dict[int, Side]
    blocks: list[Block] = field(default_factory=list)
    problems: list[int] = field(default_factory=list)


@dataclass(frozen=True)
class Experiment:
    """Switches that are varied together. The block's other cards stay as they are."""

    block: BlockChanges
    switches: list[Switch]
    subsets: list[subsets.Subset]

    @property
    def calls(self) -> int:
        return sum(2 * len(subset.problems) * subset.repeats for subset in self.subsets)

    def columns(self) -> Iterator[tuple[int, int, bool]]:
        """Each change that it measures, the place of its switch, and whether "on" makes the change."""
        places = {switch: place for place, switch in enumerate(self.switches)}
        for index, side in self.block.sides.items():
            if side.switch in places:
                yield index, places[side.switch], side.made_when_on

    def shown(self, on: Sequence[bool]) -> list[engine.Card]:
        cards: dict[int, engine.Card | None] = {card.number: card for card in self.block.cards}
        for switch, is_on in zip(self.switches, on, strict=True):
            cards[switch.number] = switch.on if is_on else switch.off
        return [card for card in cards.values() if card]


class EffectDesign:
    """`tier` and `domain` narrow it to some blocks. If calls run short, the first changes get them."""

    def __init__(
        self,
        content: engine.Tree,
        changes: Sequence[Change],
        *,
        tier: str | None = None,
        domain: str | None = None,
        for_proposals: bool = False,
    ) -> None:
        self.content, self.changes, self._for_proposals = content, changes, for_proposals
        self._reading, tiers = reading_of(content)
        self._all = self._altered_blocks(tiers)
        self._chosen = {
            block: found
            for block, found in self._all.items()
            if (tier in (None, block.tier) or not self._reading.by_tier)
            and domain in (None, block.domain)
            and (not for_proposals or any(changes[index].proposal for index in found.sides))
        }

    def _altered_blocks(self, tiers: Sequence[str]) -> dict[Block, BlockChanges]:
        # The method is asked about one tree that holds both sides of every change.
        sides = [side for change in self.changes for side in (change.before, change.after)]
        everything = self.content.with_cards(numbered(side, n) for n, side in enumerate(sides, 1) if side)
        # Filed where any block shows them, since a run is told exactly what to show.
        texts = {
            n: numbered(
                replace(side, tier=engine.UNIVERSAL, domain=engine.ANY_DOMAIN),
                self.changes[(n - 1) // 2].number,
            )
            for n, side in enumerate(sides, 1)
            if side
        }
        alike: dict[tuple[int, ...], BlockChanges] = {}
        found = {}
        for block in (Block(tier, domain) for tier in tiers for domain in self.content.domains):
            read = tuple(card.number for card in self._reading.cards(everything, *block))
            if read not in alike:
                alike[read] = self._block_changes({n: texts[n] for n in read})
            if alike[read].sides:
                found[block] = alike[read]
        return found

    def _block_changes(self, read: Mapping[int, engine.Card]) -> BlockChanges:
        sides, cards = {}, []
        for index, change in enumerate(self.changes):
            before, after = read.get(2 * index + 1), read.get(2 * index + 2)
            if after and not (before and before.text == after.text):
                sides[index] = Side(Switch(change.number, before, after), True)
            elif before and not after:
                sides[index] = Side(Switch(change.number, None, before), False)
            # A picker never shows all the cards, so neither does a measurement of them.
            if after and not change.proposal and not self._reading.picker:
                cards.append(after)
        return BlockChanges(tuple(cards), sides)

    @property
    def in_scope(self) -> set[int]:
        return {index for found in self._chosen.values() for index in found.sides}

    def may_read(self, reach: Reach) -> bool:
        domains = [reach.domain] if reach.domain else self.content.domains
        return any(Block(tier, domain) in self._chosen for tier in reach.tiers for domain in domains)

    def needs_domain(self, reach: Reach) -> bool:
        return reach.domain is None and any(self._differs_by_domain(tier) for tier in reach.tiers)

    def _differs_by_domain(self, tier: str) -> bool:
        return len({id(self._chosen.get(Block(tier, domain))) for domain in self.content.domains}) > 1

    def blocks_of(self, problems: Mapping[int, Reach]) -> list[BlockChanges]:
        """The chosen blocks that some problem reaches, each with those problems."""
        members: dict[int, set[int]] = defaultdict(set)
        for problem, reach in problems.items():
            for tier in reach.tiers:
                if reach.domain or not self._differs_by_domain(tier):
                    block = Block(tier, reach.domain or self.content.domains[0])
                    members[id(self._chosen.get(block))].add(problem)
        found: dict[int, BlockChanges] = {}
        for block, changes in self._chosen.items():
            if reached := members[id(changes)]:
                copy = replace(changes, blocks=[], problems=sorted(reached))
                found.setdefault(id(changes), copy).blocks.append(block)
        return list(found.values())

    def left_out(self, reached: Sequence[BlockChanges], experiments: Sequence[Experiment]) -> set[int]:
        """The changes that also alter a block which was not chosen, or which the calls did not stretch to."""
        done = {(id(each.block), index) for each in experiments for index, _, _ in each.columns()}
        skipped = {index for block in reached for index in block.sides if (id(block), index) not in done}
        others = (found for block, found in self._all.items() if block not in self._chosen)
        return skipped.union(*(found.sides for found in others))

    def experiments(self, blocks: Sequence[BlockChanges], calls: int, seed: int) -> list[Experiment]:
        pairs, chance = calls // 2, random.Random(seed)
        most = MOST_VARIED if pairs >= MOST_VARIED * len(blocks) else subsets.FEWEST_PAIRS
        turns = [
            (turn, block, switches)
            for block in blocks
            for turn, switches in enumerate(self._turns(block, most))
        ]
        turns.sort(key=lambda each: each[0])
        shares = subsets.share(pairs, [(len(switches), len(block.problems)) for _, block, switches in turns])
        return [
            Experiment(block, switches, subsets.plan(len(switches), block.problems, shares[place], chance))
            for place, (_, block, switches) in enumerate(turns)
            if place in shares
        ]

    def _turns(self, block: BlockChanges, most: int) -> Iterator[list[Switch]]:
        """A large block takes several turns, and so does a card whose edit is measured as well as itself."""
        every = list(dict.fromkeys(side.switch for side in block.sides.values()))
        wanted = (
            side.switch
            for index, side in block.sides.items()
            if self.changes[index].proposal or not self._for_proposals
        )
        waiting = dict.fromkeys(wanted)
        while waiting:
            turn: dict[int, Switch] = {}
            for switch in (*waiting, *every):
                if len(turn) == most:
                    break
                if turn.setdefault(switch.number, switch) is switch:
                    waiting.pop(switch, None)
            yield list(turn.values())

    def name_of(self, block: BlockChanges) -> str:
        tiers, domains = (list(dict.fromkeys(names)) for names in zip(*block.blocks, strict=True))
        if len(domains) == len(self.content.domains) > 1:
            domains = ["any domain"]
        return " · ".join(
            ", ".join(names) for names in ([tiers, domains] if self._reading.by_tier else [domains])
        )
