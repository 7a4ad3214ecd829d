"""Keys for programs: making and revoking them, and counting what they use against their caps."""

import secrets
from collections.abc import Sequence

from django.db import IntegrityError, transaction
from django.db.models import F, QuerySet
from django.utils import timezone

from cards.models import Tree
from kace_web.models import Key, this_month
from solver.bulk import update_objects
from solver.engine.text import clean, clean_name, digest
from solver.errors import Conflict, InvalidInput, NotFound
from solver.jobs.caps import NO_CAPS, Amount, Caps
from solver.prepared import prepared
from solver.prices import dollars

PREFIX = "kace_key_"
_USE = ("total_calls", "total_cost", "month", "month_calls", "month_cost", "last_used")


def create(
    name: str, actor: str, trees: Sequence[Tree] = (), caps: Caps = NO_CAPS, monthly: bool = False
) -> tuple[Key, str]:
    """Returns the key and its secret, which cannot be shown again. With no `trees`, it may ask any."""
    secret = PREFIX + secrets.token_urlsafe(32)
    key = Key(name=clean_name(name, "key"), hash=digest(secret), ending=secret[-4:], created_by=actor)
    try:
        with transaction.atomic():
            _set_limits(key, trees, caps, monthly)
    except IntegrityError:
        raise Conflict(f'There is already a key named "{key}". Choose another name, or revoke it.') from None
    return key, secret


@transaction.atomic
def change(key: Key, trees: Sequence[Tree], caps: Caps, monthly: bool, *, seen: str | None = None) -> Key:
    """`seen` is the `limits_hash` of what the person saw, so that they cannot undo a change unawares."""
    key = locked(key.pk)
    if key.revoked:
        raise Conflict(f'The key "{key}" has been revoked, and cannot be changed. Create another.')
    before = limits_hash(key)
    _set_limits(key, trees, caps, monthly)
    if seen is not None and before not in (seen, limits_hash(key)):
        raise Conflict(f'Nothing was saved: the trees or caps of "{key}" have been changed meanwhile.')
    return key


def limits_hash(key: Key) -> str:
    trees = sorted(key.trees.values_list("pk", flat=True))
    return digest(repr((key.every_tree, trees, key.max_calls, key.max_cost, key.monthly)))


def _set_limits(key: Key, trees: Sequence[Tree], caps: Caps, monthly: bool) -> None:
    key.every_tree, key.max_calls, key.max_cost, key.monthly = not trees, caps.calls, caps.cost, monthly
    key.save()
    key.trees.set(trees)


def revoke(key: Key) -> None:
    Key.objects.filter(pk=key.pk, revoked=None).update(revoked=timezone.now())


def listed() -> QuerySet[Key]:
    return Key.objects.prefetch_related("trees").order_by(F("revoked").desc(nulls_first=True), "name")


def find(name: str) -> Key:
    """The working key of that name, or else the one that had it last."""
    if key := listed().filter(name=" ".join(clean(name).split())).first():
        return key
    known = ", ".join(Key.objects.filter(revoked=None).order_by("name").values_list("name", flat=True)[:20])
    raise NotFound(
        f'There is no key named "{clean(name)}". ' + (f"Keys: {known}." if known else "Add one first.")
    )


def for_secret(secret: str) -> Key | None:
    return next(iter(_with_hash(digest(secret))), None)


@prepared
def _with_hash(hashed: str) -> QuerySet[Key]:
    return Key.objects.filter(hash=hashed, revoked=None)


def may_use(key: Key, tree_id: int | None) -> bool:
    return key.every_tree or bool(_allowing(key.pk, tree_id or 0))


@prepared
def _allowing(key_id: int, tree_id: int) -> QuerySet[Key, int]:
    return Key.objects.filter(pk=key_id, trees=tree_id).values_list("pk", flat=True)


def locked(key_id: int) -> Key:
    """Call it in a transaction."""
    return _locked(key_id)[0]


@prepared
def _locked(key_id: int) -> QuerySet[Key]:
    return Key.objects.select_for_update(no_key=True).filter(pk=key_id)


def count(key: Key, amount: Amount) -> None:
    """Adds to what a locked key has used, or gives back. `save_use` then stores it."""
    if key.month != this_month():
        key.month, key.month_calls, key.month_cost = this_month(), 0, 0
    # Rounded, so that reserving and giving back leaves nothing over.
    key.total_calls, key.total_cost = key.total_calls + amount.calls, round(key.total_cost + amount.cost, 12)
    key.month_calls = max(key.month_calls + amount.calls, 0)
    key.month_cost = max(round(key.month_cost + amount.cost, 12), 0)
    key.last_used = timezone.now()


def save_use(key: Key) -> None:
    update_objects([key], _USE)


def caps_text(key: Key) -> str:
    parts = [] if key.max_calls is None else [f"{key.max_calls:,} model calls"]
    parts += [] if key.max_cost is None else [dollars(key.max_cost)]
    return f"{' and '.join(parts)} {'a month' if key.monthly else 'in all'}" if parts else ""


class CapReached(InvalidInput):
    def __init__(self, key: Key) -> None:
        renewal = ", or it can wait for the next month" if key.monthly else ""
        super().__init__(
            f'The key "{key}" has too little left of its cap of {caps_text(key)}. '
            f"A reviewer can raise the cap{renewal}."
        )
