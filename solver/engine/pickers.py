"""Picks from all cards, in place of reading a block: by words, or as the paper's retrieval baselines do."""

import asyncio
import json
import re
from functools import cached_property
from string import Template
from typing import Any

from solver.engine.llm.calls import Ask, Request, gather_all, user_message
from solver.engine.nearest import NearestCards
from solver.engine.tree import Card, Tree

PICKED = 5


class Picker:
    def __init__(self, tree: Tree, kind: str) -> None:
        self._tree = tree
        self._kind = kind
        self._card_vectors: Any = None
        self._embedding_cards = asyncio.Lock()

    @cached_property
    def _words(self) -> NearestCards:
        return NearestCards(self._tree.cards)

    async def pick(self, problem: str, ask: Ask, ask_once: Ask) -> tuple[Card, ...]:
        """`ask_once` is for the cards' embeddings, which no single problem is charged with."""
        if self._kind == "words":
            return self._words.nearest(problem)
        if self._kind == "router":
            numbers = await self._routed(problem, ask)
        else:
            numbers = await self._nearest(problem, ask, ask_once)
        return tuple(card for card in self._tree.cards if card.number in numbers[:PICKED])

    async def _routed(self, problem: str, ask: Ask) -> list[int]:
        cards = self._tree.cards
        index = "\n".join(f"{card.number}. {card.title}: {card.use_when}" for card in cards)
        prompt = Template(self._tree.prompts.router).safe_substitute(
            task=self._tree.task, cards=index, problem=problem, count=PICKED
        )
        reply = await ask(Request("route", user_message(prompt), role="classifier"))
        known = {card.number for card in cards}
        named = dict.fromkeys(int(number) for number in re.findall(r"\b[0-9]{1,9}\b", reply.text))
        return [number for number in named if number in known] if reply.finish == "stop" else []

    async def _nearest(self, problem: str, ask: Ask, ask_once: Ask) -> list[int]:
        import numpy  # only this baseline needs it, and it slows every start

        async def embed(text: str, through: Ask) -> Any:
            reply = await through(Request("embed", user_message(text), role="embedder"))
            vector = numpy.array(json.loads(reply.text))
            return vector / (numpy.linalg.norm(vector) or 1)

        cards = self._tree.cards
        async with self._embedding_cards:
            if self._card_vectors is None:
                self._card_vectors = numpy.array(
                    await gather_all(embed(card.text, ask_once) for card in cards)
                )
        nearness = self._card_vectors @ await embed(problem, ask)
        return [cards[index].number for index in numpy.argsort(-nearness, kind="stable")[:PICKED]]
