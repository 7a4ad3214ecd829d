"""A model suggests the tier, domain and type of imported cards. They stay pending."""

from collections.abc import Mapping
from functools import partial

from cards import proposals
from cards.actors import Actor
from cards.exchange import imports
from cards.history import locked, log
from cards.models import AuthorKind, Batch, Proposal
from learner.teaching import opinions, tagged
from learner.teaching.prompting import consult, render
from solver.engine.domains import domain_named
from solver.engine.llm.calls import gather_all
from solver.engine.text import shorten
from solver.errors import InvalidInput
from solver.jobs import lifecycle
from solver.jobs.caps import NO_CAPS, Caps
from solver.models import Endpoint, Job
from solver.worker.script import Script

KIND = "filing"
_ROLE = "curator"
_CARD_LIMIT = 4_000

Place = dict[str, str]
Choices = dict[str, tuple[str, ...]]


def launch(
    batch: Batch,
    endpoint: Endpoint,
    actor: str,
    *,
    unfiled: Mapping[int, Place] | None = None,
    with_opinions: bool = False,
    caps: Caps = NO_CAPS,
) -> Job:
    """`unfiled` holds the fields that the import set to defaults. Without it, every field is suggested."""
    if batch.kind != Batch.Kind.IMPORT:
        raise InvalidInput("Only imported cards can be filed by a model.")
    if unfiled is None:
        unfiled = {proposal.pk: _place(proposal) for proposal in _pending(batch)}
    places = {str(pk): place for pk, place in unfiled.items()}
    arguments = {"batch": batch.pk, "tree": batch.tree_id, "unfiled": places, "opinions": with_opinions}
    title = f"Filing the cards of {batch.source} in {batch.tree}"
    return lifecycle.launch(KIND, title, arguments, endpoints={_ROLE: endpoint}, actor=actor, caps=caps)


async def script(script: Script) -> None:
    arguments = script.job.arguments
    batch = await script.read(Batch.objects.select_related("tree").get, pk=arguments["batch"])
    choices = await script.read(imports.place_choices, batch.tree)
    waiting = [each for each in await script.read(_pending, batch) if str(each.pk) in arguments["unfiled"]]
    await script.set_phase(f"Filing {len(waiting):,} cards")
    filed = await gather_all(
        _file(script, each, arguments["unfiled"][str(each.pk)], choices) for each in waiting
    )
    if arguments["opinions"]:
        await script.set_phase("Asking for opinions")
        await opinions.ask_about(script, batch, role=_ROLE)
    if filed:
        await script.write(_record, batch, script.model(_ROLE), filed)


def _pending(batch: Batch) -> list[Proposal]:
    return list(
        batch.proposals.filter(state=Proposal.State.PENDING).select_related("domain", "tree").order_by("pk")
    )


def _place(proposal: Proposal) -> Place:
    return {"tier": proposal.tier, "domain": proposal.domain_name, "type": proposal.type}


async def _file(script: Script, proposal: Proposal, defaults: Place, choices: Choices) -> bool:
    prompt = render(
        "filing",
        task=proposal.tree.task,
        types=choices["type"],
        domains=choices["domain"][1:],
        card=shorten(proposal.text, _CARD_LIMIT),
    )
    outcome = await consult(script, _ROLE, "file", prompt, partial(_parse, choices))
    if outcome.value:
        await script.write(_refile, proposal, defaults, outcome.value)
    return bool(outcome.value)


def _parse(choices: Choices, reply: str) -> Place:
    said, place = tagged.fields(reply, list(choices)), {}
    for name, options in choices.items():
        text = said.get(name, "")
        if not (choice := domain_named(text, options) or tagged.choice(text, options)):
            raise tagged.Unreadable(f"Its <{name}> must hold one of: {', '.join(options)}.")
        place[name] = choice
    return place


def _refile(proposal: Proposal, defaults: Place, suggested: Place) -> None:
    """Keeps the fields that the file gave, and those that a person has changed since."""
    with locked(proposal.tree_id) as tree:
        proposal.refresh_from_db()
        now, choices = _place(proposal), imports.place_choices(tree)
        # A domain may have been renamed while the model was thinking.
        free = [name for name in defaults if now[name] == defaults[name] and suggested[name] in choices[name]]
        if proposal.pending and free:
            proposals.refile(proposal, **now | {name: suggested[name] for name in free})


def _record(batch: Batch, model: str, filed: list[bool]) -> None:
    text = f"suggested a place for {sum(filed):,} of {len(filed):,} cards from {batch.source}"
    if not batch.tree.events.filter(kind="refile", text=text, created__gte=batch.created).exists():
        log(batch.tree, Actor(model[:200], AuthorKind.CURATOR), "refile", text)
