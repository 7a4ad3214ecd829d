"""Follows one problem's attempts while their replies arrive, for the pages that show them."""

from dataclasses import replace
from typing import Any

from solver.engine.llm.calls import Ask, Completion, PartialReply, Request

_CHARACTERS_SHOWN = 4000


class ArrivingReplies:
    def __init__(self) -> None:
        self._attempts: dict[int, PartialReply] = {}

    def watching(self, ask: Ask) -> Ask:
        async def watched(request: Request) -> Completion:
            if request.purpose != "attempt":
                return await ask(request)
            partial = self._attempts[request.attempt] = PartialReply()
            reply = partial.whole = await ask(replace(request, partial=partial))
            return reply

        return watched

    def so_far(self) -> list[dict[str, Any]]:
        """The end of each reply, or of its thinking until it has text. Any thread may call this."""
        shown = []
        for number, partial in self._attempts.copy().items():
            reply = partial.so_far()
            text = reply.text or reply.thinking
            state = "Writing" if reply.text else "Thinking" if text else "Waiting"
            shown.append(
                {
                    "number": number,
                    "state": "Done" if partial.whole else state,
                    "characters": len(reply.text) + len(reply.thinking),
                    "text": text if len(text) <= _CHARACTERS_SHOWN else f"…{text[-_CHARACTERS_SHOWN:]}",
                }
            )
        return shown
