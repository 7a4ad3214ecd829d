"""Separates a model's thinking from the text that it shows."""

import re

_TAGS = (("<think>", "</think>"), ("<thinking>", "</thinking>"), ("[THINK]", "[/THINK]"))
# gpt-oss writes in channels, which some servers pass on as they are, and some without the special tokens.
_CHANNEL = re.compile(
    r"(?:<\|start\|>assistant)?<\|channel\|>(analysis|commentary|final)"
    r"(?:[^<\n]{0,80}(?:<\|constrain\|>\w{0,20})?<\|message\|>)?"
)
_CHANNEL_END = re.compile(r"<\|(?:end|return|call)\|>")
_BARE_CHANNEL = re.compile(r"(?:\A\s*+|assistant)(analysis|commentary|(?<=assistant)final)")
_BARE_OPENING = re.compile(r"\s*+(?:assistant(?:analysis|final)|analysis(?:[A-Z]|(?s:.*?)assistantfinal))")


def split_thinking(text: str) -> tuple[str, str, bool]:
    """Returns (thinking, visible text, whether the thinking was closed). The opening tag may be missing."""
    for opening, closing in _TAGS:
        thinking, closed, visible = text.rpartition(closing)
        visible, reopened, unfinished = visible.partition(opening)
        if closed or reopened:
            thinking = (thinking + unfinished).replace(opening, "").replace(closing, "")
            return thinking.strip(), visible.strip(), not reopened
    channel = _BARE_CHANNEL if _BARE_OPENING.match(text) else _CHANNEL
    # Splitting a long reply is slow, and most have no channel.
    if channel is _CHANNEL and "<|channel|>" not in text:
        return "", text, True
    before, *channels = channel.split(text)
    if not channels:
        return "", text, True
    messages = [_CHANNEL_END.sub("", message).strip() for message in (before, *channels[1::2])]
    finished = channels[-2] == "final"
    visible = messages.pop() if finished else ""
    return "\n\n".join(filter(None, messages)), visible, finished
