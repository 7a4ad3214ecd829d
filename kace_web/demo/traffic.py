"""Gives the demo a served tree, and a week of requests in which a new kind of ticket appears."""

import random
from datetime import datetime, timedelta

from django.utils import timezone

from cards import proposals, trees, versions
from cards.actors import Actor
from cards.deployments import Choice
from cards.models import Deployment, Label
from cards.proposals import Draft
from kace_web.accounts import keys
from kace_web.demo.simulator import tickets
from kace_web.demo.simulator.model import SimulatedModel
from kace_web.models import KeptText, Key, ServedRequest
from kace_web.traffic import recording, retention
from kace_web.traffic.recording import Record
from kace_web.v1.chat_format import completion_id
from solver import endpoints
from solver.engine.answers.kinds import AnswerKind
from solver.engine.llm import background
from solver.engine.llm.calls import Completion, Request
from solver.engine.policy import method_named
from solver.engine.result import Result
from solver.engine.solve import Solver
from solver.jobs.caps import Caps
from solver.models import Endpoint

NAME = "helpdesk"
DAYS, REQUESTS = 7, 280
_FEEDBACK_SHARE = 0.5
*_KNOWN, _NEW = tickets.RULES


def add_traffic(endpoint: Endpoint, actor: Actor) -> None:
    label = _deploy(endpoint, actor)
    key, _ = keys.create("support app", actor.name, [label.tree], Caps(cost=50), monthly=True)
    chance, now = random.Random(0), timezone.now()
    ages = sorted((chance.random() for _ in range(REQUESTS)), reverse=True)
    # The tree has no card for the new complaint, which grows from none to most of the tickets.
    rules = [_NEW if chance.random() < 0.7 - 1.3 * age else chance.choice(_KNOWN) for age in ages]
    texts = [tickets.message(rule, chance) for rule in rules]
    solver = Solver(versions.content_of(label.version), method_named(label.deployment.method))
    results = background.submit(_solve(solver, texts)).result()
    records = [
        _record(label, key, now - age * timedelta(days=DAYS - 1), text, result, chance)
        for age, text, result in zip(ages, texts, results, strict=True)
    ]
    recording.store(records)
    Deployment.objects.filter(pk=label.deployment_id).update(created=now - timedelta(days=DAYS))
    for record, rule, result in zip(records, rules, results, strict=True):
        if chance.random() < _FEEDBACK_SHARE:
            right = result.answer == rule.team
            recording.give_feedback(record.request, correct=right, answer="" if right else rule.team)


def _deploy(endpoint: Endpoint, actor: Actor) -> Label:
    tree = trees.create(
        NAME,
        actor,
        answer_kind=AnswerKind(name="label", labels=tickets.TEAMS),
        task=tickets.TASK,
        method="playbook",
        description="Serves a simulated program. Its inbox shows a kind of ticket that it has no card for.",
    )
    for rule in _KNOWN:
        draft = Draft(
            title=rule.title,
            use_when=rule.use_when,
            body=rule.body,
            type="rule",
            tier="universal",
            domain="any",
        )
        proposals.apply(tree, "add", actor, draft=draft)
    label = versions.set_label(
        versions.freeze(tree, actor, "Three house rules."), "prod", actor, Choice(endpoint)
    )
    return retention.configure_label(label, actor, keep_text_days=30)


async def _solve(solver: Solver, texts: list[str]) -> list[Result]:
    model = SimulatedModel()

    async def ask(request: Request) -> Completion:
        return Completion(model.reply(request.messages[0]["content"]))

    return [Result.of(await solver.solve(text, ask)) for text in texts]


def _record(
    label: Label, key: Key, moment: datetime, text: str, result: Result, chance: random.Random
) -> Record:
    deployment, solver = label.deployment, label.deployment.solver
    assert solver
    request = ServedRequest(
        completion_id=completion_id(),
        created=moment,
        key=key,
        tree=label.tree,
        label=label.name,
        deployment=deployment,
        version=label.version,
        solver=solver.name,
        model=solver.model,
        method=deployment.method,
        calls=result.calls,
        input_tokens=result.input_tokens,
        output_tokens=result.output_tokens,
        cost=endpoints.cost(vars(solver), result.input_tokens, result.output_tokens),
        seconds=sum(chance.uniform(0.1, 0.25) for _ in {attempt.tier for attempt in result.attempts}),
    )
    recording.note_result(record := Record(request, KeptText(problem=text)), result)
    return record
