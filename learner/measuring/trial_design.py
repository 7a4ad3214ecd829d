"""What a trial compares: the tree with and without a change, on the problems that read the changed block."""

from dataclasses import asdict, dataclass

from django.db.models import QuerySet

from cards import trees
from cards.models import Card, Proposal, Tree, TreeRun
from cards.proposals import Draft
from cards.proposals.decisions import result_of
from solver.engine import tree as engine
from solver.engine.policy import method_named
from solver.engine.reading import Block, block_cards
from solver.errors import InvalidInput
from solver.models import Problem, Trace

_TIERS_REACHED = {"MS": ("MS",), "HS": ("HS", "MS"), "fallback": ("HS", "MS")}
_RUNS_SEARCHED = 12
_TRACES_SEARCHED = 5000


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
        return cls(
            subject.tree, without, content.with_cards([*rest, *changed]), Trace.objects.filter(pk__in=linked)
        )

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

        def reached(tier: str, domain: str) -> Block | None:
            fitting = (block for block in altered if block.tier in _TIERS_REACHED.get(tier, ()))
            return next((block for block in fitting if domain == block.domain or self._ignores_domains), None)

        usable = Problem.objects.teachable()
        sources = {
            problem: reached(tier, domain) or next((b for b in altered if b.domain == domain), altered[0])
            for problem, tier, domain in self.evidence.filter(problem__in=usable).values_list(
                "problem", "tier", "domain"
            )
        }
        recent = list(
            TreeRun.objects.filter(tree=self.tree)
            .order_by("-pk")
            .values_list("run", flat=True)[:_RUNS_SEARCHED]
        )
        escalated = Trace.objects.filter(run__in=recent, tier__in=_TIERS_REACHED, problem__in=usable)
        if not self._ignores_domains:
            escalated = escalated.filter(domain__in={block.domain for block in altered})
        rows = escalated.values_list("problem", "tier", "domain")[:_TRACES_SEARCHED]
        others = {problem: block for problem, tier, domain in rows if (block := reached(tier, domain))}
        return {
            "sources": sources,
            "others": {pk: block for pk, block in others.items() if pk not in sources},
        }

    @property
    def _ignores_domains(self) -> bool:
        reading = method_named(self.without.policy.method).reading
        return bool(reading and not reading.by_domain)
