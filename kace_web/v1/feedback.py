"""Reads what a caller says of a completion, and answers it."""

from typing import Any

from kace_web.accounts import keys
from kace_web.models import Key, ServedRequest
from kace_web.traffic import recording
from kace_web.v1.chat_format import ApiError, json_object
from kace_web.v1.targets import Caller
from solver.engine.text import clean

_FIELDS: dict[str, tuple[tuple[type, ...], str]] = {
    "id": ((str,), "the completion's id"),
    "correct": ((bool,), "true or false"),
    "answer": ((str, int, float), "a string"),
    "comment": ((str,), "a string"),
}


def take(body: bytes, caller: Caller) -> dict[str, Any]:
    fields = {name: value for name, value in json_object(body).items() if value is not None}
    for name, value in {"id": None, **fields}.items():
        if name not in _FIELDS:
            raise ApiError(f"Feedback has only these fields: {', '.join(_FIELDS)}.", param=name[:100])
        if type(value) not in _FIELDS[name][0]:
            raise ApiError(f"{name} must be {_FIELDS[name][1]}.", param=name)
    request = ServedRequest.objects.filter(completion_id=clean(fields["id"])).first()
    if request is None or (isinstance(caller, Key) and not keys.may_use(caller, request.tree_id)):
        message = "No completion of a tree that you may ask has this id. Send the id of a reply."
        raise ApiError(message, 404, "completion_not_found", "id")
    request = recording.give_feedback(
        request,
        correct=fields.get("correct"),
        answer=str(fields.get("answer", "")),
        comment=fields.get("comment", ""),
    )
    return {
        "id": request.completion_id,
        "object": "feedback",
        "correct": request.correct,
        "text_kept": request.has_text,
    }
