"""The second half of ADD: the teacher writes a block's cards from its diagnoses, a few at a time.

Later prompts may extend earlier cards, so the cards stay drafts until the block is done.
"""

import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import partial

from django.db.models import Q, QuerySet

from cards.checks import budget
from cards.checks.flagging import HasText
from cards.models import AuthorKind, Batch, Proposal
from cards.proposals import ProposalInput
from cards.proposals.drafts import Draft, RowWriter
from learner.models import Diagnosis, Round
from learner.teaching import consultations, evidence, tagged
from learner.teaching.prompting import (
    RETRY_ROOM,
    Consultant,
    ParsedReply,
    first_that_fit,
    listing,
    one_line,
    render,
    truncate_to_fit,
)
from solver.engine.policy import reading_of
from solver.engine.reading import Block
from solver.engine.tree import ANY_DOMAIN, UNIVERSAL, Tree
from solver.models import Problem, Run
from solver.worker.script import Script

DIAGNOSES_IN_A_PROMPT = 8
MOST_CARDS_READ = 20
_TEXT_FIELDS = ("title", "use_when", "body")
_FIELDS = (*_TEXT_FIELDS, "type", "problems", "reason", "draft", "wider")
_REJECTIONS_SHOWN = 12
_EXAMPLES_OF_A_LABEL = 12


@dataclass(frozen=True)
class _Card:
    """A draft, with the traces that it answers and the others whose problems the teacher saw."""

    draft: Draft
    reason: str
    traces: list[int]
    also_seen: list[int]


@dataclass
class _Parsed:
    cards: list[_Card]  # all the block's drafts, as they are after this reply
    faults: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class _Question:
    prompt: str
    trace_ids: list[int]
    examples: dict[int, str]  # by trace
    drafts: list[_Card]


@dataclass(frozen=True)
class BlockWriter:
    round: Round
    batch: Batch
    run: Run
    content: Tree
    block: Block
    card_size: int
    imagine: bool
    may_widen: bool

    async def write(self, script: Script, trace_ids: Sequence[int], limit: int) -> None:
        """Asks one prompt after another, so that each sees the cards drafted so far."""
        teacher = Consultant(script, "teacher", "teach", limit, seed=self.round.pk)
        while asked := await teacher.ask(partial(self._next_question, trace_ids), self._parse):
            await script.write(self._record, *asked)

    def propose(self) -> None:
        """Turns the drafts into proposals."""
        asked = consultations.recorded(self.round, AuthorKind.TEACHER, self.block)
        if cards := self._drafts():
            inputs = [
                ProposalInput("add", card.draft, card.reason, card.traces, also_seen=card.also_seen)
                for card in cards
            ]
            consultations.propose(asked[-1], self.batch, inputs)
            self.round.consultations.filter(pk=asked[-1].pk).update(drafts=[])

    def covered(self) -> set[int]:
        earlier = consultations.recorded(self.round, AuthorKind.TEACHER, self.block)
        return {pk for consultation in earlier for pk in consultation.covered}

    def is_full(self) -> bool:
        """Once the cards pass the room by a whole budget, more would only cost money and review."""
        room = self._room(self._waiting(), self._drafts())
        return room is not None and -room > (self.content.policy.budget or 0)

    def _drafts(self) -> list[_Card]:
        earlier = consultations.recorded(self.round, AuthorKind.TEACHER, self.block)
        stored = earlier[-1].drafts if earlier else []
        return [_Card(**{**card, "draft": Draft(**card["draft"])}) for card in stored]

    def _proposals(self) -> QuerySet[Proposal]:
        """The proposed new cards that this block's problems would read."""
        found, reading = (
            self.round.tree.proposals.filter(action="add"),
            reading_of(self.content.policy.method),
        )
        if reading.by_tier:
            found = found.filter(tier__in=[self.block.tier, UNIVERSAL])
        if reading.by_domain:
            domain = RowWriter(self.round.tree).domain(self.block.domain)
            found = found.filter(Q(domain=domain) | Q(domain=None))
        return found

    def _waiting(self) -> list[Proposal]:
        """Pending proposals, and cards accepted since the pass began, which its snapshot lacks."""
        read = [card.number for card in self.content.cards]
        accepted = Q(state=Proposal.State.ACCEPTED, card__current__active=True) & ~Q(card__number__in=read)
        # Other domains are taught meanwhile. Their cards would make the prompt differ when it is resumed.
        concurrent = Q(batch=self.batch, domain=None) if self.block.domain != ANY_DOMAIN else Q(pk__in=[])
        waiting = self._proposals().filter(Q(state=Proposal.State.PENDING) | accepted).exclude(concurrent)
        return list(waiting.order_by("-pk"))

    def _room(self, waiting: list[Proposal], drafts: list[_Card]) -> int | None:
        if (room := budget.room(self.content, self.block)) is None:
            return None
        room -= sum(len(card.draft.text) for card in drafts)
        return room - sum(card.size for card in waiting if card.batch_id == self.batch.pk or not card.pending)

    def _unwritten(self, trace_ids: Sequence[int]) -> list[tuple[Diagnosis, Problem]]:
        """Like ones are next to each other, so that they share a prompt and one card can answer them."""
        problems = evidence.problems_of(set(trace_ids) - self.covered())
        found = self.round.diagnoses.filter(trace__in=problems, cause=Diagnosis.Cause.KNOWLEDGE)
        pairs = [(each, problems[each.trace_id]) for each in found]
        by_label = bool(self.content.answer_kind.labels)
        return sorted(
            pairs, key=lambda pair: (pair[1].answer if by_label else pair[0].topic.casefold(), pair[1].pk)
        )

    def _next_question(self, trace_ids: Sequence[int], limit: int) -> _Question | None:
        unwritten = self._unwritten(trace_ids)
        chosen = unwritten[:DIAGNOSES_IN_A_PROMPT]
        if not chosen or self.is_full():
            return None
        drafts = self._drafts()
        bare = self._labels_without_a_card(drafts, chosen) if len(unwritten) == len(chosen) else []
        prompt = partial(self._prompt, drafts, bare, limit)
        space = limit - RETRY_ROOM - len(prompt("", "-", 10))
        size = min(space - 2, max(space // len(chosen) - 2, 2500))
        shown = [_diagnosed(number, *pair, size) for number, pair in enumerate(chosen, 1)]
        texts = first_that_fit(shown, space, "\n\n") or shown[:1]
        chosen = chosen[: len(texts)]
        examples = self._examples(chosen, bare, space - sum(len(text) + 2 for text in texts))
        most_cards = len(texts) * (2 if self.imagine else 1) + self.imagine + len(bare)
        return _Question(
            prompt("\n\n".join(texts), "\n".join(examples.values()), most_cards),
            [diagnosis.trace_id for diagnosis, _ in chosen],
            examples,
            drafts,
        )

    def _labels_without_a_card(
        self, drafts: list[_Card], chosen: list[tuple[Diagnosis, Problem]]
    ) -> list[str]:
        """Once most labels have a card, a solver stops choosing the few that it got right without one."""
        cards: list[HasText] = [*self.content.cards, *self._waiting(), *(card.draft for card in drafts)]
        titles = {card.title.casefold() for card in cards} | {
            problem.answer.casefold() for _, problem in chosen
        }
        labels = self.content.answer_kind.labels
        bare = [label for label in labels if label.casefold() not in titles]
        if len(bare) > min(len(labels) // 2, DIAGNOSES_IN_A_PROMPT):
            return []
        return [label for label in bare if evidence.same_answer(self.run, label, 1)]

    def _examples(
        self, chosen: list[tuple[Diagnosis, Problem]], bare: list[str], room: int
    ) -> dict[int, str]:
        """A label's failures show only some of its signs. The problems that were solved show the rest."""
        if not self.content.answer_kind.labels:
            return {}
        shown = {diagnosis.trace_id for diagnosis, _ in chosen}
        lines = {
            pk: f"- {label}: {one_line(text, 500)}"
            for label in dict.fromkeys([*bare, *(problem.answer for _, problem in chosen)])
            for pk, text in evidence.same_answer(self.run, label, _EXAMPLES_OF_A_LABEL)
            if pk not in shown
        }
        return dict(zip(lines, first_that_fit(lines.values(), room), strict=False))

    def _prompt(
        self, drafts: list[_Card], bare: list[str], limit: int, diagnoses: str, examples: str, most_cards: int
    ) -> str:
        content, waiting = self.content, self._waiting()
        cards = reading_of(content.policy.method).cards(content, *self.block)
        rejected = self._proposals().filter(state=Proposal.State.REJECTED).order_by("-decided", "-pk")
        reasons = (
            f"- {one_line(f'{card.title}: {card.body}', 200)}\n"
            f"  Reason: {one_line(card.rejection, 300) or 'none given'}"
            for card in rejected[:_REJECTIONS_SHOWN]
        )
        room, unnamed = self._room(waiting, drafts), self.block.domain in (ANY_DOMAIN, "other", "general")
        numbered = [f"(id {number}) {card.draft.text}" for number, card in enumerate(drafts, 1)]
        return render(
            "teacher",
            subject="problems" if unnamed else f"problems in {self.block.domain}",
            task=content.task,
            instructions=content.task and one_line(content.prompts.instructions, limit // 30),
            types=content.card_types,
            labelled=bool(content.answer_kind.labels),
            card_size=self.card_size,
            imagine=self.imagine,
            block=self.block,
            wider=self.may_widen and self.block != (UNIVERSAL, ANY_DOMAIN),
            cards=_listed([card.text for card in cards], limit // 4 if limit > 20_000 else limit // 20),
            proposed=_listed([card.text for card in waiting], limit // (8 if limit > 20_000 else 30)),
            drafts=_listed(numbered, limit // 5 if limit > 20_000 else limit // 20),
            rejected=listing(reasons, limit // 16),
            diagnoses=diagnoses,
            examples=examples,
            bare=bare,
            most_cards=most_cards,
            room=room and max(room, 0),
        )

    def _parse(self, question: _Question, reply: str) -> _Parsed:
        parsed, understood = _Parsed(list(question.drafts)), tagged.has(reply, "no_cards")
        records = tagged.records(reply, "card", _FIELDS)
        records = records or tagged.records(tagged.from_labels(reply, "card", _FIELDS), "card", _FIELDS)
        if records[MOST_CARDS_READ:]:
            parsed.faults.append(f"Only its first {MOST_CARDS_READ} cards were kept.")
        for number, record in enumerate(records[:MOST_CARDS_READ], 1):
            said = tagged.own_fields(record, question.prompt)
            index = _continued(said, parsed.cards, len(question.drafts))
            if index is None and (missing := [name for name in ("title", "body") if not said.get(name)]):
                parsed.faults.append(f"Card {number} has no <{missing[0]}> of its own.")
                continue
            understood = True
            if index is None:
                index = len(parsed.cards)
                parsed.cards.append(self._new_card(said))
            parsed.cards[index] = self._extended(parsed.cards[index], said, question)
        if not understood:
            raise tagged.Unreadable(" ".join(parsed.faults) or "It held neither a <card> nor <no_cards/>.")
        return parsed

    def _new_card(self, said: dict[str, str]) -> _Card:
        """A type that the tree lacks becomes its first, and the reviewer is told."""
        types, named, reason = self.content.card_types, said.get("type", ""), said.get("reason", "")
        known = named.lower() if named.lower() in types else tagged.choice(named, types)
        if named and not known:
            reason += f" (The teacher gave the type “{one_line(named, 40)}”, which this tree lacks.)"
        return _Card(Draft("", "", "", known or types[0], *self.block), reason.strip(), [], [])

    def _extended(self, card: _Card, said: dict[str, str], question: _Question) -> _Card:
        changes = {name: said[name] for name in _TEXT_FIELDS if said.get(name)}
        wider = set(re.findall(r"\w+", said.get("wider", "").lower())) if self.may_widen else set()
        if wider & {UNIVERSAL, "both"} and "none" not in wider:
            changes["tier"] = UNIVERSAL
        if wider & {ANY_DOMAIN, "both"} and "none" not in wider:
            changes["domain"] = ANY_DOMAIN
        cited = tagged.numbers(said.get("problems", ""))
        traces = [pk for place, pk in enumerate(question.trace_ids, 1) if place in cited]
        if not (traces or card.traces):
            # A card for a label that never failed rests on that label's examples.
            label = f"- {changes.get('title')}: "
            traces = [pk for pk, line in question.examples.items() if line.startswith(label)]
        return _Card(
            replace(card.draft, **changes),
            card.reason,
            list(dict.fromkeys([*card.traces, *traces])) or question.trace_ids,
            list(dict.fromkeys([*card.also_seen, *question.trace_ids, *question.examples])),
        )

    def _record(self, question: _Question, reply: ParsedReply[_Parsed]) -> None:
        parsed = reply.value or _Parsed(question.drafts)
        fault = " ".join(filter(None, [reply.fault, *parsed.faults]))
        earlier = self.round.consultations.filter(role=AuthorKind.TEACHER, block=str(self.block))
        earlier.update(drafts=[])
        asked = consultations.append(
            self.round, AuthorKind.TEACHER, self.block, question.trace_ids, question.prompt, reply.text, fault
        )
        earlier.filter(pk=asked.pk).update(drafts=[asdict(card) for card in parsed.cards])


def _continued(said: dict[str, str], cards: list[_Card], shown: int) -> int | None:
    """The index of the draft that a reply's card names by its id, or by its title."""
    if named := [number for number in tagged.numbers(said.get("draft", "")) if 1 <= number <= shown]:
        return named[0] - 1
    titles, title = [card.draft.title.casefold() for card in cards], said.get("title", "").casefold()
    return titles.index(title) if title in titles else None


def _diagnosed(number: int, diagnosis: Diagnosis, problem: Problem, size: int) -> str:
    names = ("statement", "gold", "answer", "step", "mistake")
    whole = [problem.text, problem.answer, diagnosis.answer, diagnosis.step, diagnosis.mistake]
    texts = truncate_to_fit(whole, size - 200)
    return render("_diagnosed", number=number, **dict(zip(names, texts, strict=True)))


def _listed(texts: list[str], room: int) -> str:
    """Whole if they all fit, and else only their first lines."""
    if sum(map(len, texts)) + 2 * len(texts) <= room:
        return "\n\n".join(texts)
    return listing((one_line(text, max(80, room // len(texts) - 1)) for text in texts), room)
