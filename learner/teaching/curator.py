"""REFINE: the curator sees the second pass, and may edit, relocate or deprecate cards. It never adds."""

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice

from django.db.models import Q

from cards import versions
from cards.models import Batch, Proposal, Revision
from cards.proposals import Draft, ProposalInput
from learner.models import Round
from learner.teaching import consultations, evidence, tagged
from learner.teaching.consultations import ParsedProposals
from learner.teaching.prompting import RETRY_ROOM, Consultant, first_that_fit, listing, one_line, render
from solver.engine.domains import domain_named
from solver.engine.llm.calls import gather_all
from solver.engine.reading import Block
from solver.engine.text import shorten
from solver.engine.tree import ANY_DOMAIN, CARD_TIERS, Card, Tree
from solver.models import Run, Snapshot, Trace
from solver.worker.script import Script

_TEXT_FIELDS = ("title", "use_when", "body")
_FIELDS = ("id", "action", *_TEXT_FIELDS, "tier", "domain", "reason", "problems")
_ACTIONS = ("keep", "edit", "relocate", "deprecate")
_FAILURES_SHOWN = 8
_CHANGES_SHOWN = 10
_CARD_MARKUP = 200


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


@dataclass(frozen=True)
class _Question:
    part: int
    prompt: str
    cards: dict[int, Card]
    failure_ids: list[int]
    changed_ids: list[int]


async def refine(script: Script, round_: Round, first: Run, second: Run, limit: int) -> Batch:
    batch = await script.write(consultations.open_batch, round_, Batch.Kind.REFINE, script.model("curator"))
    passes = await script.read(_passes, round_, batch, first, second)
    read = {number for trace in passes.traces for number in trace.card_numbers}
    by_block = defaultdict(list)
    for card in passes.content.cards:
        by_block[Block(card.tier, card.domain)].append(card)
    # A block that no problem reached has no evidence to be judged by.
    reached = [block for block, cards in by_block.items() if any(card.number in read for card in cards)]
    await gather_all(_curate(script, passes, block, by_block[block], limit) for block in reached)
    unread = sorted(str(block) for block in by_block if block not in reached)
    await script.write(round_.note, "refine", {"blocks": len(reached), "unread": unread})
    return batch


def _passes(round_: Round, batch: Batch, first: Run, second: Run) -> _Passes:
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
    )


async def _curate(script: Script, passes: _Passes, block: Block, cards: list[Card], limit: int) -> None:
    curator = Consultant(script, "curator", "curate", limit, seed=passes.round.pk)
    while asked := await curator.ask(partial(_next_question, passes, block, cards), partial(_parse, passes)):
        question, reply = asked
        await script.write(
            consultations.record,
            passes.round,
            passes.batch,
            block,
            part=question.part,
            covered=list(question.cards),
            prompt=question.prompt,
            reply=reply,
        )


def _next_question(passes: _Passes, block: Block, cards: list[Card], limit: int) -> _Question | None:
    earlier = consultations.recorded(passes.round, passes.batch, block)
    seen = {number for consultation in earlier for number in consultation.covered}
    unseen = [card for card in cards if card.number not in seen]
    if not unseen:
        return None
    # The room left by the instructions is divided among the sections. A larger block is curated in parts.
    spare = limit - RETRY_ROOM - 2600 - len(", ".join(passes.content.domains)) - len(passes.content.task)
    padded = (card.text + " " * _CARD_MARKUP for card in unseen)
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
        domains=passes.content.domains,
        cards=[_card(passes, card, spare * 2 // 5) for card in shown.values()],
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
    detailed = list(islice(evidence.shown_failures(failures, size), _FAILURES_SHOWN))
    texts = first_that_fit((text for _, text in detailed), space, "\n\n")
    return _Question(
        len(earlier),
        prompt(failures="\n\n".join(texts), shown_count=len(texts)),
        shown,
        failure_ids=[trace.pk for trace, _ in detailed[: len(texts)]],
        changed_ids=[trace.pk for trace in broken],
    )


def _card(passes: _Passes, card: Card, room: int) -> dict[str, object]:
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
    return {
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
    changed = set()
    for record in tagged.records(reply, "change", _FIELDS):
        own = {
            name: text for name, text in record.items() if not tagged.is_copied(text, question.prompt, name)
        }
        try:
            proposal = _proposal(passes, question, own)
        except tagged.Unreadable as error:
            parsed.faults.append(str(error))
            continue
        understood = True
        if proposal and proposal.card not in changed:
            changed.add(proposal.card)
            parsed.proposals.append(proposal)
    if not understood:
        raise tagged.Unreadable(" ".join(parsed.faults) or "It earlier neither a <change> nor <no_changes/>.")
    return parsed


def _proposal(passes: _Passes, question: _Question, change: dict[str, str]) -> ProposalInput | None:
    action = tagged.choice(change.get("action", ""), _ACTIONS)
    if action is None:
        raise tagged.Unreadable("An <action> must be edit, relocate or deprecate; cards cannot be added.")
    number = next(iter(tagged.numbers(change.get("id", ""))), 0)
    if number not in question.cards:
        raise tagged.Unreadable(f"An <id> must be one of {', '.join(map(str, question.cards))}.")
    old = draft = Draft.of(question.cards[number])
    if action in ("edit", "relocate"):
        texts = {name: change[name] for name in _TEXT_FIELDS if change.get(name) and action == "edit"}
        tier = tagged.choice(change.get("tier", ""), CARD_TIERS)
        domain = domain_named(change.get("domain", ""), (*passes.content.domains, ANY_DOMAIN))
        if action == "relocate" and not (tier or domain):
            raise tagged.Unreadable(f"Card {number} is relocated to no known <tier> or <domain>.")
        draft = replace(old, **texts, tier=tier or old.tier, domain=domain or old.domain)
    if draft == old and action != "deprecate":
        return None
    cited = tagged.numbers(change.get("problems", ""))
    traces = [pk for place, pk in enumerate(question.failure_ids, 1) if place in cited]
    revision = passes.revisions[number]
    evidence_ids = traces or question.changed_ids[:3] or question.failure_ids[:3]
    return ProposalInput(action, draft, change.get("reason", ""), evidence_ids, revision.card, revision)
