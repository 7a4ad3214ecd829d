"""A solution as other programs get it, from Python, `kace solve` and the served model alike."""

from dataclasses import asdict, dataclass, field
from typing import Any

from solver.engine.solve import Solution
from solver.engine.text import MAX_PROBLEM_LENGTH, clean
from solver.engine.tree import Card
from solver.errors import InvalidInput


def checked_problem(problem: str) -> str:
    if len(problem) > MAX_PROBLEM_LENGTH:
        raise InvalidInput(f"The problem is longer than {MAX_PROBLEM_LENGTH:,} characters.")
    # As in a dataset, so that the prompt is the one that an evaluation sends.
    if not (problem := clean(problem).replace("\r\n", "\n").strip()):
        raise InvalidInput("The problem is empty.")
    return problem


@dataclass(frozen=True)
class AttemptResult:
    number: int
    tier: str
    answer: str | None
    finish: str
    output_tokens: int
    text: str = field(repr=False)


@dataclass(frozen=True)
class Result:
    answer: str | None
    tier: str
    domain: str | None
    votes: int
    calls: int
    input_tokens: int
    output_tokens: int
    text: str = field(repr=False)
    cards: tuple[Card, ...] = field(repr=False)
    attempts: tuple[AttemptResult, ...] = field(repr=False)

    @classmethod
    def of(cls, solution: Solution) -> "Result":
        attempts = tuple(
            AttemptResult(
                one.number, one.tier, one.answer, one.reply.finish, one.reply.output_size, one.reply.text
            )
            for one in solution.attempts
        )
        read = {card.number: card for cards in solution.cards.values() for card in cards}
        return cls(
            answer=solution.answer,
            tier=solution.tier,
            domain=solution.domain,
            votes=solution.votes,
            calls=len(solution.calls),
            input_tokens=solution.input_tokens,
            output_tokens=solution.output_tokens,
            text=(solution.winner or solution.attempts[-1]).reply.text,
            cards=tuple(read.values()),
            attempts=attempts,
        )

    def as_dict(self) -> dict[str, Any]:
        cards = [card.model_dump() for card in self.cards]
        return {**vars(self), "cards": cards, "attempts": [asdict(attempt) for attempt in self.attempts]}
