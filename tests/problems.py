import json

import pytest

from solver.datasets.imports.importing import import_files
from solver.datasets.imports.options import Options
from solver.datasets.imports.parsing import InputFile
from solver.datasets.store import NewProblem, add_problems
from solver.engine.tree import Tree
from solver.models import Job, Run, Snapshot, Trace


@pytest.fixture
def saved(tmp_path):
    """Writes bytes, text, or records as JSON Lines."""

    def save(content, name="problems"):
        if isinstance(content, list):
            content = "".join(json.dumps(record) + "\n" for record in content)
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture
def imported(db, saved):
    def run(content, name="problems", split=None, into="set", update_answers=False, **options):
        source = InputFile(saved(content, name), name, split)
        return import_files(into, [source], Options(**options), update_answers=update_answers, actor="ada")

    return run


@pytest.fixture
def pairs(imported):
    """The problems and answers that a file's import stores."""

    def run(content, **options):
        dataset = imported(content, **options).added.dataset
        return list(dataset.problems.order_by("pk").values_list("text", "answer"))

    return run


@pytest.fixture
def sums(db):
    def add(count, name="sums", split="train", start=0):
        problems = [
            NewProblem(
                f"Load problem {n}: what is {n} + 1?",
                str(n + 1),
                subject="Geometry" if n % 4 == 0 else "Algebra",
                level=str(n % 5 + 1),
                source_id=f"sum-{n}",
                columns={"Year": 2015 + n % 10},
            )
            for n in range(start, start + count)
        ]
        return add_problems(name, problems, split=split, actor="ada").dataset

    return add


@pytest.fixture
def solved(db):
    job = Job.objects.create(kind="evaluation", title="Job", arguments={}, endpoints={}, state="done")
    snapshot = Snapshot.store(Tree())
    run = Run.objects.create(
        job=job, step="one", title="A run", snapshot_id=snapshot, method="tiered", total=9
    )

    def trace(problem, answer, votes, attempts):
        outcome = {"answer": answer, "correct": answer == problem.answer, "votes": votes}
        return Trace.objects.create(
            run=run, problem=problem, state="solved", tier="ES", attempt_count=attempts, **outcome
        )

    return trace
