"""What the engine asks of a model and what it gets back. Nothing here knows about HTTP."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any, TypeVar

T = TypeVar("T")
Messages = list[dict[str, str]]

DEFAULT_TEMPERATURE = 0.7
DEFAULT_TIMEOUT = 1800
# Mathematics takes two to four characters a token. Far more means that the server dropped some.
_MOST_CHARACTERS_A_TOKEN = 7
_SHORTEST_TRUNCATED_PROMPT = 4000


@dataclass(frozen=True)
class Connection:
    """How to reach a model and sample from it."""

    base_url: str
    model: str
    api_key: str = field(default="", repr=False)
    temperature: float | None = DEFAULT_TEMPERATURE
    max_tokens: int | None = None
    reasoning_effort: str = ""
    extra_body: dict[str, Any] = field(default_factory=dict)
    embedding_model: str = ""
    timeout: float = DEFAULT_TIMEOUT


@dataclass(frozen=True, slots=True)
class Request:
    purpose: str
    messages: Messages
    attempt: int = 0
    role: str = "solver"

    @property
    def size(self) -> int:
        return sum(len(message["content"]) for message in self.messages)


@dataclass(frozen=True, slots=True)
class Completion:
    text: str
    finish: str = "stop"  # stop, length or refused; only "stop" casts a vote
    thinking: str = ""
    model: str = ""
    input_tokens: int | None = None
    output_tokens: int | None = None
    key: str = ""

    @property
    def output_size(self) -> int:
        """Output tokens, estimated from the text where the server reported none."""
        if self.output_tokens is None:
            return (len(self.text) + len(self.thinking)) // 3
        return self.output_tokens

    def input_size(self, request: Request) -> int:
        return request.size // 3 if self.input_tokens is None else self.input_tokens

    def prompt_was_truncated(self, request: Request) -> bool:
        read = (self.input_tokens or 0) * _MOST_CHARACTERS_A_TOKEN
        return read > 0 and request.size > max(read, _SHORTEST_TRUNCATED_PROMPT)


Ask = Callable[[Request], Awaitable[Completion]]


class Fault(Enum):
    UNREACHABLE = auto()
    TIMEOUT = auto()
    TRANSIENT = auto()
    THROTTLED = auto()
    TOO_LONG = auto()  # this prompt, for this model
    FILTERED = auto()
    REJECTED = auto()  # a 4xx that may be about this prompt or about the settings
    FATAL = auto()  # no call will work until a person acts


class EndpointError(Exception):
    """The endpoint gave no reply. That is never a wrong answer."""

    def __init__(self, message: str, fault: Fault, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.fault = fault
        self.retry_after = retry_after


class Halted(Exception):
    """The work was paused or cancelled before this call was sent."""


def user_message(text: str) -> Messages:
    return [{"role": "user", "content": text}]


async def gather_all(work: Iterable[Awaitable[T]]) -> list[T]:
    """Like asyncio.gather, but a failure waits for the others, whose replies are being paid for."""
    outcomes = await asyncio.gather(*work, return_exceptions=True)
    for outcome in outcomes:
        if isinstance(outcome, BaseException):
            raise outcome
    return outcomes  # type: ignore[return-value]
