"""Requests, responses and errors in OpenAI's chat completions format."""

import json
import time
from dataclasses import dataclass, field
from typing import Any
from uuid import uuid4

from solver.engine.result import Result
from solver.engine.text import clean
from solver.errors import InvalidInput

_INSTRUCTING = ("system", "developer")


class ApiError(InvalidInput):
    def __init__(
        self, message: str, status: int = 400, code: str | None = None, param: str | None = None
    ) -> None:
        super().__init__(message)
        self.status, self.code, self.param = status, code, param

    @property
    def body(self) -> dict[str, Any]:
        kinds = {
            401: "authentication_error",
            402: "insufficient_quota",
            403: "permission_error",
            429: "rate_limit_error",
        }
        # Never "server_error", which Inspect retries without end when it comes in a stream.
        kind = "solve_error" if self.status == 424 else kinds.get(self.status, "invalid_request_error")
        return {"error": {"message": str(self), "type": kind, "param": self.param, "code": self.code}}


@dataclass(frozen=True)
class ChatRequest:
    model: str
    problem: str
    stream: bool
    stream_usage: bool
    other_messages: list[dict[str, Any]]

    def context(self) -> str:
        """The system messages and the conversation before the problem, each under its speaker's name."""
        said = []
        for message in self.other_messages:
            role, content = message.get("role"), message.get("content")
            text = "" if content is None else _text(content)
            if text is None or not isinstance(role, str):
                raise ApiError("Give each message a role, and text only.", param="messages")
            if text.strip():
                said.append(f"{'System' if role in _INSTRUCTING else role.capitalize()}: {text.strip()}")
        return clean("\n\n".join(said)).replace("\r\n", "\n")


def json_object(body: bytes) -> dict[str, Any]:
    try:
        fields = json.loads(body)
    except (ValueError, RecursionError):
        fields = None
    if not isinstance(fields, dict):
        raise ApiError("The request's body must be a JSON object.")
    return fields


def parse_chat_request(body: bytes) -> ChatRequest:
    """The last user message is the problem. Sampling parameters are ignored."""
    fields = json_object(body)
    if not isinstance(fields.get("model"), str) or len(fields["model"]) > 400:
        raise ApiError('Name the model, as "tree@version" or "tree@label".', param="model")
    if not isinstance(fields.get("stream"), bool | None):
        raise ApiError("stream must be true or false.", param="stream")
    supported_values = {
        "n": (1,),
        "response_format": ({"type": "text"},),
        "tool_choice": ("auto", "none"),
        "logprobs": (False,),
    }
    for name, values in supported_values.items():
        if fields.get(name) not in (None, *values):
            raise ApiError(
                f"A tree gives one answer, as text: leave out {name}.", 400, "unsupported_parameter", name
            )
    options = fields.get("stream_options")
    usage = isinstance(options, dict) and bool(options.get("include_usage"))
    problem, others = _split(fields.get("messages"))
    return ChatRequest(fields["model"], problem, bool(fields.get("stream")), usage, others)


def _split(messages: Any) -> tuple[str, list[dict[str, Any]]]:
    if not isinstance(messages, list) or not all(isinstance(message, dict) for message in messages):
        raise ApiError("messages must be a list of objects.", param="messages")
    last = max((index for index, each in enumerate(messages) if each.get("role") == "user"), default=None)
    if last is None or (problem := _text(messages[last].get("content"))) is None:
        raise ApiError("Send the problem as the last user message, as text only.", param="messages")
    later = [each for each in messages[last + 1 :] if each.get("role") in _INSTRUCTING]
    return problem, messages[:last] + later


def _text(content: Any) -> str | None:
    parts = content if isinstance(content, list) else [{"text": content}]
    texts = [part.get("text") if isinstance(part, dict) else None for part in parts]
    return "\n".join(map(str, texts)) if all(isinstance(text, str) for text in texts) else None


def completion_id() -> str:
    return f"chatcmpl-{uuid4().hex}"


@dataclass(frozen=True)
class ChatResponse:
    """`model` names the version by its number, even if the request used a label."""

    model: str
    tree_hash: str
    endpoint: str
    id: str = field(default_factory=completion_id)
    created: int = field(default_factory=lambda: int(time.time()))

    def completion(self, result: Result) -> dict[str, Any]:
        message = {"role": "assistant", "content": result.text, "refusal": None}
        choice = {"index": 0, "message": message, "logprobs": None, "finish_reason": _finish(result)}
        return self._envelope("chat.completion", [choice], usage=_usage(result), kace=self._details(result))

    def first_event(self) -> str:
        return self._chunk({"role": "assistant", "content": ""})

    def last_events(self, result: Result, *, with_usage: bool) -> str:
        events = [
            self._chunk({"content": result.text}),
            self._chunk({}, _finish(result), kace=self._details(result)),
        ]
        if with_usage:
            events.append(event(self._envelope("chat.completion.chunk", [], usage=_usage(result))))
        return "".join(events) + "data: [DONE]\n\n"

    def _chunk(self, delta: dict[str, str], finish: str | None = None, **more: Any) -> str:
        choice = {"index": 0, "delta": delta, "logprobs": None, "finish_reason": finish}
        return event(self._envelope("chat.completion.chunk", [choice], **more))

    def _envelope(self, kind: str, choices: list[dict[str, Any]], **more: Any) -> dict[str, Any]:
        return {
            "id": self.id,
            "object": kind,
            "created": self.created,
            "model": self.model,
            "choices": choices,
            **more,
        }

    def _details(self, result: Result) -> dict[str, Any]:
        return {**result.as_dict(), "hash": self.tree_hash, "endpoint": self.endpoint}


def event(data: dict[str, Any]) -> str:
    return f"data: {json.dumps(data)}\n\n"


def _finish(result: Result) -> str:
    ending = result.attempts[-1].finish if result.answer is None else "stop"
    return "content_filter" if ending == "refused" else ending


def _usage(result: Result) -> dict[str, int]:
    return {
        "prompt_tokens": result.input_tokens,
        "completion_tokens": result.output_tokens,
        "total_tokens": result.input_tokens + result.output_tokens,
    }
