"""ADD: each block's teacher sees that block's failures, and proposes cards for it."""

from collections import defaultdict
from dataclasses import dataclass
from functools import partial
from itertools import islice

from django.db.models import Q, QuerySet

from cards.checks import budget
from cards.checks.flagging import LONG_CARD
from cards.models import Batch, Proposal
from cards.proposals import ProposalInput
from cards.proposals.drafts import Draft, RowWriter
from learner.models import Round
from learner.plans import TEACHINGS, LearningPlan, Teaching
from learner.teaching import consultations, evidence, tagged
from learner.teaching.consultations import ParsedProposals
from learner.teaching.prompting import RETRY_ROOM, Consultant, first_that_fit, listing, one_line, render
from solver.engine.llm.calls import gather_all
from solver.engine.policy import method_named
from solver.engine.reading import Block, Reading
from solver.engine.text import shorten
from solver.engine.tree import ANY_DOMAIN, Tree
from solver.models import Run, Snapshot, Trace
from solver.worker.script import Script

FAILURES_IN_A_PROMPT = 6
CARD_SIZE = 700
MOST_CARDS_READ = 20
_FIELDS = ("title", "use_when", "body", "type", "problems", "reason")
_REJECTIONS_SHOWN = 12


def reading_of(content: Tree) -> Reading:
    return method_named(content.policy.method).reading or Reading()


async def add(script: Script, round_: Round, run: Run, plan: LearningPlan) -> Batch:
    teaching = TEACHINGS[plan.teaching]
    batch = await script.write(consultations.open_batch, round_, Batch.Kind.ADD, script.model(teaching.role))
    content = await script.read(Snapshot.load, run.snapshot_id)
    by_block, set_aside = await script.read(_failures_by_block, run, content, plan)
    lessons = (_BlockLesson(round_, batch, content, block, teaching) for block in by_block)
    left = await gather_all(
        _teach(script, lesson, by_block[lesson.block], plan.prompt_limit) for lesson in lessons
    )
    if sum(left):
        set_aside["their block had more proposals than it could hold"] = sum(left)
    shown = sum(map(len, by_block.values())) - sum(left)
    await script.write(round_.note, "add", {"shown": shown, "set_aside": set_aside})
    return batch


def _failures_by_block(
    run: Run, content: Tree, plan: LearningPlan
) -> tuple[dict[Block, list[Trace]], dict[str, int]]:
    reading = reading_of(content)
    failures, set_aside = evidence.failures(run)
    by_block = defaultdict(list)
    for trace in failures:
        if trace.tier == "ES" and reading.by_tier and not plan.learn_from_es:
            set_aside["confidently wrong at ES, which reads no cards"] += 1
        else:
            by_block[reading.owner(trace.tier, trace.domain or content.domains[-1])].append(trace)
    return dict(sorted(by_block.items())), dict(set_aside)


@dataclass(frozen=True)
class _Question:
    part: int
    prompt: str
    trace_ids: list[int]


@dataclass(frozen=True)
class _BlockLesson:
    round: Round
    batch: Batch
    content: Tree
    block: Block
    teaching: Teaching

    def unseen(self, failures: list[Trace]) -> list[Trace]:
        earlier = consultations.recorded(self.round, self.batch, self.block)
        seen = {pk for consultation in earlier for pk in consultation.covered}
        return [trace for trace in failures if trace.pk not in seen]

    def overflow(self, failures: list[Trace]) -> int:
        return len(self.unseen(failures)) if self._is_full(self._room(self._waiting())) else 0

    def _waiting(self) -> list[Proposal]:
        """Pending proposals, and cards accepted since the pass began, which its snapshot lacks."""
        read = [card.number for card in self.content.cards]
        accepted = Q(state=Proposal.State.ACCEPTED, card__current__active=True) & ~Q(card__number__in=read)
        return list(self._proposals().filter(Q(state=Proposal.State.PENDING) | accepted).order_by("-pk"))

    def _room(self, waiting: list[Proposal]) -> int | None:
        room = budget.room(self.content, self.block)
        if room is None:
            return None
        return room - sum(card.size for card in waiting if card.batch_id == self.batch.pk or not card.pending)

    def _is_full(self, room: int | None) -> bool:
        """Once the proposals pass the room by a whole budget, more would only cost money and review."""
        return room is not None and -room > (self.content.policy.budget or 0)

    def next_question(self, failures: list[Trace], limit: int) -> _Question | None:
        unseen, waiting = self.unseen(failures), self._waiting()
        if self._is_full(room := self._room(waiting)):
            return None
        proposed = [card.text for card in waiting]
        most_failures = 1 if self.teaching.raw else FAILURES_IN_A_PROMPT
        prompt = partial(self._prompt, proposed, room, limit)
        space = limit - RETRY_ROOM - len(prompt("", most_failures))
        # Few failures get more room each; a small model gets one at a time.
        size = min(space - 2, max(space // min(3, len(unseen) or 1) - 2, 8000))
        shown = list(islice(evidence.shown_failures(unseen, size), most_failures))
        texts = first_that_fit((text for _, text in shown), space, "\n\n") or [text for _, text in shown[:1]]
        if not texts:
            return None
        most_cards = (len(texts) + 1) * (2 if self.teaching.imagine else 1)
        trace_ids = [trace.pk for trace, _ in shown[: len(texts)]]
        part = len(consultations.recorded(self.round, self.batch, self.block))
        return _Question(part, prompt("\n\n".join(texts), most_cards), trace_ids)

    def _proposals(self) -> QuerySet[Proposal]:
        tree = self.round.tree
        domain = RowWriter(tree).domain(self.block.domain)
        return tree.proposals.filter(tier=self.block.tier, domain=domain, action=Proposal.Action.ADD)

    def _prompt(
        self, proposed: list[str], room: int | None, limit: int, failures: str, most_cards: int
    ) -> str:
        cards = reading_of(self.content).cards(self.content, *self.block)
        rejected = self._proposals().filter(state=Proposal.State.REJECTED).order_by("-decided", "-pk")
        reasons = (
            f"- {one_line(f'{card.title}: {card.body}', 200)}\n"
            f"  Reason: {one_line(card.rejection, 300) or 'none given'}"
            for card in rejected[:_REJECTIONS_SHOWN]
        )
        return render(
            self.teaching.template,
            subject="problems"
            if self.block.domain in (ANY_DOMAIN, "other")
            else f"problems in {self.block.domain}",
            task=self.content.task,
            types=self.content.card_types,
            card_size=CARD_SIZE,
            imagine=self.teaching.imagine,
            cards=_cards([card.text for card in cards], limit // 4 if limit > 20_000 else limit // 12),
            proposed=_cards(proposed, limit // 16),
            rejected=listing(reasons, limit // 16),
            failures=failures,
            most_cards=most_cards,
            room=room and max(room, 0),
        )

    def parse(self, question: _Question, reply: str) -> ParsedProposals:
        if self.teaching.raw:
            return self._reflection(question, reply)
        parsed, texts = ParsedProposals(), set()
        cards = tagged.records(reply, "card", _FIELDS)
        cards = cards or tagged.records(tagged.from_labels(reply, "card", _FIELDS), "card", _FIELDS)
        for number, card in enumerate(cards, 1):
            own = {
                name: text for name, text in card.items() if not tagged.is_copied(text, question.prompt, name)
            }
            if missing := [name for name in ("title", "body") if not own.get(name)]:
                parsed.faults.append(f"Card {number} has no <{missing[0]}> of its own.")
                continue
            kind, reason = self._type_and_reason(own)
            draft = Draft(own["title"], own.get("use_when", ""), own["body"], kind, *self.block)
            cited = tagged.numbers(own.get("problems", ""))
            traces = [pk for place, pk in enumerate(question.trace_ids, 1) if place in cited]
            if draft.text not in texts:
                texts.add(draft.text)
                parsed.proposals.append(ProposalInput("add", draft, reason, traces or question.trace_ids))
        if not parsed.proposals and not tagged.has(reply, "no_cards"):
            raise tagged.Unreadable(" ".join(parsed.faults) or "It earlier neither a <card> nor <no_cards/>.")
        if parsed.proposals[MOST_CARDS_READ:]:
            parsed.faults.append(f"Only its first {MOST_CARDS_READ} cards were kept.")
            del parsed.proposals[MOST_CARDS_READ:]
        return parsed

    def _type_and_reason(self, card: dict[str, str]) -> tuple[str, str]:
        """A type that the tree lacks becomes its first, and the reviewer is told."""
        types, named, reason = self.content.card_types, card.get("type", ""), card.get("reason", "")
        known = named.lower() if named.lower() in types else tagged.choice(named, types)
        if named and not known:
            reason += f" (The teacher gave the type “{one_line(named, 40)}”, which this tree lacks.)"
        return known or types[0], reason.strip()

    def _reflection(self, question: _Question, reply: str) -> ParsedProposals:
        if not reply.strip():
            raise tagged.Unreadable("It was empty.")
        body = shorten(reply.strip(), LONG_CARD - 100)
        draft = Draft("Note on an earlier mistake", "", body, self.content.card_types[-1], *self.block)
        return ParsedProposals(
            [ProposalInput("add", draft, "The solver's own reflection.", question.trace_ids)]
        )


def _cards(texts: list[str], room: int) -> str:
    """Whole if they all fit, and else only their first lines."""
    if sum(map(len, texts)) + 2 * len(texts) <= room:
        return "\n\n".join(texts)
    return listing((one_line(text, max(80, room // len(texts) - 1)) for text in texts), room)


async def _teach(script: Script, lesson: _BlockLesson, failures: list[Trace], limit: int) -> int:
    """Asks one prompt after another, so that each sees the cards proposed so far.

    Returns how many failures were not shown because the block was full.
    """
    teacher = Consultant(script, lesson.teaching.role, "teach", limit, seed=lesson.round.pk)
    while asked := await teacher.ask(partial(lesson.next_question, failures), lesson.parse):
        question, reply = asked
        await script.write(
            consultations.record,
            lesson.round,
            lesson.batch,
            lesson.block,
            part=question.part,
            covered=question.trace_ids,
            prompt=question.prompt,
            reply=reply,
        )
    return await script.read(lesson.overflow, failures)
