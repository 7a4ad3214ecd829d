"""How long the text of requests is kept, and erasing it so that it leaves the disk."""

from datetime import timedelta

from django.db import transaction
from django.db.models import F, QuerySet
from django.utils import timezone

from cards import deployments
from cards.actors import Actor
from cards.history import locked, log
from cards.models import Label
from kace_web.models import KeptText, ServedRequest
from solver.errors import InvalidInput
from solver.storage import files

MAX_DAYS = 3650
_ROWS_IN_A_WRITE = 200


def configure_label(
    label: Label, actor: Actor, *, keep_text_days: int | None = None, pass_context: bool | None = None
) -> Label:
    """A shorter time also applies to the text that is kept already. A longer one does not."""
    if keep_text_days is not None and not 0 <= keep_text_days <= MAX_DAYS:
        raise InvalidInput(f"Text can be kept for 0 to {MAX_DAYS:,} days.")
    with locked(label.tree_id) as tree:
        label = deployments.find_label(tree, label.name)
        if keep_text_days not in (None, label.keep_text_days):
            label.keep_text_days = keep_text_days or 0
            kept = f"keep text for {keep_text_days} days" if keep_text_days else "keep no text"
            log(tree, actor, "label", f"made the label “{label.name}” {kept}")
        if pass_context not in (None, label.pass_context):
            label.pass_context = bool(pass_context)
            verb = "pass on" if pass_context else "drop"
            log(tree, actor, "label", f"made the label “{label.name}” {verb} system and earlier messages")
        label.save(update_fields=["keep_text_days", "pass_context"])
    if keep_text_days is not None:
        transaction.on_commit(lambda: _shorten(label))
    return label


def _shorten(label: Label) -> None:
    end = F("created") + timedelta(days=label.keep_text_days)
    longer = ServedRequest.objects.filter(tree=label.tree_id, label=label.name, kept_until__gt=end)
    while ids := list(longer.values_list("pk", flat=True)[: 10 * _ROWS_IN_A_WRITE]):
        ServedRequest.objects.filter(pk__in=ids, kept_until__isnull=False).update(kept_until=end)
    if _erase(_due()):
        _empty_log()


def erase_now(request: ServedRequest) -> None:
    if _erase(ServedRequest.objects.filter(pk=request.pk, kept_until__isnull=False)):
        transaction.on_commit(_empty_log)


def erase_due() -> None:
    """Every worker does this. It also empties the log of what others have erased and could not remove."""
    _erase(_due())
    _empty_log()


def _due() -> QuerySet[ServedRequest]:
    return ServedRequest.objects.filter(kept_until__lte=timezone.now())


def _erase(requests: QuerySet[ServedRequest]) -> bool:
    erased = False
    while ids := list(requests.values_list("pk", flat=True)[:_ROWS_IN_A_WRITE]):
        with files.one_of_many_writes():
            ServedRequest.objects.filter(pk__in=ids).update(kept_until=None, rank=None)
            KeptText.objects.filter(pk__in=ids).delete()
        erased = True
    return erased


def _empty_log() -> None:
    """SQLite overwrites what is deleted (see the settings), but its log still has the older pages."""
    files.trim_log(above=0)
