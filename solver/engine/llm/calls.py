"""What the engine asks of a model and what it gets back. Nothing here knows about HTTP."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any, TypeVar

from solver.engine.text import clean

T = TypeVar("T")
Messages = list[dict[str, str]]

DEFAULT_TEMPERATURE = 0.7
DEFAULT_TIMEOUT = 1800
# Mathematics takes two to four characters a token. Far more means that the server dropped some.
_MOST_CHARACTERS_A_TOKEN = 7
_SHORTEST_TRUNCATED_PROMPT = 4000
# Providers cache no prefix under 1,024 tokens.
_SHORTEST_CACHED_PREFIX = 2500
TOKEN_CAP_FIELDS = ("max_tokens", "max_completion_tokens")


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
    flex: bool = False

    @property
    def token_cap(self) -> int | None:
        """The extra body's fields win over the setting."""
        given = (self.extra_body.get(name) for name in TOKEN_CAP_FIELDS)
        return next((cap for cap in given if isinstance(cap, int) and cap > 0), self.max_tokens)


@dataclass(slots=True)
class PartialReply:
    """What has arrived of the latest try's reply. The client fills it, and any thread may read it."""

    sent: bool = False
    text: list[str] = field(default_factory=list)
    thinking: list[str] = field(default_factory=list)
    whole: "Completion | None" = None

    def restart(self) -> None:
        self.sent, self.text, self.thinking, self.whole = False, [], [], None

    def so_far(self) -> "Completion":
        return self.whole or Completion(clean("".join(self.text)), "length", clean("".join(self.thinking)))


@dataclass(frozen=True, slots=True)
class Request:
    purpose: str
    messages: Messages
    attempt: int = 0
    role: str = "solver"
    # None of the following is part of a stored reply's key.
    shared: int = 0  # characters at the prompt's start that other problems' prompts have too
    limit: int | None = None  # the output tokens that a job's caps leave room for
    partial: PartialReply | None = field(default=None, compare=False, repr=False)

    @property
    def cacheable_prefix(self) -> str:
        return self.messages[0]["content"][: self.shared] if self.shared >= _SHORTEST_CACHED_PREFIX else ""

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
    cached_tokens: int | None = None  # part of the input, as are the next
    cache_write_tokens: int | None = None
    service_tier: str | None = None
    cost: float | None = None  # in dollars, where the server says what it charged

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
    LOST = auto()  # the connection ended early, and the model may have gone on writing
    TRANSIENT = auto()
    THROTTLED = auto()  # fewer calls at once would get through
    NO_CAPACITY = auto()  # the flex tier is full, however few calls are sent
    TOO_LONG = auto()  # this prompt, for this model
    FILTERED = auto()
    REJECTED = auto()  # a 4xx that may be about this prompt or about the settings
    FATAL = auto()  # no call will work until a person acts


class EndpointError(Exception):
    """The endpoint gave no reply. That is never a wrong answer.

    `advice` marks an error that a setting may cause. It says what to change if a tiny prompt fails too.
    """

    def __init__(
        self,
        message: str,
        fault: Fault,
        retry_after: float | None = None,
        *,
        billed: bool = False,
        advice: str = "",
    ) -> None:
        super().__init__(message)
        self.fault = fault
        self.retry_after = retry_after
        self.billed = billed or fault in (Fault.TIMEOUT, Fault.LOST)
        self.advice = advice
        self.source = ""  # in a job, the endpoint and its role

    def reworded(self, message: str) -> "EndpointError":
        return EndpointError(message, self.fault, self.retry_after, billed=self.billed, advice=self.advice)


class Halted(Exception):
    """The work was paused or cancelled before this call was answered."""


def user_message(text: str) -> Messages:
    return [{"role": "user", "content": text}]


async def gather_all(work: Iterable[Awaitable[T]]) -> list[T]:
    """Like asyncio.gather, but a failure waits for the others, whose replies are being paid for."""
    outcomes = await asyncio.gather(*work, return_exceptions=True)
    for outcome in outcomes:
        if isinstance(outcome, BaseException):
            raise outcome
    return outcomes  # type: ignore[return-value]
