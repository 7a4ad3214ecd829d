"""The options of a launch, and the plans made from them. A plan is stored as its job's arguments."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, NamedTuple

from django.db.models import Exists, OuterRef, QuerySet

from cards.checks.flagging import LONG_CARD
from cards.models import Tree, TreeRun
from learner.models import Round
from learner.options import Option
from learner.teaching.prompting import PROMPT_LIMIT, SMALLEST_PROMPT_LIMIT
from solver.engine.policy import Method
from solver.errors import InvalidInput
from solver.grading.compatibility import check_fits
from solver.jobs.runs import MAX_REPEATS, check_size
from solver.models import Dataset, Endpoint, Job, Problem, Split, Trace

MAX_ROUNDS = 100
PILOT_SIZE = 20


class Teaching(NamedTuple):
    """Where cards come from. The paper's ablations vary only this and the reading."""

    label: str
    role: str = "teacher"
    imagine: bool = False
    raw: bool = False  # the whole reply is the card, and no curator polishes it


TEACHINGS = {
    "distilled": Teaching("Cards distilled from the failures"),
    "reflections": Teaching("The solver's raw reflections", "solver", raw=True),
    "imagined": Teaching("Also cards imagined beyond the failures (tends to overfit)", imagine=True),
}


_LIMIT = Option(
    "Problems", "Take a seeded random sample of this many problems.", int, None, low=1, empty="All"
)
SELECTION_OPTIONS = {
    "split": Option(
        "Split",
        "Left out: the first of test, validation and train that has problems.",
        str,
        None,
        choices={split.value: split.label for split in reversed(Split)},
        empty="The first that has problems",
    ),
    "limit": _LIMIT,
    "repeats": Option("Repeats", "Solve each problem this many times.", int, 1, low=1, high=MAX_REPEATS),
}
ROUND_OPTIONS = {
    "rounds": Option("Rounds", "How many rounds to learn.", int, 1, low=1, high=MAX_ROUNDS),
    "autopilot": Option(
        "Autopilot", "Accept what passes the checks, and do not wait for review.", bool, False
    ),
    "limit": _LIMIT,
    "new_batches": Option(
        "Take a new sample each round",
        "Each round takes the next problems of the sample's order.",
        bool,
        False,
    ),
    "learn_from_es": Option(
        "Learn from confidently wrong ES exits",
        "They are filed under MS. A tree with the auto method, or whose ES reads cards, does so anyway.",
        bool,
        False,
    ),
    "other_methods": Option(
        "Try other ways of reading the cards",
        "For a tree with the auto method. One that does better is proposed.",
        bool,
        True,
    ),
    "card_size": Option(
        "Card size",
        "Characters that the teacher may spend on a card. Left out: 300 to 700, by the solver's replies.",
        int,
        None,
        low=100,
        high=LONG_CARD,
        empty="To suit the solver",
    ),
    "opinions": Option(
        "Have a model check each proposal", "It looks for a counterexample and for a duplicate.", bool, True
    ),
    "trial_calls": Option(
        "Calls for trials",
        "Try each phase's proposals in at most this many calls. Autopilot accepts none that measurably harm.",
        int,
        0,
        high=10**7,
        empty="No trials",
    ),
    "teaching": Option(
        "Teaching",
        "Where the cards come from.",
        str,
        "distilled",
        choices={name: teaching.label for name, teaching in TEACHINGS.items()},
    ),
    "prompt_limit": Option(
        "Prompt limit",
        "Characters in a teacher's or curator's prompt.",
        int,
        PROMPT_LIMIT,
        low=SMALLEST_PROMPT_LIMIT,
        high=10**7,
    ),
}


@dataclass(frozen=True)
class RoleEndpoints:
    """The endpoint for each role in a job."""

    solver: Endpoint
    teacher: Endpoint | None = None
    curator: Endpoint | None = None
    classifier: Endpoint | None = None
    embedder: Endpoint | None = None

    def by_role(self) -> dict[str, Endpoint]:
        """The teacher also curates unless another is named. The solver plays every role left."""
        roles = {**vars(self), "curator": self.curator or self.teacher}
        return {role: endpoint for role, endpoint in roles.items() if endpoint}

    @classmethod
    def named_in(cls, values: Mapping[str, Any]) -> "RoleEndpoints":
        return cls(**{role.name: values[role.name] for role in fields(cls) if role.name in values})

    @property
    def can_embed(self) -> bool:
        return bool(self.embedder or self.solver.embedding_model)


@dataclass(frozen=True)
class Selection:
    """Which problems are measured, and how often."""

    dataset: int
    split: str
    limit: int | None = None
    repeats: int = 1

    @classmethod
    def of(
        cls, dataset: Dataset, split: str | None = None, limit: int | None = None, repeats: int = 1
    ) -> "Selection":
        """Without a split, the first of test, validation and train that has problems."""
        SELECTION_OPTIONS["split"].check(split or None)
        _LIMIT.check(limit)
        for name in [split] if split else [Split.TEST, Split.VALIDATION, Split.TRAIN]:
            selection = cls(dataset.pk, str(name), limit, repeats)
            if count := selection.problems().count():
                check_size(min(count, limit or count), repeats)
                return selection
        raise InvalidInput(f'"{dataset}" has no {split + " " if split else ""}problems.')

    def load_dataset(self) -> Dataset:
        return Dataset.objects.get(pk=self.dataset)

    def problems(self) -> QuerySet[Problem]:
        return Problem.objects.in_use().filter(dataset_id=self.dataset, split=self.split)


@dataclass(frozen=True)
class LearningPlan:
    tree: int
    dataset: int
    rounds: int = ROUND_OPTIONS["rounds"].default
    autopilot: bool = ROUND_OPTIONS["autopilot"].default
    limit: int | None = ROUND_OPTIONS["limit"].default
    new_batches: bool = ROUND_OPTIONS["new_batches"].default
    learn_from_es: bool = ROUND_OPTIONS["learn_from_es"].default
    opinions: bool = ROUND_OPTIONS["opinions"].default
    trial_calls: int = ROUND_OPTIONS["trial_calls"].default
    validation: int | None = None  # the dataset whose validation split ends each round
    teaching: str = ROUND_OPTIONS["teaching"].default
    prompt_limit: int = ROUND_OPTIONS["prompt_limit"].default
    other_methods: bool = ROUND_OPTIONS["other_methods"].default
    card_size: int | None = ROUND_OPTIONS["card_size"].default
    as_in_paper: bool = False  # no wider filing, no change of method, and no undo of a harmful round
    new_since: int | None = None  # a run: learn only what the tree's rounds up to it have not seen

    def may_change(self, method: Method) -> bool:
        return method.is_auto and self.other_methods and not self.as_in_paper

    def problems(self) -> QuerySet[Problem]:
        return Problem.objects.teachable().filter(dataset_id=self.dataset)

    def to_learn(self) -> QuerySet[Problem]:
        if self.new_since is None:
            return self.problems()
        passes = TreeRun.objects.filter(tree=self.tree, training=True, run__lte=self.new_since)
        # A round that was cancelled before its ADD has taught nothing.
        abandoned = Round.objects.filter(
            tree=self.tree,
            job__state=Job.State.CANCELLED,
            phase__in=[Round.Phase.FIRST_PASS, Round.Phase.ADD],
            first_pass__isnull=False,
        )
        taught = passes.exclude(run__in=abandoned.values("first_pass")).values("run")
        seen = Trace.objects.filter(problem=OuterRef("pk"), run__in=taught, state=Trace.State.SOLVED)
        return self.problems().filter(~Exists(seen))

    def validation_problems(self) -> Selection | None:
        return Selection(self.validation, Split.VALIDATION.value) if self.validation else None

    def check(self) -> None:
        for name, option in ROUND_OPTIONS.items():
            option.check(getattr(self, name))
        if not (count := self.problems().count()):
            dataset = Dataset.objects.get(pk=self.dataset)
            if dataset.problems.in_use().filter(split=Split.TRAIN).exists():
                raise InvalidInput(
                    f'Every train problem of "{dataset}" is also a validation or test problem.'
                )
            raise InvalidInput(f'"{dataset}" has no train problems, and a round learns from no others.')
        check_size(min(count, self.limit or count), 1)
        if self.validation:
            Selection.of(Dataset.objects.get(pk=self.validation), Split.VALIDATION)
        if tree := Tree.objects.filter(pk=self.tree).first():  # a reproduction makes its trees later
            for dataset in Dataset.objects.filter(pk__in=[self.dataset, self.validation or 0]):
                check_fits(tree.kind, dataset, f"The tree {tree}")


def own_validation(dataset: Dataset) -> int | None:
    """The default for `LearningPlan.validation`."""
    return dataset.pk if dataset.problems.in_use().filter(split=Split.VALIDATION).exists() else None
