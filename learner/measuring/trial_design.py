"""What a trial compares: the tree with and without a change, on the problems that read the changed block."""

from dataclasses import asdict, dataclass

from django.db.models import QuerySet

from cards import trees
from cards.models import Card, Proposal, Tree
from cards.proposals import Draft
from cards.proposals.decisions import result_of
from learner.measuring import reach
from solver.engine import tree as engine
from solver.engine.reading import Block, block_cards
from solver.errors import InvalidInput
from solver.models import Problem, Trace


@dataclass(frozen=True)
class TrialDesign:
    tree: Tree
    without: engine.Tree
    with_it: engine.Tree
    evidence: QuerySet[Trace]

    @classmethod
    def of(cls, subject: Card | Proposal) -> "TrialDesign":
        card = subject if isinstance(subject, Card) else subject.card
        content = trees.working_tree(subject.tree)
        number = card.number if card else max((each.number for each in content.cards), default=0) + 1
        rest = [each for each in content.cards if each.number != number]
        if isinstance(subject, Card):
            without, draft = content.with_cards(rest), Draft.of(subject.latest)
        else:
            without, draft = content, result_of(subject, card.current if card else None)
        removed = isinstance(subject, Proposal) and subject.action == Proposal.Action.DEPRECATE
        if not removed and draft.domain not in (*content.domains, engine.ANY_DOMAIN):
            raise InvalidInput(f'"{draft.domain}" is no longer a domain. Relocate the card first.')
        changed = [] if removed else [engine.Card(number=number, **asdict(draft))]
        behind = (
            Proposal.objects.filter(pk=subject.pk)
            if isinstance(subject, Proposal)
            else Proposal.objects.none()
        )
        if card:
            behind |= card.proposals.filter(state=Proposal.State.ACCEPTED)
        linked = Proposal.traces.through.objects.filter(proposal__in=behind).values("trace")
        arms = (_as_read(each) for each in (without, content.with_cards([*rest, *changed])))
        return cls(subject.tree, next(arms), next(arms), Trace.objects.filter(pk__in=linked))

    def problems(self) -> dict[str, dict[int, Block]]:
        """For each group its problems, each with a block that it reaches and that the change alters."""
        blocks = [Block(tier, domain) for tier in ("HS", "MS") for domain in self.without.domains]
        altered = [
            block
            for block in blocks
            if block_cards(self.without, *block) != block_cards(self.with_it, *block)
        ]
        if not altered:
            return {}

        at_once = reach.reads_at_once(self.without)
        by_domain = reach.reading_of(self.without)[0].by_domain
        shared = all(card.domain == engine.ANY_DOMAIN for card in self.without.cards + self.with_it.cards)

        def reached(known: reach.Reach) -> Block | None:
            fitting = (block for block in altered if at_once or block.tier in known.tiers)
            domain = known.domain if by_domain and (known.domain or not shared) else altered[0].domain
            return next((block for block in fitting if block.domain == domain), None)

        evidence = self.evidence.filter(problem__in=Problem.objects.teachable())
        sources = {
            problem: reached(reach.reach_of(self.without, tier, domain))
            or next((block for block in altered if block.domain == domain), altered[0])
            for problem, tier, domain in evidence.values_list("problem", "tier", "domain")
        }
        others = {
            problem: block
            for problem, known in reach.known_problems(self.tree, self.without).items()
            if problem not in sources and (block := reached(known))
        }
        return {"sources": sources, "others": others}


def _as_read(content: engine.Tree) -> engine.Tree:
    """A trial shows one of the paper's blocks, so an axis that the tree's method ignores is taken away."""
    reading, _ = reach.reading_of(content)
    place = {
        **({} if reading.by_tier else {"tier": engine.UNIVERSAL}),
        **({} if reading.by_domain or reading.picker else {"domain": engine.ANY_DOMAIN}),
    }
    return content.with_cards(card.model_copy(update=place) for card in content.cards) if place else content
