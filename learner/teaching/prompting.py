"""Renders prompt templates within a size limit, sends them, and retries a reply that cannot be parsed."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Generic, Protocol, TypeVar

from jinja2 import Environment, PackageLoader, StrictUndefined

from learner.teaching.tagged import Unreadable
from solver.engine.llm.calls import EndpointError, Fault, Request, user_message
from solver.engine.text import shorten
from solver.worker.script import Script

T = TypeVar("T")

PROMPT_LIMIT = 60_000
SMALLEST_PROMPT_LIMIT = 6_000
# Characters kept free for the note that a retry adds.
RETRY_ROOM = 400

_templates = Environment(
    loader=PackageLoader("learner.teaching", "prompts"), undefined=StrictUndefined, trim_blocks=True
)


def render(name: str, **values: Any) -> str:
    return _templates.get_template(f"{name}.j2").render(values).strip()


def first_that_fit(items: Iterable[str], room: int, separator: str = "\n") -> list[str]:
    kept = []
    for item in items:
        room -= len(item) + len(separator)
        if room < 0:
            break
        kept.append(item)
    return kept


def listing(items: Iterable[str], room: int, separator: str = "\n") -> str:
    return separator.join(first_that_fit(items, room, separator))


def one_line(text: str, limit: int) -> str:
    text = " ".join(text[: 2 * limit].split())
    return text if len(text) <= limit else text[: limit - 1] + "…"


def truncate_to_fit(texts: Sequence[str], room: int) -> list[str]:
    """Short texts stay whole, and the long ones are truncated to equal shares of the remaining room."""
    shares = {}
    for done, index in enumerate(sorted(range(len(texts)), key=lambda index: len(texts[index]))):
        shares[index] = shorten(texts[index], max(room, 0) // (len(texts) - done))
        room -= len(shares[index])
    return [shares[index] for index in range(len(texts))]


@dataclass(frozen=True)
class ParsedReply(Generic[T]):
    """`value` is None if no reply could be used, and `fault` then says why."""

    value: T | None
    text: str
    fault: str = ""
    too_long: bool = False


class Question(Protocol):
    @property
    def prompt(self) -> str: ...


Q = TypeVar("Q", bound=Question)


@dataclass
class Consultant:
    """A model in one role. It keeps the prompt limit, which is halved when the model cannot take a prompt."""

    script: Script
    role: str
    purpose: str
    limit: int
    seed: int = 0

    async def ask(
        self, build: Callable[[int], Q | None], parse: Callable[[Q, str], T]
    ) -> tuple[Q, ParsedReply[T]] | None:
        """`build` makes the question within a limit, and may query the database. None: nothing to ask."""
        while question := await self.script.read(build, self.limit):
            reply = await consult(
                self.script,
                self.role,
                self.purpose,
                question.prompt,
                partial(parse, question),
                seed=self.seed,
            )
            if not reply.too_long or self.limit <= SMALLEST_PROMPT_LIMIT:
                return question, reply
            self.limit = max(self.limit // 2, SMALLEST_PROMPT_LIMIT)
        return None


async def consult(
    script: Script, role: str, purpose: str, prompt: str, parse: Callable[[str], T], *, seed: int = 0
) -> ParsedReply[T]:
    """Retries once, with the parse error added to the prompt. An outage raises, which pauses the job."""
    replies, fault = [], ""
    for attempt in range(2):
        text = render("retry", prompt=prompt, fault=one_line(fault, RETRY_ROOM - 150)) if attempt else prompt
        request = Request(purpose, user_message(text), attempt, role)
        try:
            reply = await script.ask(request, seed=seed)
        except EndpointError as error:
            if error.fault not in (Fault.TOO_LONG, Fault.FILTERED):
                raise
            return ParsedReply(None, "", str(error), too_long=error.fault is Fault.TOO_LONG)
        replies.append(reply.text)
        try:
            if reply.finish != "stop":
                raise Unreadable(
                    "It was cut off, so be briefer." if reply.finish == "length" else "It was refused."
                )
            return ParsedReply(parse(reply.text), _joined(replies))
        except Unreadable as error:
            fault = str(error)
    return ParsedReply(None, _joined(replies), f"No reply could be used. {fault}")


def _joined(replies: list[str]) -> str:
    return "\n\n[… asked again …]\n\n".join(replies)
