"""What the rounds of a tree did: its learning curve, and what changed between a round's passes."""

from dataclasses import dataclass

from cards import versions
from cards.actors import Actor
from cards.models import Tree, Version
from learner.measuring import reports
from learner.models import Round
from solver import endpoints
from solver.errors import InvalidInput
from solver.jobs.tallies import Tally
from solver.models import Run, Snapshot


@dataclass
class Point:
    label: str
    run: Run
    accuracy: float | None
    accuracy_range: list[float] | None  # in its place while traces have failed
    low: float  # of that range, or else of the 95% interval
    high: float
    solver: str
    best: bool = False  # picked as the highest, so its accuracy is optimistic


def learning_curve(tree: Tree) -> list[Point]:
    """The validations with the set and the solver of the last. Any others would not measure the cards."""
    rounds = list(
        tree.rounds.filter(validation__isnull=False)
        .select_related("job", "baseline", "validation__evaluation")
        .defer("baseline__card_reads", "validation__card_reads")
        .order_by("number")
    )
    settings = [
        (round_.validation.evaluation.dataset_id, endpoints.solver_of(round_.job.endpoints))
        for round_ in rounds
        if round_.validation
    ]
    points = []
    for round_, setting in zip(rounds, settings, strict=True):
        for when, run in (("Before", round_.baseline), ("After", round_.validation)):
            if setting == settings[-1] and run and run.complete:
                found = reports.statistics_of(run)
                if found["interval"]:
                    label, solver = f"{when} round {round_.number}", round_.job.endpoints["solver"]["name"]
                    bounds = Tally.of(run).total.accuracy_range(run.failed)
                    accuracy, (low, high) = None if bounds else found["accuracy"], bounds or found["interval"]
                    points.append(Point(label, run, accuracy, bounds, low, high, solver))
    if points:
        max(points, key=lambda point: point.accuracy or point.low).best = True
    return points


def is_on_curve(round_: Round, dataset: int, snapshot: str) -> bool:
    """Whether the round's solver has been validated with that snapshot, so that it needs no baseline."""
    earlier = round_.tree.rounds.filter(validation__evaluation__dataset=dataset, snapshot=snapshot)
    solvers = map(endpoints.solver_of, earlier.values_list("job__endpoints", flat=True))
    return endpoints.solver_of(round_.job.endpoints) in solvers


def freeze_point(tree: Tree, run_id: int, actor: Actor) -> Version:
    point = next((point for point in learning_curve(tree) if point.run.pk == run_id), None)
    if point is None:
        raise InvalidInput(f"Run {run_id} is not on the learning curve of {tree}.")
    note = f"The tree as it was {point.label.lower()}, picked on the validation set."
    return versions.freeze(tree, actor, note, content=Snapshot.load(point.run.snapshot_id))


@dataclass(frozen=True)
class Flips:
    """Outcomes that changed on a new draw. Some do so with no card at all."""

    wrong_before: int
    now_right: int
    right_before: int
    now_wrong: int


def flips(round_: Round) -> Flips | None:
    first, second = round_.first_pass, round_.second_pass
    if not (first and second and second.complete):
        return None
    stamps = [reports.statistics_of(run)["stamp"] for run in (first, second)]
    kept = round_.notes.get("flips", {})
    if kept.get("stamps") != stamps:
        before, after = reports.outcomes(first), reports.outcomes(second)
        pairs = [(before[draw], after[draw]) for draw in before.keys() & after.keys()]
        wrong, right = ([now for was, now in pairs if was is outcome] for outcome in (False, True))
        kept = {"stamps": stamps, "counts": [len(wrong), sum(wrong), len(right), right.count(False)]}
        round_.note("flips", kept)
    return Flips(*kept["counts"])
