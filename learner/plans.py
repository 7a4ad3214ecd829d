"""What a person chose when launching. A plan is stored as its job's arguments."""

from dataclasses import dataclass
from typing import NamedTuple

from django.db.models import QuerySet

from learner.teaching.prompting import PROMPT_LIMIT, SMALLEST_PROMPT_LIMIT
from solver.errors import InvalidInput
from solver.jobs.runs import check_size
from solver.models import Dataset, Endpoint, Problem, Split

MAX_ROUNDS = 100
PILOT_SIZE = 20


class Teaching(NamedTuple):
    """Where cards come from. The paper's ablations vary only this and the reading."""

    label: str
    template: str = "teacher"
    role: str = "teacher"
    imagine: bool = False
    raw: bool = False  # the whole reply is the card, and no curator polishes it


TEACHINGS = {
    "distilled": Teaching("Cards distilled from the failures"),
    "reflections": Teaching("The solver's raw reflections", "reflection", "solver", raw=True),
    "imagined": Teaching("Also cards imagined beyond the failures (tends to overfit)", imagine=True),
}


@dataclass(frozen=True)
class RoleEndpoints:
    solver: Endpoint
    teacher: Endpoint | None = None
    curator: Endpoint | None = None
    classifier: Endpoint | None = None
    embedder: Endpoint | None = None

    def by_role(self) -> dict[str, Endpoint]:
        """The teacher also curates unless another is named. The solver plays every role left."""
        roles = {**vars(self), "curator": self.curator or self.teacher}
        return {role: endpoint for role, endpoint in roles.items() if endpoint}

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
        if split and split not in Split.values:
            raise InvalidInput(f'There is no split "{split}". Choose train, validation or test.')
        _check_limit(limit)
        for name in [split] if split else [Split.TEST, Split.VALIDATION, Split.TRAIN]:
            selection = cls(dataset.pk, str(name), limit, repeats)
            if count := selection.problems().count():
                check_size(min(count, limit or count), repeats)
                return selection
        raise InvalidInput(f'"{dataset}" has no {split + " " if split else ""}problems.')

    def problems(self) -> QuerySet[Problem]:
        return Problem.objects.in_use().filter(dataset_id=self.dataset, split=self.split)


@dataclass(frozen=True)
class LearningPlan:
    tree: int
    dataset: int
    rounds: int = 1
    autopilot: bool = False
    limit: int | None = None
    new_batches: bool = False  # each round takes the next `limit` problems
    learn_from_es: bool = False  # wrong 2/2 exits are filed under (MS, domain)
    opinions: bool = True
    trial_calls: int = 0  # the most that the trials of one phase may use
    validation: int | None = None  # the dataset whose validation split ends each round
    teaching: str = "distilled"
    prompt_limit: int = PROMPT_LIMIT

    def problems(self) -> QuerySet[Problem]:
        return Problem.objects.teachable().filter(dataset_id=self.dataset)

    def validation_problems(self) -> Selection | None:
        return Selection(self.validation, Split.VALIDATION.value) if self.validation else None

    def check(self) -> None:
        if not 1 <= self.rounds <= MAX_ROUNDS:
            raise InvalidInput(f"Rounds must be from 1 to {MAX_ROUNDS}.")
        if self.teaching not in TEACHINGS:
            raise InvalidInput(f'There is no teaching "{self.teaching}". Choose {", ".join(TEACHINGS)}.')
        if not SMALLEST_PROMPT_LIMIT <= self.prompt_limit <= 10**7:
            raise InvalidInput(
                f"The prompt limit must be from {SMALLEST_PROMPT_LIMIT:,} to 10,000,000 characters."
            )
        if not 0 <= self.trial_calls <= 10**7:
            raise InvalidInput("The calls for trials must be from 0 to 10,000,000.")
        _check_limit(self.limit)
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


def own_validation(dataset: Dataset) -> int | None:
    """The default for `LearningPlan.validation`."""
    return dataset.pk if dataset.problems.in_use().filter(split=Split.VALIDATION).exists() else None


def _check_limit(limit: int | None) -> None:
    if limit is not None and not 1 <= limit <= 10**9:
        raise InvalidInput("The limit must be at least 1, or be left out.")
