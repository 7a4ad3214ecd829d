"""The first half of ADD: the teacher reads whole attempts, and says where and why each went wrong."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from learner.models import Diagnosis, Round
from learner.teaching import consultations, evidence, tagged
from learner.teaching.evidence import Failure
from learner.teaching.prompting import RETRY_ROOM, Consultant, ParsedReply, listing, one_line, render
from solver.datasets import suspects
from solver.engine.llm.calls import gather_all
from solver.engine.reading import Block
from solver.engine.tree import Tree
from solver.models import Trace
from solver.worker.script import Script

ROLE = "diagnosis"
# However short the failures are, the reply has to hold a diagnosis for each.
MOST_IN_A_PROMPT = 20
_FIELDS = ("problem", "step", "mistake", "cause", "topic", "card")
_LATER = "later"
_NOTE_SIZE = 600
Cause = Diagnosis.Cause


@dataclass(frozen=True)
class _Question:
    prompt: str
    failures: list[Failure]
    more_parts: bool


@dataclass
class _Group:
    """Failures that fit one prompt, and how far the teacher has come with them."""

    round: Round
    content: Tree
    waiting: list[Trace]
    alone: set[int] = field(default_factory=set)  # left out of a reply about several, so asked again
    parts_read: int = 0
    part_size: int = 0
    earlier: str = ""

    def prompt(self, limit: int, failures: Sequence[Failure] = (), more_parts: bool = True) -> str:
        lines = (
            f"{card.number}. {one_line(f'{card.title}: {card.use_when}', 140)}" for card in self.content.cards
        )
        return render(
            "diagnosis",
            task=self.content.task,
            instructions=self.content.task and one_line(self.content.prompts.instructions, limit // 30),
            cards=listing(lines, limit // 10),
            earlier=self.earlier,
            failures="\n\n".join(failure.shown(number) for number, failure in enumerate(failures, 1)),
            more_parts=more_parts,
        )

    def room(self, limit: int) -> int:
        return limit - RETRY_ROOM - len(self.prompt(limit))

    def next_question(self, limit: int) -> _Question | None:
        shown: list[Failure] = []
        room = self.room(limit)
        for trace in list(self.waiting):
            if not (failure := evidence.failure_of(trace)):
                self.waiting.remove(trace)
            elif not shown:
                if self.parts_read or not (whole := failure.whole_within(room)):
                    return self._next_part(failure, limit)
                shown.append(whole)
                room -= len(whole.shown(10)) + 2
            elif shown[0].trace.pk not in self.alone and len(failure.shown(10)) <= room:
                shown.append(failure)
                room -= len(failure.shown(10)) + 2
        return _Question(self.prompt(limit, shown, False), shown, False) if shown else None

    def _next_part(self, failure: Failure, limit: int) -> _Question:
        if self.part_size != limit:
            self.part_size, self.parts_read, self.earlier = limit, 0, ""
        parts = failure.in_parts(_Group(self.round, self.content, []).room(limit) - _NOTE_SIZE - 100)
        part, more = parts[min(self.parts_read, len(parts) - 1)], self.parts_read + 1 < len(parts)
        return _Question(self.prompt(limit, [part], more), [part], more)

    def parse(self, question: _Question, reply: str) -> list[Diagnosis]:
        found, numbers = {}, {card.number for card in self.content.cards}
        only = [1] if len(question.failures) == 1 else []
        for record in tagged.records(reply, "diagnosis", _FIELDS) or [tagged.fields(reply, _FIELDS)]:
            said = tagged.own_fields(record, question.prompt)
            place = next(iter(only or tagged.numbers(said.get("problem", ""))), 0)
            if not (said.get("mistake") and 1 <= place <= len(question.failures)):
                continue
            failure, step = question.failures[place - 1], said.get("step", "").strip('"“”')
            causes = [*Cause.values, _LATER] if question.more_parts else Cause.values
            attempt = next((each for each in failure.wrong if step in each.text), failure.wrong[0])
            found[place] = Diagnosis(
                round=self.round,
                trace=failure.trace,
                attempt_number=attempt.number,
                answer=attempt.answer,
                step=step[:2000],
                mistake=one_line(said["mistake"], 2000),
                cause=tagged.choice(said.get("cause", ""), causes) or Cause.KNOWLEDGE,
                topic=one_line(said.get("topic", ""), 100),
                card_number=next((n for n in tagged.numbers(said.get("card", "")) if n in numbers), None),
            )
        if not found:
            raise tagged.Unreadable("It held no <diagnosis> with a <problem> and a <mistake> of its own.")
        return list(found.values())

    def advance(self, question: _Question, found: list[Diagnosis]) -> list[Diagnosis]:
        """Returns the diagnoses that are final."""
        if found and found[0].cause == _LATER:
            self.parts_read, self.earlier = self.parts_read + 1, one_line(found[0].mistake, _NOTE_SIZE)
            return []
        self.parts_read, self.earlier = 0, ""
        asked = {failure.trace.pk for failure in question.failures}
        settled = {diagnosis.trace_id for diagnosis in found} if len(asked) > 1 else asked
        self.alone |= asked - settled
        self.waiting = [trace for trace in self.waiting if trace.pk not in settled]
        return found


async def diagnose(
    script: Script, round_: Round, content: Tree, block: Block, traces: list[Trace], limit: int
) -> None:
    groups = await script.read(_groups, round_, content, traces, limit)
    await gather_all(_ask(script, group, block, limit) for group in groups)


def _groups(round_: Round, content: Tree, traces: list[Trace], limit: int) -> list[_Group]:
    """Diagnosed failures are taken out last, so that a resumed round sends the prompts that it paid for."""
    groups: list[list[Trace]] = []
    space, room = _Group(round_, content, []).room(limit), 0
    for failure in filter(None, map(evidence.failure_of, traces)):
        size = len(failure.shown(10)) + 2
        if size > room or len(groups[-1]) == MOST_IN_A_PROMPT:
            groups.append([])
            room = space
        groups[-1].append(failure.trace)
        room -= size
    done = set(round_.diagnoses.values_list("trace", flat=True))
    return [_Group(round_, content, [trace for trace in group if trace.pk not in done]) for group in groups]


async def _ask(script: Script, group: _Group, block: Block, limit: int) -> None:
    teacher = Consultant(script, "teacher", "diagnose", limit, seed=group.round.pk)
    while asked := await teacher.ask(group.next_question, group.parse):
        question, reply = asked
        found = group.advance(question, reply.value or [])
        await script.write(_record, group.round, block, question, reply, found, script.model("teacher"))


def _record(
    round_: Round,
    block: Block,
    question: _Question,
    reply: ParsedReply[list[Diagnosis]],
    found: list[Diagnosis],
    model: str,
) -> None:
    covered = [failure.trace.pk for failure in question.failures]
    consultations.append(round_, ROLE, block, covered, question.prompt, reply.text, reply.fault)
    Diagnosis.objects.bulk_create(found, ignore_conflicts=True)
    for diagnosis in found:
        if diagnosis.cause in Diagnosis.DOUBTS:
            suspects.record_doubt(
                diagnosis.trace, model, f"{Cause(diagnosis.cause).label}. {diagnosis.mistake}"
            )
