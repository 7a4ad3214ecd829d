"""Solves a problem. Runs, the playground and exported trees all come through here."""

from collections.abc import Callable
from dataclasses import dataclass, field

from solver.engine import voting
from solver.engine.answers.rules import AnswerRules, rules_for
from solver.engine.domains import Classification, classify
from solver.engine.llm.calls import Ask, Completion, Request, gather_all
from solver.engine.pickers import Picker
from solver.engine.policy import FALLBACK, Method
from solver.engine.reading import CONTEXT_HEADING, Block, Reading
from solver.engine.tree import ANY_DOMAIN, Card, Tree


@dataclass(frozen=True, slots=True)
class Attempt:
    number: int
    tier: str
    reply: Completion
    answer: str | None
    guessed: bool = False
    group: int | None = None  # the number of the first attempt with an equal answer


@dataclass
class Solution:
    """Filled in as the tiers go by. `answer` stays None if no attempt gave one."""

    answer: str | None = None
    tier: str = ""
    domain: str | None = None
    domain_unread: bool = False
    cards: dict[str, tuple[Card, ...]] = field(default_factory=dict)
    attempts: list[Attempt] = field(default_factory=list)
    winner: Attempt | None = None
    calls: list[tuple[Request, Completion]] = field(default_factory=list, repr=False)

    @property
    def votes(self) -> int:
        winner = self.winner
        return sum(attempt.group == winner.group for attempt in self.attempts) if winner else 0

    @property
    def input_tokens(self) -> int:
        return sum(reply.input_size(request) for request, reply in self.calls)

    @property
    def output_tokens(self) -> int:
        return sum(reply.output_size for _, reply in self.calls)

    def set_domain(self, classification: Classification) -> None:
        self.domain, self.domain_unread = classification

    def counting(self, ask: Ask) -> Ask:
        """`ask`, with its calls counted as this solution's."""

        async def counted(request: Request) -> Completion:
            reply = await ask(request)
            self.calls.append((request, reply))
            return reply

        return counted


class Solver:
    """One method on one tree, for any number of problems on one event loop."""

    def __init__(self, tree: Tree, method: Method) -> None:
        self.tree = tree
        self.method = method
        self._blocks: dict[Block, tuple[Card, ...]] = {}
        picker = method.reading and method.reading.picker
        self._picker = Picker(tree, picker) if picker else None

    async def solve(
        self,
        problem: str,
        ask: Ask,
        *,
        subject: str = "",
        context: str = "",
        block: Block | None = None,
        watch: Callable[[Solution], None] = lambda _: None,
    ) -> Solution:
        """`block` makes every attempt read that block, as a trial does. `watch` sees each step.

        Attempts read `context` before the problem. The domain and the cards follow from the problem alone.
        """
        solution = Solution(domain=block.domain if block else None)
        counted, rules = solution.counting(ask), rules_for(self.tree.answer_kind, problem)
        for tier, count in self.method.stages:
            solution.tier = tier
            if block:
                cards = solution.cards[block.tier] = self._block(self.method.reading or Reading(), block)
            else:
                cards = await self._read(solution, problem, subject, ask)
            watch(solution)
            messages = (self.method.reading or Reading()).messages(self.tree, cards, problem, context)
            numbers = range(len(solution.attempts), len(solution.attempts) + count)
            shared = max(
                messages[0]["content"].rfind(f"{CONTEXT_HEADING}\n{context}" if context else problem), 0
            )
            replies = await gather_all(
                counted(Request("attempt", messages, n, shared=shared)) for n in numbers
            )
            groups = await self._record(solution, replies, rules)
            watch(solution)
            start = 0 if self.method.pools_votes else numbers.start
            if tier and (leader := voting.leader(groups[start:])) is not None:
                return self._choose_winner(solution, groups.index(leader, start))
        solution.tier = solution.tier and FALLBACK
        sizes = [attempt.reply.output_size for attempt in solution.attempts]
        return self._choose_winner(solution, voting.plurality(groups, sizes))

    async def _read(self, solution: Solution, problem: str, subject: str, ask: Ask) -> tuple[Card, ...]:
        reading, tier = self.method.reading, solution.tier
        if reading is None:
            return ()
        if solution.domain is None and self._domain_matters(reading, tier):
            solution.set_domain(await classify(self.tree, problem, subject, solution.counting(ask)))
        cards = self._block(reading, Block(tier, solution.domain or ANY_DOMAIN))
        if cards and self._picker:
            picked_before = next(iter(solution.cards.values()), None)
            cards = picked_before or await self._picker.pick(problem, solution.counting(ask), ask)
        if cards:
            solution.cards[tier] = cards
        return cards

    def _domain_matters(self, reading: Reading, tier: str) -> bool:
        shared = len(self._block(reading, Block(tier, ANY_DOMAIN)))
        return any(len(self._block(reading, Block(tier, domain))) != shared for domain in self.tree.domains)

    def _block(self, reading: Reading, block: Block) -> tuple[Card, ...]:
        if block not in self._blocks:
            self._blocks[block] = reading.cards(self.tree, *block)
        return self._blocks[block]

    @staticmethod
    async def _record(solution: Solution, replies: list[Completion], rules: AnswerRules) -> list[int | None]:
        attempts = solution.attempts
        found = [rules.find(reply.text) if reply.finish == "stop" else None for reply in replies]
        answers = [
            *(attempt.answer for attempt in attempts),
            *(answer.text if answer else None for answer in found),
        ]
        groups = await voting.group(answers, rules.agree)
        for number, (reply, answer) in enumerate(zip(replies, found, strict=True), len(attempts)):
            guessed = bool(answer and answer.guessed)
            attempts.append(Attempt(number, solution.tier, reply, answers[number], guessed, groups[number]))
        return groups

    @staticmethod
    def _choose_winner(solution: Solution, winner: int | None) -> Solution:
        if winner is not None:
            solution.winner = solution.attempts[winner]
            solution.answer = solution.winner.answer
        return solution
