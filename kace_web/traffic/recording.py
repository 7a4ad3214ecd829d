"""Stores the requests that /v1 has served or refused, and the feedback on them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta

from django.db import transaction
from django.db.models import QuerySet

from cards.history import clean_note
from cards.models import Label
from kace_web.accounts import keys
from kace_web.models import KeptText, ServedRequest
from kace_web.traffic import figures
from solver.bulk import insert_objects
from solver.datasets.store import answer_error
from solver.engine.result import Result
from solver.engine.text import clean
from solver.errors import InvalidInput
from solver.jobs.caps import Amount
from solver.prepared import prepared

Rank = ServedRequest.Rank


@dataclass(frozen=True)
class Record:
    """`text` is stored only if the label still keeps text. A capped key has counted its calls already."""

    request: ServedRequest
    text: KeptText | None = None
    counted: bool = False


def note_result(record: Record, result: Result) -> None:
    request, text = record.request, record.text
    request.status, request.error = 200, ""
    request.tier, request.domain, request.votes = result.tier, result.domain or "", result.votes
    request.attempts, request.cards = len(result.attempts), [card.number for card in result.cards]
    if text:
        text.reply, text.answer = result.text, result.answer or ""
        votes = Counter(attempt.answer for attempt in result.attempts if attempt.answer)
        text.answers = [list(each) for each in votes.most_common()]


@transaction.atomic
def store(records: Sequence[Record]) -> list[None]:
    """Many at once, since a crowd's requests end together."""
    labels = {(each.request.tree_id, each.request.label) for each in records if each.text}
    days = {(tree, name): max(_days_kept(tree or 0, name), default=0) for tree, name in sorted(labels)}
    kept = []
    for record in records:
        request = record.request
        if record.text and (keep := days[request.tree_id, request.label]):
            request.kept_until = request.created + timedelta(days=keep)
            request.rank = None if request.error else rank_of(request)
            kept.append((record.text, request))
    insert_objects(requests := [record.request for record in records])
    figures.count(requests)
    for text, request in kept:
        text.request = request
    KeptText.objects.bulk_create(text for text, _ in kept)
    uncounted = [each.request for each in records if not each.counted]
    for key_id in sorted({request.key_id for request in uncounted if request.key_id}):
        key = keys.locked(key_id)
        for request in uncounted:
            if request.key_id == key_id:
                keys.count(key, Amount(request.calls, 0, request.cost or 0))
        keys.save_use(key)
    return [None] * len(records)


@prepared
def _days_kept(tree_id: int, name: str) -> QuerySet[Label, int]:
    """Read again, under a lock, since a person may have changed it while the request was being solved."""
    label = Label.objects.select_for_update(no_key=True).filter(tree=tree_id, name=name)
    return label.values_list("keep_text_days", flat=True)


def rank_of(request: ServedRequest) -> int:
    if request.correct is False:
        return Rank.REPORTED_WRONG
    return Rank.SPLIT_VOTES if request.votes < request.attempts else Rank.OTHER


def give_feedback(
    request: ServedRequest, *, correct: bool | None = None, answer: str = "", comment: str = ""
) -> ServedRequest:
    """Later feedback replaces the parts that it gives. An answer is only a suggestion to a reviewer.

    The answer and the comment may quote the request, so they are stored only while its text is.
    """
    answer, comment = clean(answer).strip(), clean_note(comment, "comment")
    if correct is None and not (answer or comment):
        raise InvalidInput('Give at least one of "correct", "answer" and "comment".')
    if answer and (cause := answer_error(answer)):
        raise InvalidInput(f"The feedback was not stored: {cause}.")
    with transaction.atomic():
        request = ServedRequest.objects.select_for_update(no_key=True).get(pk=request.pk)
        old, text = request.correct, request.text
        if correct is None and answer:
            correct = bool(text and text.answer.casefold() == answer.casefold())
        if correct not in (None, old):
            request.correct = correct
            figures.change_verdict(request, old)
            if not correct and request.decision == ServedRequest.Decision.DISMISSED:
                request.decision = request.decided_by = ""
        if text:
            text.suggestion = answer or ("" if correct else text.suggestion)
            text.comment = comment or text.comment
            text.save(update_fields=["suggestion", "comment"])
            request.rank = None if request.decision else rank_of(request)
        request.save(update_fields=["correct", "rank", "decision", "decided_by"])
    return request
