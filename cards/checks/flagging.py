"""The checks on a proposal. Autopilot accepts only a proposal that passes them all."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Protocol

from django.db import models
from django.db.models import Case, Exists, F, OuterRef, Q, QuerySet, Value, When, prefetch_related_objects
from django.db.models.functions import Coalesce
from django.db.models.lookups import Exact, IsNull

from cards.checks import latex, leaks
from cards.checks.budget import BudgetUsage, SizeDeltas
from cards.history import MAX_NOTE, locked
from cards.models import Card, Proposal, Revision, Tree
from solver.engine.reading import Block
from solver.engine.text import clean, shorten
from solver.engine.tree import ANY_DOMAIN, CARD_TIERS, UNIVERSAL
from solver.errors import InvalidInput
from solver.prepared import prepared

LONG_CARD = 2_000
LONG_TITLE = 150
_NO_LIMIT = 2**31 - 1
Action, State = Proposal.Action, Proposal.State


class Check(models.TextChoices):
    DUPLICATE = "duplicate", "Near-duplicate"
    LEAK = "leak", "Leaks a problem"
    LONG = "long", "Too long"
    BUDGET = "budget", "Over budget"
    LATEX = "latex", "Broken LaTeX"
    STALE = "stale", "Card has changed"
    COUNTEREXAMPLE = "counterexample", "Counterexample"
    SAME = "same", "Says the same"
    HARM = "harm", "Measured harm"


class HasText(Protocol):
    @property
    def title(self) -> str: ...
    @property
    def use_when(self) -> str: ...
    @property
    def body(self) -> str: ...
    @property
    def text(self) -> str: ...


@dataclass(frozen=True)
class Flag:
    check: Check
    reason: str
    card_id: int | None = None
    proposal_id: int | None = None

    @property
    def is_opinion(self) -> bool:
        return self.check in (Check.COUNTEREXAMPLE, Check.SAME)


def checked_text(card: HasText) -> str:
    return f"{card.title}\n{card.use_when}\n{card.body}"


def text_faults(
    card: HasText, evidence: leaks.ProblemIndex, learned_on: leaks.ProblemIndex
) -> dict[str, str]:
    """Runs the checks that depend only on the text. Returns the message of each that fails."""
    length = ""
    if len(card.text) > LONG_CARD:
        length = f"It has {len(card.text):,} characters; a compact card has at most {LONG_CARD:,}."
    elif len(card.title) > LONG_TITLE:
        length = f"Its title has {len(card.title):,} characters; the advised limit is {LONG_TITLE}."
    faults = {
        Check.LEAK: leaks.leak(checked_text(card), evidence, learned_on),
        Check.LONG: length,
        Check.LATEX: latex.fault(card.title) or latex.fault(card.use_when) or latex.fault(card.body),
    }
    return {check.value: reason for check, reason in faults.items() if reason}


def _duplicate_cards() -> QuerySet[Revision]:
    own_card = Coalesce(OuterRef("card_id"), 0, output_field=models.BigIntegerField())
    return Revision.objects.filter(
        similarity_group=OuterRef("similarity_group"), card__current=F("pk"), withdrawn=False
    ).exclude(card_id=own_card)


def _duplicates_read_there() -> QuerySet[Revision]:
    """The active near-duplicates that some block would show beside the card, once it is relocated."""
    tier = Q(tier__in=[OuterRef("tier"), UNIVERSAL]) | Q(Exact(OuterRef("tier"), Value(UNIVERSAL)))
    domain = Q(domain=OuterRef("domain")) | Q(domain=None) | Q(IsNull(OuterRef("domain"), True))
    return _duplicate_cards().filter(tier, domain, active=True)


def _rejected_duplicates() -> QuerySet[Proposal]:
    return Proposal.objects.filter(
        similarity_group=OuterRef("similarity_group"), state=State.REJECTED, action=Action.ADD
    )


def _earlier_in_group() -> QuerySet[Proposal]:
    ahead = Q(pk__lt=OuterRef("pk")) | Q(state=State.ACCEPTED)
    return Proposal.objects.filter(ahead, group=OuterRef("group"))


_WRITES_TEXT = Q(action__in=[Action.ADD, Action.EDIT])
_STALE = Q(base__isnull=False) & ~Q(base=F("card__current"))
_DUPLICATE_FOR: dict[str, str] = {
    Action.ADD: "duplicate",
    Action.EDIT: "duplicate",
    Action.RELOCATE: "read_there",
}


def _deltas(action: str, block: Block, size: int, old: tuple[Block, int] | None) -> SizeDeltas:
    """`old` is the place and size of the active revision that it replaces."""
    return [(block, 0 if action == Action.DEPRECATE else size), *([(old[0], -old[1])] if old else [])]


def _size_deltas(proposals: QuerySet[Proposal]) -> dict[int, SizeDeltas]:
    rows = proposals.values_list(
        "pk", "action", "tier", "domain__name", "size",
        "base__active", "base__tier", "base__domain__name", "base__size",
    )  # fmt: skip
    return {
        pk: _deltas(
            action,
            Block(tier, domain or ANY_DOMAIN),
            size,
            (Block(old_tier, old_domain or ANY_DOMAIN), old_size) if was_active else None,
        )
        for pk, action, tier, domain, size, was_active, old_tier, old_domain, old_size in rows
    }


def _over_budget(tree: Tree) -> Q:
    """A filter for over-budget proposals. New cards are compared in SQL, since there can be thousands."""
    if not tree.budget:
        return Q(pk__in=[])
    usage, domains = BudgetUsage.of(tree), [(None, ANY_DOMAIN), *tree.domains.values_list("pk", "name")]
    rooms = [
        When(tier=tier, domain=pk, then=max(tree.budget - usage.fullest(Block(tier, name)), 0))
        for tier in CARD_TIERS
        for pk, name in domains
        if usage.showing(Block(tier, name))
    ]
    changes = _size_deltas(tree.proposals.filter(state=State.PENDING, base__isnull=False))
    growing = [pk for pk, deltas in changes.items() if usage.exceeded(deltas)]
    return Q(base__isnull=True, size__gt=Case(*rooms, default=_NO_LIMIT)) | Q(pk__in=growing)


def failing(tree: Tree, check: str | None = None) -> Q:
    """A filter for the pending proposals that fail `check`, or any check if it is None."""
    if check is None:
        return Q(*(failing(tree, each) for each in Check), _connector=Q.OR)
    match check:
        case Check.DUPLICATE:
            return (
                (_WRITES_TEXT & Q(Exists(_duplicate_cards())))
                | Q(Exists(_rejected_duplicates()), action=Action.ADD)
                | Q(Exists(_duplicates_read_there()), action=Action.RELOCATE)
            )
        case Check.STALE:
            return _STALE
        case Check.SAME:
            return Q(same_card__current__withdrawn=False) | Q(Exists(_earlier_in_group()))
        case Check.BUDGET:
            return _over_budget(tree)
    return Q(faults__has_key=check)


@prepared
def _repeated(*ids: int) -> QuerySet[Proposal, Any]:
    """For each proposal, the ids of what it repeats."""
    wanted = {
        "duplicate": _duplicate_cards().order_by("-active"),
        "read_there": _duplicates_read_there(),
        "rejected": _rejected_duplicates(),
        "ahead": _earlier_in_group().order_by("pk"),
    }
    firsts = {name: models.Subquery(found.values("pk")[:1]) for name, found in wanted.items()}
    return Proposal.objects.filter(pk__in=ids).values("pk", **firsts)


def flags(proposals: Iterable[Proposal], usage: BudgetUsage) -> dict[int, list[Flag]]:
    """Every check that each pending proposal fails now, in a fixed number of queries."""
    rows = [each for each in proposals if each.pending]
    prefetch_related_objects(rows, "domain")
    prefetch_related_objects([row for row in rows if row.card_id], "base__domain", "card__current")
    prefetch_related_objects([row for row in rows if row.same_card_id], "same_card__current")
    related = {ids["pk"]: ids for ids in _repeated(*(row.pk for row in rows))}

    def named(*names: str) -> set[int]:
        return {pk for ids in related.values() for name in names if (pk := ids[name])}

    revisions, proposal_ids = named("duplicate", "read_there"), named("rejected", "ahead")
    duplicates = Revision.objects.select_related("card", "domain").in_bulk(revisions)
    others = Proposal.objects.in_bulk(proposal_ids)
    found: dict[int, list[Flag]] = {}
    for row in rows:
        own = found[row.pk] = [Flag(Check(check), reason) for check, reason in row.faults.items()]
        ids = related[row.pk]
        if duplicate := ids.get(_DUPLICATE_FOR.get(row.action, "")):
            own.append(_duplicate_of_card(duplicates[duplicate]))
        elif row.action == Action.ADD and ids["rejected"]:
            own.append(_duplicate_of_rejected(others[ids["rejected"]]))
        old = (row.base.block, row.base.size) if row.base and row.base.active else None
        if size := usage.overflow(_deltas(row.action, row.block, row.size, old)):
            own.append(Flag(Check.BUDGET, str(size)))
        if row.card and row.base and row.base != row.card.current:
            reason = (
                f"It was made against revision {row.base.number}, and {row.card.latest.accepted_by} "
                f"has since changed the card to revision {row.card.latest.number}."
            )
            own.append(Flag(Check.STALE, reason, card_id=row.card_id))
        if row.same_card and not row.same_card.latest.withdrawn:
            reason = f"It says the same as card {row.same_card.number}, “{row.same_card.latest.title}”."
            own.append(Flag(Check.SAME, reason, card_id=row.same_card_id))
        elif ahead := others.get(ids["ahead"]):
            reason = f"It says the same as the {ahead.state} proposal “{ahead.title}”."
            own.append(Flag(Check.SAME, reason, proposal_id=ahead.pk))
        own.sort(key=lambda flag: list(Check).index(flag.check))
    return found


def _duplicate_of_card(duplicate: Revision) -> Flag:
    card = (
        f"card {duplicate.card.number} in {duplicate.block}"
        if duplicate.active
        else f"deprecated card {duplicate.card.number}"
    )
    return Flag(
        Check.DUPLICATE,
        f"It has nearly the same words as {card}, “{duplicate.title}”.",
        card_id=duplicate.card_id,
    )


def _duplicate_of_rejected(duplicate: Proposal) -> Flag:
    reason = f"It has nearly the same words as “{duplicate.title}”, which {duplicate.decided_by} rejected"
    if duplicate.rejection:
        reason += f": {duplicate.rejection}"
    return Flag(Check.DUPLICATE, reason, proposal_id=duplicate.pk)


def same_proposals(proposal: Proposal) -> QuerySet[Proposal]:
    """The other pending cards that say the same, by a model's opinion or in nearly the same words."""
    if proposal.action != Action.ADD:
        return Proposal.objects.none()
    alike = Q(similarity_group=proposal.similarity_group) | (
        Q(group=proposal.group) if proposal.group else Q()
    )
    others = Proposal.objects.filter(alike, state=State.PENDING, action=Action.ADD)
    return others.exclude(pk=proposal.pk).order_by("pk")


def _set_fault(proposal: Proposal, check: Check, reason: str) -> None:
    proposal.refresh_from_db(fields=["faults", "group"])
    proposal.faults.pop(check.value, None)
    if reason := shorten(clean(reason).strip(), MAX_NOTE):
        proposal.faults[check.value] = reason
    proposal.save(update_fields=["faults"])


def record_harm(proposal: Proposal, text: str) -> None:
    """Flags the harm that a trial measured. An empty text clears the flag."""
    with locked(proposal.tree_id):
        _set_fault(proposal, Check.HARM, text)


def record_opinion(
    proposal: Proposal,
    *,
    model: str,
    counterexample: str,
    same_card: Card | None,
    same_proposal: Proposal | None,
) -> None:
    if any(other and other.tree_id != proposal.tree_id for other in (same_card, same_proposal)):
        raise InvalidInput("A proposal can only say the same as something in its own tree.")
    with locked(proposal.tree_id):
        _set_fault(proposal, Check.COUNTEREXAMPLE, counterexample)
        proposal.opinion = {
            "model": clean(model),
            "counterexample": proposal.faults.get("counterexample", ""),
        }
        proposal.same_card = same_card if same_card and same_card.pk != proposal.card_id else None
        proposal.save(update_fields=["opinion", "same_card"])
        if same_proposal and same_proposal != proposal:
            same_proposal.refresh_from_db(fields=["group"])
            groups = [each.group or each.pk for each in (proposal, same_proposal)]
            proposal.group = same_proposal.group = min(groups)
            Proposal.objects.filter(Q(group__in=groups) | Q(pk__in=groups)).update(group=proposal.group)
