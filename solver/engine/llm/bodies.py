"""Builds a chat request's body, leaving out what the server has refused."""

import re
from collections.abc import Collection
from typing import Any

from solver.engine.llm.addresses import is_hosted_by
from solver.engine.llm.calls import TOKEN_CAP_FIELDS, Connection, Request
from solver.engine.text import digest

_UNSUPPORTED = re.compile(
    r"unsupported|not support|unrecogni[sz]ed|not permitted|only the default|deprecated|(may|can) only be"
    r"|only 1 is allowed|must be (set to )?1\b"
)
CACHE_MARKS = "cache marks"
# What KACE adds by itself, and the words of an error that is about it.
_OPTIONAL = {
    "stream_options": re.compile(r"stream_options|include_usage"),
    CACHE_MARKS: re.compile(r"cache_(control|breakpoint|options)|content.{0,40}\bstring"),
    "prompt_cache_key": re.compile(r"prompt_cache_key"),
    "stream": re.compile(r"\bstream(ing)?\b"),
}
_MARKS_BREAKPOINTS = re.compile(r"gpt-(5\.([6-9]|\d\d)|[6-9])")


def chat_body(connection: Connection, request: Request, refused: Collection[str]) -> dict[str, Any]:
    streams = "stream" not in refused
    # Ollama silently ignores the newer name, so the older one goes first.
    cap = "max_completion_tokens" if "max_tokens" in refused else "max_tokens"
    settings = {
        "temperature": None if "temperature" in refused else connection.temperature,
        cap: connection.max_tokens,
        "reasoning_effort": connection.reasoning_effort or None,
        "service_tier": "flex" if connection.flex else None,
        "stream": streams or None,
        "stream_options": {"include_usage": True} if streams and "stream_options" not in refused else None,
        "messages": request.messages,
    }
    if request.cacheable_prefix:
        settings |= _for_caching(connection, request, refused)
    chosen = {name: value for name, value in settings.items() if value is not None}
    body = {**chosen, **connection.extra_body, "model": connection.model}
    if request.limit:
        body |= dict.fromkeys([name for name in TOKEN_CAP_FIELDS if name in body] or [cap], request.limit)
    return body


def _for_caching(connection: Connection, request: Request, refused: Collection[str]) -> dict[str, Any]:
    """Claude and OpenAI's newer models cache a prefix only up to a mark. Most others need none."""
    prefix, (first, *others), model = request.cacheable_prefix, request.messages, connection.model.lower()
    at_openai = is_hosted_by(connection.base_url, "openai.com", "azure.com")
    fields: dict[str, Any] = {}
    if at_openai and "prompt_cache_key" not in refused:
        fields["prompt_cache_key"] = digest(prefix)[:32]
    if CACHE_MARKS in refused:
        return fields
    if "claude" in model:
        mark = {"cache_control": {"type": "ephemeral"}}
    elif at_openai or _MARKS_BREAKPOINTS.search(model):  # a deployment's name says nothing of its model
        mark = {"prompt_cache_breakpoint": {"mode": "explicit"}}
        # Otherwise each problem is written to the cache too, at a premium.
        fields["prompt_cache_options"] = {"mode": "explicit"}
    else:
        return fields
    rest = first["content"][len(prefix) :]
    parts = [{"type": "text", "text": prefix, **mark}, {"type": "text", "text": rest}]
    return fields | {"messages": [{**first, "content": parts}, *others]}


def refused_parameter(connection: Connection, sent: dict[str, Any], error_text: str) -> str | None:
    """The parameter that an error refuses, if a request can do without it. The extra body is the user's."""
    said, ours = error_text.lower(), sent.keys() - connection.extra_body.keys()
    if not isinstance(sent["messages"][0]["content"], str):
        ours.add(CACHE_MARKS)
    if _UNSUPPORTED.search(said):
        for name in ("max_tokens", "temperature"):
            if name in ours and name in said:
                return name
    return next((name for name, words in _OPTIONAL.items() if name in ours and words.search(said)), None)
