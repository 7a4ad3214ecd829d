"""REFINE: the curator sees the second pass, and may edit, relocate or deprecate cards. It never adds."""

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice

from django.db.models import Q

from cards import versions
from cards.checks.flagging import Check
from cards.models import AuthorKind, Batch, Proposal, Revision
from cards.proposals import Draft, ProposalInput
from learner.measuring import effects
from learner.models import CardEffect, Round
from learner.plans import LearningPlan
from learner.teaching import consultations, evidence, routing, tagged, teacher
from learner.teaching.consultations import ParsedProposals
from learner.teaching.prompting import RETRY_ROOM, Consultant, first_that_fit, listing, one_line, render
from solver.engine.domains import domain_named
from solver.engine.llm.calls import gather_all
from solver.engine.policy import method_named, reading_of
from solver.engine.reading import Block, Reading
from solver.engine.text import shorten
from solver.engine.tree import ANY_DOMAIN, CARD_TIERS, Card, Tree
from solver.models import Run, Snapshot, Trace
from solver.worker.script import Script

_TEXT_FIELDS = ("title", "use_when", "body")
_FIELDS = ("id", "action", *_TEXT_FIELDS, "tier", "domain", "reason", "problems")
_ACTIONS = ("keep", "edit", "deprecate")  # a relocation is read as an edit of the place
_FAILURES_SHOWN = 40
_CHANGES_SHOWN = 10
_CARD_MARKUP = 200
_NOTE_SIZE = 300


@dataclass(frozen=True)
class _Passes:
    """The round's two passes, loaded once for all blocks."""

    round: Round
    batch: Batch
    content: Tree
    revisions: dict[int, Revision]  # by card number, as the second pass read them
    new_cards: set[int]
    was_correct: dict[int, bool | None]  # by problem, in the first pass
    second: Run
    traces: list[Trace]
    failures: set[int]
    effects: dict[int, CardEffect]
    own_cards: dict[int, set[int]]  # by problem
    card_size: int

    @property
    def reading(self) -> Reading:
        return reading_of(self.content.policy.method)


@dataclass(frozen=True)
class _Question:
    prompt: str
    cards: dict[int, Card]
    failure_ids: list[int]
    changed_ids: list[int]


async def refine(script: Script, round_: Round, first: Run, second: Run, plan: LearningPlan) -> Batch:
    batch = await script.write(consultations.open_batch, round_, Batch.Kind.REFINE, script.model("curator"))
    passes = await script.read(_passes, round_, batch, first, second, plan)
    read = {number for trace in passes.traces for number in trace.card_numbers}
    by_block = defaultdict(list)
    for card in passes.content.cards:
        by_block[passes.reading.place(card.tier, card.domain)].append(card)
    # A block that no problem reached has no evidence to be judged by.
    reached = [block for block, cards in by_block.items() if any(card.number in read for card in cards)]
    await gather_all(_curate(script, passes, block, by_block[block], plan.prompt_limit) for block in reached)
    unread = sorted(str(block) for block in by_block if block not in reached)
    await script.write(round_.note, "refine", {"blocks": len(reached), "unread": unread})
    return batch


def _passes(round_: Round, batch: Batch, first: Run, second: Run, plan: LearningPlan) -> _Passes:
    content = Snapshot.load(second.snapshot_id)
    revisions = Revision.objects.select_related("card", "proposal").in_bulk(
        versions.matching_revisions(round_.tree, content)
    )
    old = {card.number for card in Snapshot.load(first.snapshot_id).cards}
    return _Passes(
        round_,
        batch,
        content,
        revisions={revision.card.number: revision for revision in revisions.values()},
        new_cards={card.number for card in content.cards} - old,
        was_correct=dict(evidence.teachable_traces(first).values_list("problem_id", "correct")),
        second=second,
        traces=list(evidence.teachable_traces(second).exclude(tier="ES", cards={})),
        failures={trace.pk for trace in evidence.failures(second)[0]},
        effects=effects.of_cards(round_.tree),
        own_cards=routing.own_cards(round_.tree, second),
        card_size=teacher.card_size(first, plan),
    )


async def _curate(script: Script, passes: _Passes, block: Block, cards: list[Card], limit: int) -> None:
    curator = Consultant(script, "curator", "curate", limit, seed=passes.round.pk)
    while asked := await curator.ask(partial(_next_question, passes, block, cards), partial(_parse, passes)):
        question, reply = asked
        where = passes.round, passes.batch, block
        await script.write(consultations.record, *where, list(question.cards), question.prompt, reply)


def _next_question(passes: _Passes, block: Block, cards: list[Card], limit: int) -> _Question | None:
    earlier = consultations.recorded(passes.round, AuthorKind.CURATOR, block)
    seen = {number for consultation in earlier for number in consultation.covered}
    unseen = [card for card in cards if card.number not in seen]
    if not unseen:
        return None
    # The room left by the instructions is divided among the sections. A larger block is curated in parts.
    spare = limit - RETRY_ROOM - 3200 - len(", ".join(passes.content.domains)) - len(passes.content.task)
    padded = (card.text + " " * _CARD_MARKUP + "".join(_notes(passes, card)) for card in unseen)
    shown = {card.number: card for card in unseen[: len(first_that_fit(padded, spare * 2 // 5)) or 1]}

    traces = [trace for trace in passes.traces if trace.card_numbers & shown.keys()]
    before = {
        outcome: [t for t in traces if passes.was_correct.get(t.problem_id) is outcome]
        for outcome in (True, False)
    }
    fixed = [trace for trace in before[False] if trace.correct]
    broken = [trace for trace in before[True] if not trace.correct]
    # A problem that was right before is the likeliest to show a card doing harm.
    failures = sorted((t for t in traces if t.pk in passes.failures), key=lambda trace: trace not in broken)
    prompt = partial(
        render,
        "curator",
        task=passes.content.task,
        block=block,
        method=method_named(passes.content.policy.method).description,
        reading=passes.reading,
        labelled=bool(passes.content.answer_kind.labels),
        card_size=passes.card_size,
        domains=passes.content.domains,
        cards=[_card(passes, card, traces, spare * 2 // 5) for card in shown.values()],
        index=_index(passes.content, block, shown, spare // 8),
        rejected=_rejected(passes, shown, spare // 16),
        read=len(traces),
        wrong_before=len(before[False]),
        right_before=len(before[True]),
        fixed_count=len(fixed),
        broken_count=len(broken),
        fixed=_problems(passes, fixed, spare // 16),
        broken=_problems(passes, broken, spare // 16),
        failure_count=len(failures),
    )
    space = limit - RETRY_ROOM - len(prompt(failures="-", shown_count=_FAILURES_SHOWN))
    size = min(space - 2, max(space // min(4, len(failures) or 1) - 2, 6000))
    detailed = list(islice(evidence.shown_failures(failures, size, reading=shown), _FAILURES_SHOWN))
    texts = first_that_fit((text for _, text in detailed), space, "\n\n")
    return _Question(
        prompt(failures="\n\n".join(texts), shown_count=len(texts)),
        shown,
        failure_ids=[trace.pk for trace, _ in detailed[: len(texts)]],
        changed_ids=[trace.pk for trace in broken],
    )


def _notes(passes: _Passes, card: Card) -> list[str]:
    """Its measured effect, and the checks that its text failed when it was accepted."""
    revision = passes.revisions[card.number]
    faults = {} if revision.amended else revision.proposal.faults
    notes = [f"Measured: {passes.effects[card.number]}"] if card.number in passes.effects else []
    notes += [f"Flagged, {Check(check).label.lower()}: {reason}" for check, reason in faults.items()]
    return [one_line(note, _NOTE_SIZE) for note in notes]


def _card(passes: _Passes, card: Card, traces: list[Trace], room: int) -> dict[str, object]:
    revision = passes.revisions[card.number]
    alike = (
        Q(similarity_group=revision.similarity_group)
        | Q(same_card=revision.card_id)
        | Q(group=revision.proposal.group or -1)
    )
    current = Q(batch__round_number=passes.round.number) | Q(state=Proposal.State.PENDING)
    wanted = passes.round.tree.proposals.filter(alike, current, action=Proposal.Action.ADD)
    places = {Block(proposal.tier, proposal.domain_name) for proposal in wanted.select_related("domain")}
    others = sorted(str(place) for place in places if not place.shows(card.tier, card.domain))
    readers = [trace for trace in traces if card.number in trace.card_numbers]
    needing = (t for t in passes.traces if card.number in passes.own_cards.get(t.problem_id, ()))
    return {
        "notes": _notes(passes, card),
        "read": len(readers),
        "right": sum(bool(trace.correct) for trace in readers),
        "missed": sum(card.number not in trace.card_numbers for trace in needing),
        "number": card.number,
        "type": card.type,
        "new": card.number in passes.new_cards,
        "text": shorten(card.text, room),
        "also_wanted": one_line(", ".join(others), 80),
    }


def _index(content: Tree, block: Block, shown: dict[int, Card], room: int) -> str:
    others = [card for card in content.cards if card.number not in shown]
    others.sort(key=lambda card: card.domain not in (block.domain, ANY_DOMAIN))
    lines = (
        f"- [{Block(card.tier, card.domain)}] {one_line(f'{card.title}: {card.use_when}', 160)}"
        for card in others
    )
    return listing(lines, room)


def _rejected(passes: _Passes, shown: dict[int, Card], room: int) -> str:
    rejected = passes.round.tree.proposals.filter(state=Proposal.State.REJECTED, card__number__in=shown)
    rows = rejected.order_by("-decided", "-pk").values_list("action", "card__number", "rejection")[
        :_CHANGES_SHOWN
    ]
    return listing(
        (f"- {action} card {number}: {one_line(reason, 200)}" for action, number, reason in rows), room
    )


def _problems(passes: _Passes, traces: list[Trace], room: int) -> str:
    listed = evidence.teachable_traces(passes.second).filter(
        pk__in=[trace.pk for trace in traces[:_CHANGES_SHOWN]]
    )
    texts = listed.values_list("problem__text", flat=True)
    return listing((f"- {one_line(text, max(60, min(300, room - 4)))}" for text in texts), room)


def _parse(passes: _Passes, question: _Question, reply: str) -> ParsedProposals:
    parsed, understood = ParsedProposals(), tagged.has(reply, "no_changes")
    changes: dict[int, ProposalInput] = {}
    for record in tagged.records(reply, "change", _FIELDS):
        try:
            _add_change(changes, passes, question, tagged.own_fields(record, question.prompt))
            understood = True
        except tagged.Unreadable as error:
            parsed.faults.append(str(error))
    if not understood:
        raise tagged.Unreadable(" ".join(parsed.faults) or "It held neither a <change> nor <no_changes/>.")
    parsed.proposals += changes.values()
    return parsed


def _add_change(
    changes: dict[int, ProposalInput], passes: _Passes, question: _Question, change: dict[str, str]
) -> None:
    """Several changes of one card become one proposal, so that neither makes the other stale."""
    action = tagged.choice(change.get("action", "").lower().replace("relocate", "edit"), _ACTIONS)
    if action is None:
        raise tagged.Unreadable("An <action> must be edit, relocate or deprecate; cards cannot be added.")
    number = next(iter(tagged.numbers(change.get("id", ""))), 0)
    if number not in question.cards:
        raise tagged.Unreadable(f"An <id> must be one of {', '.join(map(str, question.cards))}.")
    old, earlier = Draft.of(question.cards[number]), changes.get(number, ProposalInput(draft=None))
    draft = earlier.draft or old
    if action == "keep" or earlier.action == "deprecate":
        return
    if action == "edit":
        only_moves = not tagged.choice(change["action"], ["edit"])
        texts = {name: change[name] for name in _TEXT_FIELDS if change.get(name) and not only_moves}
        tier = tagged.choice(change.get("tier", ""), CARD_TIERS)
        domain = domain_named(change.get("domain", ""), (*passes.content.domains, ANY_DOMAIN))
        if only_moves and not (tier or domain):
            raise tagged.Unreadable(f"Card {number} is relocated to no known <tier> or <domain>.")
        draft = replace(draft, **texts, tier=tier or draft.tier, domain=domain or draft.domain)
        if draft == old:
            return
        action = "relocate" if draft.text == old.text else "edit"
    cited = tagged.numbers(change.get("problems", ""))
    traces = [*earlier.trace_ids, *(pk for place, pk in enumerate(question.failure_ids, 1) if place in cited)]
    revision, reason = passes.revisions[number], f"{earlier.reason} {change.get('reason', '')}".strip()
    evidence_ids = traces or question.changed_ids[:3] or question.failure_ids[:3]
    changes[number] = ProposalInput(
        action, draft, reason, evidence_ids, revision.card, revision, also_seen=question.failure_ids
    )
