"""Builds prompts from the template files, within a size, and asks until the reply can be read."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from jinja2 import Environment, PackageLoader, StrictUndefined

from learner.teaching.tagged import Unreadable
from solver.engine.llm.calls import EndpointError, Fault, Request, user_message
from solver.engine.text import shorten
from solver.worker.script import Script

T = TypeVar("T")

PROMPT_LIMIT = 60_000
SMALLEST_PROMPT_LIMIT = 6_000
# Kept free for the note that asks again.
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


def share_out(texts: Sequence[str], room: int) -> list[str]:
    """Short texts stay whole, and the long ones share equally what is left."""
    shares = {}
    for done, index in enumerate(sorted(range(len(texts)), key=lambda index: len(texts[index]))):
        shares[index] = shorten(texts[index], max(room, 0) // (len(texts) - done))
        room -= len(shares[index])
    return [shares[index] for index in range(len(texts))]


@dataclass(frozen=True)
class Outcome(Generic[T]):
    """`value` is None if no reply could be used, and `fault` then says why."""

    value: T | None
    reply: str
    fault: str = ""
    too_long: bool = False

    def smaller_limit(self, limit: int) -> int | None:
        """The limit to try next, if the model could not take the prompt and it can still shrink."""
        can_shrink = self.too_long and limit > SMALLEST_PROMPT_LIMIT
        return max(limit // 2, SMALLEST_PROMPT_LIMIT) if can_shrink else None


async def consult(
    script: Script, role: str, purpose: str, prompt: str, parse: Callable[[str], T], *, seed: int = 0
) -> Outcome[T]:
    """Asks once, and once more with the parser's complaint. An outage pauses the job instead."""
    replies, fault = [], ""
    for attempt in range(2):
        text = render("retry", prompt=prompt, fault=one_line(fault, RETRY_ROOM - 150)) if attempt else prompt
        request = Request(purpose, user_message(text), attempt, role)
        try:
            reply = await script.ask(request, seed=seed)
        except EndpointError as error:
            if error.fault not in (Fault.TOO_LONG, Fault.FILTERED):
                raise
            return Outcome(None, "", str(error), too_long=error.fault is Fault.TOO_LONG)
        if reply.saw_only_part_of(request):
            fault = "The server seems to have truncated the prompt. Raise its context length."
            return Outcome(None, reply.text, fault, too_long=True)
        replies.append(reply.text)
        try:
            if reply.finish != "stop":
                raise Unreadable(
                    "It was cut off, so be briefer." if reply.finish == "length" else "It was refused."
                )
            return Outcome(parse(reply.text), _joined(replies))
        except Unreadable as error:
            fault = str(error)
    return Outcome(None, _joined(replies), f"No reply could be used. {fault}")


def _joined(replies: list[str]) -> str:
    return "\n\n[… asked again …]\n\n".join(replies)
